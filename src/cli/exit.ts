import { ConfigError } from "../config/config.js";
import { messageOf, Refusal } from "../domain/errors.js";
import type { Run } from "../domain/run.js";
import { oneLine } from "../domain/text.js";

export const EXIT = { done: 0, failed: 1, refused: 2, degraded: 3 } as const;

export function exitCodeOf({ status, degraded }: Run): number {
  if (status === "failed" || status === "cancelled") return EXIT.failed;
  return degraded ? EXIT.degraded : EXIT.done;
}

/** The cause on standard error, with no stack trace unless `debug`; with `json`, on standard output as well. */
export function reportError(error: unknown, { json, debug }: { json: boolean; debug: boolean }): number {
  const message = error instanceof ConfigError ? error.message : oneLine(messageOf(error));
  process.stderr.write(`${debug && error instanceof Error ? error.stack : message}\n`);
  if (json) process.stdout.write(`${JSON.stringify({ error: message })}\n`);
  return error instanceof Refusal ? EXIT.refused : EXIT.failed;
}
