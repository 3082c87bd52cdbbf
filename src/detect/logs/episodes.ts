import { excessOf, highest, median, ramp, sum } from "../../domain/statistics.js";
import { MINUTE, SECOND } from "../../domain/time.js";
import { ALERT_DELAY, type PatternStats } from "./patterns.js";
import { findSurge, likelihoodOf, type Span } from "./trends.js";

/** Entries of one pattern with no long pause between them. Both ends are whole seconds, and are included. */
export interface Episode {
  first: number;
  last: number;
  count: number;
}

/** The episode of a pattern that is nearest to the alert, set against the log before it. */
export interface PresentEpisode extends Episode {
  /** Entries before it. */
  earlier: number;
  /** The separate times at which it has entries. */
  moments: number;
  /** From 0, for what the service does all the time, to 1 for what it has not done before. */
  novelty: number;
  /** Whether the log is long enough before it to show that. */
  compared: boolean;
  /** Whether the logs go on for so long after it that it must have ended. */
  ended: boolean;
}

/** The time that a log is known to cover. */
export interface Covered extends Span {
  /** Of all patterns. */
  entries: number;
  /** How many times as much work the service did from `time` on as before it. */
  growthAt(time: number): number;
  /** From 0 to 1: whether the service was seen at work before `time`. One that had no work could not fail at it. */
  workedBefore(time: number): number;
}

const SHORTEST_PAUSE = 30 * SECOND;
const LONGEST_PAUSE = 10 * MINUTE;
/** Entries that come no more often than this are a trickle. */
const TRICKLE = 10 * SECOND;
/** Entries that come at random leave a gap of this many typical ones about once in 250. */
const GAPS_A_PAUSE = 8;

function split(cells: [number, number][], pause: number, step: number): Episode[] {
  const episodes: Episode[] = [];
  for (const [time, count] of cells) {
    const open = episodes.at(-1);
    const last = time + step - SECOND;
    if (open && time - open.last <= pause) Object.assign(open, { last, count: open.count + count });
    else episodes.push({ first: time, last, count });
  }
  return episodes;
}

/** The stray entries that follow a flood must not make it seem to go on. */
function withoutStragglers(episode: Episode, all: [number, number][], { end, step }: Span): Episode {
  let count = 0;
  const cuts = all
    .filter(([time]) => time >= episode.first && time <= episode.last)
    .map(([time, lines]) => {
      count += lines;
      const [strays, after] = [episode.count - count, Math.max(episode.last, end) - time];
      const isTrickle = after >= SHORTEST_PAUSE && strays <= after / TRICKLE;
      const during = time - episode.first + step;
      const evidence = isTrickle
        ? likelihoodOf(count, during) + likelihoodOf(strays, after) - likelihoodOf(episode.count, during + after)
        : 0;
      return { first: episode.first, last: time + step - SECOND, count, evidence };
    });
  const { evidence = 0, ...flood } = highest(cuts, ({ evidence }) => evidence) ?? {};
  return evidence > 8 ? { ...episode, ...flood } : episode;
}

/** Twice the requests bring twice the errors. */
function growthOf(span: Covered, time: number): number {
  const growth = span.growthAt(time);
  return Number.isFinite(growth) ? Math.max(1, growth) : 1;
}

/** From 0 for twice the usual rate, to 1 for ten times. */
const newsIn = (factor: number): number => ramp(Math.log10(factor), 0.3, 1);

/** The most that a trickle gives in the time of an episode. One with more was a fault, and the rest is no background. */
const trickleIn = ({ first, last, count }: Episode): number => Math.min(count, 3 + (last - first) / TRICKLE);

/**
 * The part of an episode that the pattern's earlier trickle does not explain, and from 0 to 1 how surely. A stray entry
 * just before a flood must not date it.
 */
function aboveBackground(
  episode: Episode,
  cells: [number, number][],
  before: Episode[],
  span: Covered,
  ended: boolean,
) {
  const usual = sum(before.map(trickleIn)) / Math.max(MINUTE, episode.first - span.start);
  const lengthFrom = (first: number) => Math.max(10 * SECOND, (ended ? episode.last : span.end) - first + span.step);
  let left = episode.count;
  const starts = cells
    .filter(([time]) => time >= episode.first && time <= episode.last)
    .map(([first, count]) => {
      left -= count;
      return { first, count: left + count };
    });
  const { first, count } = highest(starts, (one) => excessOf(one.count, usual * lengthFrom(one.first))) ?? episode;
  const expected = usual * lengthFrom(first) * growthOf(span, first);
  return { first, share: ramp(excessOf(count, expected), 3, 9) * newsIn(count / expected) };
}

