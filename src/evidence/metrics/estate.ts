import type { Slug } from "../../domain/ids.js";
import type { TimeWindow } from "../../domain/time.js";
import type { ServiceEvidence } from "../collect.js";
import { flatMapInTurns } from "../pacing.js";
import { groupBy, highest, median, quantile, ramp } from "../statistics.js";
import { type MetricShift, metricShifts } from "./shifts.js";

/** A shift, set beside what the same metric did in other services. */
export interface SeenShift extends MetricShift {
  service: Slug;
  source: string;
  /** 1 if it is a large movement for this metric in any service, down to a quarter if it is slight. */
  prominence: number;
  /** The share of the other services with this metric in which it moved about as far. */
  shared: number;
}

const MOST_PER_SERVICE = 24;

const distance = ({ level, usual }: MetricShift) => Math.abs(level - usual);

/** Units are unknown, so the only yardstick for "large" is the same metric in other services. */
async function comparedShifts(evidence: ServiceEvidence[], window: TimeWindow): Promise<SeenShift[]> {
  const all = evidence.flatMap(({ service, metrics }) => metrics.map((one) => ({ ...one, service: service.name })));
  const measured = await flatMapInTurns(all, ({ service, source, series }) => [
    { series, shifts: metricShifts([series], window).map((shift) => ({ ...shift, service, source })) },
  ]);
  return flatMapInTurns(groupBy(measured, ({ series }) => series.name).values(), (namesakes) => {
    const shifts = namesakes.flatMap((one) => one.shifts);
    const largest = highest(shifts, (shift) => distance(shift) * shift.strength);
    if (!largest) return [];
    const levels = namesakes.map(({ series }) => median(series.values) || 0);
    const ordinary = largest.direction === "rose" && !largest.perSecond ? quantile(levels, 0.9) : 0;
    const yardstick = Math.max(distance(largest), ordinary);
    return shifts.map((shift) => {
      const alike = shifts.filter(
        (other) =>
          other.service !== shift.service &&
          other.direction === shift.direction &&
          distance(other) >= distance(shift) / 2,
      );
      return {
        ...shift,
        prominence: 0.25 + 0.75 * ramp(Math.log10(distance(shift) / yardstick), -1.5, -0.25),
        shared: alike.length / Math.max(1, namesakes.length - 1),
      };
    });
  });
}

/** Each service's most telling shifts, best first. */
export async function estateShifts(evidence: ServiceEvidence[], window: TimeWindow): Promise<Map<Slug, SeenShift[]>> {
  const shifts = await comparedShifts(evidence, window);
  shifts.sort((a, b) => b.strength * b.prominence - a.strength * a.prominence);
  const byService = groupBy(shifts, ({ service }) => service);
  return new Map([...byService].map(([service, own]) => [service, own.slice(0, MOST_PER_SERVICE)]));
}
