import { html } from "hono/html";
import type { App } from "../../../app.js";
import {
  type CheckedEvidence,
  type EvidenceLine,
  type EvidenceSample,
  evidenceLines,
  type SampledEntry,
  type SampledSpan,
  type SampledTrace,
} from "../../../domain/evidence.js";
import { type ServiceNames, spell } from "../../../domain/names.js";
import { alertedIncident, type Run } from "../../../domain/run.js";
import { clip, duration, oneLine, plural } from "../../../domain/text.js";
import { Timestamp } from "../../../domain/time.js";
import { idIn, RUN_ID } from "../../http/input.js";
import type { Screen, Site } from "../layout.js";
import { callout, card, fullTime, type Html, hint, pager } from "../parts.js";
import { evidenceLink, runLink } from "../paths.js";
import { plotCard } from "./plot.js";
import { lasts } from "./report.js";

/** One line of evidence, and the sample behind it. */

const ROLES = { cited: "The cited entry: ", alike: "Like it: ", neighbour: "" };

function entryList(entries: SampledEntry[]) {
  const isNumbered = entries.some(({ line }) => line !== null);
  const row = ({ line, text, role, place }: SampledEntry) =>
    html`<li class="${role === "neighbour" ? "muted" : role}">${isNumbered && html`<span class="line-number muted">${line}</span>`}<div><span class="unseen">${ROLES[role]}</span>${hint(place)}<pre>${text}</pre></div></li>`;
  return html`<ol class="log-lines">${entries.map(row)}</ol>`;
}

function entriesCard({ entries, more_entries }: EvidenceSample): Html {
  const heading = entries.length > 1 ? "The line and its neighbours" : "The line";
  const others = more_entries.length > 0 && html`<h2>Others like it</h2>${entryList(more_entries)}`;
  return card({ id: "entries", heading, note: "As written, with secrets redacted" }, [entryList(entries), others]);
}

const MAX_INDENTS = 8;

const spanTime = (ms: number) => (ms < 10 ? `${ms.toFixed(1)} ms` : duration(ms));

function spanRow({ service, name, depth, start_ms, duration_ms, error, cited }: SampledSpan, length: number) {
  const width = Math.max(0.5, (duration_ms / length) * 100);
  const left = Math.min((start_ms / length) * 100, 100 - width);
  return html`<li class="${error !== null && "failed"} ${cited && "cited"}">
    <div class="span-name">${Array.from({ length: Math.min(depth, MAX_INDENTS) }, () => html`<i></i>`)}<div>
      ${cited && html`<span class="unseen">The cited span: </span>`}<strong>${service}</strong> <span class="muted">${name}</span>
      ${error !== null && html`<p class="toned bad">Failed${error && `: ${error}`}</p>`}
    </div></div>
    <svg aria-hidden="true" width="100%" height="10"><rect class="track" y="4" width="100%" height="2"/><rect x="${left.toFixed(2)}%" width="${width.toFixed(2)}%" height="10" rx="2"/></svg>
    <span class="muted">${spanTime(duration_ms)}</span>
  </li>`;
}

function traceCard({ trace, started_at, spans, total }: SampledTrace, names: ServiceNames): Html {
  const length = Math.max(...spans.map(({ start_ms, duration_ms }) => start_ms + duration_ms));
  const count = spans.length < total ? `${spans.length} of ${plural(total, "span")}` : plural(total, "span");
  const heading = html`Trace ${/^https?:\/\//.test(trace) ? html`<a href="${trace}">${trace.slice(trace.lastIndexOf("/") + 1)}</a>` : html`<code>${trace}</code>`}`;
  const note = html`${count} over ${spanTime(length)}, from ${fullTime(started_at)}`;
  const rows = spans.map((span) => spanRow({ ...span, service: spell(span.service, names) }, length || 1));
  return card({ id: "trace", heading, note }, html`<ol class="spans cells">${rows}</ol>`);
}

function recordCard(record: Record<string, string>, names: ServiceNames): Html {
  function shown(name: string, value: string) {
    if (name === "url" && /^https?:/.test(value)) return html`<a href="${value}" rel="noreferrer">${value}</a>`;
    return Timestamp.safeParse(value).success ? fullTime(value) : spell(value, names);
  }
  const fields = Object.entries(record).map(([name, value]) => html`<dt>${name}</dt><dd>${shown(name, value)}</dd>`);
  return card({ id: "record", heading: "The record" }, html`<dl class="facts">${fields}</dl>`);
}