/**
 * Null for a pattern with no times. An episode with no log before
 * it is worth `unproven`, and less the longer it has gone on without an alert.
 */
export function presentEpisode(
  stats: PatternStats,
  span: Covered,
  at: number,
  unproven: number,
): PresentEpisode | null {
  const cells = [...stats.seconds].map(([second, count]): [number, number] => [second * SECOND, count]);
  cells.sort(([a], [b]) => a - b);
  const spacing = median(cells.slice(1).map(([time], index) => time - (cells[index]?.[0] ?? time))) || 0;
  const episodes = split(cells, Math.min(LONGEST_PAUSE, Math.max(SHORTEST_PAUSE, GAPS_A_PAUSE * spacing)), span.step);
  // A stray entry at the moment of the alert must not hide the flood beside it.
  const distance = ({ first, last }: Episode) => Math.max(0, first - at, at - last);
  const nearest = highest(episodes, (each) => Math.log(each.count) - distance(each) / SHORTEST_PAUSE);
  if (!nearest) return null;
  const episode = withoutStragglers(nearest, cells, span);

  const countOf = (from: number, to: number) =>
    sum(cells.map(([time, count]) => (time >= from && time <= to ? count : 0)));
  const moments = cells.filter(([time]) => time >= episode.first && time <= episode.last).length;
  const rhythm = Math.max(SHORTEST_PAUSE, episode.last - episode.first) / moments;
  const gap = moments > 1 ? Math.min(spacing, (episode.last - episode.first) / (moments - 1)) : spacing;
  const silence =
    moments > 3 ? (5 * (episode.last - episode.first + SECOND)) / moments : Math.max(SHORTEST_PAUSE, 3 * gap);
  const ended = span.end - episode.last > silence;
  const before = episodes.filter(({ last }) => last < episode.first);
  const earlier = sum(before.map(({ count }) => count));

  // One earlier episode as large may be an earlier fault. Several are a habit.
  const precedents = before.filter(({ count }) => count >= episode.count / 2).length;
  const waited = at - episode.first;
  const wasLivedWith = ramp(waited, MINUTE, 3 * MINUTE);
  // Of the many errors that come at random, some always begin late. This is the logarithm of the odds against that.
  const lateness = moments * Math.log((span.end - span.start) / (span.end - episode.first + SHORTEST_PAUSE));
  const proof =
    (1 - wasLivedWith * (1 - ramp(lateness, 4, 9))) *
    span.workedBefore(episode.first) *
    ramp((episode.first - span.start) / rhythm, 1, 5) *
    ramp(episode.first - span.start, 10 * SECOND, SHORTEST_PAUSE);
  // A trickle among much good work is the background after a few minutes. A flood may be an outage older than the log.
  const trickle = Math.max(1 - ramp(stats.count / span.entries, 0.03, 0.15), ramp(rhythm, 5 * SECOND, 20 * SECOND));
  const age = Math.max(ramp(waited, 2 * MINUTE, 2 * ALERT_DELAY), trickle * wasLivedWith);
  const novelty = (proof + (1 - proof) * unproven * (1 - age)) * (1 - ramp(precedents, 0.5, 3));
  const risen = earlier > 0 ? aboveBackground(episode, cells, before, span, ended) : { ...episode, share: 1 };
  /** The episode from `first` on. Only now that its start is known can its end be told from a trickle. */
  function since(first: number, worth: number, compared: boolean): PresentEpisode {
    const whole = { first, last: episode.last, count: countOf(first, episode.last) };
    const { last, count } = withoutStragglers(whole, cells, span);
    const rest = {
      earlier: countOf(0, first - 1),
      moments: Math.min(moments, count),
      ended: ended || last < whole.last,
    };
    return { first, last, count, novelty: worth, compared, ...rest };
  }
  const plain = since(risen.first, novelty * risen.share, proof === 1);
  if (plain.novelty === 1 && age < 0.5) return plain;

  // What is there all along can still come much more often.
  const surge = findSurge(stats, span, at - ALERT_DELAY);
  if (!surge || surge.onset <= episode.first || surge.onset > episode.last) return plain;
  const surging = newsIn(surge.factor / growthOf(span, surge.onset));
  return surging < plain.novelty && age < 0.5 ? plain : since(surge.onset, surging, true);
}
