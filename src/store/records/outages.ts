import { setImmediate } from "node:timers/promises";
import { z } from "zod";
import { firstOf, PLACE_LABELS } from "../../config/labels.js";
import { Fault, ownerOf } from "../../domain/fault.js";
import { Handling } from "../../domain/handling.js";
import { IncidentId, RunId, Slug } from "../../domain/ids.js";
import { type Origin, Severity } from "../../domain/incident.js";
import { Outage, OutageReport } from "../../domain/outage.js";
import { MINUTE, Timestamp } from "../../domain/time.js";
import { recordCodec } from "../codec.js";
import { OUTAGE_MIGRATIONS } from "../migrations.js";
import { type Batch, type Store, scan } from "../port.js";
import { ageingRow, digestKey, lastPart, type Put, recordBatch, rowsUntil, type Stored, timeKey } from "./rows.js";

const environmentOf = (origin: Origin | null) => firstOf(origin?.labels ?? {}, PLACE_LABELS.environment);

/** A service in the cluster, namespace and environment of an incident. */
export const subjectOf = (origin: Origin | null, service: string): string =>
  digestKey(origin?.cluster ?? null, origin?.namespace ?? null, environmentOf(origin), service);

/** What is at fault, in its place. A node serves its whole cluster, and an outside host every namespace. */
export function subjectOfFault(origin: Origin | null, fault: Fault): string {
  const cluster = origin?.cluster ?? null;
  if (fault.entity === "node") return digestKey(cluster, fault.name);
  if (fault.entity === "external") return digestKey(cluster, environmentOf(origin), ownerOf(fault));
  return subjectOf(origin, ownerOf(fault));
}

/** What one destination knows of an outage, from a report and from `updates` messages since. */
const OutageTold = z.strictObject({
  report: OutageReport,
  other_faults: z.array(Fault),
  at: Timestamp,
  updates: z.int(),
  incidents: z.int(),
  severity: Severity,
  ended: z.boolean(),
});
export type OutageTold = z.infer<typeof OutageTold>;

/** Whatever changes an outage rewrites this record, so runs that join it and a sweep that ends it meet at one version. */
export const OutageRecord = z.strictObject({
  outage: Outage,
  /** The digest of its place and cause. */
  subject: z.string(),
  /** Its cause, from each side that its runs saw. An older release kept none, so any fault of the subject joins its outages. */
  faults: z.array(Fault),
  /** Its number among the outages of that subject. Two runs that would each begin the next one collide on it. */
  sequence: z.int(),
  /** When the latest of its incidents opened. */
  last_opened_at: Timestamp,
  /** When a run last joined it, by our clock. */
  joined_at: Timestamp,
  /** An incident that keeps it open. Until that one ends, the others need not be read. */
  held_by: IncidentId,
  /** The separate faults that its runs saw beside the cause, each of which has been reported. */
  other_faults: z.array(Fault),
  /** The run that has the proposal for each target. */
  proposals: z.array(z.strictObject({ service: Slug, run_id: RunId })),
  /** By the name of each destination that has been sent a report of it. */
  told: z.record(z.string(), OutageTold),
  /** What people have said of it as a whole. */
  handling: Handling,
});
export type OutageRecord = z.infer<typeof OutageRecord>;
export type StoredOutage = Stored<OutageRecord>;

/** An outage as it was read, and as it is to be. */
export interface OutageChange {
  before: StoredOutage | null;
  after: OutageRecord;
}

const codec = recordCodec("outage", OutageRecord, OUTAGE_MIGRATIONS);

const OUTAGES = "outage/";
const OPEN = "outage-open/";
const BY_END = "outage-by-end/";
const BY_UPDATE = "outage-by-update/";
const bySubject = (subject: string) => `outage-by-subject/${subject}/`;
const byIncident = (id: IncidentId) => `outage-by-incident/${id}/`;
const membersOf = (id: string) => `outage-member/${id}/`;
const numberKey = (number: number) => String(number).padStart(10, "0");

const FIRST_UPDATE_MS = MINUTE;
const LATER_UPDATES_MS = 10 * MINUTE;

/** When a destination should next be told of it: never, if there is nothing to tell. One incident alone has only its report. */
export function updateDueAt(outage: Outage, told: OutageTold): number {
  if (outage.incident_count < 2 && told.updates === 0) return Number.POSITIVE_INFINITY;
  const last = Date.parse(told.at);
  if (outage.severity < told.severity || (outage.ended_at && !told.ended)) return last;
  if (outage.incident_count === told.incidents) return Number.POSITIVE_INFINITY;
  return last + (told.updates === 0 ? FIRST_UPDATE_MS : LATER_UPDATES_MS);
}

function indexRows(record: OutageRecord): Put[] {
  const { outage, subject, sequence, joined_at, held_by, told } = record;
  const { id, ended_at } = outage;
  const rows = [{ key: bySubject(subject) + numberKey(sequence), value: id }];
  if (ended_at) {
    // An outage of long ago that was triaged today is kept as long as its runs are.
    const since = Math.max(Date.parse(ended_at), Date.parse(joined_at));
    rows.push({ key: `${BY_END}${timeKey(since)}/${id}`, value: "" });
  } else {
    rows.push({ key: OPEN + id, value: held_by });
  }
  const due = Math.min(...Object.values(told).map((each) => updateDueAt(outage, each)));
  return due === Number.POSITIVE_INFINITY ? rows : [...rows, { key: `${BY_UPDATE}${timeKey(due)}/${id}`, value: "" }];
}

