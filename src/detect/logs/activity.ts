import { sum } from "../../domain/statistics.js";
import { detached } from "../../domain/text.js";
import { SECOND } from "../../domain/time.js";
import type { LogEntry } from "../../sources/ports.js";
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
  /** A balancer's requests by where it sent them, which is then their `instance`. */
  upstreams: Writer[];
  /** The most common pattern that tells how long something took. */
  timedWork: PatternStats | null;
  /** For the patterns of trouble, and the rare ones. Empty if the log is too varied to keep them all. */
  authors: Map<PatternStats, Authors>;
}

const MAX_WRITERS = 200;
const MAX_CELLS = 200_000;
const MAX_TIMED = 12;

const startOf = (time: number) => time - (time % INTERVAL);

const UPSTREAMS = [
  /\b(?:via|upstream(?:_?addr(?:ess)?|_host)?|backend_?(?:addr|server|host)|server|pod|ServiceAddr)"?[=:] ?"?(?:https?:\/\/)?([\w.:-]{2,100})/i,
  // HAProxy, before its timers
  / [\w.-]{1,100}\/([\w.-]{1,100}) -?\d{1,9}\/-?\d{1,9}\//,
  // Traefik, Envoy and ingress-nginx, after the common log's fields
  /" \d{3} .{0,1000} "?(?:https?:\/\/)?([\w.-]{1,100}:\d{2,5})(?:"| |$)/,
];

/** Where a balancer's entry says that it sent the request. */
export function upstreamIn(raw: string): string | undefined {
  const text = raw.slice(0, 2000);
  for (const form of UPSTREAMS) {
    const upstream = form.exec(text)?.[1];
    if (upstream) return upstream;
  }
  return undefined;
}

/** What the entries of one pattern tell. */
export interface Telling {
  isRequest: boolean;
  /** How long its work took, whether that went well or ill. */
  isTimed: boolean;
  isBalanced: boolean;
}

function tally(
  writers: Map<string | undefined, Writer>,
  instance: string | undefined,
  entry: LogEntry,
  source: string,
  tells: Telling,
): void {
  const { time, raw, node } = entry;
  if (time === null) return;
  let writer = writers.get(instance);
  if (!writer) {
    if (writers.size >= MAX_WRITERS) return;
    const named = { instance: instance && detached(instance), node: node && detached(node) };
    writer = { ...named, source, first: time, last: time, intervals: new Map() };
    writers.set(writer.instance, writer);
  }
  if (time < writer.first) writer.first = time;
  if (time > writer.last) writer.last = time;
  const start = startOf(time);
  let interval = writer.intervals.get(start);
  if (!interval) {
    interval = { time, requests: 0, took: { requests: [], other: [] } };
    writer.intervals.set(start, interval);
  }
  if (tells.isRequest) interval.requests++;
  const took = tells.isRequest ? interval.took.requests : interval.took.other;
  const milliseconds = tells.isTimed && took.length < MAX_TIMED ? millisecondsIn(raw) : null;
  if (milliseconds !== null) took.push(milliseconds);
}

export class ActivityTable {
  readonly #writers = new Map<string | undefined, Writer>();
  readonly #upstreams = new Map<string | undefined, Writer>();
  readonly #authors = new Map<PatternStats, Authors>();
  #timedWork: PatternStats | null = null;
  #cells = 0;

  add(entry: LogEntry, row: PatternStats, source: string, tells: Telling): void {
    tally(this.#writers, entry.instance, entry, source, tells);
    const upstream = tells.isBalanced ? upstreamIn(entry.raw) : undefined;
    if (upstream) tally(this.#upstreams, upstream, entry, source, tells);
    if (tells.isTimed && row.count > (this.#timedWork?.count ?? 0)) this.#timedWork = row;
  }

  /** Notes which replica wrote an entry of `row`. */
  credit({ instance, time }: LogEntry, row: PatternStats): void {
    const name = this.#writers.get(instance)?.instance;
    if (name === undefined || time === null || this.#cells > MAX_CELLS) return;
    const authors: Authors = this.#authors.get(row) ?? new Map();
    const counts = authors.get(name) ?? new Map<number, number>();
    const lines = counts.get(startOf(time)) ?? 0;
    if (lines === 0) this.#cells++;
    this.#authors.set(row, authors.set(name, counts.set(startOf(time), lines + 1)));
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
    return {
      writers: [...this.#writers.values()],
      upstreams: [...this.#upstreams.values()],
      timedWork: this.#timedWork,
      authors,
    };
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
