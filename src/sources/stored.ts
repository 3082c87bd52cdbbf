import type { Config } from "../config/config.js";
import { Refusal } from "../domain/errors.js";
import type { IncidentId } from "../domain/ids.js";
import type { Incident } from "../domain/incident.js";
import { quoted } from "../domain/text.js";
import type { Store } from "../store/port.js";
import {
  type IncidentFilter,
  listIncidents,
  loadIncidents,
  loadResolutions,
  positionOf,
} from "../store/records/incidents.js";
import type { OnUnreadable } from "../store/records/rows.js";
import { storedChanges } from "./changes.js";
import type { Catalog, IncidentSource, Sources } from "./ports.js";

export async function withResolutions(incidents: Incident[], store: Store | null): Promise<Incident[]> {
  if (!store || incidents.length === 0) return incidents;
  const resolutions = await loadResolutions(store);
  return incidents.map((incident) => {
    const resolution = resolutions.get(incident.id);
    // Another data folder may use the same id for another incident.
    if (resolution?.opened_at !== incident.opened_at) return incident;
    const { resolved_at } = resolution;
    return { ...incident, status: resolved_at ? "resolved" : "open", resolved_at };
  });
}

/** The store's incidents and the data folder's as one list, newest first, from past the position `after`. */
export async function findIncidents(
  catalog: Catalog,
  store: Store | null,
  query: IncidentFilter & { after?: string; limit: number },
  onUnreadable: OnUnreadable = () => {},
): Promise<Incident[]> {
  const { status, service, after, limit } = query;
  const written = await withResolutions(await catalog.incidents(), store);
  const stored = store ? await listIncidents(store, query, onUnreadable) : [];
  return written
    .filter((incident) => (!status || incident.status === status) && (!service || incident.service === service))
    .concat(stored)
    .map((incident) => ({ incident, position: positionOf(incident) }))
    .filter(({ position }) => !after || position < after)
    .sort((a, b) => (a.position < b.position ? 1 : -1))
    .slice(0, limit)
    .map(({ incident }) => incident);
}

export const incidentSource = (catalog: Catalog, store: Store | null): IncidentSource => ({
  async get(id) {
    const [stored] = store ? await loadIncidents(store, [id]) : [];
    if (stored) return stored.record.incident;
    const written = (await catalog.incidents()).filter((incident) => incident.id === id);
    return (await withResolutions(written, store))[0] ?? null;
  },
  find: (filter) => findIncidents(catalog, store, filter),
});

/** `sources`, with the incidents and changes of the store too. */
export const withStore = (sources: Sources, store: Store, config: Config): Sources => ({
  ...sources,
  incidents: incidentSource(sources.catalog, store),
  changes: [...sources.changes, storedChanges(store, config)],
});

export async function requireIncident(sources: Sources, id: IncidentId): Promise<Incident> {
  const incident = await sources.incidents.get(id);
  if (!incident) throw new Refusal("not_found", `No incident found with id ${quoted(id)}.`);
  return incident;
}

export interface CurrentIncident {
  incident: Incident;
  /** Whether an alert still fires for it. One that a person opened has none. */
  isFiring: boolean;
}

/** Incidents as they are now. One that has left the data folder is left out. */
export async function currentIncidents(
  { store, sources }: { store: Store; sources: Sources },
  ids: IncidentId[],
): Promise<Map<IncidentId, CurrentIncident>> {
  const current = new Map<IncidentId, CurrentIncident>();
  for (const { record } of ids.length > 0 ? await loadIncidents(store, ids) : []) {
    const { incident, firing_alerts } = record;
    current.set(incident.id, { incident, isFiring: firing_alerts > 0 && incident.status !== "resolved" });
  }
  for (const id of ids) {
    const incident = current.has(id) ? null : await sources.incidents.get(id);
    if (incident) current.set(id, { incident, isFiring: false });
  }
  return current;
}
