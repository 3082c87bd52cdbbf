import { excessOf, groupBy, highest, median, quantile, ramp, spread, sum } from "../domain/statistics.js";
import { MINUTE, type TimeWindow } from "../domain/time.js";
import type { Measure, MetricKind, MetricSeries } from "../sources/ports.js";

export interface Point {
  time: number;
  value: number;
}

/** Enough for a sample every 15 s across a window. A finer series is thinned, to bound the work. */
const MAX_POINTS = 600;

/** Of the samples at `rows`, the middle one of each group, so that every point is still a real value at its own time. */
function thinned({ times, values }: MetricSeries, rows: number[]): Point[] {
  const size = Math.ceil(rows.length / MAX_POINTS);
  const kept = size > 1 ? [] : rows;
  for (let start = 0; size > 1 && start < rows.length - 1; start += size) {
    const group = rows.slice(start, Math.min(start + size, rows.length - 1));
    const middle = Float64Array.from(group, (row) => values[row] ?? 0).sort()[group.length >> 1];
    kept.push(group.find((row) => values[row] === middle) ?? 0);
  }
  // The newest sample says until when we looked.
  if (size > 1) kept.push(rows.at(-1) ?? 0);
  return kept.map((row) => ({ time: times[row] ?? 0, value: values[row] ?? 0 }));
}

const steps = (points: Point[]) =>
  points.slice(1).map((point, index) => {
    const previous = points[index] ?? point;
    return { time: point.time, gain: point.value - previous.value, seconds: (point.time - previous.time) / 1000 };
  });

/** A running total only ever grows, but for a reset. Its level says nothing; its rate does. */
function isCounter(points: Point[]): boolean {
  const gains = steps(points).map(({ gain }) => gain);
  const falls = gains.filter((gain) => gain < 0).length;
  return gains.filter((gain) => gain > 0).length >= 5 + 20 * falls;
}

/** The samples of a series that can be compared with each other. `perSecond` says that they are a counter's rate. */
export function comparablePoints(series: MetricSeries, window: TimeWindow): { points: Point[]; perSecond: boolean } {
  const {
    times,
    values,
    measure: { kind, form },
  } = series;
  const rows: number[] = [];
  times.forEach((time, row) => {
    // Exporters write a latency of zero when there were no requests.
    if (time >= window.from && time <= window.to && (kind !== "latency" || (values[row] ?? 0) > 0)) rows.push(row);
  });
  const points = thinned(series, rows);
  if (kind === "restarts" || form !== "count" || !isCounter(points)) return { points, perSecond: false };
  const rates = steps(points)
    .filter(({ gain, seconds }) => gain >= 0 && seconds > 0)
    .map(({ time, gain, seconds }) => ({ time, value: gain / seconds }));
  return { points: rates, perSecond: true };
}

