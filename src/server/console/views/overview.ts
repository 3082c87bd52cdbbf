import { html } from "hono/html";
import type { Run } from "../../../domain/run.js";
import { oneLine } from "../../../domain/text.js";
import type { Page } from "../../../runs/api.js";
import { link, runLink } from "../paths.js";
import type { Visit } from "../visit.js";
import { incidentList, type Triaged } from "./incidents.js";
import type { Screen } from "./layout.js";
import { empty, REFRESH_MS, severityBadge } from "./parts.js";
import { actionName } from "./run/action.js";
import { causeInBrief } from "./run/cause.js";
import { runList } from "./runs.js";
import { relativeTime } from "./time.js";

interface Overview {
  waiting: Page<Run>;
  unresolved: Triaged[];
  hasMoreUnresolved: boolean;
  recent: Page<Run>;
}

/** It has no button that approves: a decision is made beside the evidence. */
const approvalRow = (run: Run) =>
  run.action &&
  html`<li id="waiting-${run.run_id}" class="row">
    ${severityBadge(run.incident.severity)}
    <div class="subject">
      <span>${actionName(run.action)}</span>
      <p class="muted small">${run.incident_id} · ${oneLine(run.incident.title)} · expires ${relativeTime(run.action.expires_at)}</p>
    </div>
    <div class="finding">${causeInBrief(run)}</div>
    <div class="badges"><a class="button primary" href="${runLink(run.run_id)}">Review ${run.incident_id}</a></div>
  </li>`;

const more = (href: string, label: string) => html`<p class="pager"><a href="${href}">${label}</a></p>`;

export function overviewPage(visit: Visit, { waiting, unresolved, hasMoreUnresolved, recent }: Overview): Screen {
  const count = waiting.items.length;
  return {
    title: count > 0 ? `(${count}${waiting.next ? "+" : ""}) Approval needed` : "Overview",
    section: "/",
    refreshMs: REFRESH_MS,
    body: html`<h1 class="unseen">Overview</h1>
      <section id="waiting" class="group">
        <h2>Waiting for approval</h2>
        ${count > 0 ? html`<ul class="card rows attention">${waiting.items.map(approvalRow)}</ul>` : empty("Nothing is waiting for you.")}
        ${waiting.next && more(link("/runs", { status: "awaiting_approval", cursor: waiting.next }), "More approvals")}
      </section>
      <section id="unresolved" class="group">
        <h2>Unresolved incidents</h2>
        ${unresolved.length > 0 ? incidentList(visit, unresolved) : empty("No incident is open.")}
        ${hasMoreUnresolved && more(link("/incidents"), "All incidents")}
      </section>
      <section id="recent" class="group">
        <h2>Latest runs</h2>
        ${
          recent.items.length > 0
            ? runList(recent.items)
            : empty(
                html`No runs yet. An alert starts one, and so can an operator, from <a href="${link("/incidents")}">Incidents</a>.`,
              )
        }
        ${recent.next && more(link("/runs", { cursor: recent.next }), "Older runs")}
      </section>`,
  };
}
