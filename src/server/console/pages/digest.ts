import { html } from "hono/html";
import type { App } from "../../../app.js";
import type { DigestEntry, Recurrence } from "../../../domain/digest.js";
import { toTimestamp } from "../../../domain/time.js";
import { digestHeadline, entryTimes, handlerOf, recurrenceText } from "../../../report/digest.js";
import { DigestQuery } from "../../api/schemas.js";
import { queryOf, type Site } from "../layout.js";
import {
  badge,
  type Content,
  callout,
  fold,
  fullTime,
  group,
  type Html,
  hint,
  prose,
  severityBadge,
  shortTitle,
} from "../parts.js";
import { incidentLink, link } from "../paths.js";
import { rowList } from "../rows.js";

function entryRow(entry: DigestEntry): Html {
  const { incident_id, outage_id, severity, title, cause, note, action, flapping, resolved_at } = entry;
  const all = outage_id && html` · <a href="${link("/incidents", { outage: outage_id })}">all its incidents</a>`;
  const handler = handlerOf(entry);
  return html`<li id="row-${incident_id}" class="row entry ${resolved_at && "resolved"}">
    ${severityBadge(severity)}
    <div class="subject">
      <a href="${incidentLink(incident_id)}">${shortTitle(title)}</a>
      <p class="muted small">${incident_id} · ${entryTimes(entry)}${all}</p>
      ${flapping && html`<p class="toned warn small">${flapping}</p>`}
    </div>
    <div class="finding">
      ${cause ? html`<strong>${cause.text}</strong> ${hint(cause.certainty)}` : hint("No report")}
      ${action && html`<p class="small">${action}</p>`}
      ${note && html`<p class="note small">${prose(note)}</p>`}
    </div>
    <div class="flow">${handler ? hint(handler) : !resolved_at && badge("Not acknowledged", "warn")}</div>
  </li>`;
}

function recurrenceRow(each: Recurrence): Html {
  const { what, cause, incident_ids } = each;
  const links = incident_ids.map((id) => html`<a href="${incidentLink(id)}">${id}</a>`);
  return html`<li>
    <p><strong>${shortTitle(what)}</strong></p>
    ${hint(recurrenceText(each))}
    <p class="flow small">${links}${cause && html`<a href="${link("/incidents", { cause })}">All with this cause</a>`}</p>
  </li>`;
}

const SPANS = { "8h": "8 h", "12h": "12 h", "24h": "24 h", "7d": "7 days" };

const spanTabs = (chosen: string | undefined) =>
  html`<nav class="tabs flow" aria-label="The last">${Object.entries(SPANS).map(
    ([from, label]) =>
      html`<a href="${link("/digest", { from })}" aria-current="${String(from === chosen)}">${label}</a>`,
  )}</nav>`;

const timeField = (label: string, name: string, at: string) =>
  html`<label>${label} <input type="datetime-local" name="${name}" value="${at.slice(0, 16)}"></label>`;

export function mountDigest(site: Site, { incidents }: App): void {
  site.page("/digest", async (c) => {
    const span = queryOf(c, DigestQuery);
    const digest = await incidents.digest(span);
    const { from, to, open, resolved, recurring } = digest;
    const part = (id: string, heading: Content, rows: Html[]) =>
      rows.length > 0 && group(id, heading, null, rowList(rows));
    const comingBack = html`Keeps coming back <span class="muted small">since ${digest.recurring_since.slice(0, 10)}</span>`;
    return {
      title: "Digest",
      section: "/digest",
      body: html`<header class="heading spread"><h1>Digest</h1>${spanTabs(span.to ? undefined : (span.from ?? "12h"))}</header>
      <div class="stack">
        <section id="shift" class="card">
          <p class="lead"><strong>${digestHeadline(digest)}</strong></p>
          ${hint(html`From ${fullTime(from)} to ${fullTime(to)}, as things stood at ${fullTime(toTimestamp(Date.now()))}.`)}
          ${fold("span", "Another shift", html`<form class="search" action="${link("/digest")}">${timeField("From (UTC)", "from", from)}${timeField("To (UTC)", "to", to)}<div><button>Show</button></div></form>`)}
        </section>
        ${digest.caveats.map((caveat) => callout("warn", "Not all is here.", caveat))}
        ${part("open", "Still open", open.map(entryRow))}
        ${part("resolved", "Resolved", resolved.map(entryRow))}
        ${recurring.length > 0 && group("recurring", comingBack, null, html`<ul class="card exchanges ruled">${recurring.map(recurrenceRow)}</ul>`)}
      </div>`,
    };
  });
}
