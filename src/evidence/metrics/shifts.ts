import type { TimeWindow } from "../../domain/time.js";
import type { MetricSeries } from "../../sources/ports.js";
import { excerpt } from "../redact.js";
import { ramp } from "../statistics.js";
import { clock, figure } from "../wording.js";
import { type MetricMeaning, meaningOf } from "./kinds.js";
import { findRise } from "./rise.js";

export interface MetricShift extends MetricMeaning {
  metric: string;
  series: MetricSeries;
  direction: "rose" | "fell";
  onset: number;
  ended: number | null;
  usual: number;
  level: number;
  /** From 0 to 1, whatever the unit: how large, how unusual and how lasting it is. */
  strength: number;
  text: string;
}

function shiftOf(series: MetricSeries, window: TimeWindow, direction: MetricShift["direction"]): MetricShift[] {
  const sign = direction === "rose" ? 1 : -1;
  const points = series.times
    .map((time, index) => ({ time, value: sign * (series.values[index] ?? 0) }))
    .filter(({ time }) => time >= window.from && time <= window.to);
  const rise = findRise(points, window.at);
  if (!rise) return [];
  const [usual, level] = [sign * rise.usual, sign * rise.level];
  const size = ramp(Math.abs(Math.log2(level / usual)), 0.25, 3);
  const strength = size * ramp((rise.level - rise.usual) / rise.noise, 3, 6);
  if (strength === 0) return [];
  const { onset, ended } = rise;
  const text = `${excerpt(series.name, 100)} ${direction} from ${figure(usual)} to ${figure(level)} at ${clock(onset)}`;
  return [
    { ...meaningOf(series.name), metric: series.name, series, direction, onset, ended, usual, level, strength, text },
  ];
}

/** The lasting changes of level around the alert, strongest first. */
export const metricShifts = (series: MetricSeries[], window: TimeWindow): MetricShift[] =>
  series
    .flatMap((one) => [...shiftOf(one, window, "rose"), ...shiftOf(one, window, "fell")])
    .sort((a, b) => b.strength - a.strength);
