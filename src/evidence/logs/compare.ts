import { MINUTE, SECOND, type TimeWindow } from "../../domain/time.js";
import type { LogDigest, PatternChange, PatternStats, Severity } from "./digest.js";
import { foldFamilies } from "./families.js";
import { ALERT_DELAY } from "./pattern-table.js";
import { findSurge, hasVanished, longestGap, MIN_HISTORY, type Span } from "./rate-change.js";
import { severityOf } from "./severity.js";

export { describePatternChange } from "./describe.js";

type Trend = Pick<PatternChange, "trend" | "onset" | "before" | "history" | "factor">;

const WEIGHTS: Record<PatternChange["trend"], Record<Severity, number>> = {
  new: { error: 1, warning: 0.6, routine: 0.15 },
  surging: { error: 0.9, warning: 0.45, routine: 0.12 },
  uncompared: { error: 0.5, warning: 0.25, routine: 0 },
  vanished: { error: 0.03, warning: 0.03, routine: 0.2 },
  chronic: { error: 0.05, warning: 0.025, routine: 0 },
  steady: { error: 0, warning: 0, routine: 0.001 },
};

/** An alert averages over some minutes before it starts to wait, so its cause can be older than its delay. */
const CHRONIC_AGE = 2 * ALERT_DELAY;

const spanOf = ({ first, last, step }: LogDigest): Span => ({ start: first ?? 0, end: last ?? 0, step: step * SECOND });

/** Whether the log ran long enough without this pattern for its absence to mean something. */
function isNew(stats: PatternStats, first: number, last: number, span: Span, at: number): boolean {
  const { count } = stats;
  const history = first - span.start;
  if (history < MIN_HISTORY) return false;
  // A job that runs now and then is as silent between its runs.
  if (last - first > ALERT_DELAY && longestGap(stats) * 1.5 > history) return false;
  // How many entries that time would have held, at the rate seen since. A burst is judged by its own rate.
  const active = count >= 5 ? Math.max(last - first, MINUTE) : Math.max(span.end - first, MINUTE);
  const expected = (count * history) / active;
  if (expected >= 4) return true;
  return first >= at - ALERT_DELAY && (expected >= 1 ? history >= 5 * MINUTE || first >= at : history >= ALERT_DELAY);
}

function countBefore({ seconds }: PatternStats, time: number): number {
  let total = 0;
  for (const [second, count] of seconds) if (second * SECOND < time) total += count;
  return total;
}

function trendOf(stats: PatternStats, severity: Severity, span: Span, at: number): Trend {
  const { first, last, count } = stats;
  const unchanged = (trend: Trend["trend"]): Trend => ({
    trend: severity === "routine" ? "steady" : trend,
    onset: null,
    before: countBefore(stats, at),
    history: Math.max(0, Math.min(at, span.end) - span.start),
    factor: null,
  });
  if (first === null || last === null) return unchanged("uncompared");
  const changed = (trend: Trend["trend"], onset: number, before: number, factor: number | null = null): Trend => ({
    trend,
    onset,
    before,
    history: onset - span.start,
    factor,
  });

  const appeared = isNew(stats, first, last, span, at);
  if (appeared && first >= at - ALERT_DELAY) return changed("new", first, 0);
  // A stray early entry must not hide the flood that came later.
  const surge = findSurge(stats, span, at - ALERT_DELAY);
  if (surge && (!appeared || surge.onset - first > ALERT_DELAY))
    return changed("surging", surge.onset, surge.before, surge.factor);
  if (appeared) return changed("new", first, 0);
  if (hasVanished(stats, span) && severity === "routine") return changed("vanished", last, count);
  return unchanged(first <= at - CHRONIC_AGE ? "chronic" : "uncompared");
}

function scoreOf({ stats, severity, trend, onset, during }: Omit<PatternChange, "score">, at: number): number {
  const entries = trend === "new" || trend === "surging" ? during : stats.count;
  const volume = 0.5 + 0.5 * Math.min(1, Math.log10(Math.max(1, entries)) / 2);
  if (onset === null) return WEIGHTS[trend][severity] * volume;
  // A cause comes shortly before its alert. What began long before counts for more if it has not stopped.
  const distance = Math.max(0, at - ALERT_DELAY - onset, onset - at - 2 * MINUTE);
  const floor = trend !== "vanished" && onset < at && (stats.last ?? 0) >= at - ALERT_DELAY ? 0.5 : 0;
  return WEIGHTS[trend][severity] * volume * Math.max(floor, 1 / (1 + distance / (10 * MINUTE)));
}

/** Every pattern with its trend, most telling first. Each has its own onset, found in its own counts. */
export function comparePatterns(digest: LogDigest, window: TimeWindow): PatternChange[] {
  const span = spanOf(digest);
  return foldFamilies(digest.patterns)
    .map((stats) => {
      const severity = severityOf(stats.level, stats.pattern);
      const trend = trendOf(stats, severity, span, window.at);
      const change = { stats, severity, ...trend, during: stats.count - trend.before };
      return { ...change, score: scoreOf(change, window.at) };
    })
    .sort((a, b) => b.score - a.score || (a.onset ?? 0) - (b.onset ?? 0) || b.stats.count - a.stats.count);
}

/** For a log that comes with no alert: when its largest rise in errors or warnings began. Null if there is none. */
export function turningPoint(digest: LogDigest): number | null {
  const span = spanOf(digest);
  const rises = foldFamilies(digest.patterns).flatMap((stats) => {
    const severity = severityOf(stats.level, stats.pattern);
    if (severity === "routine") return [];
    const { trend, onset, before } = trendOf(stats, severity, span, span.start);
    return onset === null ? [] : [{ onset, weight: WEIGHTS[trend][severity] * Math.log1p(stats.count - before) }];
  });
  const [largest] = rises.sort((a, b) => b.weight - a.weight);
  if (!largest) return null;
  // The loudest error is often a consequence of one just before it.
  const near = rises.filter(({ onset, weight }) => largest.onset - onset <= 5 * MINUTE && weight >= largest.weight / 3);
  return near.reduce((earliest, { onset }) => Math.min(earliest, onset), largest.onset);
}
