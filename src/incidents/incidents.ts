import { isDeepStrictEqual } from "node:util";
import { describeError, passOver, Refusal } from "../domain/errors.js";
import { type IncidentId, type RunId, type Slug, toSlug } from "../domain/ids.js";
import { Incident, MAX_TITLE_LENGTH, mayBeIn, type Origin, type Severity } from "../domain/incident.js";
import { quoted } from "../domain/text.js";
import { toTimestamp } from "../domain/time.js";
import { placeOfAlert } from "../estate/place.js";
import type { AppContext } from "../runs/revise.js";
import { backlogFull, backlogRoom, enqueue, nextRun } from "../runs/submit.js";
import { excerpt } from "../safety/redact.js";
import { requireIncident } from "../sources/stored.js";
import { loadReceipt, receiptBatch } from "../store/records/alerts.js";
import { incidentBatch, loadIncidentIds, loadIncidents, newIncidentRecord } from "../store/records/incidents.js";
import { mergeBatches } from "../store/records/rows.js";
import { runBatch } from "../store/records/runs.js";
import { measureAccuracy } from "./accuracy.js";
import { type Acknowledging, acknowledgeIncident } from "./acknowledge.js";
import { originOf, storableSummary } from "./alerts.js";
import { doubtCause, knownCauses } from "./causes.js";
import { recordChange, recordRollouts } from "./changes.js";
import { detachIncident } from "./detach.js";
import { digestOf } from "./digest.js";
import { alertPage, loadHistory } from "./history.js";
import { createIntake } from "./intake.js";
import { draftPostMortem } from "./post-mortem.js";
import { reopenIncident } from "./reopen.js";
import { type Correcting, correctIncident, type Resolving, resolveIncident } from "./resolve.js";
import { searchIncidents } from "./search.js";

export interface NewIncident {
  /** As its owner spells it. */
  service: string;
  /** Left out, these are those of the service's recent alerts, if they all agree. */
  namespace?: string;
  cluster?: string;
  title: string;
  summary?: string;
  severity?: Severity;
  opened_at?: string;
  runbook?: Slug;
}

const RECENT_INCIDENTS = 200;

/** Where a person's incident is. What they left unsaid comes from recent alerts, on the service or in the namespace. */
async function placed({ sources, store }: AppContext, origin: Origin, service: Slug): Promise<Origin> {
  const { namespace, cluster } = origin;
  const recent = await sources.incidents.find({ ...(!namespace && { service }), limit: RECENT_INCIDENTS });
  const stored = await loadIncidents(
    store,
    recent.map(({ id }) => id),
  ).catch(passOver());
  const alerted = (stored ?? []).flatMap(({ record }) => (record.origin?.kind ? placeOfAlert(record.origin) : []));
  const [place, ...others] = alerted.filter((each) => mayBeIn(origin, each));
  if (!place || others.some((other) => !isDeepStrictEqual(other, place))) return origin;
  const labels = place.environment ? { environment: place.environment } : origin.labels;
  return { ...origin, namespace: namespace ?? place.namespace, cluster: cluster ?? place.cluster, labels };
}

async function checkIncident(context: AppContext, given: NewIncident) {
  const [namespace, cluster] = [given.namespace?.trim() || null, given.cluster?.trim() || null];
  const origin = originOf({ name: given.service, namespace, cluster });
  const service = toSlug(origin.workload);
  const title = excerpt(given.title, MAX_TITLE_LENGTH);
  if (!service) throw new Refusal("invalid", `service: must hold a letter or a digit; got ${quoted(given.service)}`);
  if (!title) throw new Refusal("invalid", "title: must not be blank");
  const fields = Incident.omit({ id: true }).safeParse({
    opened_at: given.opened_at ?? toTimestamp(Date.now()),
    resolved_at: null,
    runbook: given.runbook ?? null,
    service,
    severity: given.severity ?? "SEV2",
    status: "open",
    summary: storableSummary(given.summary ?? title),
    title,
  });
  if (!fields.success) throw new Refusal("invalid", describeError(fields.error));
  return { fields: fields.data, origin: await placed(context, origin, service) };
}

