import { MINUTE, type TimeWindow } from "../../domain/time.js";
import type { MetricSeries } from "../../sources/ports.js";
import { excerpt } from "../redact.js";
import { ramp } from "../statistics.js";
import { clock, duration, figure } from "../wording.js";
import { type MetricKind, type MetricMeaning, meaningOf } from "./kinds.js";
import { comparablePoints, type Point } from "./points.js";
import { findRise, type Rise } from "./rise.js";

export interface MetricShift extends MetricMeaning {
  metric: string;
  /** The samples that were compared. */
  points: Point[];
  /** Whether they are the rate of a counter. */
  perSecond: boolean;
  direction: "rose" | "fell";
  onset: number;
  /** When it came back; null if it had not by the last sample. */
  ended: number | null;
  usual: number;
  level: number;
  /** From 0 to 1, whatever the unit: how large, how unusual and how lasting it is. */
  strength: number;
  /** Such as "cpu rose from 20 to 97". */
  movement: string;
  /** The movement with its times. */
  text: string;
}

const WEAKEST = 0.05;

/** The ways in which each kind of metric goes wrong. */
function directionsOf(kind: MetricKind): MetricShift["direction"][] {
  if (kind === "availability" || kind === "headroom") return ["fell"];
  return kind === "traffic" || kind === "other" ? ["rose", "fell"] : ["rose"];
}

function sizeOf({ usual, level }: Rise, kind: MetricKind): number {
  const change = Math.min(1, (level - usual) / Math.max(Math.abs(level), Math.abs(usual)));
  if (kind === "restarts") return 1;
  // Losing 5 requests in 100 is an outage, and memory and disks seldom double; latency and CPU do so in good health.
  if (kind === "availability") return ramp(Math.log10(change / 0.05), -2, 0) ** 2;
  return kind === "memory" || kind === "disk" ? change : change ** 2;
}

function strengthOf(rise: Rise, kind: MetricKind, lasted: number, at: number): number {
  const height = rise.level - rise.usual;
  const aboveNoise = ramp(height / rise.noise, 1.5, 5);
  // A fault can come back, so a lasting rise with a precedent still counts a little. A lone sample does not.
  const unprecedented = ramp(
    (rise.level - rise.ceiling) / height,
    rise.samples > 1 ? -0.25 : 0.25,
    rise.samples > 1 ? 0.5 : 0.75,
  );
  const lasting = rise.ended === null ? 1 : Math.min(ramp(rise.samples, 0, 3), ramp(lasted, 0, 1.5 * MINUTE));
  // What was over by the time of the alert does not explain an incident that went on.
  const current = rise.ended === null ? 1 : 0.25 + 0.75 * ramp(rise.ended - at, 0, 3 * MINUTE);
  return height > 0 ? sizeOf(rise, kind) * aboveNoise * unprecedented * lasting * current : 0;
}

function shiftsOf(series: MetricSeries, window: TimeWindow): MetricShift[] {
  const meaning = meaningOf(series.name);
  const { points, perSecond } = comparablePoints(series, meaning.kind, window);
  return directionsOf(meaning.kind).flatMap((direction) => {
    const sign = direction === "rose" ? 1 : -1;
    const rise = findRise(
      points.map(({ time, value }) => ({ time, value: sign * value })),
      window.at,
    );
    if (!rise) return [];
    const { onset, ended } = rise;
    const lasted = (ended ?? points.at(-1)?.time ?? onset) - onset;
    const strength = strengthOf(rise, meaning.kind, lasted, window.at);
    if (strength < WEAKEST) return [];

    const [usual, level] = [sign * rise.usual, sign * rise.level];
    const digits = figure(usual) === figure(level) ? 5 : 3;
    const levels = `from ${figure(usual, digits)} to ${figure(level, digits)}${perSecond ? " a second" : ""}`;
    const movement = `${excerpt(series.name, 100)} ${direction} ${levels}`;
    const course = ended === null ? "and has not come back" : `and came back after ${duration(lasted)}`;
    const text = `${movement} at ${clock(onset)}${meaning.kind === "restarts" ? "" : ` ${course}`}`;
    return {
      ...meaning,
      metric: series.name,
      points,
      perSecond,
      direction,
      onset,
      ended,
      usual,
      level,
      strength,
      movement,
      text,
    };
  });
}

/** The lasting changes of level around the alert, strongest first. */
export const metricShifts = (series: MetricSeries[], window: TimeWindow): MetricShift[] =>
  series.flatMap((one) => shiftsOf(one, window)).sort((a, b) => b.strength - a.strength);
