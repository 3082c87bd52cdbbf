import { SECOND } from "../../domain/time.js";
import type { PatternStats } from "../logs/digest.js";
import { highest } from "../statistics.js";

/** How many entries of these patterns were written from `from` until `to`. */
export function countBetween(rows: PatternStats[], from: number, to: number): number {
  let total = 0;
  for (const { seconds } of rows) {
    for (const [second, count] of seconds) if (second * SECOND >= from && second * SECOND <= to) total += count;
  }
  return total;
}

/** When the entry of a pattern that is nearest to `time` was written. A crash loop goes on long after its alert. */
export const nearestEntry = ({ seconds }: PatternStats, time: number): number =>
  (highest(seconds.keys(), (second) => -Math.abs(second * SECOND - time)) ?? 0) * SECOND;
