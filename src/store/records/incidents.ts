import { z } from "zod";
import { Firings } from "../../domain/flapping.js";
import { IncidentId, type Slug } from "../../domain/ids.js";
import { Incident, type IncidentStatus, LaterAlert, Origin, Severity, SeverityRise } from "../../domain/incident.js";
import { Timestamp, toTimestamp } from "../../domain/time.js";
import { recordCodec } from "../codec.js";
import { INCIDENT_MIGRATIONS } from "../migrations.js";
import { type Batch, type Store, scan } from "../port.js";
import { changedRow } from "./changed.js";
import { type OnUnreadable, type Put, readable, recordBatch, type Stored, timeKey, withIds } from "./rows.js";

const Later = z.strictObject({ alert: LaterAlert, origin: Origin.nullable() });

export const IncidentRecord = z.strictObject({
  incident: Incident,
  origin: Origin.nullable(),
  /** How many of the alerts that joined it have not ended. */
  firing_alerts: z.int(),
  /** The same, counted by kind and severity. */
  firing_kinds: z.array(z.strictObject({ kind: z.string(), severity: Severity, count: z.int() })),
  severity_rise: SeverityRise.optional(),
  /** The later alerts that await a triage, the next first, and whether people know that each is held up. */
  untriaged: z.array(Later.extend({ is_told: z.boolean() })),
  /** The later alert that a repeated triage is about: the latest of the most severe. */
  leading: Later.optional(),
  /** How many alerts a sender's request last left out of a group that it is in. */
  alerts_left_out: z.int().optional(),
  /** How often its kinds of alert have begun, counting those of the incidents that it follows. */
  firings: z.array(Firings).optional(),
  /** The incident whose alert came back and opened this one. */
  follows: IncidentId.optional(),
  /** None of its alerts fires, but one flaps, so it stays open until this has lasted. */
  quiet: z.strictObject({ since: Timestamp, until: Timestamp }).optional(),
  /** The firing of a flapping alert that has had no triage, and when it arrived: the latest, unless an earlier one goes on. */
  deferred: Later.extend({ kind: z.string(), heard_at: Timestamp }).optional(),
});
export type IncidentRecord = z.infer<typeof IncidentRecord>;

export const newIncidentRecord = (incident: Incident, origin: Origin | null): IncidentRecord => ({
  incident,
  origin,
  firing_alerts: 0,
  firing_kinds: [],
  untriaged: [],
});

export interface IncidentFilter {
  status?: IncidentStatus;
  service?: Slug;
}

const codec = recordCodec("incident", IncidentRecord, INCIDENT_MIGRATIONS);
const keyOf = (id: string) => `incident/${id}`;
const indexOf = ({ status, service }: IncidentFilter) => `incident-by/${status ?? "*"}/${service ?? "*"}/`;

/** Where an incident stands in every list: by the time that it opened, then by number. */
export const positionOf = ({ id, opened_at }: Pick<Incident, "id" | "opened_at">): string =>
  `${timeKey(opened_at)}_${id.padStart(22, "0")}`;

export const INCIDENT_POSITION = /^[\dT:.-]{23}Z_0*INC-\d{1,18}$/;

const BY_END = "incident-by-end/";

function indexRows({ incident }: IncidentRecord): Put[] {
  const { status, service } = incident;
  const position = positionOf(incident);
  const keys = [{}, { status }, { service }, { status, service }].map((filter) => indexOf(filter) + position);
  if (incident.resolved_at) keys.push(`${BY_END}${timeKey(incident.resolved_at)}/${incident.id}`);
  return keys.map((key) => ({ key, value: incident.id }));
}

/** Those that ended within a span, the last to end first. One that an older release resolved is not among them. */
export async function listEnded(
  store: Store,
  { from = 0, to, limit }: { from?: number; to?: number; limit: number },
  onUnreadable: OnUnreadable,
): Promise<Incident[]> {
  const after = to === undefined ? undefined : `${BY_END}${timeKey(to)}~`;
  const keys: string[] = [];
  for await (const { key, value } of scan(store, BY_END, { after, descending: true, pageSize: Math.min(limit, 200) })) {
    if (key < BY_END + timeKey(from) || keys.push(keyOf(value)) >= limit) break;
  }
  return readable(keys.length > 0 ? await store.getMany(keys) : [], codec, onUnreadable).map(
    ({ incident }) => incident,
  );
}

const FOLLOW_UP = "incident-to-follow-up/";
const followUpRow = (id: IncidentId): Put => ({ key: FOLLOW_UP + id, value: "" });

