import type { Span } from "@opentelemetry/api";
import { failure } from "../actions/approval.js";
import { DataError, messageOf, Unavailable } from "../domain/errors.js";
import {
  addUsage,
  alertedIncident,
  MODEL_SOURCE,
  NO_USAGE,
  outcomeOf,
  type Run,
  type Step,
  type Usage,
} from "../domain/run.js";
import type { Drive, GraphStop } from "../runtime/drive.js";
import type { Progress } from "../runtime/typed-node.js";
import { FenceLost } from "../store/checkpointer.js";
import { movedTo, type Revision, type RunRecord } from "../store/records/runs.js";
import { failSpan, inSpan } from "../telemetry/spans.js";
import { samplesKeeper } from "./evidence.js";
import type { Lease } from "./lease.js";
import { reportingOutage } from "./outage.js";
import type { AppContext } from "./revise.js";
import { ALERTS_SOURCE } from "./submit.js";
import { chargeTokens } from "./token-cap.js";

export interface ProgressOptions {
  onProgress?: (progress: Progress) => void;
}

/** A run that is over sooner than this never pays for a commit that nobody could have watched. */
const SAVE_EVERY_MS = 400;

export const usageOf = (steps: Step[]): Usage => steps.map(({ usage }) => usage).reduce(addUsage, NO_USAGE);

/** This attempt's steps, after those of earlier ones, saved now and then for whoever watches. */
class StepLog {
  readonly #lease: Lease;
  readonly #earlier: Step[];
  #steps: Step[] = [];
  #timer: NodeJS.Timeout | null = null;
  #isOpen = true;

  constructor(lease: Lease) {
    this.#lease = lease;
    this.#earlier = lease.record.run.steps.filter((step) => step.duration_ms !== null);
  }

  /** What this attempt has used. */
  get usage(): Usage {
    return usageOf(this.#steps);
  }

  note(steps: Step[]): void {
    if (!this.#isOpen) return;
    this.#steps = steps;
    this.#timer ??= setTimeout(async () => {
      this.#timer = null;
      // A lost lease or a store that is down stops the graph itself, at its next checkpoint.
      await this.#lease.revise((record) => ({ record: this.addTo(record) })).catch(() => {});
    }, SAVE_EVERY_MS);
  }

  addTo(record: RunRecord): RunRecord {
    const steps = [...this.#earlier, ...this.#steps];
    return { ...record, run: { ...record.run, steps, usage: usageOf(steps) } };
  }

  close(): void {
    this.#isOpen = false;
    if (this.#timer) clearTimeout(this.#timer);
  }
}

type Ending = GraphStop | { stop: "failed"; message: string };

const hasOutcome = (run: Run) => outcomeOf(run).kind !== "none";

/** Parallel branches that fail together come as one `AggregateError`. */
const isInterruption = (error: unknown): boolean =>
  error instanceof FenceLost ||
  error instanceof Unavailable ||
  (error instanceof AggregateError && error.errors.some(isInterruption));

async function driveGraph(
  context: AppContext,
  drive: Drive,
  lease: Lease,
  onProgress: (progress: Progress) => void,
): Promise<Ending> {
  const { run, origin } = lease.record;
  const { run_id, entrypoint, analyst, repeated_at } = run;
  const input = { run_id, entrypoint, analyst, incident: alertedIncident(run), repeated_at, origin };
  const { signal, control } = lease;
  try {
    return await drive(input, { signal, control, onProgress, keepSamples: samplesKeeper(context, lease) });
  } catch (error) {
    if (signal.aborted || isInterruption(error)) return { stop: "drained" };
    if (!(error instanceof DataError)) context.telemetry.log.debug({ run_id, err: error }, "The graph threw.");
    return { stop: "failed", message: messageOf(error) };
  }
}

function revisionFor(ending: Ending, record: RunRecord): Revision {
  if (ending.stop === "drained") return { record: movedTo("queued", record) };
  if (ending.stop === "failed") return failure(record, ending.message);
  const noted = record.run.sources.filter(({ name }) => name === ALERTS_SOURCE || name === MODEL_SOURCE);
  const sources = [...ending.result.sources, ...noted];
  const reported = { ...record, crashes: 0, run: { ...record.run, ...ending.result, sources } };
  if (ending.stop === "finished") return { record: movedTo("done", reported) };
  if (record.run.action?.status === "proposed") return { record: movedTo("awaiting_approval", reported) };
  return failure(reported, "The graph paused with no proposal to decide, so nothing could resume it.");
}

/** Null if the run is no longer ours. An ending that cannot be stored fails the run, or it would be tried for ever. */
async function commitEnding(context: AppContext, lease: Lease, ending: Ending, steps: StepLog): Promise<Run | null> {
  try {
    await lease
      .revise(async (record) => {
        const revision = revisionFor(ending, steps.addTo(record));
        const isFirstReport = "shared" in ending && !hasOutcome(record.run) && revision.record.run.status !== "failed";
        return isFirstReport ? reportingOutage(context, revision, ending.shared) : revision;
      })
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
export function attemptRun(
  context: AppContext,
  drive: Drive,
  lease: Lease,
  { onProgress }: ProgressOptions,
): Promise<Run | null> {
  const { telemetry } = context;
  const { run: before, traceparent, attempts } = lease.record;
  const { run_id, incident_id } = before;
  const attributes = {
    "incident.id": incident_id,
    "triage.run_id": run_id,
    "triage.entrypoint": before.entrypoint,
    "triage.analyst": before.analyst,
    "triage.delivery": attempts,
  };
  return inSpan("triage.run", { parent: traceparent, attributes }, async (span) => {
    const steps = new StepLog(lease);
    const ending = await driveGraph(context, drive, lease, (progress) => {
      if (progress.kind === "steps") steps.note(progress.steps);
      onProgress?.(progress);
    }).finally(() => steps.close());

    const run = await commitEnding(context, lease, ending, steps);
    if (run) describeEnding(span, run);
    else span.setAttribute("triage.status", "taken_away");
    if (run && hasOutcome(run) && !hasOutcome(before)) telemetry.recordOutcome(run);
    if (run?.error) telemetry.log.error({ run_id, incident_id }, `The triage of ${incident_id} failed: ${run.error}`);
    await chargeTokens(context, steps.usage);
    return run;
  });
}
