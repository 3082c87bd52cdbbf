import type { Slug } from "../domain/ids.js";
import { type MechanismName, mechanismNamed } from "../domain/mechanisms.js";
import { groupBy, highest, median, quantile, ramp, spread, sum } from "../domain/statistics.js";
import { MINUTE, SECOND } from "../domain/time.js";
import type { Measure, MetricKind, MetricSeries } from "../sources/ports.js";
import type { Deviation } from "./anomaly.js";
import type { Evidence } from "./evidence.js";
import { comparablePoints, type Point } from "./shifts.js";

type Shift = Evidence["shifts"][number];

export type MetricAnomaly = Deviation &
  /** `isAtLimit` is false for a resource that has only risen. `callee` is the one that a measure of calls names. */
  (
    | { type: "shift"; shift: Shift; isAtLimit: boolean; isSurge: boolean; callee: Slug | null }
    /** A gauge that was at its limit before the window began shows no shift, and is a fault all the same. */
    | { type: "pinned"; series: MetricSeries; points: Point[]; level: number; since: number }
  );

const KINDS: Record<MetricKind, [signal: string, mechanism: MechanismName, shows?: Deviation["shows"]]> = {
  latency: ["latency", "slow", "slowness"],
  errors: ["error-rate", "failing", "failure"],
  availability: ["error-rate", "failing", "failure"],
  up: ["down", "down", "failure"],
  restarts: ["restarts", "crash-loop", "failure"],
  cpu: ["cpu", "cpu"],
  memory: ["memory", "low-memory"],
  disk: ["disk", "low-disk"],
  saturation: ["saturation", "backlog"],
  headroom: ["headroom", "low-memory"],
  traffic: ["traffic", "traffic"],
  other: ["metric", "unusual"],
};

function looksOf({ kind, of }: Measure) {
  const [signal, usual, shows = null] = KINDS[kind];
  const as = (name: MechanismName) => ({ signal, mechanism: mechanismNamed(name), shows });
  if (of === "locks") return as("lock");
  if (of === "connections") return as("many-connections");
  if (kind !== "headroom" || of === "memory") return as(usual);
  return as(of === "disk" ? "low-disk" : "low-headroom");
}

const seriesOf = (service: Slug, { series }: Evidence) => series.get(service)?.map(({ item }) => item) ?? [];

/** A shift, set beside what the same metric did in other services. Units are unknown, so they are the only yardstick. */
interface Compared extends Shift {
  /** Its strength, down to a quarter if it is a slight movement for this metric. */
  size: number;
  /** From 0 to 1: how far it is this service's own, and not one that its peers or its machine share. */
  own: number;
}

const MOST_PER_SERVICE = 24;
/** What is left of a movement that many share. */
const SHARED = 0.2;

const distance = ({ level, usual }: Shift) => Math.abs(level - usual);

function compared({ shifts, series }: Evidence): Compared[] {
  const recorded = groupBy(
    [...series].flatMap(([service, own]) => own.map(({ item }) => ({ service, item }))),
    ({ item }) => item.commonName,
  );
  const all = [...groupBy(shifts, ({ commonName }) => commonName)].flatMap(([metric, alike]) => {
    const namesakes = recorded.get(metric) ?? [];
    const largest = highest(alike, (shift) => distance(shift) * shift.strength);
    if (!largest) return [];
    const isLevel = largest.direction === "rose" && !largest.perSecond;
    const ordinary = isLevel
      ? quantile(
          namesakes.map(({ item }) => median(item.values) || 0),
          0.9,
        )
      : 0;
    const measured = new Set(namesakes.map(({ service }) => service)).size;
    const yardstick = Math.max(distance(largest), ordinary);
    return alike.map((shift) => {
      const asFar = alike.filter(
        (other) =>
          other.service !== shift.service &&
          other.direction === shift.direction &&
          distance(other) >= distance(shift) / 2,
      );
      const isOfRequests = KINDS[shift.kind][2] && shift.kind !== "restarts";
      const shared =
        shift.scope === "host" ? 1 : isOfRequests ? 0 : ramp(asFar.length / Math.max(1, measured - 1), 0.1, 0.5);
      const prominence = from(1 / 4, ramp(Math.log10(distance(shift) / yardstick), -1.5, -0.25));
      return { ...shift, size: shift.strength * prominence, own: from(SHARED, 1 - shared) };
    });
  });
  all.sort((a, b) => b.size - a.size);
  return [...groupBy(all, ({ service }) => service).values()].flatMap((own) => own.slice(0, MOST_PER_SERVICE));
}

