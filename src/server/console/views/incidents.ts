import { html } from "hono/html";
import { type Incident, type IncidentStatus, MAX_TITLE_LENGTH, Severity } from "../../../domain/incident.js";
import type { Run } from "../../../domain/run.js";
import { oneLine } from "../../../domain/text.js";
import type { Page } from "../../../runs/api.js";
import { runLink } from "../paths.js";
import type { Visit } from "../visit.js";
import type { Screen } from "./layout.js";
import { pager, statusTabs } from "./paging.js";
import { empty, type Html, postForm, REFRESH_MS, runBadges, severityBadge, triageButton } from "./parts.js";
import { causeInBrief } from "./run/cause.js";
import { relativeTime } from "./time.js";

/** An incident and its latest run. */
export interface Triaged {
  incident: Incident;
  run: Run | undefined;
}

const STATUSES: [IncidentStatus, string][] = [
  ["open", "Open"],
  ["investigating", "Investigating"],
  ["resolved", "Resolved"],
];

function incidentRow(visit: Visit, { incident, run }: Triaged) {
  const { id, severity, service, status, opened_at } = incident;
  const title = oneLine(incident.title);
  return html`<li id="row-${id}" class="row ${status}">
    ${severityBadge(severity)}
    <div class="subject">
      ${run ? html`<a href="${runLink(run.run_id)}">${title}</a>` : html`<span>${title}</span>`}
      <p class="muted small">${id} · ${service} · opened ${relativeTime(opened_at)}${status !== "open" && ` · ${status}`}</p>
    </div>
    <div class="finding">${run ? causeInBrief(run) : html`<span class="muted">Not triaged yet</span>`}</div>
    <div class="badges">${run ? runBadges(run) : triageButton(visit, id, "Triage")}</div>
  </li>`;
}

export const incidentList = (visit: Visit, list: Triaged[]): Html =>
  html`<ul class="card rows">${list.map((triaged) => incidentRow(visit, triaged))}</ul>`;

const newIncident = (visit: Visit) =>
  html`<details id="new-incident" class="card new-incident">
    <summary>Triage something new</summary>
    ${postForm(
      visit,
      "/incidents",
      html`<label>Service <input name="service" required maxlength="256" autocapitalize="none" spellcheck="false"></label>
      <label>What is wrong <input name="title" required maxlength="${MAX_TITLE_LENGTH}" pattern=".*\\S.*"></label>
      <label>Severity <select name="severity">${Severity.options.map(
        (severity) => html`<option ${severity === "SEV2" && "selected"}>${severity}</option>`,
      )}</select></label>
      <button class="primary">Open and triage</button>`,
    )}
  </details>`;

export function incidentsPage(
  visit: Visit,
  { status, service, cursor }: { status?: IncidentStatus; service?: string; cursor?: string },
  { items, next }: Page<Triaged>,
): Screen {
  const title = service ? `Incidents of ${service}` : "Incidents";
  const filter = { status, service };
  const nothing = status ? "No incidents have this status." : "No incidents yet. An alert opens one.";
  return {
    title,
    section: "/incidents",
    refreshMs: REFRESH_MS,
    body: html`<header class="heading"><h1>${title}</h1>${statusTabs("/incidents", filter, STATUSES)}</header>
      ${visit.mayAct && newIncident(visit)}
      ${items.length > 0 ? incidentList(visit, items) : empty(nothing)}
      ${pager("/incidents", filter, cursor, next)}`,
  };
}
