import type { TimeWindow } from "../../domain/time.js";
import type { LogLevel } from "../../sources/ports.js";

/** All the entries that one statement wrote. */
export interface PatternStats {
  /** The message with its variables masked. */
  pattern: string;
  /** The most severe that it was written at. */
  level: LogLevel | null;
  count: number;
  /** Entries by epoch second. Entries with no time are only in `count`. */
  seconds: Map<number, number>;
  first: number | null;
  last: number | null;
  /** One real entry, from the incident's window where there is one. Not yet redacted: show it through `excerpt`. */
  sample: { raw: string; message: string; time: number | null; source: string };
}

export interface LogDigest {
  entries: number;
  first: number | null;
  last: number | null;
  patterns: PatternStats[];
  /** Entries that were not grouped, because there were too many distinct patterns. */
  ungrouped: number;
}

export interface PatternChange {
  stats: PatternStats;
  trend: "new" | "surging" | "vanished" | "chronic" | "steady";
  /** When it appeared, surged or stopped. */
  onset: number | null;
  before: number;
  during: number;
}

export type { TimeWindow };
