/** Gives the value kept under `key` while its `version` holds; otherwise computes and keeps it. `bytes` is its weight. */
export type Cache<Value> = (
  entry: { key: string; version: string; bytes: number },
  compute: () => Promise<Value>,
) => Promise<Value>;

const MAX_ENTRIES = 2000;

/** Past `maxBytes`, the least recently used values go. A failure is not kept: its cause may pass. */
export function createCache<Value>(maxBytes = Number.POSITIVE_INFINITY): Cache<Value> {
  const entries = new Map<string, { version: string; bytes: number; value: Promise<Value> }>();
  let heldBytes = 0;

  const forget = (key: string) => {
    heldBytes -= entries.get(key)?.bytes ?? 0;
    entries.delete(key);
  };

  return async ({ key, version, bytes }, compute) => {
    const kept = entries.get(key);
    const entry = kept?.version === version ? kept : { version, bytes, value: compute() };
    forget(key);
    for (const oldest of entries.keys()) {
      if (heldBytes + bytes <= maxBytes && entries.size < MAX_ENTRIES) break;
      forget(oldest);
    }
    entries.set(key, entry);
    heldBytes += entry.bytes;
    try {
      return await entry.value;
    } catch (error) {
      if (entries.get(key) === entry) forget(key);
      throw error;
    }
  };
}
