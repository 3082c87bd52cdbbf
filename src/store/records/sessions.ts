import { z } from "zod";
import { MINUTE } from "../../domain/time.js";
import { recordCodec } from "../codec.js";
import type { Store } from "../port.js";
import { ageingRow, digestKey, readable } from "./rows.js";

/** Somebody who came in by single sign-on. */
const Person = z.strictObject({ name: z.string(), groups: z.array(z.string()) });
export type Person = z.infer<typeof Person>;

const SignedOn = z.strictObject({ person: Person, expires_at: z.int() });
type SignedOn = z.infer<typeof SignedOn>;

/** What every process must know of the console's sign-ins. A token's session is signed, and is stored only once ended. */
export interface Sessions {
  /** Keeps who holds a session of single sign-on. */
  keep(session: string, signedOn: SignedOn): Promise<void>;
  find(session: string): Promise<SignedOn | undefined>;
  /** `expiresAt` is when the session would have ended by itself, and so how long this must be remembered. */
  end(session: string, expiresAt: number): Promise<void>;
  hasEnded(session: string): Promise<boolean>;
  /**
   * Counts a sign-in. Gives 0 if it may be answered, or else the milliseconds that the client must wait. A right token
   * waits too, or the limit would not slow guessing.
   */
  countAttempt(client: Client, isRight: boolean): Promise<number>;
}

/** A browser that has signed in before is counted apart, so that strangers behind the same proxy cannot lock it out. */
interface Client {
  kind: "address" | "browser";
  name: string;
}

const MAX_FAILURES = 10;
const WINDOW_MS = MINUTE;

const Failures = z.strictObject({ count: z.int(), until: z.int() });
const codec = recordCodec("count of failed sign-ins", Failures);

/** Clients share 4,096 rows of each kind, so that no number of addresses can fill the store. */
const failuresKey = ({ kind, name }: Client) => `sign-in-failures/${kind}/${digestKey(name).slice(0, 3)}`;

const endedKey = (session: string) => `session-ended/${digestKey(session)}`;

const signedOnCodec = recordCodec("session", SignedOn);
const signedOnKey = (session: string) => `session/${digestKey(session)}`;

export const storedSessions = (store: Store): Sessions => ({
  async keep(session, signedOn) {
    const key = signedOnKey(session);
    await store.commit({ put: [{ key, value: signedOnCodec.encode(signedOn) }, ageingRow(key, signedOn.expires_at)] });
  },

  find: async (session) => readable([await store.get(signedOnKey(session))], signedOnCodec, () => {})[0],

  async end(session, expiresAt) {
    const key = endedKey(session);
    await store.commit({ put: [{ key, value: "" }, ageingRow(key, expiresAt)], flush: true });
  },

  hasEnded: async (session) => (await store.get(endedKey(session))) !== null,

  async countAttempt(client, isRight) {
    const key = failuresKey(client);
    for (;;) {
      const row = await store.get(key);
      const now = Date.now();
      const [stored] = readable([row], codec, () => {});
      const { count, until } = stored && stored.until > now ? stored : { count: 0, until: now + WINDOW_MS };
      if (count >= MAX_FAILURES) return until - now;
      // A right token commits too. Otherwise it would pass in a burst of guesses that all read the same count.
      const value = codec.encode({ count: isRight ? count : count + 1, until });
      if (await store.commit({ expect: [{ key, version: row?.version ?? 0 }], put: [{ key, value }] })) return 0;
    }
  },
});
