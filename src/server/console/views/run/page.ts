import { html } from "hono/html";
import type { AuditEntry } from "../../../../domain/audit.js";
import { isFinished, type Run } from "../../../../domain/run.js";
import { clip, oneLine } from "../../../../domain/text.js";
import { SECOND } from "../../../../domain/time.js";
import type { Page } from "../../../../runs/api.js";
import { link, runLink } from "../../paths.js";
import type { Visit } from "../../visit.js";
import { auditList } from "../audit.js";
import type { Screen } from "../layout.js";
import { callout, postForm, REFRESH_MS, refusal, runBadges, severityBadge, triageButton } from "../parts.js";
import { fullTime } from "../time.js";
import { actionCard } from "./action.js";
import { causeCard } from "./cause.js";
import { pathCard } from "./path.js";
import { evidenceCard, stepsCard } from "./report.js";
import { sourcesCard } from "./sources.js";
import { timelineCard } from "./timeline.js";
import { trouble } from "./trouble.js";

const MAX_OPEN_SUMMARY = 300;

const NOUNS = { approve: "approval", reject: "rejection", cancel: "cancellation" };

/** A form that was just turned down, and the reason that had been typed into it. */
export interface Refused {
  intent: keyof typeof NOUNS;
  message: string;
  reason: string;
}

interface Surroundings {
  audit: Page<AuditEntry>;
  newerRun: string | undefined;
  traceLink: string | null;
  writesDisabled: boolean;
  refused: Refused | undefined;
}

function summary({ incident }: Run) {
  const text = oneLine(incident.summary);
  if (text === oneLine(incident.title)) return null;
  if (text.length <= MAX_OPEN_SUMMARY) return html`<p class="summary">${text}</p>`;
  return html`<details id="summary" class="summary"><summary>${clip(text, MAX_OPEN_SUMMARY / 2)}</summary><p>${text}</p></details>`;
}

function control(visit: Visit, { run_id, incident_id, status, action }: Run) {
  if (isFinished(status)) return triageButton(visit, incident_id, "Triage again");
  // A proposal is turned down by rejecting it, which takes a reason.
  if (!visit.mayAct || status === "awaiting_approval" || action?.status === "executing") return null;
  return postForm(visit, `/runs/${run_id}`, html`<button name="intent" value="cancel">Cancel run</button>`);
}

function heading(visit: Visit, run: Run) {
  const { id, severity, title, service, opened_at } = run.incident;
  return html`<header id="heading" class="run-heading">
    <div>
      <p class="badges">
        ${severityBadge(severity)}
        <a href="${link("/runs", { incident_id: id })}" title="All runs of ${id}">${id}</a>
        <span class="badges" role="status">${runBadges(run)}</span>
        <span class="muted small">${service} · opened ${fullTime(opened_at)}</span>
      </p>
      <h1>${oneLine(title)}</h1>
      ${summary(run)}
    </div>
    ${control(visit, run)}
  </header>`;
}

const auditCard = ({ run_id }: Run, { items, next }: Page<AuditEntry>) =>
  items.length > 0 &&
  html`<section id="audit" class="card">
    <h2>Audit</h2>
    ${auditList(items)}
    ${next && html`<p class="pager"><a href="${link("/audit", { run_id, cursor: next })}">Older entries</a></p>`}
  </section>`;

const refusalNotice = ({ intent, message, reason }: Refused) =>
  refusal(
    `Your ${NOUNS[intent]} did not go through.`,
    html`${message} ${reason.trim() && html`<p class="muted">You wrote: ${reason}</p>`}`,
  );

export function runPage(visit: Visit, run: Run, surroundings: Surroundings): Screen {
  const { audit, newerRun, traceLink, writesDisabled, refused } = surroundings;
  const report = run.report ?? run.baseline;
  const isUnderWay = run.status === "queued" || run.status === "running";
  return {
    title: `${run.incident_id} ${clip(oneLine(run.incident.title), 80)}`,
    section: "/runs",
    refreshMs: isUnderWay ? SECOND : REFRESH_MS,
    notice: refused && refusalNotice(refused),
    body: html`<div class="stack">
      ${heading(visit, run)}
      ${newerRun && callout("neutral", "This incident was triaged again.", html`<a href="${runLink(newerRun)}">Open the latest run</a>`)}
      ${trouble(run)}
      ${
        report &&
        html`${causeCard(run, report)}
        <div id="report" class="columns">
          <div class="stack">
            ${actionCard(visit, run, { writesDisabled, draft: refused?.reason ?? "" })}
            ${stepsCard(report)}
          </div>
          ${evidenceCard(run)}
        </div>`
      }
      ${timelineCard(run)}
      <div id="workings" class="columns">${pathCard(run, traceLink)}${sourcesCard(run)}</div>
      ${auditCard(run, audit)}
    </div>`,
  };
}
