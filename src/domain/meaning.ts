import { z } from "zod";
import { Slug } from "./ids.js";
import { type Mechanism, type MechanismName, mechanismNamed } from "./mechanisms.js";

/**
 * What a model may take an error to mean: how a prompt and a report word it, and the mechanism that it then has. A small
 * model seldom answers `other`, and takes an application's own error for a matter of schemas or settings. So those are
 * offered, and change nothing.
 */
export const MEANINGS = {
  connection_refused: { words: "a server is down or cannot be reached", as: "refused" },
  timeout: { words: "no answer came in time", as: "timeout" },
  unknown_host: { words: "a host name does not resolve", as: "name-not-found" },
  tls_certificate: { words: "a TLS certificate is expired or invalid", as: "certificate" },
  access_denied: { words: "a login, key or permission is refused", as: "credentials" },
  rate_limit: { words: "there are too many requests", as: "rate-limit" },
  too_many_connections: { words: "a server is at its limit of connections", as: "connections" },
  pool_exhausted: { words: "the program's own pool is used up", as: "pool" },
  lock: { words: "work waits on a lock", as: "lock" },
  disk_full: { words: "a disk is full", as: "disk" },
  out_of_memory: { words: "memory has run out", as: "memory" },
  sql_schema: { words: "an SQL table or column does not exist", as: null },
  bad_setting: { words: "an environment variable or a configuration file is wrong", as: null },
  call_failed: { words: "another service answered with an error", as: "server-error" },
  null_or_missing_value: { words: "the code met a null value or a missing entry", as: null },
  other: { words: "anything else", as: null },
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
