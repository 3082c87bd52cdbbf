import { html } from "hono/html";
import type { Run, Step, Usage } from "../../../../domain/run.js";
import { oneLine, plural } from "../../../../domain/text.js";
import { badge, type Html } from "../parts.js";
import { duration, fullTime } from "../time.js";

const tokens = ({ input_tokens, output_tokens }: Usage) =>
  `${plural(input_tokens, "token")} in, ${output_tokens.toLocaleString("en-US")} out`;

function stepRow({ node, duration_ms, usage, tools, errors }: Step, isRunning: boolean) {
  const notes = [...(usage.model_calls > 0 ? [tokens(usage)] : []), ...tools];
  const unfinished = isRunning ? badge("running", "busy") : "stopped";
  return html`<li class="step ${errors.length > 0 && "faulted"}">
    <span class="node-name">${node}</span>
    <span class="muted small">${notes.join(" · ")}</span>
    <span class="muted small took">${duration_ms === null ? unfinished : duration(duration_ms)}</span>
    ${errors.length > 0 && html`<ul class="errors">${errors.map((error) => html`<li>${oneLine(error)}</li>`)}</ul>`}
  </li>`;
}

export function pathCard(run: Run, traceLink: string | null): Html {
  const { steps, usage, trace_id } = run;
  const cost = run.analyst === "rules" ? "No model" : `${plural(usage.model_calls, "model call")}, ${tokens(usage)}`;
  return html`<section id="path" class="card">
    <header><h2>Path through the graph</h2><p class="muted small">${cost}</p></header>
    ${steps.length > 0 && html`<ol class="path">${steps.map((step) => stepRow(step, run.status === "running"))}</ol>`}
    <dl class="facts small">
      <dt>Run</dt><dd><code>${run.run_id}</code> ${run.entrypoint}</dd>
      <dt>Started</dt><dd>${fullTime(run.created_at)}</dd>
      ${run.finished_at && html`<dt>Ended</dt><dd>${fullTime(run.finished_at)}</dd>`}
      <dt>Trace</dt><dd>${traceLink ? html`<a href="${traceLink}">${trace_id}</a>` : html`<code>${trace_id}</code>`}</dd>
    </dl>
  </section>`;
}