/** A stretch of time in which a series stayed above its earlier level. */
interface Rise {
  onset: number;
  /** When it fell back; null if it had not by the last sample. */
  ended: number | null;
  samples: number;
  step: number;
  usual: number;
  /** How far samples strayed from `usual` before the onset. */
  noise: number;
  /** The highest level that was held before the onset. */
  ceiling: number;
  /** How many separate times before the onset it was as high as this rise takes to begin. */
  precedents: number;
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

interface Search {
  step: number;
  reach: number;
  since: number;
}

/** The rise around or after `at`, and one that is too young to have been held for long but is there at the end. */
function risesOf(points: Point[], at: number): Rise[] {
  if (points.length < MIN_HISTORY + 2) return [];
  const step = median(points.slice(1).map(({ time }, index) => time - (points[index]?.time ?? time)));
  const reach = step >= COARSE_STEP ? 0 : Math.min(10, Math.max(1, Math.round(HOLD / 2 / step)));
  const lastLevel = (samples: number) => median(points.slice(-2 * samples - 1).map(({ value }) => value));
  const [young, held] = [lastLevel(1), lastLevel(reach)];
  const searches = [
    { step, reach, since: at - Math.max(HOLD, step) },
    ...(young - held > Math.abs(young) / 4 ? [{ step, reach: 1, since: Number.POSITIVE_INFINITY }] : []),
  ];
  return searches.flatMap((search) => findRise(points, at, search) ?? []);
}

/** The highest level that was held for `reach` samples either way, since `since`, followed back to where it began. */
function findRise(points: Point[], at: number, { step, reach, since }: Search): Rise | null {
  const held = smoothed(points, reach);
  const recent = held.filter(({ time }, index) => time >= since || index === held.length - 1);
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
  const earlier = (reach === 0 && end - start > 1 ? smoothed(points, 1) : held).slice(0, start);
  return {
    onset: first.time,
    ended: points[end]?.time ?? null,
    samples: end - start,
    step,
    usual: median(before),
    noise: spread(before),
    ceiling: highest(earlier, ({ value }) => value)?.value ?? reference,
    precedents: earlier.filter(
      ({ value }, index) => value > threshold && (earlier[index - 1]?.value ?? threshold) <= threshold,
    ).length,
    level: quantile(
      held.slice(start, end).map(({ value }) => value),
      0.6,
    ),
  };
}

export interface MetricShift extends Measure {
  metric: string;
  commonName: string;
  /** The replica that it was seen in, and how the others did meanwhile: they `stayed` as they were, or `moved` too. */
  instance?: string;
  peers?: "stayed" | "moved";
  /** The replica is too young to have a past, so its first `points` are those of another. */
  isYoung: boolean;
  loggedBy?: MetricSeries["loggedBy"];
  /** The samples that were compared. */
  points: Point[];
  /** Whether they are the rate of a counter. */
  perSecond: boolean;
  direction: "rose" | "fell";
  /** The usual time between samples. */
  step: number;
  onset: number;
  /** When it came back; null if it had not by the last sample. */
  ended: number | null;
  usual: number;
  level: number;
  /** From 0 to 1, whatever the unit: how large, how unusual and how lasting it is. */
  strength: number;
  /** The same without its size: how surely it is more than noise. */
  clarity: number;
  /** The file or the query that gave the series. */
  place?: string;
}

const WEAKEST = 0.03;

/** The ways in which each kind of metric goes wrong. */
function directionsOf(kind: MetricKind): MetricShift["direction"][] {
  if (kind === "availability" || kind === "up" || kind === "headroom") return ["fell"];
  return kind === "traffic" || kind === "other" ? ["rose", "fell"] : ["rose"];
}

function sizeOf({ usual, level }: Rise, kind: MetricKind): number {
  const change = Math.min(1, (level - usual) / Math.max(Math.abs(level), Math.abs(usual)));
  if (kind === "restarts") return 1;
  // Losing 5 requests in 100 is an outage, and memory and disks seldom double; latency and CPU do so in good health.
  if (kind === "availability") return ramp(Math.log10(change / 0.05), -2, 0) ** 2;
  return kind === "memory" || kind === "disk" ? change : change ** 2;
}

function clarityOf(rise: Rise, lasted: number): number {
  const height = rise.level - rise.usual;
  const aboveNoise = ramp(height / rise.noise, 1.5, 5);
  // A fault can come back, so a lasting rise with a precedent still counts a little. A lone sample does not.
  const unprecedented = ramp(
    (rise.level - rise.ceiling) / height,
    rise.samples > 1 ? -0.25 : 0.25,
    rise.samples > 1 ? 0.5 : 0.75,
  );
  // One or two earlier times were faults too, if this one is vast and goes on. More are a habit.
  const isVast = rise.ended === null && rise.samples > 2 && height > 3 * Math.abs(rise.usual);
  const recurring = isVast ? 0.8 * (1 - ramp(rise.precedents, 1, 4)) : 0;
  const lasting = rise.ended === null ? 1 : Math.min(ramp(rise.samples, 0, 3), ramp(lasted, 0, 1.5 * MINUTE));
  return height > 0 ? aboveNoise * Math.max(unprecedented, recurring) * lasting : 0;
}

/** From 0 to 1: whether enough events lie behind a rise. One more connection, or one failed request, is no news. */
function amountOf({ usual, level, samples, onset }: Rise, points: Point[], { kind, form }: Measure): number {
  if (usual === 0 && (kind === "errors" || (kind === "other" && form === "rate"))) {
    // The least value above zero stands for one event. More than two in a sample were an earlier fault.
    const one = Math.min(...points.flatMap(({ value }) => (value > 0 ? value : [])));
    const before = points.flatMap(({ time, value }) => (time < onset ? Math.min(2, value / one) : []));
    const events = (samples * level) / one;
    return ramp(events, 1, 6) * ramp(excessOf(events, (samples * (sum(before) + 0.5)) / before.length), 3, 9);
  }
  const isTally = (kind === "saturation" || kind === "other" || kind === "traffic") && form !== "share" && level > 0;
  return isTally && points.every(({ value }) => Number.isInteger(value)) ? ramp(level - usual, 1, 4) : 1;
}

type Compared = { series: MetricSeries } & ReturnType<typeof comparablePoints>;

/** Whether most other replicas stayed near their own usual level. Undefined if none was at work meanwhile. */
function peersDuring(rise: Rise, sign: number, peers: Compared[]): MetricShift["peers"] {
  const moved = peers.flatMap(({ points, series: { measure } }) => {
    function levelOf(test: (time: number) => boolean): number {
      const values = points.flatMap(({ time, value }) => (test(time) ? sign * value : []));
      // Errors may be too few to reach the middle sample.
      return measure.kind === "errors" && test(rise.onset) ? sum(values) / values.length : median(values);
    }
    const before = levelOf((time) => time < rise.onset);
    const during = levelOf((time) => time >= rise.onset && time < (rise.ended ?? Number.POSITIVE_INFINITY));
    const height = during - (Number.isNaN(before) ? rise.usual : before);
    return Number.isNaN(during) ? [] : height > (rise.level - rise.usual) / 4;
  });
  if (moved.length === 0) return undefined;
  return moved.filter(Boolean).length <= moved.length / 4 ? "stayed" : "moved";
}

/** A replica with fewer samples than this before the alert has no past of its own to be judged by. */
const YOUNG = 30;

function shiftsOf({ series, points: own, perSecond }: Compared, peers: Compared[], at: number): MetricShift[] {
  const { measure, name: metric, commonName, instance, loggedBy, place } = series;
  const born = own[0]?.time ?? 0;
  const eldest = highest(peers, ({ points }) => -(points[0]?.time ?? at))?.points ?? [];
  const past = eldest.filter(({ time }) => time < born);
  const isYoung =
    (measure.kind === "latency" || measure.kind === "errors") &&
    past.length > MIN_HISTORY &&
    own.filter(({ time }) => time < at).length < YOUNG;
  const points = isYoung ? [...past, ...own] : own;
  return directionsOf(measure.kind).flatMap((direction) => {
    const sign = direction === "rose" ? 1 : -1;
    const signed = points.map(({ time, value }) => ({ time, value: sign * value }));
    const rises = risesOf(signed, at).map((rise) => {
      const lasted = (rise.ended ?? points.at(-1)?.time ?? rise.onset) - rise.onset;
      const clarity = clarityOf(rise, lasted) * amountOf(rise, points, measure);
      return { rise, clarity, strength: clarity * sizeOf(rise, measure.kind) };
    });
    const best = highest(rises, ({ strength }) => strength);
    if (!best || best.strength < WEAKEST) return [];
    const { rise, clarity, strength } = best;
    return {
      ...measure,
      ...{ metric, commonName, instance, loggedBy, place, points, perSecond, direction, clarity, strength },
      peers: peersDuring(rise, sign, peers),
      isYoung: isYoung && rise.onset <= (own[1]?.time ?? born),
      step: rise.step,
      onset: rise.onset,
      ended: rise.ended,
      usual: sign * rise.usual,
      level: sign * rise.level,
    };
  });
}

/** A replica is compared with this many others, which bounds the work for a service that has hundreds. */
const MAX_PEERS = 12;

/** The lasting changes of level around the alert, strongest first. One that all replicas share is given once. */
export function metricShifts(all: MetricSeries[], window: TimeWindow): MetricShift[] {
  const shifts = [...groupBy(all, ({ commonName }) => commonName).values()].flatMap((alike) => {
    const compared = alike.map((series) => ({ series, ...comparablePoints(series, window) }));
    const replicas = compared.filter(({ series }) => series.instance !== undefined);
    const peersOf = (one: Compared) => (replicas.includes(one) ? replicas.filter((other) => other !== one) : []);
    const found = compared.flatMap((one) => shiftsOf(one, peersOf(one).slice(-MAX_PEERS), window.at));
    const same = groupBy(found, ({ peers, direction, metric }) => (peers === "moved" ? direction : metric + direction));
    return [...same.values()].flatMap((some) => highest(some, ({ strength }) => strength) ?? []);
  });
  return shifts.sort((a, b) => b.strength - a.strength);
}
