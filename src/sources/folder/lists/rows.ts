import type { z } from "zod";
import { DataError } from "../../../domain/errors.js";
import { describeError } from "../../../domain/issues.js";
import { quoted } from "../../../domain/text.js";
import type { DataFile } from "../files/data-file.js";
import { readDocuments } from "../files/document.js";
import { isRecord, keyOf } from "./fields.js";

/** The documents of a list's file. Each may wrap its content in the list's name, as in `services: […]`. */
export async function readUnwrapped(file: DataFile): Promise<unknown[]> {
  const listName = keyOf(file.name.replace(/\.\w+$/, ""));
  return (await readDocuments(file)).map((document) => {
    const [only, other] = isRecord(document) ? Object.entries(document) : [];
    return only && !other && keyOf(only[0]) === listName ? only[1] : document;
  });
}

/** The rows of a file, blank ones too, so that they keep their numbers. A document that is no list is one row. */
export const readRows = async (file: DataFile): Promise<unknown[]> => (await readUnwrapped(file)).flat();

function plainMessage(issue: z.core.$ZodRawIssue): string | undefined {
  if (issue.input === undefined || issue.input === null) return "is missing";
  if (issue.code === "invalid_value") return `must be one of ${issue.values.join(", ")}; got ${quoted(issue.input)}`;
  if (issue.code === "too_small") return "must not be empty";
  return undefined;
}

/** Parses one row, or throws with its place and each wrong field. */
export function parseRow<Row>(schema: z.ZodType<Row>, value: unknown, place: string): Row {
  const parsed = schema.safeParse(value, { error: plainMessage });
  if (!parsed.success) throw new DataError(`${place}: ${describeError(parsed.error)}`);
  return parsed.data;
}

/** Parses each row that is not blank. No two may have the same value in the `unique` field. */
export function parseRows<Row>(
  file: DataFile,
  rows: unknown[],
  schema: z.ZodType<Row>,
  unique?: { field: string; of: (row: Row) => string },
): Row[] {
  const rowWith = new Map<string, number>();
  return rows.flatMap((value, index) => {
    if (value === null || value === "") return [];
    const place = `${file.name}, row ${index + 1}`;
    const parsed = parseRow(schema, value, place);
    if (unique) {
      const key = unique.of(parsed);
      if (rowWith.has(key)) throw new DataError(`${place}: ${unique.field}: ${key} is also in row ${rowWith.get(key)}`);
      rowWith.set(key, index + 1);
    }
    return [parsed];
  });
}
