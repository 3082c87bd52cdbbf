import { isIncomplete } from "../domain/assessment.js";
import type { Slug } from "../domain/ids.js";
import { mechanismNamed } from "../domain/mechanisms.js";
import { groupBy, highest, median, quantile, ramp, sum } from "../domain/statistics.js";
import { MINUTE, SECOND } from "../domain/time.js";
import type { Series } from "../sources/ports.js";
import type { Deviation } from "./anomaly.js";
import type { ComparedLog, Evidence, ServiceReading } from "./evidence.js";
import { INTERVAL } from "./logs/activity.js";
import { countBetween, type PatternStats, timesOf } from "./logs/patterns.js";
import { comparablePoints, type Point } from "./shifts.js";

/** A service says nothing, while others go on. What was not read whole is never taken for silence. */
export type Silence = Deviation &
  (
    | { type: "empty-log"; booted: number }
    /** `wasBusy`: it was at work to the end, so a queue that filled may show what its pauses leave in doubt. */
    | { type: "log-ends"; log: ComparedLog; began: number; pause: number; others: number; wasBusy: boolean }
    | { type: "metrics-end"; series: Series; began: number; others: number }
    /** Its usual line no longer comes, a rate stays at zero, or one replica has stopped writing. */
    | ({ type: "work-ends"; began: number; others: number } & (
        | { row: PatternStats; log: ComparedLog }
        | { series: Series; points: Point[] }
        | { instance: string; log: ComparedLog }
      ))
  );

/** The longest time between two of `times`, which are ascending. */
export const longestPause = (times: number[]): number =>
  times.reduce((most, time, index) => Math.max(most, time - (times[index - 1] ?? time)), 0);

/** An idle service has an empty log too. But when most others have just logged their start-up, it never came up. */
function emptyLog({ service }: ComparedLog, peers: ComparedLog[], { readings }: Evidence): Silence[] {
  const booted = peers.filter(({ lifecycle }) => lifecycle.starts.length > 0).length;
  const strength = 0.8 * ramp(booted / peers.length, 0.4, 0.7) * ramp(booted, 1, 3);
  // With a detail, the log has entries, but from another time.
  const state = readings.get(service)?.states.find(({ status }) => status === "empty");
  if (strength === 0 || !state || state.detail) return [];
  const [topic, mechanism] = [`The log of ${service} is empty`, mechanismNamed("never-started")];
  const deviation = { signal: "silence", topic, service, source: state.name, mechanism, strength };
  return [{ type: "empty-log", ...deviation, shows: null, began: null, ended: null, booted }];
}

const ENOUGH = { lines: 10, span: 2 * MINUTE, pause: 5 * SECOND, silence: 30 * SECOND };

function logEnds(log: ComparedLog, peers: ComparedLog[]): Silence[] {
  const { service, digest, lifecycle } = log;
  const { first, last } = digest;
  const busiest = highest(lifecycle.work, ({ seconds }) => seconds.size);
  const ends = peers.map((peer) => peer.digest.last ?? 0);
  const others = Math.min(log.readAt, Math.max(...ends));
  if (!busiest || first === null || last === null || others - last < 3 * ENOUGH.pause) return [];

  const pause = Math.max(ENOUGH.pause, longestPause(digest.times));
  const goingOn = ends.filter((end) => end > last + 3 * pause).length / peers.length;
  const hasRhythm = last - first >= ENOUGH.span && busiest.seconds.size >= ENOUGH.lines;
  // An idle service is silent too, and so is one whose caller has stopped calling, so this is half a sign at most.
  const strength = hasRhythm ? (ramp((others - last) / pause, 3, 6) * ramp(goingOn, 0.25, 0.75)) / 2 : 0;
  const wasBusy =
    others - last >= ENOUGH.silence && countBetween(lifecycle.work, last - ENOUGH.span, last) >= ENOUGH.lines;
  if (strength === 0 && !wasBusy) return [];
  const [topic, mechanism] = [`${service} ${busiest.pattern}`, mechanismNamed("silent")];
  const deviation = { signal: "silence", topic, service, source: busiest.sample.source, mechanism, strength };
  return [{ type: "log-ends", ...deviation, shows: null, began: last, ended: null, log, pause, others, wasBusy }];
}

/** Nothing is there to be scraped, though a collector can fail too. */
function metricsEnd({ readings }: Evidence): Silence[] {
  const records = [...readings.values()].flatMap(({ service, metrics, states }) => {
    const fullest = highest(metrics, ({ item }) => item.times.length);
    const last = Math.max(...metrics.map(({ item }) => item.times.at(-1) ?? 0));
    return fullest && !states.some(isIncomplete) ? { service: service.name, ...fullest, last } : [];
  });
  return records.flatMap(({ service, source, item: series, last }) => {
    const others = median(records.filter((peer) => peer.service !== service).map((peer) => peer.last));
    const pause = Math.max(ENOUGH.silence, longestPause(series.times));
    const strength = ramp((others - last) / pause, 2, 4) * ramp(series.times.length, 3, ENOUGH.lines);
    if (strength === 0) return [];
    const [topic, mechanism] = [`${service} stopped reporting`, mechanismNamed("down")];
    const deviation = { signal: "stopped-reporting", topic, service, source, mechanism, strength };
    return { type: "metrics-end", ...deviation, shows: null, began: last, ended: null, series, others };
  });
}

