import type { LogEntry } from "../ports.js";

/** What one line says, whatever its format. */
export type Statement = Pick<LogEntry, "time" | "level" | "message">;

/** Where a sticky expression's match at `at` ends, or -1. Unlike `exec`, it allocates nothing. */
export function endOf(sticky: RegExp, text: string, at: number): number {
  sticky.lastIndex = at;
  return sticky.test(text) ? sticky.lastIndex : -1;
}
