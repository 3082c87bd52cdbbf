import type { Service } from "../domain/catalog.js";
import type { Slug } from "../domain/ids.js";
import { flatMapInTurns } from "../domain/pacing.js";
import { groupBy } from "../domain/statistics.js";
import { SECOND } from "../domain/time.js";
import type { MentionFinder } from "../estate/mentions.js";
import type { Measure, MetricSeries, Sourced } from "../sources/ports.js";
import { type Activity, INTERVAL, type Writer } from "./logs/activity.js";
import type { Point } from "./shifts.js";

/** Each service's series: its metrics, and the times and rates that logs add to them. */

const NAMES = { latency: "logged time taken", traffic: "logged requests" };
const MIN_INTERVALS = 6;
/** Of the requests of an interval, the one that this share was quicker than. One slow route then shows, and one slow request does not. */
const SLOWER_THAN = 0.75;

interface Reading {
  service: Service;
  metrics: Sourced<MetricSeries>[];
  logs: { activity: Activity } | null;
}

interface Log {
  service: Slug;
  activity: Activity;
  whole: boolean;
}

type Logged = Sourced<MetricSeries> & { service: Slug };

type Work = "requests" | "other";

/** The runs of a storm share their logs, and each weighs them several times. A writer's kind of work never differs. */
const pointsByWriter = new WeakMap<Writer, { latency: Point[]; rates: Point[] }>();

function pointsOf(writer: Writer, work: Work) {
  const kept = pointsByWriter.get(writer);
  if (kept) return kept;
  const intervals = [...writer.intervals.values()].sort((a, b) => a.time - b.time);
  const latency = intervals.flatMap(({ time, took }) => {
    const value = took[work].toSorted((a, b) => a - b)[Math.floor(SLOWER_THAN * (took[work].length - 0.5))];
    return value === undefined ? [] : { time, value };
  });
  // The first and the last were not seen whole.
  const rates = intervals.slice(1, -1).map(({ time, requests }) => ({ time, value: requests / (INTERVAL / SECOND) }));
  pointsByWriter.set(writer, { latency, rates });
  return { latency, rates };
}

/** How long the work took, in milliseconds, and if the log was read whole, how many requests there were a second. */
function loggedSeries(
  writer: Writer,
  log: Log,
  about: { service: Slug; instance: string | undefined; work: Work },
): Logged[] {
  const { service, instance, work } = about;
  const { latency, rates } = pointsOf(writer, work);
  const isServing = log.whole && rates.filter(({ value }) => value > 0).length > rates.length / 2;
  return (["latency", "traffic"] as const).flatMap((kind) => {
    const points = kind === "latency" ? latency : isServing ? rates : [];
    if (points.length < MIN_INTERVALS) return [];
    const commonName = service === log.service ? NAMES[kind] : `${NAMES[kind]}, by a caller`;
    const form =
      kind === "latency"
        ? ({ of: null, form: "level", milliseconds: 1 } as const)
        : ({ of: "requests", form: "rate", milliseconds: null } as const);
    const measure: Measure = { kind, scope: "own", family: commonName, limit: null, ...form };
    const [times, values] = [points.map(({ time }) => time), points.map(({ value }) => value)];
    const name = instance ? `${commonName} of ${instance}` : commonName;
    return {
      service,
      source: writer.source,
      item: { name, commonName, instance, loggedBy: log.service, times, values, measure },
    };
  });
}

const replicasOf = ({ logs, metrics }: Reading): Set<string> =>
  new Set(
    [...(logs?.activity.writers ?? []), ...metrics.map(({ item }) => item)].flatMap(({ instance }) => instance ?? []),
  );

/** The service, and its replica if that is known, that a balancer's log means by a name or an address. */
function upstreamFinder(readings: Reading[]) {
  const known = new Map<string, { service: Slug; instance?: string } | null>();
  // Many services may share a port, and then it says nothing.
  const note = (key: string, found: { service: Slug; instance?: string }) =>
    known.set(key, known.has(key) ? null : found);
  for (const reading of readings) {
    const { name: service, addresses } = reading.service;
    const replicas = replicasOf(reading);
    note(service, { service });
    for (const instance of replicas) note(instance, { service, instance });
    for (const address of addresses) {
      const [host = ""] = address.split(/[.:]/);
      const found = { service, ...(replicas.has(host) && { instance: host }) };
      for (const key of new Set([address, address.replace(/^.*:/, ":")])) note(key, found);
    }
  }
  return (upstream: string) =>
    known.get(upstream) ?? known.get(upstream.split(/[.:]/)[0] ?? "") ?? known.get(upstream.replace(/^[\d.]*:/, ":"));
}

function seriesOfLog(log: Log, callees: Slug[], mentionsIn: MentionFinder, find: ReturnType<typeof upstreamFinder>) {
  const { writers, upstreams, timedWork } = log.activity;
  const serves = writers.some(({ intervals }) => [...intervals.values()].some(({ took }) => took.requests.length > 0));
  // A line such as "charged (payments: 240 ms)" times a call.
  const named = timedWork && !serves ? mentionsIn(timedWork.pattern) : null;
  const [called, another] = callees.filter((name) => named?.get(name) === "name");
  const own = writers.flatMap((writer) =>
    called && !another && writers.length === 1
      ? loggedSeries(writer, log, { service: called, instance: undefined, work: "other" })
      : loggedSeries(writer, log, {
          service: log.service,
          instance: writer.instance,
          work: serves ? "requests" : "other",
        }),
  );
  const placed = upstreams.flatMap((writer) => {
    const found = find(writer.instance ?? "");
    return found && found.service !== log.service ? { writer, ...found } : [];
  });
  const balanced = [...groupBy(placed, ({ service }) => service).values()].flatMap((peers) =>
    peers.flatMap(({ writer, service, instance }) =>
      loggedSeries(writer, log, {
        service,
        instance: instance ?? (peers.length > 1 ? writer.instance : undefined),
        work: "requests",
      }),
    ),
  );
  return [...own, ...balanced];
}

/** A service's own log stands in for a metric that is missing, or that does not tell the replicas apart. Its callers see more: the wait before it takes a request. */
function addsTo({ metrics }: Reading, { service, item: { measure, instance, loggedBy } }: Logged): boolean {
  const alike = metrics.filter(
    ({ item }) => item.measure.kind === measure.kind && item.measure.of === measure.of && item.measure.scope === "own",
  );
  if (measure.kind === "traffic" || alike.length === 0) return alike.length === 0;
  return instance !== undefined && (loggedBy !== service || !alike.some(({ item }) => item.instance));
}

export async function seriesOf(
  readings: Reading[],
  logs: Log[],
  mentionsIn: MentionFinder,
): Promise<Map<Slug, Sourced<MetricSeries>[]>> {
  const find = upstreamFinder(readings);
  const callees = new Map(readings.map(({ service }) => [service.name, service.depends_on]));
  const logged = groupBy(
    await flatMapInTurns(logs, (log) => seriesOfLog(log, callees.get(log.service) ?? [], mentionsIn, find)),
    ({ service }) => service,
  );
  return new Map(
    readings.map((reading) => [
      reading.service.name,
      [...reading.metrics, ...(logged.get(reading.service.name) ?? []).filter((one) => addsTo(reading, one))],
    ]),
  );
}
