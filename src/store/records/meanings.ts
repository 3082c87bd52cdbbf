import { passOver } from "../../domain/errors.js";
import { Meaning } from "../../domain/meaning.js";
import { recordCodec } from "../codec.js";
import type { Store } from "../port.js";
import { ageingRow, digestKey } from "./rows.js";

/** What one model took errors to mean, by their writer and log pattern, so that each is paid for once in the retention period. */
export interface Meanings {
  /** Null if it was never asked, or the row is damaged. */
  of(pattern: string): Promise<Meaning | null>;
  keep(pattern: string, meaning: Meaning): Promise<void>;
}

const codec = recordCodec("meaning of an error", Meaning);

/** The key is a digest, so no log text is stored. Another model is asked afresh. */
export function storedMeanings(store: Store, model: string): Meanings {
  const keyOf = (pattern: string) => `meaning/${digestKey(model, pattern)}`;
  return {
    of: async (pattern) => (await codec.load(store, [keyOf(pattern)]).catch(passOver()))?.[0]?.record ?? null,
    async keep(pattern, meaning) {
      const key = keyOf(pattern);
      await store.commit({ put: [{ key, value: codec.encode(meaning) }, ageingRow(key, Date.now())] });
    },
  };
}
