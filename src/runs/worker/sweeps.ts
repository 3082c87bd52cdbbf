import { DataError } from "../../domain/errors.js";
import type { RunId } from "../../domain/ids.js";
import { DAY } from "../../domain/time.js";
import { StoreCheckpointer } from "../../store/checkpointer.js";
import type { Job } from "../../store/queue/port.js";
import { removeAged } from "../../store/records/ageing.js";
import { loadRun, queuedRuns, runRemoval, runsExpiredBy, runsFinishedBy } from "../../store/records/runs.js";
import { expireProposal } from "../approval/expiry.js";
import { enqueue, jobFor } from "../backlog.js";
import type { RunContext } from "../context.js";

/** Does `work` for each run. One that cannot be read does not hold up the rest, and is reported at the end. */
async function forEachRun(ids: AsyncIterable<RunId>, signal: AbortSignal, work: (id: RunId) => Promise<void>) {
  let unreadable: DataError | null = null;
  for await (const id of ids) {
    if (signal.aborted) break;
    try {
      await work(id);
    } catch (error) {
      if (!(error instanceof DataError)) throw error;
      unreadable ??= error;
    }
  }
  if (unreadable) throw unreadable;
}

/** Gives a job to the oldest `limit` queued runs; the queue ignores those that have one. */
export async function offerQueued({ store, queue }: RunContext, limit: number, skip: Set<RunId>): Promise<void> {
  const jobs: Job[] = [];
  for await (const { id, severity } of queuedRuns(store)) {
    if (!skip.has(id) && jobs.push(jobFor(id, severity)) >= limit) break;
  }
  if (jobs.length > 0) await queue.add(jobs);
}

export const expireProposals = (context: RunContext, signal: AbortSignal): Promise<void> =>
  forEachRun(runsExpiredBy(context.store, Date.now()), signal, async (id) => {
    const run = await expireProposal(context, id);
    if (run) await enqueue(context, [run]);
  });

/** Removes old runs, ended alerts and reported changes. Incidents and the audit stay. */
export async function applyRetention({ config, store }: RunContext, signal: AbortSignal): Promise<void> {
  const cutoff = Math.max(0, Date.now() - config.AGENT_RETENTION_DAYS * DAY);
  const checkpoints = new StoreCheckpointer(store);
  await removeAged(store, cutoff, signal);
  await forEachRun(runsFinishedBy(store, cutoff), signal, async (id) => {
    const stored = await loadRun(store, id);
    await checkpoints.deleteThread(id);
    if (stored) await store.commit(runRemoval(stored.record));
  });
}
