import { html } from "hono/html";
import type { AuditEntry } from "../../../domain/audit.js";
import { oneLine } from "../../../domain/text.js";
import type { Page } from "../../../runs/api.js";
import { runLink } from "../paths.js";
import type { Screen } from "./layout.js";
import { pager } from "./paging.js";
import { badge, empty, type Html, REFRESH_MS, type Tone } from "./parts.js";
import { fullTime } from "./time.js";

const TONES: Partial<Record<AuditEntry["event"], Tone>> = {
  approved: "good",
  succeeded: "good",
  refused: "bad",
  failed: "bad",
  unknown: "bad",
  expired: "warn",
};

const entryRow = ({ at, event, actor, run_id, incident_id, action, detail }: AuditEntry) =>
  html`<li id="${event}-${run_id}-${at}" class="entry">
    <span class="muted small">${fullTime(at)}</span>
    <span>${badge(event, TONES[event])}</span>
    <div>
      <p><strong>${actor}</strong> · <a href="${runLink(run_id)}">${incident_id}</a>${action && ` · ${action.name} on ${action.service}`}</p>
      <p class="muted">${oneLine(detail)}</p>
    </div>
  </li>`;

export const auditList = (entries: AuditEntry[]): Html => html`<ol class="entries">${entries.map(entryRow)}</ol>`;

export function auditPage(
  { run_id, cursor }: { run_id?: string; cursor?: string },
  { items, next }: Page<AuditEntry>,
): Screen {
  const title = run_id ? `Audit of ${run_id}` : "Audit";
  return {
    title,
    section: "/audit",
    refreshMs: REFRESH_MS,
    body: html`<header class="heading"><h1>${title}</h1><p class="muted">Every proposal, decision and action, newest first.</p></header>
      ${items.length > 0 ? html`<div class="card">${auditList(items)}</div>` : empty("Nothing has been proposed or decided yet.")}
      ${pager("/audit", { run_id }, cursor, next)}`,
  };
}
