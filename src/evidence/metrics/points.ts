import type { TimeWindow } from "../../domain/time.js";
import type { MetricSeries } from "../../sources/ports.js";
import { median } from "../statistics.js";
import { type MetricKind, wordsOf } from "./kinds.js";

export interface Point {
  time: number;
  value: number;
}

/** Enough for a sample every 15 s across a window. A finer series is thinned, to bound the work. */
const MAX_POINTS = 600;

function thinned(points: Point[]): Point[] {
  const size = Math.ceil(points.length / MAX_POINTS);
  if (size <= 1) return points;
  return points
    .filter((_, index) => index % size === 0)
    .map(({ time }, index) => ({
      time,
      value: median(points.slice(index * size, (index + 1) * size).map(({ value }) => value)),
    }));
}

const steps = (points: Point[]) =>
  points.slice(1).map((point, index) => {
    const previous = points[index] ?? point;
    return { time: point.time, gain: point.value - previous.value, seconds: (point.time - previous.time) / 1000 };
  });

/** A running total only ever grows, but for a reset. Its level says nothing; its rate does. */
function isCounter(name: string, points: Point[]): boolean {
  // An alert's series is named by its expression, which may already take the rate, and whose `sum` is an operator.
  if (/\b(?:i?rate|increase|delta|deriv)\s?\(/.test(name)) return false;
  if (!/\b(total|count|sum)\b/.test(wordsOf(name.replace(/\b(?:sum|count)\s?(?:\(|by\b|without\b)/g, ""))))
    return false;
  const gains = steps(points).map(({ gain }) => gain);
  const falls = gains.filter((gain) => gain < 0).length;
  return gains.filter((gain) => gain > 0).length >= 5 + 20 * falls;
}

/** The samples of a series that can be compared with each other. `perSecond` says that they are a counter's rate. */
export function comparablePoints(
  { name, times, values }: MetricSeries,
  kind: MetricKind,
  window: TimeWindow,
): { points: Point[]; perSecond: boolean } {
  const points = thinned(
    times
      .map((time, index) => ({ time, value: values[index] ?? 0 }))
      // Exporters write a latency of zero when there were no requests.
      .filter(({ time, value }) => time >= window.from && time <= window.to && (kind !== "latency" || value > 0)),
  );
  if (kind === "restarts" || !isCounter(name, points)) return { points, perSecond: false };
  const rates = steps(points)
    .filter(({ gain, seconds }) => gain >= 0 && seconds > 0)
    .map(({ time, gain, seconds }) => ({ time, value: gain / seconds }));
  return { points: rates, perSecond: true };
}
