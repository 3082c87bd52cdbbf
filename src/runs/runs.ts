import { audited, type Decision, withAction } from "../actions/approval.js";
import type { AuditEntry } from "../domain/action.js";
import { type DataError, Refusal, Unavailable } from "../domain/errors.js";
import type { CheckedEvidence } from "../domain/evidence.js";
import type { RunId } from "../domain/ids.js";
import { isFinished, type Run } from "../domain/run.js";
import { pause } from "../io/timing.js";
import { actorName } from "../safety/redact.js";
import { listAudit } from "../store/records/audit.js";
import type { Page, PageQuery } from "../store/records/rows.js";
import { listRuns, loadRun, movedTo, type RunQuery } from "../store/records/runs.js";
import type { Ask } from "./ask.js";
import type { ProgressOptions } from "./attempt.js";
import { correctedRun, withCorrections } from "./corrected.js";
import { decideRun, expireProposal } from "./decide.js";
import { readEvidence } from "./evidence.js";
import { reclaimAbandoned } from "./lease.js";
import { type AppContext, requireRun, reviseRun } from "./revise.js";
import { discardCheckpoints, type Runner } from "./runner.js";
import { enqueue, ensureRun, type RunRequest, submitRun } from "./submit.js";
import { followWatch } from "./verify.js";

/**
 * The one way to run, shared by the command line, the server and the library. Methods throw a `Refusal` for what the
 * caller got wrong (an unknown id, a bad cursor, a decision already made) and `Unavailable` when the store is down.
 */

export type { Page, PageQuery };

export interface Runs {
  /** Stores a run and queues it for a worker; gives the active one if the incident has one. */
  submit(request: RunRequest): Promise<Run>;
  /** As `submit`, but carries the run out in this process, until it is finished or awaits approval. */
  triage(request: RunRequest, options?: ProgressOptions): Promise<Run>;
  get(id: RunId): Promise<Run>;
  /** Newest first, as `audit` is. */
  list(query: RunQuery): Promise<Page<Run>>;
  /** The run now and each time that it changes, in whichever process, until it is finished or `signal` fires. */
  watch(id: RunId, signal: AbortSignal): AsyncIterable<Run>;
  /** Commits the decision, and queues the rest of the run for a worker. */
  decide(id: RunId, decision: Decision): Promise<Run>;
  /** As `decide`, but finishes the run in this process. */
  decideAndFinish(id: RunId, decision: Decision, options?: ProgressOptions): Promise<Run>;
  /** Carries a run that is queued or under way to its end, or to its next approval, in this process. */
  finish(id: RunId): Promise<Run>;
  /** The run now and after each look at whether its action helped, until that is known or given up. It needs no worker. */
  verify(id: RunId): AsyncIterable<Run>;
  cancel(id: RunId, by: string): Promise<Run>;
  /** Has the model answer a question on a run that has a report. Throws `Unavailable` if it gives no sound answer. */
  ask: Ask;
  /** A line of the run's evidence, with the sample behind it. `ref` is a citation's number, from 1, or another `EvidenceRef`. */
  evidence(id: RunId, ref: string | number): Promise<CheckedEvidence>;
  audit(query: PageQuery & { run_id?: RunId }): Promise<Page<AuditEntry>>;
}

const WATCH_EVERY_MS = 250;

/** Polls the store, which is the only thing that every process shares. */
async function* watchRun(context: AppContext, id: RunId, signal: AbortSignal): AsyncGenerator<Run> {
  let seen = await requireRun(context, id);
  yield correctedRun(context, seen.record.run);
  while (!isFinished(seen.record.run.status) && (await pause(WATCH_EVERY_MS, signal))) {
    const changed = await loadRun(context.store, id, seen.version);
    if (!changed) continue;
    seen = changed;
    yield correctedRun(context, seen.record.run);
  }
}

/** Takes the run from whoever holds it; they find out at their next heartbeat or commit. Cancelling twice is harmless. */
async function cancelRun(context: AppContext, id: RunId, by: string): Promise<Run> {
  const actor = actorName(by);
  const { record } = await reviseRun(context, id, (record) => {
    const { status, action } = record.run;
    if (status === "cancelled") return null;
    if (isFinished(status)) throw new Refusal("conflict", `Run ${id} has already ended as ${status}.`);
    if (action?.status === "executing") {
      throw new Refusal("conflict", `Run ${id} is executing ${action.name}, which cannot be called back.`);
    }
    const isPending = action?.status === "proposed" || action?.status === "approved";
    const result = `Not run: ${actor} cancelled the run.`;
    const settled = isPending ? withAction(record, { ...action, status: "rejected", result }) : record;
    return audited(movedTo("cancelled", settled), "cancelled", `The run was ${status}.`, actor);
  });
  await discardCheckpoints(context, id);
  return record.run;
}

const RETRY_EVERY_MS = 200;

/** Sees the run through to its end or its next approval: here if it is free or abandoned, or else by waiting. */
async function runToEnd(context: AppContext, runner: Runner, id: RunId, options: ProgressOptions = {}): Promise<Run> {
  while (!runner.closing.aborted) {
    const stored = await requireRun(context, id);
    const { run } = stored.record;
    if (run.status !== "queued" && run.status !== "running") return run;
    const carried = run.status === "queued" ? await runner.execute(stored, options) : null;
    if (carried && carried.status !== "queued") return carried;
    if (run.status === "running") await reclaimAbandoned(context, runner.closing, id);
    await pause(RETRY_EVERY_MS, runner.closing);
  }
  throw new Unavailable(`The app was closed before ${id} ended; the run is stored, and can be resumed.`);
}

async function triageHere(
  context: AppContext,
  runner: Runner,
  request: RunRequest,
  options?: ProgressOptions,
): Promise<Run> {
  let run = await ensureRun(context, request);
  // With no worker about, nothing else would ever clear an expired proposal out of the way.
  if (run.status === "awaiting_approval" && (await expireProposal(context, run.run_id))) {
    await runToEnd(context, runner, run.run_id);
    run = await ensureRun(context, request);
  }
  return runToEnd(context, runner, run.run_id, options);
}

const decideHere = (context: AppContext, runner: Runner, id: RunId, decision: Decision, options?: ProgressOptions) =>
  decideRun(context, id, decision, () => runToEnd(context, runner, id, options));

export function createRuns(context: AppContext, runner: Runner): Runs {
  const warn = (error: DataError) => context.telemetry.log.warn(error.message);
  const corrected = (run: Run) => correctedRun(context, run);
  return {
    submit: (request) => submitRun(context, request).then(corrected),
    triage: (request, options) => triageHere(context, runner, request, options).then(corrected),
    get: async (id) => corrected((await requireRun(context, id)).record.run),
    async list(query) {
      const { items, next } = await listRuns(context.store, query, warn);
      return { items: await withCorrections(context, items), next };
    },
    watch: (id, signal) => watchRun(context, id, signal),
    decide: (id, decision) =>
      decideRun(context, id, decision, async (run) => {
        await enqueue(context, [run]);
        return run;
      }).then(corrected),
    decideAndFinish: (id, decision, options) => decideHere(context, runner, id, decision, options).then(corrected),
    finish: (id) => runToEnd(context, runner, id).then(corrected),
    verify: (id) => followWatch({ ...context, reader: runner.reader }, id, runner.closing),
    cancel: (id, by) => cancelRun(context, id, by).then(corrected),
    ask: runner.ask,
    evidence: (id, ref) => readEvidence(context, id, String(ref)),
    audit: (query) => listAudit(context.store, query, warn),
  };
}
