import { z } from "zod";
import { Slug } from "./ids.js";
import { type Mechanism, type MechanismName, mechanismNamed } from "./mechanisms.js";

/** What a model may take an error to mean: how a prompt and a report word it, and the mechanism that it then has. */
export const MEANINGS = {
  connection_refused: { words: "a server is down or cannot be reached", as: "refused" },
  timeout: { words: "no answer came in time", as: "timeout" },
  unknown_host: { words: "a host name does not resolve", as: "name-not-found" },
  tls_certificate: { words: "a TLS certificate is expired or invalid", as: "certificate" },
  access_denied: { words: "a password, key or right is wrong", as: "credentials" },
  rate_limit: { words: "there are too many requests", as: "rate-limit" },
  too_many_connections: { words: "a server is at its limit of connections", as: "connections" },
  pool_exhausted: { words: "the program's own pool is used up", as: "pool" },
  lock: { words: "work waits on a lock", as: "lock" },
  disk_full: { words: "a disk is full", as: "disk" },
  out_of_memory: { words: "memory has run out", as: "memory" },
  missing_column: { words: "a table or column does not exist", as: "schema" },
  bad_setting: { words: "a setting is wrong or missing", as: "config" },
  call_failed: { words: "another service answered with an error", as: "server-error" },
  bug: { words: "the code has a bug", as: null },
  other: { words: "none of these", as: null },
} as const satisfies Record<string, { words: string; as: MechanismName | null }>;

export const Meaning = z.object({
  kind: z.keyof(z.object(MEANINGS)),
  /** The writer, or a service that it calls. Null if the error does not tell. */
  whose: Slug.nullable().catch(null),
});
export type Meaning = z.infer<typeof Meaning>;

/** Null where the meaning says no more than that the writer logs errors. */
export function mechanismFor({ kind }: Meaning): Mechanism | null {
  const { as } = MEANINGS[kind];
  return as && mechanismNamed(as);
}