const sampleCards = (sample: EvidenceSample, run: Run) => [
  sample.entries.length > 0 && entriesCard(sample),
  sample.trace && traceCard(sample.trace, run.service_names),
  sample.plot && plotCard(sample.plot, alertedIncident(run).opened_at),
  sample.record && recordCard(sample.record, run.service_names),
];

function origin(evidence: CheckedEvidence, run: Run): Html {
  const { source, time, sample } = evidence;
  const line = sample?.entries.find(({ role }) => role === "cited")?.line;
  // A record's place is in our own words; any other is a file or a query, there to be copied.
  const place =
    sample?.place &&
    (sample.record ? sample.place : sample.place.split("\n").map((part) => html`<code>${part}</code> `));
  return html`<dl id="origin" class="facts small">
    <dt>From</dt><dd>${place || (source && spell(source, run.service_names))}${line && `line ${line}`}</dd>
    ${time && html`<dt>${lasts(evidence, run) ? "Since" : "Time"}</dt><dd>${fullTime(time)}</dd>`}
  </dl>`;
}

const isSame = (a: EvidenceLine, b: EvidenceLine) => a.text === b.text && a.source === b.source;

const isCitation = ({ ref }: EvidenceLine) => /^\d/.test(ref);

function index(run: Run, lines: EvidenceLine[], current: EvidenceLine): Html {
  const item = (line: EvidenceLine) =>
    html`<li><a href="${evidenceLink(run.run_id, line.ref)}" aria-current="${line === current ? "page" : "false"}"><span class="small">${isCitation(line) && `${line.ref}. `}${clip(spell(oneLine(line.text), run.service_names), 200)}</span></a></li>`;
  const group = (heading: string, members: EvidenceLine[]) =>
    members.length > 0 && html`<h2>${heading}</h2><ol>${members.map(item)}</ol>`;
  const [cited, others] = [lines.filter(isCitation), lines.filter((line) => !isCitation(line))];
  return html`<nav class="card evidence-index" aria-label="This run's evidence">${group("In the report", cited)}${group("Also found", others)}</nav>`;
}

function evidencePage(run: Run, evidence: CheckedEvidence): Screen {
  const { run_id, citations } = run;
  const incident = alertedIncident(run);
  const all = evidenceLines(run);
  const lines = all.filter((line) => all.find((other) => isSame(line, other)) === line);
  const at = lines.findIndex((line) => isSame(line, evidence));
  const [previous, current = evidence, next] = [lines[at - 1], lines[at], lines[at + 1]];
  const name = isCitation(current)
    ? `Evidence ${current.ref} of ${citations.length}`
    : "Evidence that the report does not cite";
  const { sample, note } = evidence;
  return {
    title: `${name} · ${incident.id}`,
    section: "/runs",
    body: html`<div class="stack">
      <header class="evidence-heading spread">
        <a class="one-line" href="${runLink(run_id)}#${isCitation(current) ? "evidence" : "timeline"}">← ${incident.id} ${clip(spell(oneLine(incident.title), run.service_names), 80)}</a>
        ${pager({ Previous: previous && evidenceLink(run_id, previous.ref), Next: next && evidenceLink(run_id, next.ref) })}
      </header>
      <div class="evidence-page columns">
        <div class="stack">
          <section id="claim" class="card">
            <h1><span class="eyebrow">${name}</span></h1>
            <p class="lead">${spell(oneLine(evidence.text), run.service_names)}</p>
            ${origin(evidence, run)}
          </section>
          ${sample ? sampleCards(sample, run) : callout("warn", "Nothing to show.", note)}
        </div>
        ${index(run, lines, current)}
      </div>
    </div>`,
  };
}

export function mountEvidence(site: Site, { runs }: App): void {
  site.page("/runs/:id/evidence/:ref", async (c) => {
    const id = idIn(c, RUN_ID);
    const evidence = await runs.evidence(id, c.req.param("ref") ?? "");
    return evidencePage(await runs.get(id), evidence);
  });
}
