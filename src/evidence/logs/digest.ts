import type { LogLevel } from "../../sources/ports.js";

/** All the entries that one statement wrote. One that picks its level gets a row each for errors, warnings and the rest. */
export interface PatternStats {
  /** The message with its variables masked. */
  pattern: string;
  /** The most severe that it was written at. */
  level: LogLevel | null;
  count: number;
  /** Entries by epoch second, rounded down to the digest's `step`. Entries with no time are only in `count`. */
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
  /** The seconds that one key of `PatternStats.seconds` covers: 1, unless the log is very long. */
  step: number;
  patterns: PatternStats[];
  /** Entries that were not grouped, because there were too many distinct patterns. Above 0, the source was `truncated`. */
  ungrouped: number;
}

/** How bad a pattern is: by its level, or by its words where it has none. */
export type Severity = "error" | "warning" | "routine";

export interface PatternChange {
  stats: PatternStats;
  severity: Severity;
  /**
   * `chronic`: an error or warning that was there well before the incident. `uncompared`: one that is there from the
   * log's beginning, but the log begins too late (or has no times) to tell whether it is new. `steady`: any other.
   */
  trend: "new" | "surging" | "vanished" | "uncompared" | "chronic" | "steady";
  /** When it appeared, surged or stopped. Null for the other trends. */
  onset: number | null;
  /** Entries before the onset and from it on; with no onset, before the alert and from it on. */
  before: number;
  during: number;
  /** Milliseconds of log that `before` was counted in. */
  history: number;
  /** For a surge, its rate over the earlier rate. */
  factor: number | null;
  /** How telling it is, from 0 to 1: severity, trend, volume and nearness to the alert. */
  score: number;
}
