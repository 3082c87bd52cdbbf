import { randomUUID } from "node:crypto";
import { AuditEntry, NO_RUN } from "../../domain/action.js";
import type { IncidentId, RunId } from "../../domain/ids.js";
import { recordCodec } from "../codec.js";
import type { Batch, Store } from "../port.js";
import { changedRow } from "./changed.js";
import { lastPart, type OnUnreadable, type Page, type PageQuery, pageOf, readable, timeKey } from "./rows.js";

/** The audit is append-only: this file can add and list entries, and nothing else knows their keys. */

const codec = recordCodec("audit entry", AuditEntry);

const prefixOf = (runId?: RunId) => (runId ? `audit-by-run/${runId}/` : "audit/");

const byIncident = (id: IncidentId) => `audit-by-incident/${id}/`;

/** Keeps entries of one millisecond in the order that they were made. */
let sequence = 0;

export function auditBatch(entry: AuditEntry): Batch {
  sequence += 1;
  const position = `${timeKey(entry.at)}_${sequence.toString(16).padStart(10, "0")}${randomUUID().slice(0, 8)}`;
  const value = codec.encode(entry);
  const byRun = entry.run_id === NO_RUN ? [] : [prefixOf(entry.run_id)];
  const keys = [prefixOf(), byIncident(entry.incident_id), ...byRun].map((prefix) => prefix + position);
  const put = [...keys.map((key) => ({ key, value })), changedRow(entry.incident_id)];
  return { expect: keys.map((key) => ({ key, version: 0 })), put };
}

export async function listAudit(
  store: Store,
  query: PageQuery & { run_id?: RunId },
  onUnreadable: OnUnreadable,
): Promise<Page<AuditEntry>> {
  const index = { prefix: prefixOf(query.run_id), position: /^[\dT:.-]{23}Z_[0-9a-f]{18}$/, descending: true };
  const { items, next } = await pageOf(store, index, query);
  return { items: readable(items, codec, onUnreadable), next };
}

/** An incident's newest entries. Older releases filed them only by run, so those of `runs` are looked for there too. */
export async function incidentAudit(
  store: Store,
  { id, runs, limit }: { id: IncidentId; runs: RunId[]; limit: number },
  onUnreadable: OnUnreadable,
): Promise<AuditEntry[]> {
  const prefixes = [byIncident(id), ...runs.map(prefixOf)];
  const found = await Promise.all(prefixes.map((prefix) => store.list({ prefix, descending: true, limit })));
  const byPosition = new Map(found.flat().map((row) => [lastPart(row.key), row]));
  const newest = [...byPosition].sort(([a], [b]) => (a < b ? 1 : -1)).map(([, row]) => row);
  return readable(newest.slice(0, limit), codec, onUnreadable);
}