/** `least` where `share` is 0, and 1 where it is 1. */
const from = (least: number, share: number): number => least + (1 - least) * share;

/** The share of its limit that a resource has reached, where that is known. Any throttling is at the limit. */
function fullness({ kind, of, direction, level, limit }: Shift): number | null {
  if (kind === "restarts") return 1;
  if (direction === "fell") return null;
  if (of === "throttling") return 2 * level;
  return limit ? level / limit : null;
}

/** A resource at its limit is a cause. One that has only risen gets under half of that, since load moves them all. */
function pressureOf(shift: Compared): { strength: number; isAtLimit: boolean } {
  const full = fullness(shift);
  const atLimit = ramp(full ?? 0, 0.5, 0.8);
  const matters = full === null ? 1 : from(1 / 4, ramp(full, 0.05, 0.25));
  const risen = shift.size * matters;
  return { strength: (3 * risen + 5 * atLimit * ramp(shift.strength, 0, 0.3)) / 8, isAtLimit: atLimit > 0.5 };
}

/** A service's requests during a shift: how many, and their share of the alerting service's. Null where they are not counted alike. */
function trafficOf({ service, kind, onset, ended, step }: Shift, evidence: Evidence) {
  const own = seriesOf(service, evidence).find(({ measure }) => measure.of === "requests");
  const theirs = seriesOf(evidence.incident.service, evidence).find(({ commonName }) => commonName === own?.commonName);
  if (!own || !theirs) return null;
  const levelOf = (series: MetricSeries) => {
    const { points, perSecond } = comparablePoints(series, {
      from: 0,
      at: onset,
      to: (ended ?? Number.POSITIVE_INFINITY) - 1,
    });
    const [before = [], during = []] = [false, true].map((late) =>
      points.filter(({ time }) => time >= onset === late).map(({ value }) => value),
    );
    // A service that has stalled finishes few of the requests that it is sent.
    const level = Math.max(median(during), (kind === "latency" && median(before)) || 0);
    return { level, count: level * during.length * (perSecond || series.measure.form === "rate" ? step / SECOND : 1) };
  };
  const replicasOf = (name: Slug) =>
    seriesOf(name, evidence).filter(({ commonName }) => commonName === own.commonName).length;
  const [{ level, count }, all] = [levelOf(own), levelOf(theirs).level * replicasOf(evidence.incident.service)];
  return all > 0 && count >= 0
    ? { count: count * replicasOf(service), share: (level * replicasOf(service)) / all }
    : null;
}

/**
 * From 0 to 1: how much of the alerting service's trouble a dependency's shift accounts for. The two must be unwell at
 * the same times, and the time lost or the requests failed in the dependency must come near to those lost above it: a
 * service with five requests cannot slow five hundred. Null if the alerting service has no measure of the kind.
 */
