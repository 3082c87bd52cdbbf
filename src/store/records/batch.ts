import type { Batch, Row } from "../port.js";

export type Put = Pick<Row, "key" | "value">;

/** A record, and the version that a commit must expect if it is to replace it. */
export interface Stored<Value> {
  record: Value;
  version: number;
}

export const mergeBatches = (batches: Batch[]): Batch => ({
  expect: batches.flatMap((batch) => batch.expect ?? []),
  put: batches.flatMap((batch) => batch.put ?? []),
  delete: batches.flatMap((batch) => batch.delete ?? []),
});

/**
 * Writes a record together with its index rows. They are derived from the record alone, so no change can leave one
 * behind; and one that stays the same is not written, so it keeps its version.
 */
export function recordBatch<Value>(
  row: Put,
  before: Stored<Value> | null,
  after: Value,
  indexRows: (record: Value) => Put[],
): Batch {
  const outdated = new Map((before ? indexRows(before.record) : []).map(({ key, value }) => [key, value]));
  const put = [row];
  for (const index of indexRows(after)) {
    if (outdated.get(index.key) !== index.value) put.push(index);
    outdated.delete(index.key);
  }
  return { expect: [{ key: row.key, version: before?.version ?? 0 }], put, delete: [...outdated.keys()] };
}
