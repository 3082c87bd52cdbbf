import { causeInWords } from "../domain/handling.js";
import type { IncidentId, RunId } from "../domain/ids.js";
import type { Incident } from "../domain/incident.js";
import { spell } from "../domain/names.js";
import { alertedIncident, outcomeOf, type Run } from "../domain/run.js";
import { duration, minute } from "../domain/text.js";
import { readersOf } from "../notify/destinations.js";
import { noticeRows } from "../notify/outbox.js";
import type { IncidentNotice } from "../report/brief.js";
import { asItStands } from "../runs/outage.js";
import type { AppContext } from "../runs/revise.js";
import { backlogRoom, enqueue, nextRun } from "../runs/submit.js";
import { forEachRecord } from "../runs/worker.js";
import type { Batch } from "../store/port.js";
import { listAlerts } from "../store/records/alerts.js";
import {
  type IncidentRecord,
  incidentBatch,
  incidentsToFollowUp,
  loadFollowUp,
  loadIncidents,
} from "../store/records/incidents.js";
import { loadOutage, outageIdsOf } from "../store/records/outages.js";
import { loadReview } from "../store/records/reviews.js";
import { mergeBatches, type Put, type Stored } from "../store/records/rows.js";
import { loadActiveRun, loadRun, runBatch } from "../store/records/runs.js";
import { loadTold, toldBatch } from "../store/records/told.js";

/**
 * What an incident is owed once its active run is out of the way: a triage for its later alerts, and word of its end.
 * The commit that creates the debt marks the incident, and the mark stays until nothing is left to do.
 */

async function triageAgain(context: AppContext, stored: Stored<IncidentRecord>): Promise<void> {
  if ((await backlogRoom(context)) <= 0) return;
  const { queued, subject } = await nextRun(context.config, stored.record, { cause: "intake" });
  const batch = mergeBatches([runBatch(null, queued), incidentBatch(stored, subject)]);
  if (await context.store.commit(batch)) await enqueue(context, [queued.run]);
}

/** A proposal can hold the next triage up for an hour, and whoever decides on it must know that it is older than the alert. */
function waitingBatch({ config }: AppContext, stored: Stored<IncidentRecord>, waiting: Run): Batch | null {
  const { incident, untriaged } = stored.record;
  const untold = untriaged.filter(({ is_told }) => !is_told).map(({ alert }) => alert);
  const readers = readersOf(config);
  if (untold.length === 0 || readers.length === 0) return null;
  const put = noticeRows(readers, waiting.run_id, {
    incident,
    heading: "has a new alert, whose cause is not known yet",
    lines: [
      ...untold.map(({ severity, at, brief }) => `${severity} at ${minute(at)}: ${brief}`),
      `It is triaged once the proposal of ${waiting.run_id}, which is older, has been approved or rejected, or has expired.`,
    ],
  });
  const told = { ...stored.record, untriaged: untriaged.map((each) => ({ ...each, is_told: true })) };
  return mergeBatches([incidentBatch(stored, told), { put }]);
}

/** `told` is the run whose report its readers were last sent. */
async function endNotice(context: AppContext, incident: Incident, told: RunId): Promise<IncidentNotice> {
  const { store } = context;
  const { id, opened_at, resolved_at } = incident;
  const [review, alerts, [outageId], reported] = await Promise.all([
    loadReview(store, incident),
    listAlerts(store, { id, limit: 200 }, () => {}),
    outageIdsOf(store, id),
    loadRun(store, told),
  ]);
  const stored = outageId ? await loadOutage(store, outageId) : null;
  const outage = stored && (await asItStands(context, stored.record)).outage;
  const { cause, note, by } = review.record.conclusion ?? {};
  const ended = resolved_at ?? opened_at;
  const isSilent = alerts.items.some(({ status, ends_at }) => status === "stale" && ends_at === ended);
  const lines = [
    // They know it by the alert that was last reported.
    (reported ? alertedIncident(reported.record.run) : incident).title,
    `From ${minute(opened_at)} to ${minute(ended)}, ${duration(Date.parse(ended) - Date.parse(opened_at))}.`,
    isSilent && "Its alerts stopped coming, but nobody said that they had ended. They may be silenced.",
    alerts.items.some(({ status }) => status === "firing") && "A person resolved it while alerts still fired.",
    cause && `The cause was ${causeInWords(cause)}, says ${by}.`,
    note && `Note: ${note}`,
    outage && !outage.ended_at && `The outage of ${outage.cause} goes on.`,
  ].flatMap((line) => (line ? spell(line, reported?.record.run.service_names) : []));
  return { incident, heading: isSilent ? "has gone quiet, and counts as resolved" : "is resolved", lines };
}

/** Tells those that had its report. The mark stays if one of them is a destination that this process does not have. */
async function endBatch(context: AppContext, incident: Incident, unmark: Batch): Promise<Batch | null> {
  const stored = await loadTold(context.store, incident);
  const owed = Object.entries(stored.record).filter(([, { ended }]) => !ended);
  if (owed.length === 0) return unmark;
  const [put, ended]: [Put[], typeof stored.record] = [[], {}];
  for (const [name, told] of owed) {
    const to = readersOf(context.config).filter((each) => each.name === name);
    if (to.length === 0) continue;
    put.push(...noticeRows(to, told.run_id, await endNotice(context, incident, told.run_id)));
    ended[name] = { ...told, ended: true };
  }
  if (put.length === 0) return null;
  return mergeBatches([toldBatch(incident, stored, ended), { put }, put.length === owed.length ? unmark : {}]);
}

/** Does what can be done now. If another writer gets there first, the mark is still there for the next sweep. */
export async function followUp(context: AppContext, id: IncidentId): Promise<void> {
  const { store, sources, notifier } = context;
  const unmark = await loadFollowUp(store, id);
  if (!unmark) return;
  const [stored] = await loadIncidents(store, [id]);
  const incident = stored?.record.incident ?? (await sources.incidents.get(id));
  const active = (await loadActiveRun(store, id))?.record.run;

  let batch: Batch | null = unmark;
  if (incident?.status === "resolved") {
    // The end must not be told before a report that is on its way.
    batch = active && outcomeOf(active).kind === "none" ? null : await endBatch(context, incident, unmark);
  } else if (stored && stored.record.untriaged.length > 0) {
    if (!active) return triageAgain(context, stored);
    batch = active.status === "awaiting_approval" ? waitingBatch(context, stored, active) : null;
  }
  if (batch && (await store.commit(batch)) && batch.put?.length) notifier.wake();
}

export const followUpAll = (context: AppContext, signal: AbortSignal): Promise<void> =>
  forEachRecord(incidentsToFollowUp(context.store), signal, (id) => followUp(context, id));
