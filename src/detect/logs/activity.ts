import { sum } from "../../domain/statistics.js";
import { detached } from "../../domain/text.js";
import { SECOND } from "../../domain/time.js";
import type { LogEntry, Measure, MetricSeries } from "../../sources/ports.js";
import type { PatternStats } from "./patterns.js";
import { millisecondsIn } from "./timings.js";

/** What each replica of a service did over time, as its log shows it. */

/** Entries are counted in intervals of this length. */
export const INTERVAL = 10 * SECOND;

interface Interval {
  /** Of its first entry. */
  time: number;
  requests: number;
  /** How long the first few of its requests took, and the first few of its other work. */
  took: { requests: number[]; other: number[] };
}

/** One replica, or the whole service where its log does not tell them apart. */
export interface Writer {
  instance: string | undefined;
  node: string | undefined;
  source: string;
  first: number;
  last: number;
  /** By their start. */
  intervals: Map<number, Interval>;
}

/** How many entries of one pattern each replica wrote, by the start of their interval. */
export type Authors = Map<string, Map<number, number>>;

export interface Activity {
  writers: Writer[];
  /** For the patterns of trouble, and the rare ones. Empty if the log is too varied to keep them all. */
  authors: Map<PatternStats, Authors>;
}

const MAX_WRITERS = 200;
const MAX_CELLS = 200_000;
const MAX_TIMED = 12;

const startOf = (time: number) => time - (time % INTERVAL);

export class ActivityTable {
  readonly #writers = new Map<string | undefined, Writer>();
  readonly #authors = new Map<PatternStats, Authors>();
  #cells = 0;

  add({ instance, node, time, raw }: LogEntry, source: string, kind: { isRequest: boolean; isTimed: boolean }): void {
    if (time === null) return;
    let writer = this.#writers.get(instance);
    if (!writer) {
      if (this.#writers.size >= MAX_WRITERS) return;
      const named = { instance: instance && detached(instance), node: node && detached(node) };
      writer = { ...named, source, first: time, last: time, intervals: new Map() };
      this.#writers.set(writer.instance, writer);
    }
    if (time < writer.first) writer.first = time;
    if (time > writer.last) writer.last = time;
    const start = startOf(time);
    let interval = writer.intervals.get(start);
    if (!interval) {
      interval = { time, requests: 0, took: { requests: [], other: [] } };
      writer.intervals.set(start, interval);
    }
    if (kind.isRequest) interval.requests++;
    const took = kind.isRequest ? interval.took.requests : interval.took.other;
    const milliseconds = kind.isTimed && took.length < MAX_TIMED ? millisecondsIn(raw) : null;
    if (milliseconds !== null) took.push(milliseconds);
  }

  /** Notes which replica wrote an entry of `row`. */
  credit({ instance, time }: LogEntry, row: PatternStats): void {
    const name = this.#writers.get(instance)?.instance;
    if (name === undefined || time === null || this.#cells > MAX_CELLS) return;
    const authors: Authors = this.#authors.get(row) ?? new Map();
    const counts = authors.get(name) ?? new Map<number, number>();
    const count = counts.get(startOf(time)) ?? 0;
    if (count === 0) this.#cells++;
    this.#authors.set(row, authors.set(name, counts.set(startOf(time), count + 1)));
  }

  /** `families` are the rows that stand for several. */
  result(families: Map<PatternStats, PatternStats[]>): Activity {
    const authors = this.#cells > MAX_CELLS ? new Map<PatternStats, Authors>() : this.#authors;
    for (const [family, members] of families) {
      const all: Authors = new Map();
      for (const [name, counts] of members.flatMap((member) => [...(authors.get(member) ?? [])])) {
        const joined = all.get(name) ?? new Map<number, number>();
        for (const [start, count] of counts) joined.set(start, (joined.get(start) ?? 0) + count);
        all.set(name, joined);
      }
      authors.set(family, all);
    }
    return { writers: [...this.#writers.values()], authors };
  }
}

/** The entries of `row` from `from` until `to`, by replica. */
export const linesByReplica = (
  { authors }: Activity,
  row: PatternStats,
  from: number,
  to: number,
): Map<string, number> =>
  new Map(
    [...(authors.get(row) ?? [])].map(([name, counts]) => [
      name,
      sum([...counts].map(([start, count]) => (start >= startOf(from) && start <= to ? count : 0))),
    ]),
  );

/** The replicas that wrote anything from `from` until `to`. */
export const replicasAtWork = ({ writers }: Activity, from: number, to: number): string[] =>
  writers.flatMap(({ instance, first, last }) =>
    instance !== undefined && last >= from && first <= to ? instance : [],
  );

/** A series that was worked out from a log, and that no source holds. */
export const LOGGED = { latency: "logged time taken", traffic: "logged requests" };

const MIN_INTERVALS = 6;
/** Of the requests of an interval, the one that this share was quicker than. One slow route then shows, and one slow request does not. */
const SLOWER_THAN = 0.75;

function seriesOf(writer: Writer, kind: keyof typeof LOGGED, points: [number, number][]): MetricSeries[] {
  if (points.length < MIN_INTERVALS) return [];
  const { instance } = writer;
  const metric = LOGGED[kind];
  const measure: Measure = {
    kind,
    scope: "own",
    family: metric,
    limit: null,
    milliseconds: kind === "latency" ? 1 : null,
    ...(kind === "traffic" ? { of: "requests", form: "rate" } : { of: null, form: "level" }),
  };
  const [times, values] = [points.map(([time]) => time), points.map(([, value]) => value)];
  return [
    { name: instance ? `${metric} of ${instance}` : metric, commonName: metric, instance, times, values, measure },
  ];
}

/** How long each replica's work took, in milliseconds, and if the log is `whole`, how many requests it served a second. */
export function loggedSeries({ writers }: Activity, whole: boolean): { source: string; item: MetricSeries }[] {
  const work = writers.some(({ intervals }) => [...intervals.values()].some(({ took }) => took.requests.length > 0))
    ? "requests"
    : "other";
  return writers.flatMap((writer) => {
    const intervals = [...writer.intervals.values()].sort((a, b) => a.time - b.time);
    const taken = intervals.flatMap(({ time, took }): [number, number][] => {
      const typical = took[work].toSorted((a, b) => a - b)[Math.floor(SLOWER_THAN * (took[work].length - 0.5))];
      return typical === undefined ? [] : [[time, typical]];
    });
    // The first and the last were not seen whole.
    const rates = intervals
      .slice(1, -1)
      .map(({ time, requests }): [number, number] => [time, requests / (INTERVAL / SECOND)]);
    const isServing = whole && rates.filter(([, rate]) => rate > 0).length > rates.length / 2;
    return [...seriesOf(writer, "latency", taken), ...seriesOf(writer, "traffic", isServing ? rates : [])].map(
      (item) => ({ source: writer.source, item }),
    );
  });
}
