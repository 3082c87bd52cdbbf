import { html } from "hono/html";
import { isIncomplete, type SourceState } from "../../../../domain/assessment.js";
import type { Run } from "../../../../domain/run.js";
import { oneLine, plural } from "../../../../domain/text.js";
import { badge, type Html, type Tone } from "../parts.js";

const SHOWN = 6;

/** In the order that they are listed. */
const TONES: Record<SourceState["status"], Tone> = { failed: "bad", truncated: "warn", ok: "good", empty: "neutral" };
const STATUSES = Object.keys(TONES);

/** Something that it holds was not seen. */
/** Gaps come first, then any other source that has something to remark. */
const rank = (source: SourceState) =>
  STATUSES.indexOf(source.status) + (isIncomplete(source) ? 0 : source.detail ? STATUSES.length : 2 * STATUSES.length);

const list = (sources: SourceState[]) =>
  html`<ul class="sources">${sources.map(
    ({ name, status, detail }) =>
      html`<li><span>${badge(status, TONES[status])}</span><div>${name}${detail && html`<p class="muted small">${oneLine(detail)}</p>`}</div></li>`,
  )}</ul>`;

export function sourcesCard({ sources }: Run): Html | null {
  if (sources.length === 0) return null;
  const worstFirst = sources.toSorted((a, b) => rank(a) - rank(b));
  const [shown, rest] = [worstFirst.slice(0, SHOWN), worstFirst.slice(SHOWN)];
  const tally = STATUSES.flatMap((status) => {
    const count = sources.filter((source) => source.status === status).length;
    return count > 0 ? `${count} ${status}` : [];
  });
  return html`<section id="sources" class="card">
    <header><h2>Sources</h2><p class="muted small">${tally.join(", ")}</p></header>
    ${list(shown)}
    ${rest.length > 0 && html`<details id="more-sources"><summary>${plural(rest.length, "more source")}</summary>${list(rest)}</details>`}
  </section>`;
}
