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

async function withResolutions(incidents: Incident[], store: Store | null): Promise<Incident[]> {
  if (!store || incidents.every(({ status }) => status === "resolved")) return incidents;
  const resolutions = await loadResolutions(store);
  return incidents.map((incident) => {
    const resolution = resolutions.get(incident.id);
    // Another data folder may use the same id for another incident.
    if (incident.status === "resolved" || resolution?.opened_at !== incident.opened_at) return incident;
    return { ...incident, status: "resolved", resolved_at: resolution.resolved_at };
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
