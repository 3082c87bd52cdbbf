import { Refusal } from "../domain/errors.js";
import type { RunId } from "../domain/ids.js";
import { isFinished, type RunStatus } from "../domain/run.js";
import { quoted } from "../domain/text.js";
import { toTimestamp } from "../domain/time.js";
import type { Batch } from "../store/port.js";
import { mergeBatches } from "../store/records/batch.js";
import { loadRun, type RunRecord, runBatch, type StoredRun } from "../store/records/runs.js";
import type { RunContext } from "./context.js";
import { outboxRows } from "./delivery/outbox.js";

/** A run's next state, and whatever must be committed with it or not at all. */
export interface Revision {
  record: RunRecord;
  also?: Batch;
}

/** Gives null to leave the run as it is. It is called again whenever another writer got there first. */
export type Revise = (record: RunRecord) => Revision | null | Promise<Revision | null>;

/** The record in any status but `running`, which takes the run from whoever held it. */
export const movedTo = (status: Exclude<RunStatus, "running">, record: RunRecord): RunRecord => ({
  ...record,
  lease: null,
  run: { ...record.run, status, finished_at: isFinished(status) ? toTimestamp(Date.now()) : null },
});

export async function requireRun({ store }: RunContext, id: RunId): Promise<StoredRun> {
  const stored = await loadRun(store, id);
  if (!stored) throw new Refusal("not_found", `No run found with id ${quoted(id)}.`);
  return stored;
}

/** Null if the run has changed since `before` was read. */
export async function commitRevision(
  { config, store, delivery }: RunContext,
  before: StoredRun,
  { record, also = {} }: Revision,
): Promise<StoredRun | null> {
  const letters = record.run.status === before.record.run.status ? [] : outboxRows(config, record.run);
  const batch = mergeBatches([runBatch(before, record), also, { put: letters }]);
  // If a power cut could lose `executing`, the action would run again.
  if (!(await store.commit({ ...batch, flush: record.run.action?.status === "executing" }))) return null;
  if (letters.length > 0) delivery.wake();
  return { record, version: before.version + 1 };
}

/** The one way that a stored run changes. `known` spares the first read. */
export async function reviseRun(
  context: RunContext,
  id: RunId,
  revise: Revise,
  known?: StoredRun,
): Promise<StoredRun & { changed: boolean }> {
  for (let stored = known ?? (await requireRun(context, id)); ; stored = await requireRun(context, id)) {
    const revision = await revise(stored.record);
    if (!revision) return { ...stored, changed: false };
    const revised = await commitRevision(context, stored, revision);
    if (revised) return { ...revised, changed: true };
  }
}
