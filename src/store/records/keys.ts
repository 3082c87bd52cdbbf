import { createHash } from "node:crypto";
import { Refusal } from "../../domain/errors.js";
import { quoted } from "../../domain/text.js";
import type { Row, Store } from "../port.js";
import { scan } from "../scan.js";

/** A time of fixed width, so that keys sort by it. */
export const timeKey = (time: string | number): string => new Date(time).toISOString();

/** Outside text of any length and alphabet as part of a key. */
export const digestKey = (...parts: (string | null)[]): string =>
  createHash("sha256").update(JSON.stringify(parts)).digest("hex").slice(0, 32);

export const lastPart = (key: string): string => key.slice(key.lastIndexOf("/") + 1);

/** The rows of an index whose keys go on with a `timeKey`, oldest first, up to `epochMs`. */
export async function* rowsUntil(store: Store, prefix: string, epochMs: number): AsyncGenerator<Row> {
  const end = prefix + timeKey(epochMs);
  for await (const row of scan(store, prefix, { pageSize: 50 })) {
    if (row.key > end) return;
    yield row;
  }
}

/** A cursor is a position in an index, encoded so that it is safe in a URL. */
export const toCursor = (position: string): string => Buffer.from(position).toString("base64url");

export function fromCursor(cursor: string | undefined, shape: RegExp): string | undefined {
  if (cursor === undefined) return undefined;
  const position = Buffer.from(cursor, "base64url").toString();
  if (shape.test(position)) return position;
  throw new Refusal("invalid", `cursor: ${quoted(cursor)} is not the "next" of an earlier page of this list.`);
}
