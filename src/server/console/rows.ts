import { html } from "hono/html";
import { z } from "zod";
import type { AuditEntry } from "../../domain/action.js";
import { Severity } from "../../domain/incident.js";
import { type ServiceNames, spell } from "../../domain/names.js";
import type { Run } from "../../domain/run.js";
import { clip, oneLine } from "../../domain/text.js";
import { auditDetail } from "../../incidents/history.js";
import { causeOf, flapText, type Triaged } from "../../incidents/overview.js";
import { handlerOf } from "../../report/digest.js";
import { summarize, type Tone } from "../../report/summary.js";
import {
  badge,
  type Content,
  empty,
  fullTime,
  type Html,
  hint,
  prose,
  relativeTime,
  runBadges,
  serviceLink,
  serviceList,
  severityBadge,
  severityOptions,
  shortTitle,
  suggesting,
  triageButton,
} from "./parts.js";
import { incidentLink, link, runLink } from "./paths.js";
import type { Visit } from "./session.js";

/** The rows of every list have the same four columns: severity, subject, finding and state. */

/** It leads to the report. */
export function causeInBrief(run: Run): Content {
  const cause = summarize(run).answer?.cause;
  if (!cause) return hint(clip(oneLine(run.error ?? ""), 100));
  return html`<a href="${runLink(run.run_id)}">${cause.culprit}</a> <p class="muted small">${cause.label}, ${cause.certainty}</p>`;
}

export function runRow(run: Run): Html {
  const { id, severity, title } = summarize(run).heading;
  return html`<li id="row-${run.run_id}" class="row">
    ${severityBadge(severity)}
    <div class="subject">
      <a href="${runLink(run.run_id)}">${shortTitle(title)}</a>
      <p class="muted small"><a href="${incidentLink(id)}">${id}</a> · ${run.entrypoint} · started ${relativeTime(run.created_at)}</p>
    </div>
    <div class="finding">${causeInBrief(run)}</div>
    <div class="flow">${runBadges(run)}</div>
  </li>`;
}

function stateOf(visit: Visit, { incident, latest }: Triaged) {
  if (incident.status === "resolved") return badge("Resolved", "good");
  if (!latest) return triageButton(visit, incident.id, "Triage");
  return html`<a class="flow" href="${runLink(latest.run_id)}" title="The latest run">${runBadges(latest)}</a>`;
}

/** It leads to whoever says so: the person, or the report. */
function knownCause(triaged: Triaged) {
  const { incident, latest, reported, confirmed } = triaged;
  const cause = causeOf(triaged);
  if (!cause) return latest ? causeInBrief(latest) : html`<span class="muted small">No report</span>`;
  const to = reported && !confirmed ? runLink(reported.run_id) : incidentLink(incident.id);
  return html`<a href="${to}">${shortTitle(cause.culprit)}</a> <p class="muted small">${cause.certainty}</p>`;
}

export function incidentRow(visit: Visit, triaged: Triaged): Html {
  const { incident, rise, names, owner, acknowledged } = triaged;
  const { id, severity, title, service, status, opened_at, resolved_at } = incident;
  const handler = handlerOf({ owners: owner ? [owner] : [], acknowledged_by: acknowledged?.by ?? null });
  const flapping = flapText(triaged);
  return html`<li id="row-${id}" class="row ${status}">
    ${severityBadge(severity)}
    <div class="subject">
      <a href="${incidentLink(id)}">${shortTitle(title, names)}</a>
      <p class="muted small">${id} · ${serviceLink(service, names)} · opened ${relativeTime(opened_at)}${resolved_at && html` · ended ${relativeTime(resolved_at)}`}${status === "investigating" && " · investigating"}</p>
      ${status !== "resolved" && hint(handler)}
      ${flapping && html`<p class="toned warn small">${flapping}</p>`}
      ${rise && html`<p class="toned warn small">Rose from ${rise.from} ${relativeTime(rise.at)}, by ${shortTitle(rise.alert)}</p>`}
    </div>
    <div class="finding">${knownCause(triaged)}</div>
    <div class="flow">${stateOf(visit, triaged)}</div>
  </li>`;
}

export const rowList = (rows: Html[]): Html => html`<ul class="card rows">${rows}</ul>`;

export const PAGE_ROWS = 25;

export type Filter = Record<string, string | undefined>;

/** The service stays as it was typed, to be shown in its field again. */
export const FILTER = { service: z.string().trim().max(256).optional(), severity: Severity.optional() };

/** What an empty list says: that it is narrowed to nothing, or else `atFirst`. */
export const nothingIn = (path: string, filter: Filter, noMatch: string, atFirst: string): Html =>
  empty(Object.values(filter).some(Boolean) ? html`${noMatch} <a href="${link(path)}">Show them all</a>` : atFirst);

export const hiddenFields = (filter: Filter): Content =>
  Object.entries(filter).map(([name, value]) => value && html`<input type="hidden" name="${name}" value="${value}">`);

/** Narrows the list at `path`. The filter's other parts are sent along unseen. */
export function filterForm(path: string, { service, severity, ...kept }: Filter, services: Map<string, string>): Html {
  return html`<form id="filter" class="filter flow" role="search" action="${link(path)}">
    ${hiddenFields(kept)}
    <input name="service" value="${service}" aria-label="Service" placeholder="Service" maxlength="256" ${suggesting("services")}>
    ${serviceList("services", [...services.values()].sort())}
    <select name="severity" aria-label="Severity"><option value="">Any severity</option>${severityOptions(severity)}</select>
    <button>Filter</button>
    ${(service || severity) && html`<a href="${link(path, kept)}">Clear</a>`}
  </form>`;
}

export const newIncidentButton = (visit: Visit): Html | false =>
  visit.mayAct && html`<a class="button" href="${link("/incidents/new")}">New incident</a>`;

const TONES: Partial<Record<AuditEntry["event"], Tone>> = {
  approved: "good",
  succeeded: "good",
  resolved: "good",
  refused: "bad",
  failed: "bad",
  unknown: "bad",
  expired: "warn",
};

const entryRow = ({ at, event, actor, run_id, incident_id, action, detail }: AuditEntry, names?: ServiceNames) =>
  html`<li id="${event}-${run_id}-${at}">
    <span class="muted small">${fullTime(at)}</span>
    <span>${badge(event, TONES[event])}</span>
    <div>
      <p><strong>${actor}</strong> · <a href="${action || event === "cancelled" ? runLink(run_id) : incidentLink(incident_id)}">${incident_id}</a>${action && ` · ${action.name} on ${spell(action.service, names)}`}</p>
      <p class="muted">${prose(auditDetail({ event, action, detail }, names))}</p>
    </div>
  </li>`;

export const auditList = (entries: AuditEntry[], names?: ServiceNames): Html =>
  html`<ol class="entries cells ruled">${entries.map((entry) => entryRow(entry, names))}</ol>`;