async function open(context: AppContext, given: NewIncident): Promise<Incident> {
  const { sources, store } = context;
  const { fields, origin } = await checkIncident(context, given);
  const written = await sources.catalog.incidents();
  for (;;) {
    const ids = await loadIncidentIds(store, written);
    const incident = { id: ids.take(), ...fields };
    const batch = mergeBatches([incidentBatch(null, newIncidentRecord(incident, origin)), ids.batch()]);
    if (await store.commit(batch)) return incident;
  }
}

async function openAndTriage(
  context: AppContext,
  given: NewIncident,
  requestId: string,
): Promise<{ incident: IncidentId; run: RunId | null }> {
  const { config, sources, store } = context;
  const { fields, origin } = await checkIncident(context, given);
  const written = await sources.catalog.incidents();
  for (;;) {
    // The ids come first: a twin of this request that commits after the receipt is read has then taken ours.
    const ids = await loadIncidentIds(store, written);
    const [opened] = (await loadReceipt(store, requestId)) ?? [];
    if (opened) return { incident: opened, run: null };
    if ((await backlogRoom(context)) <= 0) throw backlogFull(context);
    const record = newIncidentRecord({ id: ids.take(), ...fields }, origin);
    const { queued } = await nextRun(config, record, { cause: "submit" });
    const receipt = receiptBatch(requestId, [record.incident.id]);
    const batch = mergeBatches([incidentBatch(null, record), ids.batch(), runBatch(null, queued), receipt]);
    if (!(await store.commit(batch))) continue;
    await enqueue(context, [queued.run]);
    return { incident: record.incident.id, run: queued.run.run_id };
  }
}

/** What people can do to an incident and to an outage alike. */
export interface Operations<Id> {
  acknowledge(id: Id, given: Acknowledging): Promise<unknown>;
  correct(id: Id, given: Correcting): Promise<unknown>;
  resolve(id: Id, given: Resolving): Promise<unknown>;
  reopen(id: Id, given: { by: string }): Promise<unknown>;
}

export const createIncidents = (context: AppContext) => ({
  ...createIntake(context),
  /** Those in the store, and those of the data folder. */
  get: (id: IncidentId) => requireIncident(context.sources, id),
  /** Newest first. A page may be short and still have a `next`, since only so many are searched at a time. */
  list: searchIncidents.bind(null, context),
  digest: digestOf.bind(null, context),
  /** Opens an incident, and starts no run. */
  open: open.bind(null, context),
  /**
   * Opens an incident and queues its run, or does neither: throws `Unavailable` when the backlog is at its limit. A repeat
   * of `requestId` gives the incident that the first one opened, and no run.
   */
  openAndTriage: openAndTriage.bind(null, context),
  recordChange: recordChange.bind(null, context),
  recordRollouts: recordRollouts.bind(null, context),
  /** Says that somebody has seen it, and who has it. This and the next four are audited, told of, and safe to repeat. */
  acknowledge: acknowledgeIncident.bind(null, context),
  /** Records the cause and the note, and withdraws a proposal that the cause rules out. */
  correct: correctIncident.bind(null, context),
  /** As `correct`, and ends it. A proposal that still serves the rest of its outage stays. */
  resolve: resolveIncident.bind(null, context),
  /** A worker then triages it again, if its end had withdrawn a proposal. */
  reopen: reopenIncident.bind(null, context),
  detach: detachIncident.bind(null, context),
  causes: knownCauses.bind(null, context),
  doubtCause: doubtCause.bind(null, context),
  /** The firing first, then the most severe, then the earliest. */
  alerts: alertPage.bind(null, context),
  history: loadHistory.bind(null, context),
  /** A draft in Markdown. */
  postMortem: draftPostMortem.bind(null, context),
  /** How often the first suspect was the cause that a person confirmed. */
  accuracy: () => measureAccuracy(context),
});
export type Incidents = ReturnType<typeof createIncidents>;
