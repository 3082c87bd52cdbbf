import type { IncidentId } from "../../domain/ids.js";
import type { Batch, Store } from "../../store/port.js";
import {
  type Episode,
  episodeBatch,
  loadEpisodes,
  loadWorkloads,
  type Workload,
  workloadBatch,
} from "../../store/records/alerts.js";
import { mergeBatches, type Stored } from "../../store/records/batch.js";
import { type IncidentRecord, incidentBatch, loadIncidents } from "../../store/records/incidents.js";

/** Records of one kind as they were read, with the changes made to them since. */
class Drafts<Key, Value> {
  readonly #read: Map<Key, Stored<Value>>;
  readonly #changed = new Map<Key, Value>();
  readonly #keyOf: (record: Value) => Key;

  constructor(read: Stored<Value>[], keyOf: (record: Value) => Key) {
    this.#read = new Map(read.map((stored) => [keyOf(stored.record), stored]));
    this.#keyOf = keyOf;
  }

  get(key: Key): Value | undefined {
    return this.#changed.get(key) ?? this.#read.get(key)?.record;
  }

  set(record: Value): void {
    this.#changed.set(this.#keyOf(record), record);
  }

  batches(write: (before: Stored<Value> | null, after: Value) => Batch): Batch[] {
    return [...this.#changed].map(([key, after]) => write(this.#read.get(key) ?? null, after));
  }
}

/** All that some alerts can touch: read in two round trips, changed in memory, and committed at once. */
export interface Ledger {
  episodes: Drafts<string, Episode>;
  workloads: Drafts<string, Workload>;
  incidents: Drafts<IncidentId, IncidentRecord>;
}

export async function loadLedger(store: Store, alerts: string[], workloadKeys: string[]): Promise<Ledger> {
  const [episodes, workloads] = await Promise.all([
    loadEpisodes(store, [...new Set(alerts)]),
    loadWorkloads(store, [...new Set(workloadKeys)]),
  ]);
  const ids = new Set([...episodes, ...workloads].flatMap(({ record }) => record.incident_id ?? []));
  return {
    episodes: new Drafts(episodes, ({ alert }) => alert),
    workloads: new Drafts(workloads, ({ workload }) => workload),
    incidents: new Drafts(await loadIncidents(store, [...ids]), ({ incident }) => incident.id),
  };
}

/** Commits only if nothing that was changed here has been changed by another since it was read. */
export const ledgerBatch = ({ episodes, workloads, incidents }: Ledger): Batch =>
  mergeBatches([
    ...episodes.batches(episodeBatch),
    ...workloads.batches(workloadBatch),
    ...incidents.batches(incidentBatch),
  ]);
