import { clip, oneLine } from "../domain/text.js";

/** Replaces credentials with `[REDACTED]`, and keeps addresses and ids. Redacting twice changes nothing more. */
export function redact(text: string): string {
  return text.replace(/(:\/\/[^\s:@/]*:)[^\s@/]+@/g, "$1[REDACTED]@");
}

/** Outside text on one short line. It is redacted before it is cut: half a secret no longer looks like one. */
export const excerpt = (text: string, max: number): string => clip(oneLine(redact(text)), max);