function accountsFor(shift: Shift, evidence: Evidence): number | null {
  const { incident, window } = evidence;
  const alike = seriesOf(incident.service, evidence).filter(
    ({ measure }) => KINDS[measure.kind][0] === KINDS[shift.kind][0] && measure.scope === "own",
  );
  const namesake = alike.filter(({ commonName }) => commonName === shift.commonName);
  if (shift.service === incident.service || alike.length === 0) return null;

  const echoes = (namesake.length > 0 ? namesake : alike).map((series) => {
    const { kind, form } = series.measure;
    const sign = kind === "availability" ? -1 : 1;
    const { points } = comparablePoints(series, window);
    const before = points.filter(({ time }) => time < shift.onset).map(({ value }) => sign * value);
    const during = points.filter(({ time }) => time >= shift.onset && time < (shift.ended ?? Number.POSITIVE_INFINITY));
    const [usual, noise] = [median(before), spread(before)];
    const rises = during.map(({ value }) => sign * value - usual).filter((rise) => rise > 3 * noise);
    if (rises.length === 0) return 0;
    const isCount = kind === "errors" && form !== "share";
    const scale =
      namesake.length > 0 ? 1 : (shift.milliseconds ?? Number.NaN) / (series.measure.milliseconds ?? Number.NaN);
    const share =
      ((scale * distance(shift)) / median(rises)) * (isCount ? 1 : (trafficOf(shift, evidence)?.share ?? 1));
    const size = Number.isNaN(scale) ? 0.4 : ramp(Math.log10(share), -1.3, -0.15);
    return ramp(rises.length / during.length, 0.25, 0.9) * size;
  });
  return Math.max(...echoes);
}

/** The callee that a measure of calls names. */
function calleeOf({ service, kind, commonName }: Shift, { estate, mentionsIn }: Evidence): Slug | null {
  const named = KINDS[kind][2] && kind !== "restarts" && kind !== "up" ? mentionsIn(commonName) : null;
  return estate.callees(service).find((callee) => named?.has(callee)) ?? null;
}

const namesAmong = (some: { commonName: string }[]) => new Set(some.map(({ commonName }) => commonName)).size;

/** From 0 to 1: whether more errors are more than a surge of requests would bring at their usual share. */
function beyondTraffic({ service, kind, form, points, onset, level }: Shift, all: Shift[]): number {
  const surge = all.find((other) => other.service === service && isSurgeOf(other));
  if (!surge || kind !== "errors" || form === "share") return 1;
  const before = points.flatMap(({ time, value }) => (time < onset ? value : []));
  return ramp(level / ((sum(before) / before.length) * (surge.level / surge.usual)), 1.5, 4);
}

/** Latency swings in good health. It counts in full when it is hundredfold, or broad and accounts for the alert. */
function harmOf(shift: Compared, all: Compared[], evidence: Evidence): number {
  const { service, family, kind } = shift;
  const accounted = accountsFor(shift, evidence);
  const isLatency = kind === "latency";
  // A few slow requests move only the highest percentile.
  const isAlike = ({ instance }: { instance?: string }) => !instance === !shift.instance;
  const percentiles = namesAmong(
    seriesOf(service, evidence).filter((one) => one.measure.family === family && isAlike(one)),
  );
  const risen = namesAmong(
    all.filter((other) => other.service === service && other.family === family && isAlike(other)),
  );
  const broad = isLatency ? from(1 / 4, risen / percentiles) : 1;
  const vast = isLatency ? ramp(Math.log10(shift.level / shift.usual), 1, 2) : 0;
  const matters = accounted === null ? 1 : Math.max(vast / 2, accounted);
  // A share or a percentile of a handful of requests jumps about, unless a handful is all that there is.
  const { count, share } = trafficOf(shift, evidence) ?? { count: 0, share: 1 };
  const sampled = from(0.3, Math.max(ramp(count, 10, 100), ramp(share, 0.01, 0.05), vast));
  const byItsEffect =
    shift.scope === "own" || calleeOf(shift, evidence)
      ? shift.clarity * (accounted ?? 0) * ramp(shift.strength, 0, 0.15)
      : 0;
  // It is only known to be the deepest to show this if others are measured in the same way.
  const isMeasuredElsewhere = () =>
    [...evidence.readings.keys()].some(
      (other) =>
        other !== service && seriesOf(other, evidence).some(({ commonName }) => commonName === shift.commonName),
    );
  const deepest =
    shift.scope === "outbound" ||
    calleeOf(shift, evidence) ||
    shift.peers === "stayed" ||
    evidence.estate.callees(service).length === 0 ||
    isMeasuredElsewhere()
      ? 1
      : 0.5;
  // Nobody feels a few milliseconds.
  const felt = isLatency && shift.milliseconds ? ramp(shift.milliseconds * distance(shift), 2, 60) : 1;
  return (
    Math.max(shift.size * from(0.3, matters), byItsEffect) *
    broad *
    sampled *
    deepest *
    felt *
    beyondTraffic(shift, all)
  );
}

