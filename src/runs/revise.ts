import type { Config } from "../config/config.js";
import { Refusal } from "../domain/errors.js";
import type { RunId } from "../domain/ids.js";
import { LOOK_AGAIN_AFTER_MS, needsSecondLook } from "../domain/run.js";
import { quoted } from "../domain/text.js";
import { announce } from "../notify/news.js";
import { isAnnounced } from "../notify/outbox.js";
import type { Notifier } from "../notify/sender.js";
import type { Sources } from "../sources/ports.js";
import type { RunQueue, Store } from "../store/port.js";
import { reminderRow } from "../store/records/reminders.js";
import { mergeBatches } from "../store/records/rows.js";
import { loadRun, type Revise, type Revision, runBatch, type StoredRun } from "../store/records/runs.js";
import type { Telemetry } from "../telemetry/telemetry.js";
import { correctedRun } from "./corrected.js";

/** What every operation on runs and incidents works with. */
export interface AppContext {
  config: Config;
  store: Store;
  queue: RunQueue;
  sources: Sources;
  telemetry: Telemetry;
  notifier: Notifier;
}

export async function requireRun({ store }: AppContext, id: RunId): Promise<StoredRun> {
  const stored = await loadRun(store, id);
  if (!stored) throw new Refusal("not_found", `No run found with id ${quoted(id)}.`);
  return stored;
}

/** Null if the run has changed since `before` was read. */
export async function commitRevision(
  context: AppContext,
  before: StoredRun,
  { record, also = {}, outage }: Revision,
): Promise<StoredRun | null> {
  const { store, notifier } = context;
  const isTold = record.run.status !== before.record.run.status && isAnnounced(record.run);
  const run = isTold ? await correctedRun(context, record.run) : record.run;
  const news = await announce(context, before.record.run, run, outage);
  const { incident_id, finished_at } = record.run;
  const endsUnsure = finished_at && !before.record.run.finished_at && needsSecondLook(record.run);
  const put = endsUnsure ? [reminderRow(incident_id, Date.parse(finished_at) + LOOK_AGAIN_AFTER_MS)] : [];
  const batch = mergeBatches([runBatch(before, record), also, news.batch, { put }]);
  // If a power cut could lose `executing`, the action would run again.
  if (!(await store.commit({ ...batch, flush: record.run.action?.status === "executing" }))) return null;
  if (news.hasMessages) notifier.wake();
  return { record, version: before.version + 1 };
}

/** The one way that a stored run changes. `known` spares the first read. */
export async function reviseRun(
  context: AppContext,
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
