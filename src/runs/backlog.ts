import { Unavailable } from "../domain/errors.js";
import type { RunId } from "../domain/ids.js";
import type { Severity } from "../domain/incident.js";
import type { Run } from "../domain/run.js";
import type { Job } from "../store/queue/port.js";
import type { RunContext } from "./context.js";

const PRIORITY = { SEV1: 1, SEV2: 2, SEV3: 3 } as const;

export const jobFor = (runId: RunId, severity: Severity): Job => ({ runId, priority: PRIORITY[severity] });

/** For runs that are already stored. A queue that is down costs only time: a worker's sweep finds a run with no job. */
export async function enqueue({ queue, telemetry }: RunContext, runs: Run[]): Promise<void> {
  if (runs.length === 0) return;
  try {
    await queue.add(runs.map((run) => jobFor(run.run_id, run.incident.severity)));
  } catch (error) {
    if (!(error instanceof Unavailable)) throw error;
    telemetry.log.warn({ runs: runs.length }, "Runs are stored but could not be queued; a worker will find them.");
  }
}

/** How many more runs may be queued. */
export const backlogRoom = async ({ config, queue }: RunContext): Promise<number> =>
  config.AGENT_MAX_BACKLOG - (await queue.depth());

export const backlogFull = ({ config }: RunContext): Unavailable =>
  new Unavailable(`The backlog is at its limit (AGENT_MAX_BACKLOG=${config.AGENT_MAX_BACKLOG}); try again later.`);
