import { html } from "hono/html";
import type { DegradedReason, Run } from "../../../../domain/run.js";
import { oneLine } from "../../../../domain/text.js";
import { callout, type Html, prose } from "../parts.js";

const DEGRADED: Record<DegradedReason, string> = {
  schema: "the model's answer was not a valid report",
  ungrounded: "the evidence did not bear out the model's answer",
  model_unavailable: "the model was unavailable",
  budget: "the model ran out of budget",
};

function degraded({ degraded_reason: reason, degraded_detail: detail, prose: lastWords }: Run) {
  const body = html`What follows is the rules analyst's baseline.
    ${detail && html`<p>${prose(detail)}</p>`}
    ${lastWords && html`<details id="last-words"><summary>What the model last said, unchecked</summary><pre>${lastWords}</pre></details>`}`;
  return callout("warn", reason ? `Degraded: ${DEGRADED[reason]}.` : "Degraded.", body);
}

function unreported({ status, steps }: Run) {
  if (status === "cancelled") return callout("neutral", "Cancelled.", "The run was stopped before it had a report.");
  if (status === "queued") return callout("busy", "Queued.", "The run starts as soon as a worker is free.");
  if (status !== "running") return null;
  const step = steps.findLast(({ duration_ms }) => duration_ms === null);
  return callout(
    "busy",
    "Running.",
    html`${step && html`It is at <code>${step.node}</code>. `}The report will appear here.`,
  );
}

/** What a reader must know before the report, or why there is none. */
export const trouble = (run: Run): Html =>
  html`<div id="trouble" class="stack">${[
    run.error && callout("bad", "The run failed.", oneLine(run.error)),
    run.degraded && degraded(run),
    !run.report && !run.baseline && unreported(run),
  ]}</div>`;