export function outageBatch(before: StoredOutage | null, after: OutageRecord): Batch {
  const batch = recordBatch({ key: OUTAGES + after.outage.id, value: codec.encode(after) }, before, after, indexRows);
  if (!before) batch.expect?.push({ key: bySubject(after.subject) + numberKey(after.sequence), version: 0 });
  return batch;
}

export async function loadOutages(store: Store, ids: string[]): Promise<StoredOutage[]> {
  const rows = ids.length > 0 ? await store.getMany(ids.map((id) => OUTAGES + id)) : [];
  return rows.flatMap((row) => (row ? [{ record: codec.decode(row), version: row.version }] : []));
}

export const loadOutage = async (store: Store, id: string): Promise<StoredOutage | null> =>
  (await loadOutages(store, [id]))[0] ?? null;

/** Newest first. */
export async function latestOutages(store: Store, subject: string, limit: number): Promise<StoredOutage[]> {
  const index = await store.list({ prefix: bySubject(subject), descending: true, limit });
  return loadOutages(
    store,
    index.map(({ value }) => value),
  );
}

const MAX_OUTAGES_AN_INCIDENT = 20;

/** Newest first. An incident is in several only if a later run found another fault. */
export async function outageIdsOf(store: Store, incident: IncidentId): Promise<string[]> {
  const index = await store.list({ prefix: byIncident(incident), descending: true, limit: MAX_OUTAGES_AN_INCIDENT });
  return index.map(({ key }) => lastPart(key));
}

/** An incident of an outage, the run that brought it in, and its service as the owner spells it. */
const Member = z.strictObject({ incident_id: IncidentId, run_id: RunId, service: z.string() });
type Member = z.infer<typeof Member>;

const memberCodec = recordCodec("outage's incident", Member);

/** For the incident that has just been counted in `outage`. */
export const memberBatch = ({ id, incident_count }: Outage, member: Member): Batch => ({
  put: [
    { key: membersOf(id) + numberKey(incident_count), value: memberCodec.encode(member) },
    { key: byIncident(member.incident_id) + id, value: "" },
  ],
});

/** In the order that they joined, past the first `skip`. */
export async function listMembers(
  store: Store,
  id: string,
  { skip = 0, limit = Number.POSITIVE_INFINITY } = {},
): Promise<Member[]> {
  const [prefix, members]: [string, Member[]] = [membersOf(id), []];
  for await (const row of scan(store, prefix, { after: prefix + numberKey(skip), pageSize: Math.min(limit, 500) })) {
    if (members.push(memberCodec.decode(row)) >= limit) break;
  }
  return members;
}

const MEMBERS_A_PAGE = 200;

export async function* memberPages(store: Store, id: string): AsyncGenerator<IncidentId[]> {
  for (let skip = 0; ; skip += MEMBERS_A_PAGE) {
    const members = await listMembers(store, id, { skip, limit: MEMBERS_A_PAGE });
    if (members.length > 0) yield members.map(({ incident_id }) => incident_id);
    if (members.length < MEMBERS_A_PAGE) return;
  }
}

/** Takes out the one at `place` among all of an outage's `members`. Those after it move up, since they are read by number. */
export const memberRemoval = (id: string, members: Member[], place: number): Batch => ({
  delete: [
    membersOf(id) + numberKey(members.length),
    ...members.slice(place, place + 1).map(({ incident_id }) => byIncident(incident_id) + id),
  ],
  put: members
    .slice(place + 1)
    .map((member, index) => ({ key: membersOf(id) + numberKey(place + index + 1), value: memberCodec.encode(member) })),
});

/** The outages that have not ended, a page at a time, each with the incident that keeps it open. */
export async function* openOutages(store: Store) {
  for (let after: string | undefined; ; await setImmediate()) {
    const rows = await store.list({ prefix: OPEN, after, limit: 200 });
    if (rows.length === 0) return;
    yield rows.map(({ key, value }) => ({ id: lastPart(key), heldBy: IncidentId.safeParse(value).data }));
    after = rows.at(-1)?.key;
  }
}

async function* idsUntil(store: Store, prefix: string, epochMs: number): AsyncGenerator<string> {
  for await (const { key } of rowsUntil(store, prefix, epochMs)) yield lastPart(key);
}

export const outagesToUpdateBy = (store: Store, epochMs: number) => idsUntil(store, BY_UPDATE, epochMs);

export const outagesEndedBy = (store: Store, epochMs: number) => idsUntil(store, BY_END, epochMs);

export async function outageRemoval(store: Store, { record, version }: StoredOutage): Promise<Batch> {
  const { id } = record.outage;
  const keys = [OUTAGES + id, ...indexRows(record).map(({ key }) => key)];
  for await (const row of scan(store, membersOf(id))) {
    keys.push(row.key, byIncident(memberCodec.decode(row).incident_id) + id);
  }
  return { expect: [{ key: OUTAGES + id, version }], delete: keys };
}

/** The latest run to propose an action on a subject, in an outage or not. */
const Target = z.strictObject({ run_id: RunId, at: Timestamp });
type Target = z.infer<typeof Target>;

const targetCodec = recordCodec("action's target", Target);
const targetKey = (subject: string) => `action-target/${subject}`;

export async function loadTarget(store: Store, subject: string): Promise<Stored<Target> | null> {
  const row = await store.get(targetKey(subject));
  return row && { record: targetCodec.decode(row), version: row.version };
}

export function targetBatch(subject: string, before: Stored<Target> | null, after: Target): Batch {
  const key = targetKey(subject);
  return recordBatch({ key, value: targetCodec.encode(after) }, before, after, ({ at }) => [ageingRow(key, at)]);
}
