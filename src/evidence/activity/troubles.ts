import { MINUTE, SECOND } from "../../domain/time.js";
import type { PatternChange } from "../logs/digest.js";
import { ramp } from "../statistics.js";
import { countBetween, type Lifecycle } from "./lifecycle.js";

/** Some entries of one pattern. */
interface Run {
  count: number;
  first: number | null;
  last: number | null;
}

const TRENDS: Partial<Record<PatternChange["trend"], number>> = { new: 1, surging: 0.8, uncompared: 0.4 };

/** An error is only known to be new if the service was seen at work without it. */
function novelty({ trend, onset }: PatternChange, { work }: Lifecycle): number {
  const worth = TRENDS[trend] ?? 0;
  if (onset === null) return worth;
  const lasting = work.filter(({ first, last }) => (last ?? 0) - (first ?? 0) >= MINUTE);
  return worth * (0.4 + 0.6 * ramp(countBetween(lasting, 0, onset - 20 * SECOND), 0, 5));
}

/** From 0, for entries that go on until `now`, to 1 for those silent much longer than their rhythm explains. */
function stopped({ count, first, last }: Run, now: number): number {
  if (first === null || last === null) return 0;
  const rhythm = Math.max(10 * SECOND, (last - first) / count);
  return ramp((now - last) / rhythm, 3, 9);
}

/** How much a run of errors or warnings tells, from 0 to 1: is it new, are there many, and do they go on? */
export function troubleOf(change: PatternChange, run: Run, lifecycle: Lifecycle, now: number): number {
  const volume = 0.5 + 0.5 * ramp(Math.log10(run.count), 0, 1.5);
  return novelty(change, lifecycle) * volume * (1 - 0.6 * stopped(run, now));
}
