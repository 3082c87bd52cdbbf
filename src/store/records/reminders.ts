import { IncidentId } from "../../domain/ids.js";
import type { Batch, Store } from "../port.js";
import { type Put, rowsUntil, timeKey, withIds } from "./rows.js";

/** The times at which to see whether an incident needs something. The incident says what, so one too many does no harm. */

const REMINDERS = "incident-reminder/";

export const reminderRow = (id: IncidentId, due: string | number): Put => ({
  key: `${REMINDERS}${timeKey(due)}/${id}`,
  value: "",
});

export interface Reminder {
  id: IncidentId;
  /** Only one process can commit this. */
  removal: Batch;
}

/** Oldest first. */
export async function* remindersDueBy(store: Store, epochMs: number): AsyncGenerator<Reminder> {
  for await (const [id, { key, version }] of withIds(rowsUntil(store, REMINDERS, epochMs), IncidentId))
    yield { id, removal: { expect: [{ key, version }], delete: [key] } };
}
