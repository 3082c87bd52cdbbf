import { isIncomplete, type SourceState } from "../domain/assessment.js";
import { NODE, type Service } from "../domain/catalog.js";
import type { Slug } from "../domain/ids.js";
import type { Incident, Origin } from "../domain/incident.js";
import { flatMapInTurns } from "../domain/pacing.js";
import { groupBy, median, ramp, sum } from "../domain/statistics.js";
import { MINUTE, SECOND, type TimeWindow } from "../domain/time.js";
import { type Estate, estateOf } from "../estate/estate.js";
import { type MentionFinder, mentionFinder } from "../estate/mentions.js";
import { isResolver, isServer } from "../estate/servers.js";
import type { MetricSeries, ReadItems, Sourced } from "../sources/ports.js";
import { type Callee, nameCallees } from "./callee.js";
import type { ClusterProblem } from "./cluster/index.js";
import { type PresentEpisode, presentEpisode } from "./logs/episodes.js";
import { type Lifecycle, lifecycleOf } from "./logs/lifecycle.js";
import { countBetween, type LogDigest, severityOf } from "./logs/patterns.js";
import type { TracedEntry } from "./logs/requests.js";
import type { Trouble, Troubles } from "./logs/troubles.js";
import { seriesOf } from "./series.js";
import { type MetricShift, metricShifts } from "./shifts.js";

export interface ServiceLogs extends Troubles {
  digest: LogDigest;
  traced: TracedEntry[];
  /** Lines written after this may be missing, though a log that was read later has some. */
  readAt: number;
}

/** All that was read about one service. Each `source` is the name of one of its `states`. */
export interface ServiceReading extends ReadItems {
  service: Service;
  states: SourceState[];
  logs: ServiceLogs | null;
  problems: Sourced<ClusterProblem>[];
  /** The node of each of its pods. */
  nodes: Map<string, string>;
}

export interface Gathered {
  incident: Incident;
  window: TimeWindow;
  readings: ServiceReading[];
  /** What the alert is about, if not a workload. */
  subject?: Origin["kind"];
  /** How the reads went that were not of one service. */
  states?: SourceState[];
}

export interface LoggedError extends Trouble {
  /** Null in a log with no times. */
  episode: PresentEpisode | null;
  callee: Callee | null;
}

export interface ComparedLog extends ServiceLogs {
  service: Slug;
  errors: LoggedError[];
  lifecycle: Lifecycle;
  /** Whether all of it was read, so that an absence means something. */
  whole: boolean;
}

/** All that was read, with the work that several detectors need done once. */
export interface Evidence extends Pick<Gathered, "incident" | "window" | "subject"> {
  /** Of every read. */
  states: SourceState[];
  readings: Map<Slug, ServiceReading>;
  estate: Estate;
  mentionsIn: MentionFinder;
  logs: Map<Slug, ComparedLog>;
  /** Each service's metrics, and what its log adds to them. */
  series: Map<Slug, Sourced<MetricSeries>[]>;
  shifts: (MetricShift & { service: Slug; source: string })[];
}

/** How much an error is worth when the log begins too late to show that it is new. A refused call is never routine. */
function unproven({ stats, mechanism }: Trouble): number {
  if (severityOf(stats.level, stats.pattern) !== "error") return 0.4;
  return mechanism && mechanism.caught !== "readily" && !mechanism.thrown ? 0.8 : 0.6;
}

function compareLog({ service, logs, states }: ServiceReading, covered: TimeWindow): ComparedLog[] {
  if (!logs) return [];
  const { digest, troubles, step } = logs;
  const lifecycle = lifecycleOf(digest);
  // A busy log begins where it was cut. A quiet one was as quiet for as long as the others were being read.
  const isQuiet = digest.entries - sum(troubles.map(({ stats }) => stats.count)) < 10 || lifecycle.work.length === 0;
  const start = isQuiet && lifecycle.starts.length === 0 ? covered.from : (digest.first ?? covered.from);
  const isFresh = lifecycle.start?.opensLog === true;
  const lasting = lifecycle.work.filter(({ first, last }) => (last ?? 0) - (first ?? 0) >= MINUTE);
  const end = isQuiet ? covered.to : Math.max(digest.last ?? 0, Math.min(covered.to, covered.at));
  const span = {
    start,
    end,
    step: step * SECOND,
    entries: digest.entries,
    growthAt: (time: number) =>
      countBetween(lifecycle.work, time, end) /
      Math.max(SECOND, end - time) /
      (countBetween(lifecycle.work, start, time) / (time - start)),
    workedBefore: (time: number) => (isFresh ? ramp(countBetween(lasting, 0, time - 20 * SECOND), 0, 5) : 1),
  };
  const errors = troubles.map((trouble) => ({
    ...trouble,
    episode: presentEpisode(trouble.stats, span, covered.at, unproven(trouble)),
    callee: null,
  }));
  return [{ ...logs, service: service.name, errors, lifecycle, whole: !states.some(isIncomplete) }];
}

