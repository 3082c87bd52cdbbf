import { MINUTE, SECOND } from "../../domain/time.js";
import type { PatternChange } from "../logs/digest.js";
import { ramp } from "../statistics.js";
import { countBetween } from "./counts.js";
import type { Lifecycle } from "./lifecycle.js";

/** Some entries of one pattern. */
interface Run {
  count: number;
  first: number | null;
  last: number | null;
  /** A refused connection is never part of normal work. */
  unreachable?: boolean;
}

const TRENDS: Partial<Record<PatternChange["trend"], number>> = { new: 1, surging: 0.8, uncompared: 1 };

/** An error is only known to be new if the service was seen at work without it. Until then it is worth `unproven`. */
function novelty({ trend, onset }: PatternChange, { work }: Lifecycle, unproven: number): number {
  const lasting = work.filter(({ first, last }) => (last ?? 0) - (first ?? 0) >= MINUTE);
  const proof = onset === null ? 0 : ramp(countBetween(lasting, 0, onset - 20 * SECOND), 0, 5);
  return (TRENDS[trend] ?? 0) * (unproven + (1 - unproven) * proof);
}

/** Many programs complain as they come up, and then work. */
const isOfStartUp = ({ first, last }: Run, { start, ready }: Lifecycle): boolean =>
  ready && start !== null && (first ?? 0) >= start.time && (last ?? 0) <= (start.row.last ?? 0) + 10 * SECOND;

/** From 0, for entries that go on until `now`, to 1 for those silent much longer than their rhythm explains. */
function stopped({ count, first, last }: Run, now: number): number {
  if (first === null || last === null) return 0;
  const rhythm = Math.max(SECOND, Math.max(30 * SECOND, last - first) / count);
  return ramp((now - last) / rhythm, 5, 15);
}

/** How much a run of errors or warnings tells, from 0 to 1: is it new, are there many, and do they go on? */
export function troubleOf(change: PatternChange, run: Run, lifecycle: Lifecycle, now: number): number {
  // A burst within one second is one event.
  const seconds = run.first === null || run.last === null ? run.count : 1 + (run.last - run.first) / SECOND;
  const volume = 0.5 + 0.5 * ramp(Math.log10(Math.min(run.count, seconds)), 0, 1.5);
  const current = isOfStartUp(run, lifecycle) ? 0.1 : 1 - 0.75 * volume * stopped(run, now);
  return novelty(change, lifecycle, run.unreachable ? 0.8 : 0.4) * volume * current;
}
