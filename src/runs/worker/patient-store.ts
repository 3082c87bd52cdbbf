import { setTimeout } from "node:timers/promises";
import { Unavailable } from "../../domain/errors.js";
import type { Batch, Store } from "../../store/port.js";

const RETRY_MS = 250;

/**
 * The store for work that is under way: it sits out an outage, for up to `patienceMs()`, where a request would be
 * refused. A model's answer or an action's result is then saved late rather than lost.
 */
export function patientStore(store: Store, patienceMs: () => number): Store {
  async function persist<Result>(attempt: (isRetry: boolean) => Promise<Result>): Promise<Result> {
    const began = Date.now();
    for (let isRetry = false; ; isRetry = true) {
      try {
        return await attempt(isRetry);
      } catch (error) {
        if (!(error instanceof Unavailable) || Date.now() - began >= patienceMs()) throw error;
        await setTimeout(RETRY_MS);
      }
    }
  }

  /** A commit whose reply was lost may have been applied, and its repeat then fails on its own writes. */
  async function hasLanded({ put = [] }: Batch): Promise<boolean> {
    const rows = await store.getMany(put.map(({ key }) => key));
    return put.length > 0 && put.every(({ value }, index) => rows[index]?.value === value);
  }

  return {
    get: (key) => persist(() => store.get(key)),
    getMany: (keys) => persist(() => store.getMany(keys)),
    list: (range) => persist(() => store.list(range)),
    commit: (batch) => persist(async (isRetry) => (await store.commit(batch)) || (isRetry && hasLanded(batch))),
    warnings: () => store.warnings(),
    close: () => store.close(),
  };
}