/** From 0 to 1: how surely something that came at `times`, which are ascending, had stopped by `until`. */
function stoppedBy(until: number, times: number[], step: number): number {
  const [first = 0, last = 0] = [times[0], times.at(-1)];
  if (times.length < ENOUGH.lines || last - first < ENOUGH.span) return 0;
  // The longest few pauses may be those of an earlier fault, or of a restart.
  const pauses = times.slice(1).map((time, index) => time - (times[index] ?? time));
  const pause = Math.max(ENOUGH.pause, step, quantile(pauses, 0.95));
  return ramp((until - last) / pause, 2, 4) * ramp(until - last, ENOUGH.silence / 2, ENOUGH.silence);
}

const workEnded = (service: Slug, source: string, topic: string, times: number[], others: number, step: number) =>
  ({
    type: "work-ends",
    signal: "silence",
    topic: `${service} ${topic}`,
    service,
    source,
    mechanism: mechanismNamed("silent"),
    strength: stoppedBy(others, times, step),
    shows: null,
    began: times.at(-1) ?? 0,
    ended: null,
    others,
  }) as const;

/** The log goes on, with a heartbeat or the like, but without most of what it used to tell of. */
function usualLinesEnd(log: ComparedLog, others: number): Silence[] {
  const { work } = log.lifecycle;
  const gone = work
    .filter(({ last }) => others - (last ?? others) >= ENOUGH.silence / 2)
    .map((row) => ({ ...workEnded(log.service, row.sample.source, row.pattern, timesOf([row]), others, 0), row, log }))
    .filter(({ strength }) => strength > 0);
  const isMost = sum(gone.map(({ row }) => row.count)) > sum(work.map(({ count }) => count)) / 2;
  return isMost ? gone.sort((a, b) => b.row.count - a.row.count).slice(0, 1) : [];
}

/** A replica that is replaced has not fallen silent. */
function replicasEnd(log: ComparedLog): Silence[] {
  const { writers } = log.activity;
  const others = Math.min(log.readAt, log.digest.last ?? 0);
  const ends = writers.flatMap(({ instance, source, last, intervals }) => {
    if (!instance || writers.some(({ first }) => first > last - ENOUGH.span)) return [];
    const times = [...new Set([...[...intervals.values()].map(({ time }) => time), last])].sort((a, b) => a - b);
    return { ...workEnded(log.service, source, "has a silent replica", times, others, INTERVAL), instance, log };
  });
  const silent = ends.filter(({ strength }) => strength > 0);
  return silent.length <= writers.length / 2 ? silent : [];
}

/** A rate of work that has fallen to nothing. A low one is too uneven to show that as a shift. */
function ratesEnd({ service: { name: service }, metrics }: ServiceReading, { window }: Evidence): Silence[] {
  const rates = metrics.filter(
    ({ item: { measure } }) =>
      (measure.of === "requests" || measure.kind === "other") && measure.scope === "own" && measure.form !== "level",
  );
  return [...groupBy(rates, ({ item }) => item.commonName)].flatMap(([name, alike]) => {
    const ends = alike.map(({ source, item: series }) => {
      const { points } = comparablePoints(series, window);
      const times = points.flatMap(({ time, value }) => (value > 0 ? time : []));
      const [end = 0, before = 0] = [points.at(-1)?.time, points.at(-2)?.time];
      return { ...workEnded(service, source, name, times, end, end - before), series, points };
    });
    const stopped = ends.filter(({ strength }) => strength > 0);
    if (stopped.length === ends.length) return stopped.slice(0, 1);
    return stopped.length === 1 ? stopped.map((one) => ({ ...one, instance: one.series.instance })) : [];
  });
}

export function silences(evidence: Evidence): Silence[] {
  const logs = [...evidence.logs.values()];
  const speaking = logs.filter(({ digest }) => digest.entries > 0);
  const ofLog = (log: ComparedLog) => {
    const peers = speaking.filter((peer) => peer !== log);
    if (log.digest.entries === 0) return emptyLog(log, peers, evidence);
    const ends = logEnds(log, peers);
    return ends.length > 0 ? ends : [...usualLinesEnd(log, Math.min(log.readAt, latest)), ...replicasEnd(log)];
  };
  const latest = Math.max(...speaking.map(({ digest }) => digest.last ?? 0));
  return [
    ...logs.filter(({ whole }) => whole).flatMap(ofLog),
    ...metricsEnd(evidence),
    ...[...evidence.readings.values()].flatMap((reading) => ratesEnd(reading, evidence)),
  ].filter((silence) => silence.type !== "work-ends" || silence.strength > 0);
}
