import { z } from "zod";
import { DAY, MINUTE, SECOND } from "../../domain/time.js";
import { recordCodec } from "../../store/codec.js";
import type { Destination } from "./destinations.js";
import type { Letter } from "./outbox.js";
import { type Attempt, REQUEST_TIMEOUT_MS } from "./post.js";

export const GIVE_UP_AFTER_MS = DAY;
const CLAIM_MS = REQUEST_TIMEOUT_MS + 5 * SECOND;
const MAX_DESTINATION_BACKOFF_MS = MINUTE;
const MAX_LETTER_BACKOFF_MS = 10 * MINUTE;

/**
 * One row a destination, shared by every process: nothing is sent there before `closed_until`. A sender's claim, the
 * spacing of messages, backoff and Retry-After are all that one time.
 */
const Gate = z.strictObject({ closed_until: z.int(), failures: z.int() });
export type Gate = z.infer<typeof Gate>;

export const OPEN_GATE: Gate = { closed_until: 0, failures: 0 };
export const gateCodec = recordCodec("delivery schedule", Gate);
export const gateKey = (destination: Destination): string => `outbox-gate/${destination.name}`;

/** Closed for longer than a request can take; if its sender dies, it opens by itself. */
export const claimed = (gate: Gate, now: number): Gate => ({ ...gate, closed_until: now + CLAIM_MS });

const backoff = (failures: number, maxMs: number) => Math.min(SECOND * 2 ** (failures - 1), maxMs);

export function gateAfter(attempt: Attempt, gate: Gate, spacingMs: number, now: number): Gate {
  if (!("retryAfterMs" in attempt)) return { closed_until: now + spacingMs, failures: 0 };
  const failures = gate.failures + 1;
  const waitMs = attempt.retryAfterMs || backoff(failures, MAX_DESTINATION_BACKOFF_MS);
  return { closed_until: now + Math.max(waitMs, spacingMs), failures };
}

/**
 * Null when it is finished with. A message that keeps failing waits longer than its destination does, so that others
 * get past it; being throttled is not the message's fault, and it keeps its place.
 */
export function letterAfter(attempt: Attempt, letter: Letter, now: number): Letter | null {
  if (attempt.outcome === "throttled") return letter;
  if (attempt.outcome !== "failed") return null;
  const failures = letter.failures + 1;
  const waitMs = failures === 1 ? 0 : backoff(failures + 1, MAX_LETTER_BACKOFF_MS);
  return { ...letter, failures, not_before: now + waitMs };
}
