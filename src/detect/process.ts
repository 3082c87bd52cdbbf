import { type MechanismName, mechanismNamed } from "../domain/mechanisms.js";
import { highest, ramp } from "../domain/statistics.js";
import { MINUTE, SECOND } from "../domain/time.js";
import { looksLikeOrders } from "../safety/injection.js";
import type { Deviation } from "./anomaly.js";
import type { ComparedLog, Evidence, LoggedError } from "./evidence.js";
import { linesByReplica, replicasAtWork } from "./logs/activity.js";
import { countBetween, type PatternStats, severityOf, timesOf } from "./logs/patterns.js";

/** A log tells that its process ended, failed to come up, or started afresh. */
export interface ProcessEvent extends Deviation {
  type: "process";
  row: PatternStats;
  log: ComparedLog;
  /** The error with which it failed to start. */
  error?: LoggedError;
  /** The times of its starts in a row. */
  starts?: number[];
}

/** The one replica that has written `row` since `from`, if another went on. */
function loneWriter({ activity }: ComparedLog, row: PatternStats, from: number): string | undefined {
  const [one, another] = [...linesByReplica(activity, row, from, Number.POSITIVE_INFINITY)].filter(
    ([, lines]) => lines > 0,
  );
  const hasPeer = replicasAtWork(activity, from + SECOND, from).some((name) => name !== one?.[0]);
  return hasPeer && !another ? one?.[0] : undefined;
}

const eventOf = (
  log: ComparedLog,
  row: PatternStats,
  mechanism: MechanismName,
  event: Pick<ProcessEvent, "signal" | "strength" | "began" | "ended" | "error" | "starts">,
): ProcessEvent => ({
  type: "process",
  topic: `${log.service} ${row.pattern}`,
  service: log.service,
  source: row.sample.source,
  mechanism: mechanismNamed(mechanism),
  shows: "failure",
  row,
  log,
  instance: loneWriter(log, row, event.began ?? 0),
  ...event,
});

const wasOrdered = (time: number, { service }: ComparedLog, { readings }: Evidence): boolean =>
  (readings.get(service)?.changes ?? []).some(
    ({ item }) => Math.abs(time - Date.parse(item.at) - MINUTE / 2) <= 1.5 * MINUTE,
  );

/** A process that writes this many routine lines is at work. */
const AT_WORK = 10;

/** The log tells of the end of the process, and then of no more work. A severe word alone is no death. */
function stopped(log: ComparedLog, evidence: Evidence): ProcessEvent | undefined {
  const { stops, work, starts, start } = log.lifecycle;
  const last = highest(stops, ({ sample }) => sample.time ?? Number.NEGATIVE_INFINITY);
  const began = last?.sample.time;
  if (!last || !began || (start && start.time > began && start.time - began < 10 * SECOND)) return;
  // Every release ends a process, and not every program says so when it is back.
  if (severityOf(last.level, last.pattern) === "routine" && wasOrdered(began, log, evidence)) return;
  const ended = timesOf([...work, ...starts]).find((time) => time > began + SECOND) ?? null;
  const wentOn = countBetween(log.digest.patterns, began + 5 * SECOND, ended ?? Number.POSITIVE_INFINITY) > AT_WORK;
  if (wentOn || (ended !== null && ended - began < 10 * SECOND)) return;
  return eventOf(log, last, "stopped", { signal: "crash", strength: 1, began, ended });
}

/** The first error of a start-up that never got as far as serving. */
function failedToStart(log: ComparedLog): ProcessEvent | undefined {
  const { start, ready, work } = log.lifecycle;
  if (!start || ready) return;
  const isNear = ({ stats: { first, last, level, pattern } }: LoggedError) =>
    (first ?? 0) >= (start.opensLog ? 0 : Math.min(start.time, (start.row.first ?? 0) - MINUTE / 2)) &&
    severityOf(level, pattern) === "error" &&
    last !== null &&
    Math.abs(last - start.time) <= 3 * MINUTE;
  const error = highest(log.errors.filter(isNear), ({ stats }) => -(stats.first ?? 0));
  if (!error || countBetween(work, Math.max(error.stats.last ?? 0, start.time), Number.POSITIVE_INFINITY) >= AT_WORK)
    return;
  // Not every program says that it is ready, or what it does afterwards.
  if ((log.digest.last ?? 0) - Math.max(error.stats.last ?? 0, start.time) > MINUTE) return;
  const began = error.episode?.first ?? error.stats.first;
  return eventOf(log, error.stats, "cannot-start", { signal: "crash", strength: 0.75, began, ended: null, error });
}

/** Services that are rolled out together come up within about this long of each other. */
const TOGETHER = 20 * SECOND;
/** Starts that are closer than this belong to one loop. Kubernetes waits up to five minutes between them. */
const LOOP = 6 * MINUTE;

/** A service started afresh while its peers did not, and no recorded change had ordered it. */
function restarted(log: ComparedLog, evidence: Evidence): ProcessEvent | undefined {
  const { logs, window } = evidence;
  const { start, work } = log.lifecycle;
  if (!start || log.digest.first === null) return;
  const peers = [...logs.values()].filter((peer) => peer !== log && peer.digest.first !== null);
  const asFresh = peers.filter(
    ({ lifecycle: { start: its } }) =>
      its && (Math.abs(its.time - start.time) <= TOGETHER || (its.opensLog && start.opensLog && its.time > start.time)),
  );
  const alone = peers.length === 0 ? Number(!start.opensLog) : 1 - ramp(3 * asFresh.length, 0, peers.length);

  const all = timesOf([start.row]);
  const starts = all.slice(
    Math.max(
      0,
      all.findLastIndex((time, index) => time - (all[index - 1] ?? time) > LOOP),
    ),
  );
  const [first = start.time, last = start.time] = [starts[0], starts.at(-1)];
  // Each replica starts once in a rollout, or as its service grows.
  const byReplica = [...linesByReplica(log.activity, start.row, first, last).values()];
  const unordered = starts.filter((time) => !wasOrdered(time, log, evidence));
  const rollouts = byReplica.length > 0 && unordered.length < starts.length ? 1 : 0;
  const isLoop =
    (byReplica.length > 0 ? Math.max(...byReplica) : starts.length) - rollouts > 2 &&
    unordered.length > 0 &&
    last - first > 5 * SECOND;
  if (alone === 0 || (!isLoop && wasOrdered(last, log, evidence))) return;
  // Kubernetes doubles its wait each time. A start that is overdue by more than that is not coming.
  const isOverdue = window.at - last > Math.max(MINUTE, 3 * (last - (starts.at(-2) ?? first)));
  const recovered = countBetween(work, last, Number.POSITIVE_INFINITY) >= AT_WORK || (isLoop && isOverdue);
  return eventOf(log, start.row, isLoop ? "crash-loop" : "restarted", {
    signal: "restart",
    // Scaling and rescheduling start processes too, so only a loop counts for much.
    strength: alone * (isLoop ? 0.75 : recovered ? 0.25 : 0.5),
    began: isLoop ? first : start.time,
    ended: isLoop && (!recovered || last > window.at - MINUTE) ? null : last,
    starts,
  });
}

export const processEvents = (evidence: Evidence): ProcessEvent[] =>
  [...evidence.logs.values()]
    .flatMap((log) =>
      [(log.whole && (failedToStart(log) ?? stopped(log, evidence))) || [], restarted(log, evidence) ?? []].flat(),
    )
    .filter(({ row }) => !looksLikeOrders(row.sample.raw));
