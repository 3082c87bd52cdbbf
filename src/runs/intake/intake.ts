import { setImmediate, setTimeout } from "node:timers/promises";
import pLimit from "p-limit";
import type { Alert } from "../../domain/alert.js";
import { Refusal, Unavailable } from "../../domain/errors.js";
import type { IncidentId, RunId } from "../../domain/ids.js";
import type { Run } from "../../domain/run.js";
import { HOUR, MINUTE } from "../../domain/time.js";
import { loadReceipt, receiptBatch } from "../../store/records/alerts.js";
import { mergeBatches } from "../../store/records/batch.js";
import { loadIncidentIds } from "../../store/records/incidents.js";
import { runBatch } from "../../store/records/runs.js";
import type { Incidents } from "../api.js";
import { backlogFull, backlogRoom, enqueue } from "../backlog.js";
import type { RunContext } from "../context.js";
import { requireIncident } from "../incidents.js";
import { newRun } from "../new-run.js";
import { type Applied, applySightings, inOrder } from "./episodes.js";
import { ledgerBatch, loadLedger } from "./ledger.js";
import { type Sighting, sightingsOf } from "./rules.js";

/** Bounds how long one commit holds the store and the event loop. A larger request takes several. */
const ALERTS_A_COMMIT = 500;
const MAX_TRIES = 50;

/** With `room`, each new incident gets a run, and no more than that many are opened. */
async function tryCommit(context: RunContext, sightings: Sighting[], room: number | null) {
  const { config, sources, store } = context;
  const [alerts, workloads] = [sightings.map(({ key }) => key), sightings.map(({ workload }) => workload)];
  const written = await sources.catalog.incidents();
  const [ledger, ids] = await Promise.all([loadLedger(store, alerts, workloads), loadIncidentIds(store, written)]);

  let left = room ?? Number.POSITIVE_INFINITY;
  const applied = applySightings(ledger, sightings, {
    takeId: () => (left-- > 0 ? ids.take() : null),
    refreshAfterMs: Math.min(MINUTE, (config.AGENT_ALERT_STALE_HOURS * HOUR) / 100),
  });
  const subjects = room === null ? [] : [...applied.opened].flatMap((id) => ledger.incidents.get(id) ?? []);
  const records = await Promise.all(subjects.map((subject) => newRun(config, subject, { cause: "intake" })));

  const batch = mergeBatches([ledgerBatch(ledger), ids.batch(), ...records.map((record) => runBatch(null, record))]);
  const isStored = batch.put?.length === 0 || (await store.commit(batch));
  return isStored ? { ...applied, runs: records.map(({ run }) => run) } : null;
}

async function commitSightings(
  context: RunContext,
  sightings: Sighting[],
  room: number | null,
): Promise<Applied & { runs: Run[] }> {
  for (let tries = 1; tries <= MAX_TRIES; tries += 1) {
    const committed = await tryCommit(context, sightings, room);
    if (committed) return committed;
    await setTimeout(Math.random() * 5 * tries);
  }
  throw new Unavailable("Other processes keep changing the same incidents; try again.");
}

export function createIntake(context: RunContext): Pick<Incidents, "ingest" | "openFromAlerts"> {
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

  const storeAndQueue = (sightings: Sighting[]) =>
    takeTurn(async () => {
      const committed = await commitSightings(context, sightings, await backlogRoom(context));
      await enqueue(context, committed.runs);
      return committed;
    });

  return {
    async ingest(alerts: Alert[], deliveryId?: string) {
      const receipt = deliveryId ? await loadReceipt(store, deliveryId) : null;
      if (receipt) return { incidents: receipt, runs: [] };

      const sightings = inOrder(sightingsOf(config, alerts));
      const touched = new Set<IncidentId>();
      const runs: RunId[] = [];
      let turnedAway = false;
      for (let start = 0; start < sightings.length; start += ALERTS_A_COMMIT) {
        if (start > 0) await setImmediate();
        const committed = await storeAndQueue(sightings.slice(start, start + ALERTS_A_COMMIT));
        for (const id of committed.touched) touched.add(id);
        for (const run of committed.runs) runs.push(run.run_id);
        turnedAway ||= committed.turnedAway;
      }
      // What fitted is stored, and the sender's retry repeats that harmlessly.
      if (turnedAway) throw backlogFull(context);
      if (deliveryId) await store.commit(receiptBatch(deliveryId, [...touched]));
      return { incidents: [...touched], runs };
    },

    async openFromAlerts(alerts: Alert[]) {
      const [first] = inOrder(sightingsOf(config, alerts));
      if (first?.alert.status !== "firing") {
        throw new Refusal(
          "invalid",
          "The payload holds no firing alert, or only ones that AGENT_IGNORED_ALERTS lists.",
        );
      }
      const [id] = (await takeTurn(() => commitSightings(context, [first], null))).touched;
      if (id) return requireIncident(context, id);
      throw new Refusal("conflict", "That alert has since resolved or fired again; use a newer payload.");
    },
  };
}
