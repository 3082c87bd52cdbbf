import { html } from "hono/html";
import { causeInWords } from "../../../domain/handling.js";
import { type ServiceNames, spell } from "../../../domain/names.js";
import { plural } from "../../../domain/text.js";
import { type Accuracy, INCIDENTS_COUNTED } from "../../../incidents/accuracy.js";
import type { Screen } from "../layout.js";
import { card, empty } from "../parts.js";
import { incidentLink } from "../paths.js";

/** A share of fewer incidents than this would read as more than it is. */
const ENOUGH = 5;
const MISSES_SHOWN = 25;

function row(label: string, { right, of }: Accuracy["overall"]) {
  const percent = `${Math.round((100 * right) / of)}%`;
  const share = html`<svg aria-hidden="true" height="8"><rect class="track" width="100%" height="8" rx="4"/><rect width="${percent}" height="8" rx="4"/></svg> ${percent}`;
  return html`<tr>
    <th scope="row">${label}</th>
    <td>${of > 0 ? html`<strong>${right}</strong> of ${of}` : html`<span class="muted">none</span>`}</td>
    <td>${of >= ENOUGH ? share : of > 0 && html`<span class="muted small">too few to tell</span>`}</td>
  </tr>`;
}

const miss = ({ id, suspect, confidence, cause }: Accuracy["misses"][number], names: ServiceNames) =>
  html`<li><a href="${incidentLink(id)}">${id}</a>: it suspected ${spell(suspect, names)} with ${confidence} confidence, and the cause was <strong>${causeInWords(cause, names)}</strong>.</li>`;

function missesCard(misses: Accuracy["misses"], names: ServiceNames) {
  const heading = misses.length > MISSES_SHOWN ? `The latest ${MISSES_SHOWN} misses` : "Where it was wrong";
  return card(
    { id: "misses", heading },
    html`<ul class="list">${misses.slice(0, MISSES_SHOWN).map((each) => miss(each, names))}</ul>`,
  );
}

const figures = ({ byConfidence, overall, misses }: Accuracy, names: ServiceNames) =>
  html`<section id="accuracy" class="card">
    <table class="tally">
      <thead class="muted small"><tr><th scope="col">Confidence</th><th scope="col">Right</th><th scope="col">Share</th></tr></thead>
      <tbody>${byConfidence.map((tally) => row(tally.confidence, tally))}</tbody>
      <tfoot>${row("all", overall)}</tfoot>
    </table>
    <p class="muted small">
      This covers up to the newest ${plural(INCIDENTS_COUNTED, "incident")} for which someone confirmed a cause.
      An outage counts once, by what its first triage ranked first. A false alarm is a miss, unless the confidence was low.
    </p>
  </section>
  ${misses.length > 0 && missesCard(misses, names)}`;

export const accuracyPage = (accuracy: Accuracy, names: ServiceNames): Screen => ({
  title: "Accuracy",
  section: "/accuracy",
  body: html`<header class="heading"><h1>How often the first suspect was the cause</h1></header>
    <div class="stack">${
      accuracy.overall.of > 0
        ? figures(accuracy, names)
        : empty("No cause has been confirmed yet. Name one when you resolve an incident, and it is counted here.")
    }</div>`,
});
