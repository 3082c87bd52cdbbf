import { setImmediate, setTimeout } from "node:timers/promises";
import pLimit from "p-limit";
import { Refusal, Unavailable } from "../domain/errors.js";
import type { IncidentId, RunId } from "../domain/ids.js";
import type { Alert } from "../domain/incident.js";
import { HOUR, MINUTE, toTimestamp } from "../domain/time.js";
import { inOwnTurn } from "../io/timing.js";
import { readersOf } from "../notify/destinations.js";
import { noticeRows } from "../notify/outbox.js";
import type { AppContext } from "../runs/revise.js";
import { backlogFull, backlogRoom, enqueue, leftOutAdvice, moveUp, nextRun } from "../runs/submit.js";
import { requireIncident } from "../sources/stored.js";
import { alertsSilentSince, loadReceipt, receiptBatch } from "../store/records/alerts.js";
import { loadIncidentIds } from "../store/records/incidents.js";
import { mergeBatches } from "../store/records/rows.js";
import { hasActiveRun, loadLatestRuns, type RunRecord, runBatch } from "../store/records/runs.js";
import { type ClassifiedAlert, classifyAlerts } from "./alerts.js";
import {
  applyAlerts,
  beginChanges,
  changesBatch,
  endEpisode,
  inOrder,
  leftOutKey,
  type PendingChanges,
  resolvedBy,
} from "./episodes.js";
import { withdrawProposals } from "./proposals.js";

/** Bounds how long one commit holds the store and the event loop. A larger request takes several. */
const ALERTS_A_COMMIT = 500;
const MAX_TRIES = 50;

/** Older runs than these are not told that the severity has risen. Their pages lead to the latest. */
const RUNS_TOLD = 10;

/** The runs of the incidents whose severity has just risen, each with that rise. */
async function overtakenRuns({ store }: AppContext, { incidents }: PendingChanges) {
  const revisions = incidents.changed().map(async ({ incident: { id }, severity_rise }) => {
    const before = incidents.original(id);
    if (!before || !severity_rise || severity_rise === before.severity_rise) return [];
    return (await loadLatestRuns(store, id, RUNS_TOLD)).map((stored) => ({
      stored,
      after: { ...stored.record, run: { ...stored.record.run, severity_rise } },
    }));
  });
  return (await Promise.all(revisions)).flat();
}

/** Runs for the incidents that are new, and for up to `room` of those that have a later alert and no active run. */
async function startRuns(context: AppContext, { incidents }: PendingChanges, opened: Set<IncidentId>, room: number) {
  const { config, store } = context;
  const runs: RunRecord[] = [];
  let left = room;
  for (const record of incidents.changed()) {
    const { id, status } = record.incident;
    if (opened.has(id)) {
      runs.push((await nextRun(config, { ...record, untriaged: [] }, { cause: "intake" })).queued);
    } else if (status !== "resolved" && record.untriaged.length > 0 && left > 0 && !(await hasActiveRun(store, id))) {
      const { queued, subject } = await nextRun(config, record, { cause: "intake" });
      incidents.set(subject);
      runs.push(queued);
      left -= 1;
    }
  }
  return runs;
}

/** One message, however many incidents the request had. */
function leftOutRows({ config }: AppContext, { incidents }: PendingChanges, [id]: Set<IncidentId>) {
  const record = id && incidents.get(id);
  if (!record?.alerts_left_out) return [];
  const lines = [record.incident.title, `More is firing than was sent: ${leftOutAdvice(record.alerts_left_out)}.`];
  return noticeRows(readersOf(config), null, {
    incident: record.incident,
    heading: "came with alerts left out",
    lines,
  });
}

/** With `room`, that many runs may be started, and no incident is opened without one. */
async function tryCommit(context: AppContext, classified: ClassifiedAlert[], room: number | null) {
  const { config, sources, store } = context;
  const alerts = classified.flatMap((each) => [each.key, ...leftOutKey(each)]);
  const workloads = classified.map(({ workload }) => workload);
  const written = await sources.catalog.incidents();
  const [changes, ids] = await Promise.all([beginChanges(store, alerts, workloads), loadIncidentIds(store, written)]);

  let left = room ?? Number.POSITIVE_INFINITY;
  const applied = applyAlerts(changes, classified, {
    takeId: () => (left-- > 0 ? ids.take() : null),
    refreshAfterMs: Math.min(MINUTE, (config.AGENT_ALERT_STALE_HOURS * HOUR) / 100),
  });
  const overtaken = await overtakenRuns(context, changes);
  const records = room === null ? [] : await startRuns(context, changes, applied.opened, left);
  const messages = room === null ? [] : leftOutRows(context, changes, applied.heldOpen);

  const parts = await Promise.all([
    inOwnTurn(() => changesBatch(changes)),
    ...records.map((record) => inOwnTurn(() => runBatch(null, record))),
    ...overtaken.map(({ stored, after }) => inOwnTurn(() => runBatch(stored, after))),
  ]);
  const batch = mergeBatches([...parts, ids.batch(), { put: messages }]);
  if (batch.put?.length !== 0 && !(await store.commit(batch))) return null;
  if (messages.length > 0) context.notifier.wake();
  const queued = overtaken.flatMap(({ after: { run } }) => (run.status === "queued" ? run : []));
  await moveUp(context, queued);
  await withdrawProposals(context, resolvedBy(changes));
  return { ...applied, runs: records.map(({ run }) => run) };
}

