import { DataError } from "../../domain/errors.js";
import type { RunId } from "../../domain/ids.js";
import type { Run } from "../../domain/run.js";
import { SECOND } from "../../domain/time.js";
import type { Store } from "../../store/port.js";
import { mergeBatches } from "../../store/records/batch.js";
import { type Heartbeat, loadHeartbeats } from "../../store/records/leases.js";
import { loadRun } from "../../store/records/runs.js";
import type { RunContext } from "../context.js";
import { pause } from "../pause.js";
import { commitRevision, movedTo } from "../revise.js";
import { failure } from "./failure.js";
import { HEARTBEAT_MS } from "./heartbeat.js";

const SILENT_AFTER_MS = 4 * SECOND;
/**
 * A silent holder is watched for this much longer. A heartbeat also looks old after a store outage, or to a clock that
 * is ahead, and then a live holder beats again meanwhile.
 */
const SECOND_LOOK_MS = 4 * SECOND;
const LOOK_EVERY_MS = SECOND / 2;
/** One process's heartbeats differ by up to a beat, and should all be reclaimed by the same look. */
const DEAD_AFTER_MS = SILENT_AFTER_MS + SECOND_LOOK_MS - 2 * HEARTBEAT_MS;
const MAX_CRASHES = 4;

const isWithin = (ms: number) => (heartbeat: Heartbeat) => Math.abs(Date.now() - Date.parse(heartbeat.time)) < ms;

async function reclaim(context: RunContext, { runId, unchanged }: Heartbeat): Promise<Run | null> {
  const stored = await loadRun(context.store, runId);
  if (stored?.record.run.status !== "running") return null;
  const record = { ...stored.record, crashes: stored.record.crashes + 1 };
  const revision =
    record.crashes < MAX_CRASHES
      ? { record: movedTo("queued", record) }
      : failure(record, `The process that held this run died ${MAX_CRASHES} times, so it is not tried again.`);
  const also = mergeBatches([revision.also ?? {}, { expect: [unchanged] }]);
  const run = (await commitRevision(context, stored, { ...revision, also }))?.record.run;
  if (!run) return null;
  const message = run.error ?? `The process that held ${runId} has died; the run resumes from its checkpoint.`;
  context.telemetry.log.warn({ run_id: runId, incident_id: run.incident_id }, message);
  return run.status === "queued" ? run : null;
}

/** The heartbeats that stand still. Reading throughout proves that the store was there to beat in: an outage throws. */
async function findStopped(store: Store, signal: AbortSignal, only?: RunId): Promise<Heartbeat[]> {
  let watched = await loadHeartbeats(store, only);
  if (watched.every(isWithin(SILENT_AFTER_MS))) return [];
  for (let waited = 0; waited < SECOND_LOOK_MS && watched.length > 0; waited += LOOK_EVERY_MS) {
    if (!(await pause(LOOK_EVERY_MS, signal))) return [];
    const current = new Map((await loadHeartbeats(store, only)).map(({ runId, time }) => [runId, time]));
    watched = watched.filter(({ runId, time }) => current.get(runId) === time);
  }
  return watched.filter((heartbeat) => !isWithin(DEAD_AFTER_MS)(heartbeat));
}

/** Takes runs back from processes that have died, and gives those that are `queued` again. */
export async function reclaimAbandoned(context: RunContext, signal: AbortSignal, only?: RunId): Promise<Run[]> {
  const requeued: Run[] = [];
  for (const heartbeat of await findStopped(context.store, signal, only)) {
    try {
      const run = await reclaim(context, heartbeat);
      if (run) requeued.push(run);
    } catch (error) {
      if (!(error instanceof DataError)) throw error;
      context.telemetry.log.warn(error.message);
    }
  }
  return requeued;
}
