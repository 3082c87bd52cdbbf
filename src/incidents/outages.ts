import { z } from "zod";
import { heartbeatMs } from "../config/config.js";
import { Handling } from "../domain/handling.js";
import { IncidentId, RunId } from "../domain/ids.js";
import { Incident } from "../domain/incident.js";
import { plainName, spell } from "../domain/names.js";
import { Outage } from "../domain/outage.js";
import { plural } from "../domain/text.js";
import { DAY, toTimestamp } from "../domain/time.js";
import { readersOf } from "../notify/destinations.js";
import { updateRows } from "../notify/outbox.js";
import { asItStands } from "../runs/outage.js";
import type { AppContext } from "../runs/revise.js";
import { type Chore, forEachRecord } from "../runs/worker.js";
import { currentIncidents } from "../sources/stored.js";
import {
  listMembers,
  loadOutage,
  openOutages,
  outageBatch,
  outageIdsOf,
  outageRemoval,
  outagesEndedBy,
  outagesToUpdateBy,
  type StoredOutage,
  updateDueAt,
} from "../store/records/outages.js";
import { mergeBatches, type Put } from "../store/records/rows.js";
import { loadRun } from "../store/records/runs.js";
import { acknowledgeOutage } from "./acknowledge.js";
import { requireOutage } from "./change.js";
import { reopenOutage } from "./reopen.js";
import { correctOutage, resolveOutage } from "./resolve.js";

/** An outage after its runs have joined it: reading it, its end, and what people are told of it. */

export const OutageDetail = Outage.extend({
  ...Handling.shape,
  known_by: IncidentId.describe("The incident that has its report, or else one that keeps it open."),
  firing: z.int().describe("For how many of `incidents` an alert still fires."),
  incidents: z
    .array(z.strictObject({ incident: Incident, run_id: RunId }))
    .describe("As they stand now, in the order that they joined, each with the run that brought it in. The first 500."),
});
export type OutageDetail = z.infer<typeof OutageDetail>;

export const firingText = ({ firing }: OutageDetail): string | null =>
  firing > 0 ? `Alerts still fire for ${plural(firing, "incident")}.` : null;

const MAX_LISTED = 500;

async function describeOutage(context: AppContext, { record }: StoredOutage): Promise<OutageDetail> {
  const { outage, handling, held_by } = await asItStands(context, record);
  const members = await listMembers(context.store, outage.id, { limit: MAX_LISTED });
  const ids = members.map(({ incident_id }) => incident_id);
  const current = await currentIncidents(context, ids);
  const incidents = members.flatMap(({ incident_id, run_id }) => {
    const incident = current.get(incident_id)?.incident;
    return incident ? [{ incident, run_id }] : [];
  });
  const firing = [...current.values()].filter(({ isFiring }) => isFiring).length;
  return { ...outage, ...handling, known_by: outage.report?.incident_id ?? held_by, firing, incidents };
}

export function createOutages(context: AppContext) {
  async function get(id: string | undefined) {
    const stored = id ? await loadOutage(context.store, id) : null;
    return stored && describeOutage(context, stored);
  }
  const describe = async (id: string) => describeOutage(context, await requireOutage(context, id));
  const changing =
    <Given>(change: (context: AppContext, id: string, given: Given) => Promise<void>) =>
    (id: string, given: Given) =>
      change(context, id, given).then(() => describe(id));
  return {
    /** By a run's `outage_id`. Null if there is none, or retention has removed it. */
    get,
    /** As `get`, but refuses an id that is not known. */
    describe,
    /** The latest outage that an incident is part of. */
    of: async (incident: IncidentId) => get((await outageIdsOf(context.store, incident))[0]),
    /** These do to all its incidents what those of `Incidents` do to one. Those that join later get its owner and cause. */
    acknowledge: changing(acknowledgeOutage),
    correct: changing(correctOutage),
    resolve: changing(resolveOutage),
    reopen: changing(reopenOutage),
  };
}
export type Outages = ReturnType<typeof createOutages>;

/** The open outages for which no alert is known to fire. For all the others it reads one incident each. */
async function* perhapsOver(context: AppContext): AsyncGenerator<string> {
  for await (const page of openOutages(context.store)) {
    const holders = page.flatMap(({ heldBy }) => heldBy ?? []);
    const current = await currentIncidents(context, holders);
    for (const { id, heldBy } of page) if (!heldBy || !current.get(heldBy)?.isFiring) yield id;
  }
}

const MAX_NAMED = 20;

/** Stores the outage's end, and queues the updates that are due. If another writer gets there first, the next sweep looks again. */
async function review(context: AppContext, id: string): Promise<void> {
  const { config, store, notifier } = context;
  const stored = await loadOutage(store, id);
  if (!stored) return;
  const record = await asItStands(context, stored.record);
  const { outage } = record;
  const { severity, incident_count } = outage;
  const due = Object.entries(record.told).filter(([, told]) => updateDueAt(outage, told) <= Date.now());
  if (due.length === 0 && record === stored.record) return;

  const told = { ...record.told };
  const put: Put[] = [];
  for (const [name, before] of due) {
    const names = (await loadRun(store, before.report.run_id))?.record.run.service_names;
    const update = {
      outage: { ...outage, report: before.report },
      cause: spell(plainName(outage.cause), names),
      raised_from: severity < before.severity ? before.severity : null,
      joined: incident_count - before.incidents,
      services: (await listMembers(store, id, { skip: before.incidents, limit: MAX_NAMED })).map(
        ({ service }) => service,
      ),
    };
    const [at, updates] = [toTimestamp(Date.now()), before.updates + 1];
    told[name] = { ...before, at, updates, incidents: incident_count, severity, ended: outage.ended_at !== null };
    const to = readersOf(config).filter((each) => each.name === name);
    put.push(...updateRows(to, update, updates));
  }
  const batch = mergeBatches([outageBatch(stored, { ...record, told }), { put }]);
  if ((await store.commit(batch)) && put.length > 0) notifier.wake();
}

async function removeEnded({ config, store }: AppContext, signal: AbortSignal): Promise<void> {
  const cutoff = Math.max(0, Date.now() - config.AGENT_RETENTION_DAYS * DAY);
  await forEachRecord(outagesEndedBy(store, cutoff), signal, async (id) => {
    const stored = await loadOutage(store, id);
    if (stored?.record.outage.ended_at) await store.commit(await outageRemoval(store, stored));
  });
}

/** A worker looks ten times in a period, so every five heartbeats. */
const PERIOD_IN_BEATS = 50;

export function outageChores(context: AppContext): Chore[] {
  const periodMs = PERIOD_IN_BEATS * heartbeatMs(context.config);
  const reviewEach = (ids: AsyncIterable<string>, signal: AbortSignal) =>
    forEachRecord(ids, signal, (id) => review(context, id));
  return [
    { periodMs, run: (signal) => reviewEach(perhapsOver(context), signal) },
    { periodMs, run: (signal) => reviewEach(outagesToUpdateBy(context.store, Date.now()), signal) },
    { periodMs: context.config.AGENT_RETENTION_DAYS * DAY, run: (signal) => removeEnded(context, signal) },
  ];
}
