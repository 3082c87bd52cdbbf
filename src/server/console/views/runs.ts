import { html } from "hono/html";
import type { Run, RunStatus } from "../../../domain/run.js";
import { oneLine } from "../../../domain/text.js";
import type { Page } from "../../../runs/api.js";
import { runLink } from "../paths.js";
import type { Screen } from "./layout.js";
import { pager, statusTabs } from "./paging.js";
import { empty, type Html, REFRESH_MS, RUN_STATUS, runBadges, severityBadge } from "./parts.js";
import { causeInBrief } from "./run/cause.js";
import { relativeTime } from "./time.js";

const runRow = (run: Run) =>
  html`<li id="row-${run.run_id}" class="row">
    ${severityBadge(run.incident.severity)}
    <div class="subject">
      <a href="${runLink(run.run_id)}">${oneLine(run.incident.title)}</a>
      <p class="muted small">${run.incident_id} · ${run.entrypoint} · started ${relativeTime(run.created_at)}</p>
    </div>
    <div class="finding">${causeInBrief(run)}</div>
    <div class="badges">${runBadges(run)}</div>
  </li>`;

export const runList = (runs: Run[]): Html => html`<ul class="card rows">${runs.map(runRow)}</ul>`;

export function runsPage(
  { status, incident_id, cursor }: { status?: RunStatus; incident_id?: string; cursor?: string },
  { items, next }: Page<Run>,
): Screen {
  const title = incident_id ? `Runs of ${incident_id}` : "Runs";
  const filter = { status, incident_id };
  const choices = Object.entries(RUN_STATUS).map(([value, [label]]): [string, string] => [value, label]);
  return {
    title,
    section: "/runs",
    refreshMs: REFRESH_MS,
    body: html`<header class="heading"><h1>${title}</h1>${statusTabs("/runs", filter, choices)}</header>
      ${items.length > 0 ? runList(items) : empty(status ? "No runs have this status." : "No runs yet.")}
      ${pager("/runs", filter, cursor, next)}`,
  };
}