/** The node of each replica, by the cluster or else by the labels of its lines and series. */
function nodesOf({ nodes, logs, metrics }: ServiceReading): Map<string, string> {
  const labelled = [...(logs?.activity.writers ?? []), ...metrics.map(({ item }) => item)];
  return new Map([
    ...labelled.flatMap(({ instance, node }) => (instance && node ? [[instance, node] as const] : [])),
    ...nodes,
  ]);
}

/** The services that a log's errors show it to call. While its look-ups fail, the resolver is one. */
const failedCalls = (log: ComparedLog | undefined, resolver: Slug | undefined): Slug[] =>
  (log?.errors ?? []).flatMap(({ callee, mechanism, episode }) => [
    ...(callee && (mechanism?.side === "callee" || callee.by === "library") ? [callee.service] : []),
    ...(resolver && mechanism?.kind === "dns" && episode?.novelty && !episode.ended ? [resolver] : []),
  ]);

/** The services that its metrics of outbound calls name. */
function measuredCalls(reading: ServiceReading | undefined, mentionsIn: MentionFinder): Slug[] {
  const names = reading?.metrics.flatMap(({ item }) => (item.measure.scope === "outbound" ? item.commonName : []));
  return [...new Set(names)].flatMap((name) =>
    [...mentionsIn(name)].flatMap(([callee, how]) => (how === "name" ? callee : [])),
  );
}

export async function prepareEvidence({
  incident,
  window,
  subject,
  readings,
  states = [],
}: Gathered): Promise<Evidence> {
  const firsts = readings.flatMap(({ logs }) => logs?.digest.first ?? []);
  const covered = {
    ...window,
    from: median(firsts),
    to: Math.max(0, ...readings.map(({ logs }) => logs?.digest.last ?? 0)),
  };
  const compared = await flatMapInTurns(readings, (reading) => compareLog(reading, covered));
  const logs = new Map(compared.map((log) => [log.service, log]));
  const services = readings.map(({ service }) => service);
  const mentionsIn = mentionFinder(services.flatMap(({ name, kind }) => (kind === NODE ? [] : name)));
  nameCallees({ estate: estateOf(services), mentionsIn, logs });

  const byName = new Map(readings.map((reading) => [reading.service.name, reading]));
  const nodes = new Map(readings.map((reading) => [reading.service.name, nodesOf(reading)]));
  const series = await seriesOf(readings, compared, mentionsIn);
  const resolver = services.find(isResolver)?.name;
  // A service that times another in its log calls it.
  const timed = [...series].flatMap(([callee, own]) =>
    own.flatMap(({ item: { loggedBy } }) => (loggedBy ? { loggedBy, callee } : [])),
  );
  const timedBy = groupBy(timed, ({ loggedBy }) => loggedBy);
  const seenCalls = (service: Service) => [
    ...(isServer(service) ? [] : failedCalls(logs.get(service.name), resolver)),
    ...measuredCalls(byName.get(service.name), mentionsIn),
    ...(timedBy.get(service.name) ?? []).map(({ callee }) => callee),
  ];
  const peers = [...series].flatMap(([service, own]) =>
    [...groupBy(own, ({ source, item }) => `${source} ${item.commonName}`).values()].map((alike) => ({
      service,
      alike,
    })),
  );
  return {
    incident,
    window,
    subject,
    states: [...readings.flatMap((reading) => reading.states), ...states],
    readings: byName,
    estate: estateOf(services, seenCalls, (name) => nodes.get(name) ?? new Map()),
    mentionsIn,
    logs,
    series,
    shifts: await flatMapInTurns(peers, ({ service, alike }) =>
      metricShifts(
        alike.map(({ item }) => item),
        window,
      ).map((shift) => ({ ...shift, service, source: alike[0]?.source ?? "" })),
    ),
  };
}
