import type { Chart } from "../domain/assessment.js";
import { toTimestamp } from "../domain/time.js";
import type { Point } from "./metrics/points.js";
import { median } from "./statistics.js";

const POINTS = 30;

/** The median of each slice of the series. */
export function seriesChart(points: Point[]): Chart | null {
  const [from, to] = [points[0]?.time, points.at(-1)?.time];
  if (from === undefined || to === undefined || from === to) return null;
  const slices = Array.from({ length: Math.min(POINTS, points.length) }, (): number[] => []);
  for (const { time, value } of points) {
    slices[Math.round(((time - from) / (to - from)) * (slices.length - 1))]?.push(value);
  }
  return {
    from: toTimestamp(from),
    to: toTimestamp(to),
    values: slices.map((slice) => (slice.length > 0 ? Number(median(slice).toPrecision(4)) : null)),
  };
}

/** How many entries fell in each slice of a span, from their counts by epoch second. */
export function countChart(seconds: Iterable<[number, number]>, from: number, to: number): Chart | null {
  if (to <= from) return null;
  const values = new Array<number>(POINTS).fill(0);
  for (const [second, count] of seconds) {
    const slice = Math.min(POINTS - 1, Math.max(0, Math.floor(((second * 1000 - from) / (to - from)) * POINTS)));
    values[slice] = (values[slice] ?? 0) + count;
  }
  return { from: toTimestamp(from), to: toTimestamp(to), values };
}
