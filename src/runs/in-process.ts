import { Unavailable } from "../domain/errors.js";
import type { RunId } from "../domain/ids.js";
import type { Run } from "../domain/run.js";
import type { Decision, InProcess, RunRequest } from "./api.js";
import { decideRun } from "./approval/decide.js";
import { expireProposal } from "./approval/expiry.js";
import type { RunContext } from "./context.js";
import { pause } from "./pause.js";
import { requireRun } from "./revise.js";
import { ensureRun } from "./submit.js";
import { reclaimAbandoned } from "./worker/reclaim.js";
import type { Runner } from "./worker/runner.js";

const POLL_MS = 200;

/** Sees the run through to its end or its next approval: here if it is free or abandoned, or else by waiting. */
async function seeThrough(context: RunContext, runner: Runner, id: RunId, options: InProcess = {}): Promise<Run> {
  while (!runner.closing.aborted) {
    const stored = await requireRun(context, id);
    const { run } = stored.record;
    if (run.status !== "queued" && run.status !== "running") return run;
    const carried = run.status === "queued" ? await runner.carryOut(stored, options) : null;
    if (carried && carried.status !== "queued") return carried;
    if (run.status === "running") await reclaimAbandoned(context, runner.closing, id);
    await pause(POLL_MS, runner.closing);
  }
  throw new Unavailable(`The app was closed before ${id} ended; the run is stored, and can be resumed.`);
}

export async function triageHere(
  context: RunContext,
  runner: Runner,
  request: RunRequest,
  options?: InProcess,
): Promise<Run> {
  let run = await ensureRun(context, request);
  // With no worker about, nothing else would ever clear an expired proposal out of the way.
  if (run.status === "awaiting_approval" && (await expireProposal(context, run.run_id))) {
    await seeThrough(context, runner, run.run_id);
    run = await ensureRun(context, request);
  }
  return seeThrough(context, runner, run.run_id, options);
}

export const decideHere = (context: RunContext, runner: Runner, id: RunId, decision: Decision, options?: InProcess) =>
  decideRun(context, id, decision, () => seeThrough(context, runner, id, options));
