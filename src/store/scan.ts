import { setImmediate } from "node:timers/promises";
import type { Range, Row, Store } from "./port.js";

/**
 * Every row under `prefix`, read a page at a time. It is no snapshot: a row that is there throughout comes exactly once,
 * and the caller may change or delete rows as it goes.
 */
export async function* scan(
  store: Store,
  prefix: string,
  { after, descending, pageSize = 200 }: Pick<Range, "after" | "descending"> & { pageSize?: number } = {},
): AsyncGenerator<Row> {
  for (let cursor = after; ; ) {
    const page = await store.list({ prefix, after: cursor, descending, limit: pageSize });
    yield* page;
    if (page.length < pageSize) return;
    cursor = page.at(-1)?.key;
    // SQLite answers without a turn of the event loop, so a long scan would starve requests and timers.
    await setImmediate();
  }
}
