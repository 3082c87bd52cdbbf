import { z } from "zod";
import { type IncidentId, RunId } from "../../domain/ids.js";
import { Origin, Severity } from "../../domain/incident.js";
import { isFinished, Run, type RunStatus } from "../../domain/run.js";
import { Timestamp, toTimestamp } from "../../domain/time.js";
import { recordCodec } from "../codec.js";
import { RUN_MIGRATIONS } from "../migrations.js";
import { type Batch, type Expectation, type Row, type Store, scan } from "../port.js";
import { changedRow } from "./changed.js";
import type { OutageChange } from "./outages.js";
import {
  lastPart,
  type OnUnreadable,
  type Page,
  type PageQuery,
  type Put,
  pageOf,
  readable,
  recordBatch,
  rowsUntil,
  type Stored,
  timeKey,
  withIds,
} from "./rows.js";

/**
 * A running run has two rows besides its record. The fence is written once, and exists for as long as one holder has the
 * run, so any commit can depend on it. The heartbeat is rewritten for as long as that holder lives.
 */

const HEARTBEATS = "heartbeat/";

export const fenceOf = (id: RunId, token: string): Expectation => ({ key: `lease/${id}/${token}`, version: 1 });

export const heartbeatRow = (id: RunId, time: string | number): Put => ({ key: HEARTBEATS + id, value: timeKey(time) });

const leaseRows = (id: RunId, lease: { token: string; claimed_at: string }): Put[] => [
  { key: fenceOf(id, lease.token).key, value: "" },
  heartbeatRow(id, lease.claimed_at),
];

export interface Heartbeat {
  runId: RunId;
  /** As it was written; empty or odd text reads as long ago. */
  time: string;
  /** Holds until the next beat. */
  unchanged: Expectation;
}

export async function loadHeartbeats(store: Store, only?: RunId): Promise<Heartbeat[]> {
  const heartbeats: Heartbeat[] = [];
  for await (const [runId, { key, value, version }] of withIds(scan(store, HEARTBEATS + (only ?? "")), RunId))
    heartbeats.push({ runId, time: value, unchanged: { key, version } });
  return heartbeats;
}

/** The action is part of the record, so a decision, a cancellation and an expiry that race meet at one version. */
export const RunRecord = z.strictObject({
  run: Run,
  origin: Origin.nullable(),
  traceparent: z.string(),
  /** How many times a process has taken it up. */
  attempts: z.int(),
  /** How many of those processes died with it in hand, since it last proposed or paused. */
  crashes: z.int(),
  /** Set while it is `running`. */
  lease: z.strictObject({ token: z.string(), claimed_at: Timestamp }).nullable(),
  /** The digest of the effect that was proposed. */
  seal: z.string().nullable(),
});
export type RunRecord = z.infer<typeof RunRecord>;
export type StoredRun = Stored<RunRecord>;

const codec = recordCodec("run", RunRecord, RUN_MIGRATIONS);

const RUNS = "run/";
const BY_FINISH = "run-by-finish/";
const BY_EXPIRY = "run-by-expiry/";
const BEGUN = "run-begun/";
const byStatus = (status: RunStatus) => `run-by-status/${status}/`;
const byIncident = (id: IncidentId) => `run-by-incident/${id}/`;
const activeKey = (id: IncidentId) => `active-run/${id}`;

function indexRows({ run, lease, attempts }: RunRecord): Put[] {
  const { run_id: id, incident_id, status } = run;
  const rows: Put[] = [
    { key: byStatus(status) + id, value: run.severity_rise?.to ?? run.incident.severity },
    { key: byIncident(incident_id) + id, value: status },
  ];
  if (!isFinished(status)) rows.push({ key: activeKey(incident_id), value: id });
  if (status === "queued" && attempts > 0) rows.push({ key: BEGUN + id, value: run.action?.decision ? "decided" : "" });
  if (run.finished_at) rows.push({ key: `${BY_FINISH}${timeKey(run.finished_at)}/${id}`, value: "" });
  if (status === "awaiting_approval" && run.action) {
    rows.push({ key: `${BY_EXPIRY}${timeKey(run.action.expires_at)}/${id}`, value: "" });
  }
  return lease ? [...rows, ...leaseRows(id, lease)] : rows;
}

/** A new run also expects its incident to have no active one. */
export function runBatch(before: StoredRun | null, after: RunRecord): Batch {
  const batch = recordBatch({ key: RUNS + after.run.run_id, value: codec.encode(after) }, before, after, indexRows);
  if (!before) batch.expect?.push({ key: activeKey(after.run.incident_id), version: 0 });
  const { status, incident_id } = after.run;
  if (status !== "running" && status !== before?.record.run.status) batch.put?.push(changedRow(incident_id));
  return batch;
}

