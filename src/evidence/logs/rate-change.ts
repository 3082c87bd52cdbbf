import { MINUTE, SECOND } from "../../domain/time.js";
import type { PatternStats } from "./digest.js";

/** A stretch of log, in epoch milliseconds, and the time that one count covers. */
export interface Span {
  start: number;
  end: number;
  step: number;
}

export interface Surge {
  onset: number;
  before: number;
  /** Its rate over the earlier rate. */
  factor: number;
}

const MIN_FACTOR = 3;
/** A log-likelihood ratio. Every second is tried as the onset, so the bar is far above that of a single test. */
const MIN_EVIDENCE = 12;
/** Less log than this says nothing about what is usual. */
export const MIN_HISTORY = 30 * SECOND;
/** A burst is judged over its own length, since the calm after it would dilute it. */
const LENGTHS = [MINUTE, 5 * MINUTE, Infinity];

interface Series {
  times: Float64Array;
  /** `totals[i]` entries came before `times[i]`; one more at the end holds them all. */
  totals: Float64Array;
}

function seriesOf({ seconds }: PatternStats): Series {
  const keys = Float64Array.from(seconds.keys()).sort();
  const totals = new Float64Array(keys.length + 1);
  keys.forEach((second, index) => {
    totals[index + 1] = (totals[index] ?? 0) + (seconds.get(second) ?? 0);
  });
  return { times: keys.map((second) => second * SECOND), totals };
}

/** The most entries in any `length` of time that ends before cell `end`. */
function busiestBefore({ times, totals }: Series, end: number, length: number): number {
  let most = 0;
  for (let from = 0, to = 0; to < end; to++) {
    while ((times[to] ?? 0) - (times[from] ?? 0) >= length) from++;
    most = Math.max(most, (totals[to + 1] ?? 0) - (totals[from] ?? 0));
  }
  return most;
}

const term = (count: number, time: number) => (count > 0 ? count * Math.log(count / time) : 0);

/** The moment that best splits the counts into a lower rate and a higher one, if chance does not explain it. */
export function findSurge(stats: PatternStats, span: Span, earliestEnd: number): Surge | null {
  if (stats.count < 6) return null;
  const series = seriesOf(stats);
  const { times, totals } = series;
  let best: (Surge & { cell: number; length: number; during: number }) | null = null;
  let bestEvidence = MIN_EVIDENCE;
  for (const longest of LENGTHS) {
    for (let cell = 1, end = 1; cell < times.length; cell++) {
      const onset = times[cell] ?? 0;
      const history = onset - span.start;
      const length = Math.max(MIN_HISTORY, span.step, Math.min(longest, span.end - onset + span.step));
      if (history < MIN_HISTORY || onset + length < earliestEnd) continue;
      while (end < times.length && (times[end] ?? 0) < onset + length) end++;
      const before = totals[cell] ?? 0;
      const during = (totals[end] ?? 0) - before;
      const factor = during / length / (before / history);
      if (factor < MIN_FACTOR) continue;
      const evidence = term(before, history) + term(during, length) - term(before + during, history + length);
      if (evidence <= bestEvidence) continue;
      bestEvidence = evidence;
      best = { onset, before, factor, cell, length, during };
    }
  }
  if (!best) return null;
  // A job that runs every so often has been this busy before.
  return best.during < 2 * busiestBefore(series, best.cell, best.length) && best.length < best.onset - span.start
    ? null
    : best;
}

export const longestGap = (stats: PatternStats): number =>
  seriesOf(stats).times.reduce((gap, time, index, times) => Math.max(gap, time - (times[index - 1] ?? time)), 0);

/** Whether a line that came regularly has been silent for much longer than it ever was. */
export function hasVanished(stats: PatternStats, span: Span): boolean {
  const { count, first, last } = stats;
  if (first === null || last === null || count < 10 || stats.seconds.size < 5 || last - first < MIN_HISTORY)
    return false;
  const silence = span.end - last;
  if (silence < Math.max(MIN_HISTORY, (8 * (last - first)) / stats.seconds.size)) return false;
  // Lines of the start-up stop by design.
  return silence > 3 * longestGap(stats) && last - first > Math.min(silence / 4, 10 * MINUTE);
}
