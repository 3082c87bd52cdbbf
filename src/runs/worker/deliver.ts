import type { Span } from "@opentelemetry/api";
import { DataError, messageOf, Unavailable } from "../../domain/errors.js";
import type { Run } from "../../domain/run.js";
import type { Drive, Driven } from "../../engine/drive.js";
import type { Progress } from "../../engine/run-scope.js";
import { FenceLost } from "../../store/checkpointer.js";
import type { RunRecord } from "../../store/records/runs.js";
import { failSpan, inSpan } from "../../telemetry/spans.js";
import type { InProcess } from "../api.js";
import type { RunContext } from "../context.js";
import { movedTo, type Revision } from "../revise.js";
import { failure } from "./failure.js";
import type { Lease } from "./lease.js";
import type { RunMetrics } from "./metrics.js";
import { StepLog } from "./step-log.js";
import { chargeTokens } from "./token-cap.js";

interface Machinery {
  context: RunContext;
  drive: Drive;
  metrics: RunMetrics;
}

type Ending = Driven | { stop: "failed"; message: string };

const hasOutcome = (run: Run) => run.report !== null || run.degraded;

/** Parallel branches that fail together come as one `AggregateError`. */
const isInterruption = (error: unknown): boolean =>
  error instanceof FenceLost ||
  error instanceof Unavailable ||
  (error instanceof AggregateError && error.errors.some(isInterruption));

async function driveGraph({ context, drive }: Machinery, lease: Lease, onProgress: (progress: Progress) => void) {
  const { run_id, entrypoint, analyst, incident } = lease.record.run;
  const input = { run_id, entrypoint, analyst, incident, origin: lease.record.origin };
  return drive(input, { signal: lease.signal, control: lease.control, onProgress }).catch((error): Ending => {
    if (lease.signal.aborted || isInterruption(error)) return { stop: "drained" };
    if (!(error instanceof DataError)) context.telemetry.log.debug({ run_id, err: error }, "The graph threw.");
    return { stop: "failed", message: messageOf(error) };
  });
}

function revisionFor(ending: Ending, record: RunRecord): Revision {
  if (ending.stop === "drained") return { record: movedTo("queued", record) };
  if (ending.stop === "failed") return failure(record, ending.message);
  const reported = { ...record, crashes: 0, run: { ...record.run, ...ending.result } };
  if (ending.stop === "finished") return { record: movedTo("done", reported) };
  if (record.run.action?.status === "proposed") return { record: movedTo("awaiting_approval", reported) };
  return failure(reported, "The graph paused with no proposal to decide, so nothing could resume it.");
}

/** Null if the run is no longer ours. An ending that cannot be stored fails the run, or it would be tried for ever. */
async function commitEnding(lease: Lease, ending: Ending, steps: StepLog): Promise<Run | null> {
  try {
    await lease
      .revise((record) => revisionFor(ending, steps.addTo(record)))
      .catch((error) => {
        if (isInterruption(error)) throw error;
        return lease.revise((record) => failure(record, messageOf(error)));
      });
    return lease.record.run;
  } catch (error) {
    if (error instanceof FenceLost) return null;
    throw error;
  }
}

function describeEnding(span: Span, run: Run): void {
  span.setAttributes({
    "triage.status": run.status,
    "triage.degraded": run.degraded,
    "triage.degraded_reason": run.degraded_reason ?? undefined,
    "triage.usage.model_calls": run.usage.model_calls,
    "triage.usage.input_tokens": run.usage.input_tokens,
    "triage.usage.output_tokens": run.usage.output_tokens,
  });
  if (run.error !== null) failSpan(span, "failed", run.error);
  else if (run.degraded_reason) failSpan(span, run.degraded_reason, run.degraded_detail ?? run.degraded_reason);
}

/** One turn at a claimed run, as one span. Gives the run as it was committed, or null if it was taken away meanwhile. */
export function deliver(machinery: Machinery, lease: Lease, { onProgress }: InProcess): Promise<Run | null> {
  const { context, metrics } = machinery;
  const { run: before, traceparent, deliveries } = lease.record;
  const { run_id, incident_id } = before;
  const attributes = {
    "incident.id": incident_id,
    "triage.run_id": run_id,
    "triage.entrypoint": before.entrypoint,
    "triage.analyst": before.analyst,
    "triage.delivery": deliveries,
  };
  return inSpan("triage.run", { parent: traceparent, attributes }, async (span) => {
    const steps = new StepLog(lease);
    const ending = await driveGraph(machinery, lease, (progress) => {
      if (progress.kind === "steps") steps.note(progress.steps);
      onProgress?.(progress);
    }).finally(() => steps.close());

    const run = await commitEnding(lease, ending, steps);
    if (run) describeEnding(span, run);
    else span.setAttribute("triage.status", "taken_away");
    if (run && hasOutcome(run) && !hasOutcome(before)) metrics.recordOutcome(run);
    if (run?.error)
      context.telemetry.log.error({ run_id, incident_id }, `The triage of ${incident_id} failed: ${run.error}`);
    await chargeTokens(context, steps.usage);
    return run;
  });
}
