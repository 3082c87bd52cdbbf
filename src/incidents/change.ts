import { type AuditEntry, NO_RUN } from "../domain/action.js";
import { passOver, Refusal } from "../domain/errors.js";
import type { IncidentId } from "../domain/ids.js";
import type { Incident } from "../domain/incident.js";
import { spell } from "../domain/names.js";
import { oneLine, quoted } from "../domain/text.js";
import { toTimestamp } from "../domain/time.js";
import { DESTINATIONS } from "../notify/destinations.js";
import { noticeRows } from "../notify/outbox.js";
import type { AppContext } from "../runs/revise.js";
import { actorName } from "../safety/redact.js";
import { currentIncidents, requireIncident } from "../sources/stored.js";
import type { Batch } from "../store/port.js";
import { auditBatch } from "../store/records/audit.js";
import {
  loadOutage,
  memberPages,
  type OutageRecord,
  outageBatch,
  outageIdsOf,
  type StoredOutage,
} from "../store/records/outages.js";
import { correctedMark, loadReview, type Review, reviewBatch } from "../store/records/reviews.js";
import { commitRetrying, mergeBatches, type Put } from "../store/records/rows.js";
import { loadLatestRuns } from "../store/records/runs.js";
import { loadTold } from "../store/records/told.js";
import { followUp } from "./follow-up.js";
import { withdrawProposals } from "./proposals.js";

/** The one way that a person changes incidents: the change, its audit entry and word to the destinations are one commit. */

export interface Change {
  review: Review;
  /** Whatever else it writes. */
  also?: Batch;
  event: AuditEntry["event"];
  detail: string;
  /** Our own words, to follow the incident's id in a message. Null if people hear of it in another way. */
  heading: string | null;
}

/** Gives null to leave the incident as it is. It is called again whenever another writer got there first. */
export type Changer = (incident: Incident, review: Review) => Change | null | Promise<Change | null>;

export function actorOf(by: string): string {
  const actor = actorName(by);
  if (!actor) throw new Refusal("invalid", "by: this needs the name of whoever does it.");
  return actor;
}

export async function requireOutage({ store }: AppContext, id: string): Promise<StoredOutage> {
  const stored = await loadOutage(store, id);
  if (!stored) throw new Refusal("not_found", `No outage found with id ${quoted(id)}.`);
  return stored;
}

/** `revise` gives null to leave it as it is. */
export const reviseOutage = (
  context: AppContext,
  id: string,
  revise: (record: OutageRecord) => OutageRecord | null | Promise<OutageRecord | null>,
): Promise<void> =>
  commitRetrying(context.store, async () => {
    const stored = await requireOutage(context, id);
    const after = await revise(stored.record);
    return after && outageBatch(stored, after);
  });

/** For those that have had a report of it or of its outage. This process need not have their settings. */
async function messages({ store }: AppContext, incident: Incident, heading: string, lines: string[]): Promise<Put[]> {
  const [told, [outageId]] = await Promise.all([loadTold(store, incident), outageIdsOf(store, incident.id)]);
  const outage = outageId ? await loadOutage(store, outageId) : null;
  return DESTINATIONS.flatMap((destination) => {
    const after = told.record[destination.name]?.run_id ?? outage?.record.told[destination.name]?.report.run_id;
    return after ? noticeRows([destination], after, { incident, heading, lines }) : [];
  });
}

/** Null if nothing would change. */
async function prepare(context: AppContext, id: IncidentId, actor: string, changer: Changer) {
  const { store, sources } = context;
  const found = await requireIncident(sources, id);
  const [stored, [latest]] = await Promise.all([loadReview(store, found), loadLatestRuns(store, id, 1)]);
  // Read after the review, whose version then guards the commit against another person's change to either.
  const incident = await requireIncident(sources, id);
  const change = await changer(incident, stored.record);
  if (!change) return null;
  const { review, also = {}, event, detail, heading } = change;
  const { run_id = NO_RUN, service_names } = latest?.record.run ?? {};
  const at = toTimestamp(Date.now());
  const entry = auditBatch({ at, event, actor, run_id, incident_id: id, action: null, detail: oneLine(detail) });
  const batch = mergeBatches([reviewBatch(stored, review), also, entry, { put: [correctedMark(id)] }]);
  return { incident, heading, batch, line: `${actor}: ${spell(detail, service_names)}` };
}

/** Commits the change to these incidents at once, and gives whether it was told of. `scope` is a last line for the message. */
async function commitChange(
  context: AppContext,
  ids: IncidentId[],
  { actor, changer, isTold = false, scope }: { actor: string; changer: Changer; isTold?: boolean; scope?: string },
): Promise<boolean> {
  let put: Put[] = [];
  await commitRetrying(context.store, async () => {
    const prepared = await Promise.all(ids.map((id) => prepare(context, id, actor, changer)));
    const changed = prepared.flatMap((each) => each ?? []);
    const voice = isTold ? undefined : changed[0];
    const lines = voice ? [voice.line, scope ?? voice.incident.title] : [];
    put = voice?.heading ? await messages(context, voice.incident, voice.heading, lines) : [];
    return changed.length > 0 ? mergeBatches([...changed.map(({ batch }) => batch), { put }]) : null;
  });
  if (put.length > 0) context.notifier.wake();
  return isTold || put.length > 0;
}

/** There may be no worker to do this. */
async function settle(context: AppContext, ids: IncidentId[]): Promise<void> {
  await withdrawProposals(context, ids);
  for (const id of ids) await followUp(context, id).catch(passOver(context.telemetry.log));
}

export async function changeIncident(
  context: AppContext,
  id: IncidentId,
  actor: string,
  changer: Changer,
): Promise<Incident> {
  await commitChange(context, [id], { actor, changer });
  await settle(context, [id]);
  return requireIncident(context.sources, id);
}

/** Changes every incident of an outage, a page at a time, with one message. The incident that people know it by is first. */
export async function changeOutage(context: AppContext, id: string, actor: string, changer: Changer): Promise<void> {
  const { outage } = (await requireOutage(context, id)).record;
  const scope = `This goes for the whole outage ${id}.`;
  const all: IncidentId[] = [];
  let isTold = false;
  for await (const page of memberPages(context.store, id)) {
    const isReported = (each: IncidentId) => Number(each === outage.report?.incident_id);
    const ids = [...(await currentIncidents(context, page)).keys()].sort((a, b) => isReported(b) - isReported(a));
    isTold = await commitChange(context, ids, { actor, changer, isTold, scope });
    all.push(...ids);
  }
  await settle(context, all);
}
