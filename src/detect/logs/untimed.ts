import type { LogEntry } from "../../sources/ports.js";
import type { PatternStats } from "./patterns.js";

/** A log with no times still has an order. What comes only at its end is probably what is wrong now. */

interface Stretch {
  first: number;
  last: number;
  count: number;
}

const MAX_FILES = 200;
/** An entry among this many last ones is at the end. */
const END = 20;

export class UntimedTable {
  readonly #files = new Map<string | undefined, { entries: number; rows: Map<PatternStats, Stretch> }>();

  /** `row` is the entry's trouble, if it tells of one. */
  add({ time, instance }: LogEntry, row: PatternStats | null): void {
    if (time !== null) return;
    const file = this.#files.get(instance) ?? { entries: 0, rows: new Map<PatternStats, Stretch>() };
    if (this.#files.size < MAX_FILES) this.#files.set(instance, file);
    file.entries++;
    if (!row) return;
    const { first = file.entries, count = 0 } = file.rows.get(row) ?? {};
    file.rows.set(row, { first, last: file.entries, count: count + 1 });
  }

  /** Whether the log ends with `row` and did without it for most of its length; and the one replica whose log does, if so. */
  result(row: PatternStats): { instance: string | undefined } | null {
    const late = [...this.#files].filter(([, { entries, rows }]) => {
      const { first = 0, last = Number.NEGATIVE_INFINITY } = rows.get(row) ?? {};
      return last > entries - END && first > entries / 2;
    });
    const [[instance, file] = [], another] = late;
    const isAlone = !another && this.#files.size > 1 && (file?.rows.get(row)?.count ?? 0) >= END / 4;
    return file ? { instance: isAlone ? instance : undefined } : null;
  }
}
