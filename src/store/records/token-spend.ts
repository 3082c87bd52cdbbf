import { z } from "zod";
import { HOUR } from "../../domain/time.js";
import { recordCodec } from "../codec.js";
import type { Store } from "../port.js";

const KEY = "token-spend";
const codec = recordCodec("token count", z.strictObject({ hour: z.int(), tokens: z.number() }));

async function load(store: Store) {
  const row = await store.get(KEY);
  const hour = Math.floor(Date.now() / HOUR);
  const stored = row && codec.decode(row);
  return { spend: stored && stored.hour >= hour ? stored : { hour, tokens: 0 }, version: row?.version ?? 0 };
}

/** By every process, in this hour of the clock. */
export const tokensSpent = async (store: Store): Promise<number> => (await load(store)).spend.tokens;

export async function spendTokens(store: Store, tokens: number): Promise<void> {
  for (;;) {
    const { spend, version } = await load(store);
    const value = codec.encode({ ...spend, tokens: spend.tokens + tokens });
    if (await store.commit({ expect: [{ key: KEY, version }], put: [{ key: KEY, value }] })) return;
  }
}
