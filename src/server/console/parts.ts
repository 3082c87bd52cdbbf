import { html } from "hono/html";
import type { Action, Verification } from "../../domain/action.js";
import { Severity } from "../../domain/incident.js";
import { type ServiceNames, spell } from "../../domain/names.js";
import type { Run, RunStatus } from "../../domain/run.js";
import { clip, oneLine, readableTimes } from "../../domain/text.js";
import { DAY, HOUR, MINUTE, SECOND } from "../../domain/time.js";
import { ACTION_STATUS, type Cause, type Notice, type Tone } from "../../report/summary.js";
import { link } from "./paths.js";
import { FORM_KEY_FIELD, type Visit } from "./session.js";

export type Html = ReturnType<typeof html>;

/** What can stand in a template. Text is escaped, and nothing is shown for `false`, `null` or `undefined`. */
export type Content = Html | string | false | null | undefined | Content[];

/** Times are in UTC, as they are in the evidence's own text. */

const tagged = (at: string, text: string) => html`<time datetime="${at}" title="${at}">${text}</time>`;

export const fullTime = (at: string): Html => tagged(at, `${at.slice(0, 10)} ${at.slice(11, 19)} UTC`);

/** The time of day, and the date too if it is not that of `reference`. */
export const clockTime = (at: string, reference: string): Html =>
  tagged(at, `${at.slice(0, 10) === reference.slice(0, 10) ? "" : `${at.slice(0, 10)} `}${at.slice(11, 19)}`);

/** "5 min ago" or "in 5 min", and the date once that is more than two days. */
export function relativeTime(at: string): Html {
  const ahead = Date.parse(at) - Date.now();
  const distance = Math.abs(ahead);
  if (distance >= 2 * DAY) return tagged(at, at.slice(0, 10));
  if (distance < MINUTE) return tagged(at, ahead > 0 ? "in under a minute" : "just now");
  const span = distance < 2 * HOUR ? `${Math.floor(distance / MINUTE)} min` : `${Math.floor(distance / HOUR)} h`;
  return tagged(at, ahead > 0 ? `in ${span}` : `${span} ago`);
}

export const REFRESH_MS = 3 * SECOND;

export const badge = (label: string, tone: Tone = "neutral"): Html => html`<span class="badge ${tone}">${label}</span>`;

export const severityBadge = (severity: Severity): Html =>
  html`<span class="severity ${severity.toLowerCase()}">${severity}</span>`;

export const RUN_STATUS: Record<RunStatus, [label: string, tone: Tone]> = {
  awaiting_approval: ["Awaiting approval", "warn"],
  queued: ["Queued", "busy"],
  running: ["Running", "busy"],
  done: ["Triaged", "neutral"],
  failed: ["Failed", "bad"],
  cancelled: ["Cancelled", "neutral"],
};

const VERDICTS: Partial<Record<Verification["symptom"], [label: string, tone: Tone]>> = {
  gone: ["Symptom gone", "good"],
  remains: ["Symptom remains", "bad"],
};

/** A green "succeeded" would hide that the action did not help. */
const fateOf = ({ status, verification }: Action) =>
  (status === "succeeded" && verification && VERDICTS[verification.symptom]) || ACTION_STATUS[status];

/** Where a run stands, and whether what it says is a model's work. Once it is done, its action's fate says more. */
export const runBadges = ({ status, action, degraded, analyst }: Run): Html =>
  html`${badge(...(status === "done" && action ? fateOf(action) : RUN_STATUS[status]))}
  ${degraded && badge("Degraded", "bad")}
  ${analyst === "rules" && html`<span class="badge outline">Rules only</span>`}`;

