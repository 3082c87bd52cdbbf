import { clip } from "../../domain/text.js";
import { MINUTE, SECOND, type TimeWindow } from "../../domain/time.js";
import type { LogEntry, LogLevel } from "../../sources/ports.js";
import { redact } from "../redact.js";
import type { LogDigest, PatternStats } from "./digest.js";
import { patternOf } from "./mask.js";
import { severityOf } from "./severity.js";

/** Alerts often wait this long before they fire, so the incident may have begun this much earlier. */
export const ALERT_DELAY = 15 * MINUTE;

/** For each severity, so that no amount of noise keeps an error out. */
const MAX_PATTERNS = { routine: 5000, warning: 2000, error: 2000 };
/** Further errors and warnings that are let in when they come near the alert, and again once it has fired. */
const RESERVE = 500;
/** Counts by time, over all patterns. Beyond it, the step grows. */
const MAX_CELLS = 200_000;
const MAX_SAMPLE_LENGTH = 2000;

const RANKS: Record<LogLevel, number> = { trace: 1, debug: 2, info: 3, warn: 4, error: 5, fatal: 6 };

/** A copy: a slice would keep alive the whole block of text that it was cut from. */
const kept = (text: string) =>
  structuredClone(text.length > MAX_SAMPLE_LENGTH ? clip(redact(text), MAX_SAMPLE_LENGTH) : text);

const sampleOf = ({ raw, message, time }: LogEntry, source: string) => ({
  raw: kept(raw),
  message: kept(message),
  time,
  source,
});

/** Counts entries by pattern and time, in bounded memory. */
export class PatternTable {
  readonly #errors = new Map<string, PatternStats>();
  readonly #warnings = new Map<string, PatternStats>();
  readonly #others = new Map<string, PatternStats>();
  readonly #sizes = { routine: 0, warning: 0, error: 0 };
  readonly #at: number;
  #entries = 0;
  #ungrouped = 0;
  #first = Infinity;
  #last = -Infinity;
  #step = 1;
  #cells = 0;

  /** With a window, samples are taken near the alert; without one, each is its pattern's first entry. */
  constructor(window: TimeWindow | null) {
    this.#at = window?.at ?? Infinity;
  }

  /** The entry's row, the same object each time; null if the table has no room for its pattern. */
  add(entry: LogEntry, source: string): PatternStats | null {
    const { time, level } = entry;
    this.#entries++;
    if (time !== null) {
      if (time < this.#first) this.#first = time;
      if (time > this.#last) this.#last = time;
    }
    const pattern = patternOf(entry.message);
    const rows =
      level === "error" || level === "fatal" ? this.#errors : level === "warn" ? this.#warnings : this.#others;
    const stats = rows.get(pattern) ?? this.#admit(rows, pattern, entry, source);
    if (!stats) {
      this.#ungrouped++;
      return null;
    }
    stats.count++;
    if (level !== stats.level && level && (!stats.level || RANKS[level] > RANKS[stats.level])) stats.level = level;
    if (time === null) return stats;
    if (stats.first === null || time < stats.first) stats.first = time;
    if (stats.last === null || time > stats.last) stats.last = time;
    if (this.#nearness(time) > this.#nearness(stats.sample.time)) stats.sample = sampleOf(entry, source);
    this.#count(stats, time);
    return stats;
  }

  digest(): LogDigest {
    const timed = this.#first <= this.#last;
    return {
      entries: this.#entries,
      first: timed ? this.#first : null,
      last: timed ? this.#last : null,
      step: this.#step,
      patterns: this.#rows(),
      ungrouped: this.#ungrouped,
    };
  }

  #rows(): PatternStats[] {
    return [...this.#errors.values(), ...this.#warnings.values(), ...this.#others.values()];
  }

  /** 0 long before the alert, 1 shortly before it, 2 once it has fired. */
  #nearness(time: number | null): number {
    return time === null || time < this.#at - ALERT_DELAY ? 0 : time < this.#at ? 1 : 2;
  }

  #admit(rows: Map<string, PatternStats>, pattern: string, entry: LogEntry, source: string): PatternStats | null {
    const severity = severityOf(entry.level, pattern);
    if (this.#sizes[severity] >= MAX_PATTERNS[severity] + RESERVE * this.#nearness(entry.time)) return null;
    this.#sizes[severity]++;
    const sample = sampleOf(entry, source);
    const stats = { pattern, level: entry.level, count: 0, seconds: new Map(), first: null, last: null, sample };
    rows.set(pattern, stats);
    return stats;
  }

  #count({ seconds }: PatternStats, time: number): void {
    const second = Math.floor(time / (SECOND * this.#step)) * this.#step;
    const count = seconds.get(second) ?? 0;
    seconds.set(second, count + 1);
    if (count === 0 && ++this.#cells > MAX_CELLS) this.#coarsen();
  }

  #coarsen(): void {
    this.#step *= 4;
    this.#cells = 0;
    for (const stats of this.#rows()) {
      const merged = new Map<number, number>();
      for (const [second, count] of stats.seconds) {
        const start = Math.floor(second / this.#step) * this.#step;
        merged.set(start, (merged.get(start) ?? 0) + count);
      }
      stats.seconds = merged;
      this.#cells += merged.size;
    }
  }
}
