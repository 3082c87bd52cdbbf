import { Slug } from "../../../domain/ids.js";
import { Incident } from "../../../domain/incident.js";
import type { DataFile } from "../files/data-file.js";
import { optional, row, timeIn } from "./fields.js";
import { parseRows, readRows } from "./rows.js";

/** Ids, slugs and enums are canonical, as in the store. Only the times may be spelt freely. */
export async function readIncidents(file: DataFile): Promise<Incident[]> {
  const rows = await readRows(file);
  const Time = timeIn(rows, ["opened_at", "resolved_at"]);
  const IncidentRow = row({ ...Incident.shape, opened_at: Time, resolved_at: optional(Time), runbook: optional(Slug) });
  return parseRows(file, rows, IncidentRow, { field: "id", of: ({ id }) => id });
}
