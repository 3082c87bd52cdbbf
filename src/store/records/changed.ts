import { IncidentId } from "../../domain/ids.js";
import { type Batch, type Store, scan } from "../port.js";
import { type Put, withIds } from "./rows.js";

/**
 * A commit that changes an incident, a run's status or the audit marks the incident, whatever the settings of its process.
 * Whoever keeps a picture of incidents elsewhere takes the marks away. Until then there is one row an incident.
 */

const CHANGED = "incident-changed/";

export const changedRow = (id: IncidentId): Put => ({ key: CHANGED + id, value: "" });

export const isChanged = async (store: Store, id: IncidentId): Promise<boolean> =>
  (await store.get(CHANGED + id)) !== null;

/** Each with what takes its mark away, unless it changes again meanwhile. */
export async function* changedIncidents(store: Store): AsyncGenerator<{ id: IncidentId; unmark: Batch }> {
  for await (const [id, { key, version }] of withIds(scan(store, CHANGED, { pageSize: 50 }), IncidentId))
    yield { id, unmark: { expect: [{ key, version }], delete: [key] } };
}
