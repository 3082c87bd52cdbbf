import { Change } from "../../../domain/service.js";
import type { DataFile } from "../files/data-file.js";
import { OutsideName, optional, row, Text, timeIn } from "./fields.js";
import { parseRows, readRows } from "./rows.js";

/** Oldest first. */
export async function readChanges(file: DataFile): Promise<Change[]> {
  const rows = await readRows(file);
  const ChangeRow = row({
    service: OutsideName.transform(({ slug }) => slug),
    at: timeIn(rows, ["at"]),
    summary: Text.pipe(Change.shape.summary),
    kind: optional(Change.shape.kind),
  });
  return parseRows(file, rows, ChangeRow).sort((a, b) => Date.parse(a.at) - Date.parse(b.at));
}
