import type { Store } from "../port.js";
import type { Put } from "./batch.js";
import { rowsUntil, timeKey } from "./keys.js";

const AGEING = "ageing/";

/** Marks `key` for removal once `since` is further back than the retention period. */
export const ageingRow = (key: string, since: string | number): Put => ({
  key: `${AGEING}${timeKey(since)}/${key}`,
  value: key,
});

export async function removeAged(store: Store, epochMs: number, signal: AbortSignal): Promise<void> {
  for await (const { key, value, version } of rowsUntil(store, AGEING, epochMs)) {
    if (signal.aborted) return;
    // A record that has come back to life since has taken its mark away.
    await store.commit({ expect: [{ key, version }], delete: [key, value] });
  }
}