function strengthOf(shift: Compared, all: Compared[], evidence: Evidence): { strength: number; isAtLimit: boolean } {
  const { kind, size } = shift;
  if (kind === "up") return { strength: shift.strength, isAtLimit: true };
  if (kind === "traffic" || kind === "other") return { strength: shift.scope === "host" ? 0 : size, isAtLimit: false };
  if (kind === "latency" || kind === "errors" || kind === "availability")
    return { strength: harmOf(shift, all, evidence), isAtLimit: false };
  return pressureOf(shift);
}

/** Twice the requests can be the share of a replica that has dropped out, or a busy hour. */
const SURGE = 2.5;

/** Traffic that begins from nothing, or as the record does, is a service coming into use. */
const isSurgeOf = ({ of, peers, usual, level, onset, points }: Shift): boolean =>
  of === "requests" &&
  peers !== "stayed" &&
  usual > 0 &&
  level >= SURGE * usual &&
  onset - (points[0]?.time ?? 0) >= 2 * MINUTE;

function shifted(evidence: Evidence): MetricAnomaly[] {
  const all = compared(evidence);
  return all.map((shift) => {
    const { service, source, family, onset, ended, step, peers } = shift;
    const { strength, isAtLimit } = strengthOf(shift, all, evidence);
    const looks = looksOf(shift);
    const isSurge = isSurgeOf(shift);
    return {
      type: "shift",
      ...looks,
      topic: `${service} ${family}`,
      service,
      source,
      strength: isSurge ? shift.strength : strength * shift.own,
      began: onset,
      ended,
      lag: step,
      shift,
      isAtLimit,
      isSurge,
      instance: peers === "stayed" ? shift.instance : undefined,
      isOnSeveral: peers === "moved",
      callee: calleeOf(shift, evidence),
    };
  });
}

const FULL = 0.97;

function pinned({ readings, shifts, window }: Evidence): MetricAnomaly[] {
  const moved = new Set(shifts.map(({ service, commonName }) => `${service} ${commonName}`));
  return [...readings].flatMap(([service, { metrics }]) =>
    metrics.flatMap(({ source, item: series }): MetricAnomaly[] => {
      const { limit, scope, of, form } = series.measure;
      if (limit === null || of === "throttling" || moved.has(`${service} ${series.commonName}`)) return [];
      // Far past 100%, it is a share of one core and not of a limit.
      const isAtLimit = (level: number) =>
        limit === 0 ? level === 0 : level >= FULL * limit && (form !== "share" || level <= limit / FULL);
      const { points } = comparablePoints(series, window);
      const recent = points.filter(({ time }) => Math.abs(time - window.at) <= 10 * MINUTE).map(({ value }) => value);
      const first = points[points.findLastIndex(({ time, value }) => time < window.at && !isAtLimit(value)) + 1];
      if (!first || recent.length < 2 || recent.filter(isAtLimit).length < 0.75 * recent.length) return [];
      const deviation = {
        signal: "standing-fault",
        topic: `${service} ${series.name}`,
        service,
        source,
        isStanding: true,
      };
      const { mechanism } = looksOf(series.measure);
      const strength = scope === "own" ? 1 : SHARED;
      return [
        {
          type: "pinned",
          ...deviation,
          mechanism,
          shows: null,
          strength,
          began: null,
          ended: null,
          series,
          points,
          level: median(recent),
          since: first.time,
        },
      ];
    }),
  );
}

export const metricAnomalies = (evidence: Evidence): MetricAnomaly[] =>
  [...shifted(evidence), ...pinned(evidence)].filter(({ strength }) => strength > 0);