export function incidentBatch(before: Stored<IncidentRecord> | null, after: IncidentRecord): Batch {
  const { id, status } = after.incident;
  const batch = recordBatch({ key: keyOf(id), value: codec.encode(after) }, before, after, indexRows);
  const isOwed = status === "resolved" ? before?.record.incident.status !== status : after.untriaged.length > 0;
  if (isOwed) batch.put?.push(followUpRow(id));
  if (before) batch.put?.push(changedRow(id));
  return batch;
}

/** Those that have ended or have alerts to triage, and have not been seen to since. */
export async function* incidentsToFollowUp(store: Store): AsyncGenerator<IncidentId> {
  for await (const [id] of withIds(scan(store, FOLLOW_UP), IncidentId)) yield id;
}

/** What takes an incident off that list, unless it is put there again meanwhile. Null if it is not on it. */
export async function loadFollowUp(store: Store, id: IncidentId): Promise<Batch | null> {
  const row = await store.get(FOLLOW_UP + id);
  return row && { expect: [{ key: row.key, version: row.version }], delete: [row.key] };
}

export const loadIncidents = (store: Store, ids: IncidentId[]) => codec.load(store, ids.map(keyOf));

/** Newest first, from past the position `after`. */
export async function listIncidents(
  store: Store,
  { after, limit, ...filter }: IncidentFilter & { after?: string; limit: number },
  onUnreadable: OnUnreadable,
): Promise<Incident[]> {
  const prefix = indexOf(filter);
  const incidents: Incident[] = [];
  for (let cursor = after && prefix + after; incidents.length < limit; ) {
    const wanted = limit - incidents.length;
    const index = await store.list({ prefix, after: cursor, descending: true, limit: wanted });
    const rows = await store.getMany(index.map(({ value }) => keyOf(value)));
    for (const { incident } of readable(rows, codec, onUnreadable)) {
      if (!filter.status || incident.status === filter.status) incidents.push(incident);
    }
    if (index.length < wanted) break;
    cursor = index.at(-1)?.key;
  }
  return incidents;
}

const FIRST_NUMBER = 1000;
const COUNTER = "next-incident";
const counterCodec = recordCodec("incident counter", z.int());

/** Hands out ids. They are ours only if `batch` commits with the incidents that take them. */
interface IncidentIds {
  take(): IncidentId;
  batch(): Batch;
}

export async function loadIncidentIds(store: Store, reserved: Incident[]): Promise<IncidentIds> {
  const [stored = null] = await counterCodec.load(store, [COUNTER]);
  const first = stored?.record ?? FIRST_NUMBER;
  const taken = new Set<string>(reserved.map(({ id }) => id));
  let next = first;
  return {
    take() {
      while (taken.has(`INC-${next}`)) next += 1;
      return IncidentId.parse(`INC-${next++}`);
    },
    batch: () => (next === first ? {} : recordBatch({ key: COUNTER, value: counterCodec.encode(next) }, stored, next)),
  };
}

/** The data folder is only read, so the resolution of one of its incidents is kept here and laid over it. Null reopens it. */
const Resolution = z.strictObject({ id: IncidentId, opened_at: Timestamp, resolved_at: Timestamp.nullable() });
type Resolution = z.infer<typeof Resolution>;

const RESOLUTIONS = "incident-resolution/";
const resolutionCodec = recordCodec("resolution", Resolution);

export async function loadResolutions(store: Store): Promise<Map<IncidentId, Resolution>> {
  const resolutions = new Map<IncidentId, Resolution>();
  for await (const row of scan(store, RESOLUTIONS)) {
    const resolution = resolutionCodec.decode(row);
    resolutions.set(resolution.id, resolution);
  }
  return resolutions;
}

/**
 * Ends an incident of the store or of the data folder at that time, whatever its alerts say, or with null opens it again.
 * It commits only if the incident is still as it is given.
 */
export async function resolutionBatch(store: Store, incident: Incident, resolved_at: string | null): Promise<Batch> {
  const { id, opened_at } = incident;
  const [stored] = await loadIncidents(store, [id]);
  if (stored) {
    // A flapping alert's wait must not end what a person has reopened.
    const { incident: now, quiet, ...record } = stored.record;
    const after = { ...now, status: resolved_at ? "resolved" : "open", resolved_at } as const;
    return incidentBatch(now.status === incident.status ? stored : null, { ...record, incident: after });
  }
  const key = RESOLUTIONS + id;
  const row = await store.get(key);
  const value = resolutionCodec.encode({ id, opened_at, resolved_at });
  return { expect: [{ key, version: row?.version ?? 0 }], put: [{ key, value }, followUpRow(id)] };
}

/** Now, or when it opened if a sender's clock put that later. */
export const endOfIncident = ({ opened_at }: Incident, at = Date.now()): string =>
  toTimestamp(Math.max(at, Date.parse(opened_at)));