export const runRemoval = (record: RunRecord): Batch => ({
  delete: [RUNS + record.run.run_id, ...indexRows(record).map(({ key }) => key)],
});

/** Null also when the run is still at `knownVersion`, which spares a watcher the parse. */
export async function loadRun(store: Store, id: RunId, knownVersion?: number): Promise<StoredRun | null> {
  const row = await store.get(RUNS + id);
  return row && row.version !== knownVersion ? { record: codec.decode(row), version: row.version } : null;
}

export const hasActiveRun = async (store: Store, incidentId: IncidentId): Promise<boolean> =>
  (await store.get(activeKey(incidentId))) !== null;

export async function loadActiveRun(store: Store, incidentId: IncidentId): Promise<StoredRun | null> {
  const id = RunId.safeParse((await store.get(activeKey(incidentId)))?.value).data;
  return id ? loadRun(store, id) : null;
}

/** An incident's runs, newest first. One that cannot be read is left out. */
export async function loadLatestRuns(store: Store, incidentId: IncidentId, limit: number): Promise<StoredRun[]> {
  const index = await store.list({ prefix: byIncident(incidentId), descending: true, limit });
  const rows = await store.getMany(index.map(({ key }) => RUNS + lastPart(key)));
  return rows.flatMap((row) =>
    row ? readable([row], codec, () => {}).map((record) => ({ record, version: row.version })) : [],
  );
}

export const hasRuns = async (store: Store, incidentId: IncidentId): Promise<boolean> =>
  (await store.list({ prefix: byIncident(incidentId), limit: 1 })).length > 0;

export const RUN_POSITION = /^run-[0-9a-z]{16}$/;

export type RunQuery = PageQuery & { incident_id?: IncidentId; status?: RunStatus };

export async function listRuns(store: Store, query: RunQuery, onUnreadable: OnUnreadable): Promise<Page<Run>> {
  const { incident_id, status } = query;
  const prefix = incident_id ? byIncident(incident_id) : status ? byStatus(status) : RUNS;
  const where = ({ value }: Row) => !incident_id || !status || value === status;
  const { items, next } = await pageOf(store, { prefix, position: RUN_POSITION, descending: true, where }, query);
  const rows = prefix === RUNS ? items : await store.getMany(items.map(({ key }) => RUNS + lastPart(key)));
  // A run may have moved on between the two reads.
  const runs = readable(rows, codec, onUnreadable).flatMap(({ run }) => (!status || run.status === status ? run : []));
  return { items: runs, next };
}

/** Oldest first. */
export async function* runsWithStatus(
  store: Store,
  status: RunStatus,
): AsyncGenerator<{ id: RunId; severity: Severity }> {
  for await (const [id, { value }] of withIds(scan(store, byStatus(status)), RunId))
    yield { id, severity: Severity.catch("SEV2").parse(value) };
}

/** Queued runs that have had a turn before, and whether a person has since approved or rejected their proposal. */
export async function* begunRuns(store: Store): AsyncGenerator<{ id: RunId; isDecided: boolean }> {
  for await (const [id, { value }] of withIds(scan(store, BEGUN), RunId)) yield { id, isDecided: value === "decided" };
}

async function* idsUntil(store: Store, prefix: string, epochMs: number): AsyncGenerator<RunId> {
  for await (const [id] of withIds(rowsUntil(store, prefix, epochMs), RunId)) yield id;
}

export const runsFinishedBy = (store: Store, epochMs: number) => idsUntil(store, BY_FINISH, epochMs);

export const runsExpiredBy = (store: Store, epochMs: number) => idsUntil(store, BY_EXPIRY, epochMs);

/** A run's next state, and whatever must be committed with it or not at all. */
export interface Revision {
  record: RunRecord;
  also?: Batch;
  /** Apart from `also`, because the commit adds to it what each destination is told. */
  outage?: OutageChange;
}

/** Gives null to leave the run as it is. It is called again whenever another writer got there first. */
export type Revise = (record: RunRecord) => Revision | null | Promise<Revision | null>;

/** The record in any status but `running`, which takes the run from whoever held it. */
export const movedTo = (status: Exclude<RunStatus, "running">, record: RunRecord): RunRecord => ({
  ...record,
  lease: null,
  run: { ...record.run, status, finished_at: isFinished(status) ? toTimestamp(Date.now()) : null },
});
