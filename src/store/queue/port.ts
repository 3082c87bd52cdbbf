import type { RunId } from "../../domain/ids.js";

export interface Job {
  runId: RunId;
  /** 1 goes first. */
  priority: 1 | 2 | 3;
}

/**
 * Hands run ids to workers. The store is the truth: a job may be lost or delivered twice, and the caller makes up for
 * both. `add` and `depth` throw `Unavailable`, promptly, when the queue cannot be reached.
 */
export interface RunQueue {
  /** Does nothing for a run whose job is waiting or active. Once that job has ended, the run can be added again. */
  add(jobs: Job[]): Promise<void>;
  /** Call it once. A job ends when `handle` settles; one that throws is logged and not retried. */
  consume(concurrency: number, handle: (runId: RunId) => Promise<void>): void;
  /** How many jobs are waiting; active ones are not counted. */
  depth(): Promise<number>;
  /** Takes no more jobs, and returns at once: the caller awaits its own handlers. */
  stopConsuming(): Promise<void>;
  close(): Promise<void>;
}