/** Outside text with its lines, and with no other control or direction-changing character. */
const keptLines = (text: string) =>
  text.replace(/\r\n?/g, "\n").replace(/(?![\n\t])[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu, " ");

const FENCE = /^[ \t]*```[\w-]{0,30}[ \t]*$/m;

const withCode = (text: string) =>
  text.split(/`([^`]+)`/).map((part, index) => (index % 2 === 1 ? html`<code>${part}</code>` : part));

/** Outside text, with what stands between backticks as code. It keeps its lines, or two commands would become one. */
export const prose = (text: string): Html =>
  html`<span class="prose">${keptLines(text)
    .split(FENCE)
    .map((part, index) =>
      index % 2 === 1 ? html`<code class="block">${part.replace(/^\n/, "").trimEnd()}</code>` : withCode(part.trim()),
    )}</span>`;

const MAX_TITLE_SHOWN = 140;

/** A title or a name may be hundreds of characters long. The stylesheet cuts it further where room is short. */
export const shortTitle = (text: string, names?: ServiceNames): string =>
  clip(spell(oneLine(text), names), MAX_TITLE_SHOWN);

const MAX_OPEN_SUMMARY = 300;

/** Whatever of an incident's title and summary `shortTitle` does not show. */
export function description(said: { title: string; summary: string }, names?: ServiceNames): Content {
  const [title = "", summary = ""] = [said.title, said.summary].map((text) => spell(oneLine(text), names));
  // An alert's description is often its summary again, with a full stop.
  const rest = summary === title || summary === `${title}.` ? "" : summary;
  const isCut = title.length > MAX_TITLE_SHOWN;
  if (!isCut && rest.length <= MAX_OPEN_SUMMARY) return rest && html`<p class="muted">${rest}</p>`;
  const label = isCut ? "The whole title" : clip(rest, MAX_OPEN_SUMMARY / 2);
  return fold("summary", label, html`${isCut && html`<p>${title}</p>`}<p>${rest}</p>`, "muted");
}

export const serviceLink = (slug: string, names?: ServiceNames): Html =>
  html`<a href="${link("/incidents", { service: slug })}">${clip(spell(slug, names), 60)}</a>`;

const MAX_SUGGESTIONS = 500;

/** A field for a service's name is given these attributes, and stands beside a `serviceList` of that id. */
export const suggesting = (id: string): Html =>
  html`list="${id}" autocomplete="off" autocapitalize="none" spellcheck="false"`;

export const serviceList = (id: string, names: string[]): Html =>
  html`<datalist id="${id}">${names.slice(0, MAX_SUGGESTIONS).map((name) => html`<option value="${oneLine(name)}"></option>`)}</datalist>`;

export const severityOptions = (chosen: string | undefined): Content =>
  Severity.options.map((severity) => html`<option ${severity === chosen && "selected"}>${severity}</option>`);

export const hint = (text: Content): Content => text && html`<p class="muted small">${text}</p>`;

export const muted = (text: Content): Html => html`<p class="muted">${text}</p>`;

/** The script tells cards and folds apart by their ids, and so keeps a fold open while the page changes around it. */
export const card = (head: { id: string; heading: Content; note?: Content; kind?: string }, body: Content): Html =>
  html`<section id="${head.id}" class="card ${head.kind}"><header class="spread"><h2>${head.heading}</h2> ${hint(head.note)}</header> ${body}</section>`;

/** A list under its heading. */
export const group = (id: string, heading: Content, aside: Content, body: Content): Html =>
  html`<section id="${id}" class="group"><header class="spread"><h2 class="lead">${heading}</h2>${aside}</header>${body}</section>`;

export const fold = (id: string, label: Content, body: Content, kind?: string): Html =>
  html`<details id="${id}" class="${kind}"><summary>${label}</summary>${body}</details>`;

/** With a report's `cause`, it also says how the culprit fails and how sure that is. */
export const causeHeading = (label: string, culprit: string, cause?: Cause): Html =>
  html`<span class="eyebrow">${label}</span> <span class="culprit">${culprit}${cause?.trouble && html`, <span class="lead">${cause.trouble}</span>`}</span> ${cause && badge(cause.certainty, cause.tone)}`;

export const callout = (tone: Tone, heading: string, body: Content): Html =>
  html`<div class="callout ${tone}"><strong>${heading}</strong> ${body}</div>`;

export function noticeCallout({ tone, heading, lines }: Notice): Html {
  const said = lines.map((line) => prose(readableTimes(line)));
  return callout(tone, heading, said.length === 1 ? said : said.map((line) => html`<p>${line}</p> `));
}

export const refusal = (heading: string, why: Content, more?: Content): Html =>
  html`<div role="alert">${callout("bad", heading, html`${typeof why === "string" ? readableTimes(why) : why} ${more}`)}</div>`;

export const empty = (text: Content): Html => html`<p class="empty muted">${text}</p>`;

export const postForm = (visit: Visit, path: string, fields: Html): Html =>
  html`<form method="post" action="${link(path)}"><input type="hidden" name="${FORM_KEY_FIELD}" value="${visit.formKey()}">${fields}</form>`;

export const triageButton = (visit: Visit, incidentId: string, label: string): Html | false =>
  visit.mayAct &&
  postForm(
    visit,
    "/runs",
    html`<button name="incident_id" value="${incidentId}" aria-label="${label} ${incidentId}">${label}</button>`,
  );

const RELATIONS: Record<string, string> = { Previous: "prev", Next: "next", Older: "next" };

/** Links to other pages of a list, by their labels. One with no address is left out. */
export function pager(links: Record<string, string | false | null | undefined>, place?: Content): Content {
  const shown = Object.entries(links).flatMap(([label, to]) =>
    to ? html`<a href="${to}" rel="${RELATIONS[label]}">${label}</a>` : [],
  );
  return shown.length > 0 && html`<nav class="pager flow" aria-label="Pages">${place}${shown}</nav>`;
}