async function commitAlerts(context: AppContext, classified: ClassifiedAlert[], room: number | null) {
  for (let tries = 1; tries <= MAX_TRIES; tries += 1) {
    const committed = await tryCommit(context, classified, room);
    if (committed) return committed;
    await setTimeout(Math.random() * 5 * tries);
  }
  throw new Unavailable("Other processes keep changing the same incidents; try again.");
}

export function createIntake(context: AppContext) {
  const { config, store } = context;
  // Requests in one process take turns: side by side, all but one would lose the race and start again.
  const inTurn = pLimit(1);
  let lastOutage: Unavailable | null = null;

  /** Those that were waiting when the store failed are refused with it, rather than each timing out in its turn. */
  function takeTurn<Result>(work: () => Promise<Result>): Promise<Result> {
    const outageBefore = lastOutage;
    return inTurn(async () => {
      if (lastOutage !== outageBefore) throw lastOutage;
      return work().catch((error) => {
        if (error instanceof Unavailable) lastOutage = error;
        throw error;
      });
    });
  }

  const storeAndQueue = (classified: ClassifiedAlert[]) =>
    takeTurn(async () => {
      const committed = await commitAlerts(context, classified, await backlogRoom(context));
      await enqueue(context, committed.runs);
      return committed;
    });

  return {
    /**
     * Stores the alerts, and a run for each incident that they open or have triaged again. A repeat of the sender's
     * `requestId` changes nothing. Throws `Unavailable` when the backlog is past its limit.
     */
    async ingest(alerts: Alert[], requestId?: string): Promise<{ incidents: IncidentId[]; runs: RunId[] }> {
      const receipt = requestId ? await loadReceipt(store, requestId) : null;
      if (receipt) return { incidents: receipt, runs: [] };

      const leftOut = alerts[0]?.group?.left_out;
      if (leftOut) context.telemetry.log.warn(`Not all alerts arrived: ${leftOutAdvice(leftOut)}.`);
      const classified = inOrder(classifyAlerts(config, alerts));
      const touched = new Set<IncidentId>();
      const runs: RunId[] = [];
      let turnedAway = false;
      for (let start = 0; start < classified.length; start += ALERTS_A_COMMIT) {
        if (start > 0) await setImmediate();
        const committed = await storeAndQueue(classified.slice(start, start + ALERTS_A_COMMIT));
        for (const id of committed.touched) touched.add(id);
        for (const run of committed.runs) runs.push(run.run_id);
        turnedAway ||= committed.turnedAway;
      }
      // What fitted is stored, and the sender's retry repeats that harmlessly.
      if (turnedAway) throw backlogFull(context);
      if (requestId) await store.commit(receiptBatch(requestId, [...touched]));
      return { incidents: [...touched], runs };
    },

    /** Opens an incident for the most severe firing alert, or gives the open one that it joins. Starts no run. */
    async openFromAlerts(alerts: Alert[]) {
      const [first] = inOrder(classifyAlerts(config, alerts));
      if (first?.alert.status !== "firing") {
        throw new Refusal(
          "invalid",
          "The payload holds no firing alert, or only ones that AGENT_IGNORED_ALERTS lists.",
        );
      }
      const [id] = (await takeTurn(() => commitAlerts(context, [first], null))).touched;
      if (id) return requireIncident(context.sources, id);
      throw new Refusal("conflict", "That alert has since resolved or fired again; use a newer payload.");
    },
  };
}

/** A silenced or deleted alert never sends its resolve, so one that has not been repeated for long enough ends here. */
export async function endStaleAlerts(context: AppContext, signal: AbortSignal): Promise<void> {
  const { config, store } = context;
  const cutoff = Date.now() - config.AGENT_ALERT_STALE_HOURS * HOUR;
  for await (const alert of alertsSilentSince(store, cutoff)) {
    if (signal.aborted) return;
    const changes = await beginChanges(store, [alert], []);
    const episode = changes.episodes.get(alert);
    if (episode?.status !== "firing" || Date.parse(episode.seen_at) > cutoff) continue;
    endEpisode(changes, episode, "stale", toTimestamp(Date.now()));
    // If another writer got there first, the next sweep looks again.
    if (await store.commit(changesBatch(changes))) await withdrawProposals(context, resolvedBy(changes));
  }
}
