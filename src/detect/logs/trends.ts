import { MINUTE, SECOND, type TimeWindow } from "../../domain/time.js";
import { VARIABLE } from "./mask.js";
import {
  ALERT_DELAY,
  type LogDigest,
  type PatternChange,
  type PatternStats,
  type Severity,
  severityOf,
} from "./patterns.js";

/**
 * A variable that is a plain word, such as a customer's name, cannot be told from one line. It gives itself away when
 * many patterns differ in that word alone. Left apart, each name would look like a new error.
 */

const MIN_MEMBERS = 10;
const MIN_WORDS = 3;
const MAX_WORDS = 40;
/** A member with more of its family's entries than this is news in itself, such as the one upstream that is down. */
const MAX_SHARE = 0.25;

/** The pattern with each word that might be its variable left open in turn. `uses` counts words over all patterns. */
function outlinesOf({ pattern }: PatternStats, uses: Map<string, number>): string[] {
  const words = pattern.split(" ");
  if (words.length > MAX_WORDS || words.filter((word) => word !== VARIABLE).length < MIN_WORDS) return [];
  // Every member has its family's other words, so only the variable can be rare.
  const rare = words.filter((word) => (uses.get(word) ?? 0) < MIN_MEMBERS);
  if (rare.length > 1) return [];
  return words.flatMap((word, index) => (word === (rare[0] ?? word) ? [words.with(index, VARIABLE).join(" ")] : []));
}

const total = (members: PatternStats[]) => members.reduce((sum, { count }) => sum + count, 0);

function merged(pattern: string, eldest: PatternStats, members: PatternStats[]): PatternStats {
  const family: PatternStats = { ...eldest, pattern, count: total(members), seconds: new Map() };
  for (const { seconds, first, last, sample } of members) {
    for (const [second, count] of seconds) family.seconds.set(second, (family.seconds.get(second) ?? 0) + count);
    if (first !== null) family.first = Math.min(first, family.first ?? first);
    if (last !== null) family.last = Math.max(last, family.last ?? last);
    if ((sample.time ?? 0) > (family.sample.time ?? 0)) family.sample = sample;
  }
  return family;
}

type Families = Map<PatternStats, PatternStats[]>;

function foldAlike(patterns: PatternStats[], families?: Families): PatternStats[] {
  if (patterns.length < MIN_MEMBERS) return patterns;
  const uses = new Map<string, number>();
  for (const { pattern } of patterns) for (const word of pattern.split(" ")) uses.set(word, (uses.get(word) ?? 0) + 1);
  const byOutline = new Map<string, PatternStats[]>();
  for (const stats of patterns) {
    for (const outline of outlinesOf(stats, uses)) {
      const members = byOutline.get(outline);
      if (members) members.push(stats);
      else byOutline.set(outline, [stats]);
    }
  }
  const rows = new Set(patterns);
  for (const [outline, candidates] of byOutline) {
    if (candidates.length < MIN_MEMBERS) continue;
    const most = total(candidates) * MAX_SHARE;
    const members = candidates.filter((stats) => rows.has(stats) && stats.count <= most);
    const [eldest] = members;
    if (!eldest || members.length < MIN_MEMBERS) continue;
    for (const stats of members) rows.delete(stats);
    const family = merged(outline, eldest, members);
    rows.add(family);
    families?.set(family, members);
  }
  return [...rows];
}

/** Folds each family of errors, and of warnings, into one row, whose members `families` is told. Other rows stay the same objects. */
export function foldFamilies(patterns: PatternStats[], families?: Families): PatternStats[] {
  const rows: Record<Severity, PatternStats[]> = { error: [], warning: [], routine: [] };
  for (const stats of patterns) rows[severityOf(stats.level, stats.pattern)].push(stats);
  return [...foldAlike(rows.error, families), ...foldAlike(rows.warning, families), ...rows.routine];
}

/** A stretch of log, in epoch milliseconds, and the time that one count covers. */
export interface Span {
  start: number;
  end: number;
  step: number;
}

interface Surge {
  onset: number;
  before: number;
  /** Its rate over the earlier rate. */
  factor: number;
}

const MIN_FACTOR = 3;
/** A log-likelihood ratio. Every second is tried as the onset, so the bar is far above that of a single test. */
const MIN_EVIDENCE = 12;
/** Less log than this says nothing about what is usual. */
const MIN_HISTORY = 30 * SECOND;
/** A burst is judged over its own length, since the calm after it would dilute it. */
const LENGTHS = [MINUTE, 5 * MINUTE, Infinity];

interface Series {
  times: Float64Array;
  /** `totals[i]` entries came before `times[i]`; one more at the end holds them all. */
  totals: Float64Array;
}

function seriesOf({ seconds }: PatternStats): Series {
  const keys = new Float64Array([...seconds.keys()]).sort();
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

/** The logarithm of how likely `count` entries in `time` are at their own rate, but for terms that cancel in a ratio. */
export const likelihoodOf = (count: number, time: number) => (count > 0 ? count * Math.log(count / time) : 0);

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
      const evidence =
        likelihoodOf(before, history) + likelihoodOf(during, length) - likelihoodOf(before + during, history + length);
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

const longestGap = (stats: PatternStats): number =>
  seriesOf(stats).times.reduce((gap, time, index, times) => Math.max(gap, time - (times[index - 1] ?? time)), 0);

/** Whether a line that came regularly has been silent for much longer than it ever was. */
function hasVanished(stats: PatternStats, span: Span): boolean {
  const { count, first, last } = stats;
  if (first === null || last === null || count < 10 || stats.seconds.size < 5 || last - first < MIN_HISTORY)
    return false;
  const silence = span.end - last;
  if (silence < Math.max(MIN_HISTORY, (8 * (last - first)) / stats.seconds.size)) return false;
  // Lines of the start-up stop by design.
  return silence > 3 * longestGap(stats) && last - first > Math.min(silence / 4, 10 * MINUTE);
}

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
