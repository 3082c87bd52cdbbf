import { html } from "hono/html";
import type { Report } from "../../../../domain/report.js";
import type { Citation, Run } from "../../../../domain/run.js";
import { oneLine, plural } from "../../../../domain/text.js";
import { link } from "../../paths.js";
import { type Html, prose } from "../parts.js";
import { clockTime } from "../time.js";

export const stepsCard = ({ recommended_runbook: runbook, proposed_actions: steps }: Report): Html =>
  html`<section id="steps" class="card">
    <header>
      <h2>Next steps</h2>
      <p class="muted small">${runbook ? html`Runbook <a href="${link(`/runbooks/${runbook}`)}">${runbook}</a>` : "No runbook fits"}</p>
    </header>
    ${
      steps.length > 0
        ? html`<ol class="numbered">${steps.map((step) => html`<li>${prose(step)}</li>`)}</ol>`
        : html`<p class="muted">The report suggests none.</p>`
    }
  </section>`;

const cited = ({ text, source, time }: Citation, openedAt: string) =>
  html`<li>${oneLine(text)}<p class="source">${source}${time && html` · ${clockTime(time, openedAt)} UTC`}</p></li>`;

const leftOut = (claims: string[]) =>
  claims.length > 0 &&
  html`<details id="unverified" class="callout warn">
    <summary>${plural(claims.length, "claim")} by the model left out: no source bears ${claims.length === 1 ? "it" : "them"} out</summary>
    <ul class="bullets">${claims.map((claim) => html`<li>${oneLine(claim)}</li>`)}</ul>
  </details>`;

export const evidenceCard = ({ citations, unverified, incident }: Run): Html =>
  html`<section id="evidence" class="card">
    <h2>Evidence</h2>
    <ol class="numbered">${citations.map((citation) => cited(citation, incident.opened_at))}</ol>
    ${leftOut(unverified)}
  </section>`;
