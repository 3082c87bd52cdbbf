import { Refusal } from "../domain/errors.js";
import { FALSE_ALARM, type Handling } from "../domain/handling.js";
import type { IncidentId } from "../domain/ids.js";
import { toTimestamp } from "../domain/time.js";
import type { AppContext } from "../runs/revise.js";
import { resolutionBatch } from "../store/records/incidents.js";
import { loadOutage, type OutageRecord, outageBatch, outageIdsOf } from "../store/records/outages.js";
import { mergeBatches } from "../store/records/rows.js";
import { loadTold, toldBatch } from "../store/records/told.js";
import { actorOf, type Changer, changeIncident, changeOutage, reviseOutage } from "./change.js";

/** Whoever reopens it says that it was no false alarm. Any other cause, and the note, stand until they are corrected. */
function doubted<Held extends Handling>(held: Held): Held {
  if (held.conclusion?.cause !== FALSE_ALARM) return held;
  const { note, by, note_by = by } = held.conclusion;
  return { ...held, conclusion: note ? { cause: null, note, by: note_by, at: toTimestamp(Date.now()) } : null };
}

/** So that they are told of its next end too. */
const notEnded = <Told extends { ended: boolean }>(told: Record<string, Told>): Record<string, Told> =>
  Object.fromEntries(Object.entries(told).map(([name, each]) => [name, { ...each, ended: false }]));

const revived = (record: OutageRecord, held_by: IncidentId): OutageRecord => ({
  ...record,
  outage: { ...record.outage, ended_at: null, stale: false },
  held_by,
  joined_at: toTimestamp(Date.now()),
  handling: doubted(record.handling),
  told: notEnded(record.told),
});

const reopening =
  ({ store }: AppContext): Changer =>
  async (incident, review) => {
    if (incident.status !== "resolved") return null;
    const [opening, told] = await Promise.all([resolutionBatch(store, incident, null), loadTold(store, incident)]);
    return {
      review: { ...doubted(review), resolved_by: null },
      also: mergeBatches([opening, toldBatch(incident, told, notEnded(told.record))]),
      event: "reopened",
      detail: "It is not over.",
      heading: "is open again",
    };
  };

export async function reopenIncident(context: AppContext, id: IncidentId, { by }: { by: string }) {
  const { store } = context;
  return changeIncident(context, id, actorOf(by), async (incident, review) => {
    const change = await reopening(context)(incident, review);
    const [outageId] = await outageIdsOf(store, id);
    const outage = outageId ? await loadOutage(store, outageId) : null;
    if (!change || !outage) return change;
    return { ...change, also: mergeBatches([change.also ?? {}, outageBatch(outage, revived(outage.record, id))]) };
  });
}

/** Only the incidents that a person resolved: those whose alerts ended them were no mistake. */
export async function reopenOutage(context: AppContext, id: string, { by }: { by: string }): Promise<void> {
  const open: IncidentId[] = [];
  await changeOutage(context, id, actorOf(by), async (incident, review) => {
    const change = review.resolved_by ? await reopening(context)(incident, review) : null;
    if (change || incident.status !== "resolved") open.push(incident.id);
    return change;
  });
  const [holder] = open;
  if (!holder)
    throw new Refusal("conflict", `No person resolved ${id}: its alerts ended. Reopen one of its incidents.`);
  await reviseOutage(context, id, (record) => revived(record, holder));
}
