import { setImmediate } from "node:timers/promises";
import { EntryReader } from "../logs/entry-reader.js";
import type { LogEntry } from "../ports.js";

const LINES_A_TURN = 2000;

export interface ReceivedLine {
  /** When the platform received it. */
  time: number;
  text: string;
}

/** Parses one writer's lines, which are oldest first. */
export async function giveEntries(
  lines: ReceivedLine[],
  timeZone: string,
  onEntry: (entry: LogEntry) => void,
): Promise<void> {
  const referenceTime = lines.at(-1)?.time ?? Date.now();
  // A place among the fetched lines is no line number that anyone could look up.
  const reader = new EntryReader({ timeZone, referenceTime }, (entry) => onEntry({ ...entry, line: 0 }));
  for (const [index, { time, text }] of lines.entries()) {
    reader.push(text, time);
    // A worker must go on renewing its locks.
    if (index % LINES_A_TURN === LINES_A_TURN - 1) await setImmediate();
  }
  reader.end();
}
