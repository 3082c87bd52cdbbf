import { MINUTE } from "../../domain/time.js";
import { highest, median, quantile, spread } from "../statistics.js";
import type { Point } from "./points.js";

/** A stretch of time in which a series stayed above its earlier level. */
export interface Rise {
  onset: number;
  /** When it fell back; null if it had not by the last sample. */
  ended: number | null;
  samples: number;
  usual: number;
  /** How far samples strayed from `usual` before the onset. */
  noise: number;
  /** The highest level that was held before the onset. */
  ceiling: number;
  level: number;
}

/** A level counts once it has been held for about this long. */
const HOLD = MINUTE;
/** A sample that covers this long has been held already. */
const COARSE_STEP = 4 * MINUTE;
const MIN_HISTORY = 2;

/** Each value as the median of its neighbourhood, which removes spikes and leaves steps where they are. */
function smoothed(points: Point[], reach: number): Point[] {
  const width = Math.min(2 * reach + 1, points.length);
  // One array for all the neighbourhoods: this is the analysis's hottest loop.
  const around = new Float64Array(width);
  return points.map(({ time }, index) => {
    const start = Math.max(0, Math.min(index - reach, points.length - width));
    for (let at = 0; at < width; at++) around[at] = points[start + at]?.value ?? 0;
    return { time, value: around.sort()[width >> 1] ?? 0 };
  });
}

/** The highest level that was held around or after `at`, followed back to where it began. */
export function findRise(points: Point[], at: number): Rise | null {
  if (points.length < MIN_HISTORY + 2) return null;
  const step = median(points.slice(1).map(({ time }, index) => time - (points[index]?.time ?? time)));
  const reach = step >= COARSE_STEP ? 0 : Math.min(10, Math.max(1, Math.round(HOLD / 2 / step)));
  const held = smoothed(points, reach);
  const recent = held.filter(({ time }, index) => time >= at - Math.max(HOLD, step) || index === held.length - 1);
  const peak = highest(recent, ({ value }) => value);
  if (!peak) return null;

  // The cause may be much older than the alert, so the older half of the history gets its say too.
  const history = points.filter(({ time }) => time < at).map(({ value }) => value);
  const early = points.slice(0, Math.max(MIN_HISTORY, history.length / 2)).map(({ value }) => value);
  const reference = Math.min(median(early), median(history.length > 0 ? history : early));
  if (peak.value <= reference) return null;

  // After a thousandfold rise, a quarter of the way up would come long after the start.
  const quarterWay = reference + (peak.value - reference) / 4;
  const threshold = reference > 0 ? Math.min(quarterWay, 2 * Math.sqrt(reference * peak.value)) : quarterWay;
  const isHigh = (index: number) => (held[index]?.value ?? reference) > threshold;
  let start = held.indexOf(peak);
  let end = start + 1;
  while (isHigh(start - 1)) start--;
  while (isHigh(end)) end++;
  const first = points[start];
  if (!first || start < MIN_HISTORY) return null;

  const before = points.slice(0, start).map(({ value }) => value);
  // Like with like: an earlier spike is a precedent for another spike, but not for a lasting rise.
  const precedents = (reach === 0 && end - start > 1 ? smoothed(points, 1) : held).slice(0, start);
  return {
    onset: first.time,
    ended: points[end]?.time ?? null,
    samples: end - start,
    usual: median(before),
    noise: spread(before),
    ceiling: highest(precedents, ({ value }) => value)?.value ?? reference,
    level: quantile(
      held.slice(start, end).map(({ value }) => value),
      0.6,
    ),
  };
}
