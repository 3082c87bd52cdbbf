import { z } from "zod";
import type { Written } from "../detect/logs/passages.js";
import { type Timing, timingIn } from "../detect/logs/timings.js";
import { servedRequestIn } from "../detect/logs/troubles.js";
import type { Observation } from "../domain/assessment.js";
import { Refusal } from "../domain/errors.js";
import { sum } from "../domain/statistics.js";
import { clock, detached, figure, plural, quoted } from "../domain/text.js";
import { MINUTE, toTimestamp, windowAround } from "../domain/time.js";
import type { EvidenceReader } from "../gather/reader.js";
import { defineTool } from "../runtime/tool.js";
import { excerpt, redact } from "../safety/redact.js";
import { MASK } from "../safety/secrets.js";
import { showsRequests } from "../sources/measures.js";
import type { MetricSeries } from "../sources/ports.js";
import { coverageRemarks, rangeArgument, targetArgument } from "./arguments.js";
import { isAtLeast } from "./logs.js";
import { labelsOf, readSeries } from "./metrics.js";
import { turningTime } from "./trouble.js";

/** A service's failures and delays by replica, route or any field, each with the total that it is a part of. */

const MAX_GROUPS = 200;
const MAX_SHOWN = { groups: 12, series: 24 };
const OTHERS = "(others)";

/** A log entry or a span. */
interface Event {
  time: number;
  /** Null for a log entry that records no request. */
  outcome: "ok" | "refused" | "failed" | null;
  isError: boolean;
  timing: Timing | null;
}

/** What one group did in one stretch of time. */
class Tally {
  requests = 0;
  failed = 0;
  refused = 0;
  lines = 0;
  errors = 0;
  #first = Number.POSITIVE_INFINITY;
  #last = 0;
  /** Counts by duration, two digits of which bound the memory. A query's time must not mix with the requests'. */
  readonly #durations = { requests: new Map<number, number>(), lines: new Map<number, number>() };
  #guessedUnit: number | null = null;

  add({ time, outcome, isError, timing }: Event): void {
    this.#first = Math.min(this.#first, time);
    this.#last = Math.max(this.#last, time);
    const kind = outcome ? "requests" : "lines";
    this[kind]++;
    if (outcome === "failed" || outcome === "refused") this[outcome]++;
    if (isError) this.errors++;
    if (!timing) return;
    const ms = Number(timing.ms.toPrecision(2));
    this.#durations[kind].set(ms, (this.#durations[kind].get(ms) ?? 0) + 1);
    if (outcome || this.requests === 0) this.#guessedUnit = timing.guessedUnit;
  }

  msAt(share: number): number | null {
    const durations = this.#durations[this.requests > 0 ? "requests" : "lines"];
    let left = share * sum([...durations.values()]);
    for (const [ms, count] of [...durations].sort(([a], [b]) => a - b)) {
      left -= count;
      if (left <= 0) return ms;
    }
    return null;
  }

  get badShare(): number {
    return (
      this.failed / (this.requests || 1) + this.refused / (2 * this.requests || 1) + this.errors / (this.lines + 10)
    );
  }

  toString(): string {
    const { requests, failed, refused, lines, errors } = this;
    if (requests + lines === 0) return "nothing";
    const [median, high] = [this.msAt(0.5), this.msAt(0.95)];
    const unit = this.#guessedUnit;
    const time = (ms: number) => (unit === null ? `${figure(ms)} ms` : figure(ms / unit));
    const parts = [
      requests > 0 && `${failed} of ${plural(requests, "request")} failed`,
      refused > 0 && `${refused} got a 4xx`,
      median !== null &&
        high !== null &&
        `median ${time(median)}, p95 ${time(high)}${unit === null ? "" : " (the log gives no unit)"}`,
      (requests > 0 ? errors : lines) > 0 &&
        `${errors} of ${plural(lines, requests > 0 ? "other line" : "line")} were errors`,
    ];
    return `from ${clock(this.#first).slice(0, 8)} to ${clock(this.#last)}, ${parts.filter(Boolean).join(", ")}`;
  }
}

interface Group {
  name: string;
  before: Tally;
  since: Tally;
}

/** How much worse a group has become. One that has fallen silent counts as failing. */
function decline({ before, since }: Group): number {
  const events = since.requests + since.lines;
  if (events === 0) return Math.min(0.5, (before.requests + before.lines) / 1000);
  const slowing = Math.log10(((since.msAt(0.5) ?? 0) + 10) / ((before.msAt(0.5) ?? since.msAt(0.5) ?? 0) + 10));
  return (since.badShare - before.badShare + Math.max(0, slowing) / 2) * Math.min(1, events / 5);
}

/** One way of splitting the events. */
class Split {
  readonly #groups = new Map<string, Group>();

  constructor(
    readonly by: string,
    readonly kind: Observation["kind"],
    private readonly stretch: { from: number; to: number },
  ) {}

  add(given: string | null | undefined, event: Event): void {
    if (!given || event.time > this.stretch.to) return;
    const name = this.#groups.has(given) || this.#groups.size < MAX_GROUPS ? given : OTHERS;
    const group = this.#groups.get(name) ?? { name: detached(name), before: new Tally(), since: new Tally() };
    this.#groups.set(group.name, group);
    (event.time < this.stretch.from ? group.before : group.since).add(event);
  }

  worstFirst(): Group[] {
    const scored = [...this.#groups.values()].map((group) => ({ group, score: decline(group) }));
    return scored.sort((a, b) => b.score - a.score).map(({ group }) => group);
  }
}

/** Where a proxy sent a request: a named field, HAProxy's `backend/server`, or the address that Traefik writes last. */
const UPSTREAM =
  /\b(?:upstream(?:_addr|_host)?|ServiceURL)"?[=:] ?"?([^\s",]{2,100})| ([\w.-]{1,60}\/[\w.<>-]{1,60}) (?:-?\d{1,9}\/){4}|@\w{1,20}" "(https?:[^\s"]{1,100})"/;

/** Reads a field of a JSON or `key=value` entry. Apart from its name a secret would not be known as one, so it is masked here. */
function fieldReader(field: string): (raw: string) => string | undefined {
  if (!/^[\w.-]{1,60}$/.test(field))
    throw new Refusal(
      "invalid",
      `by must be replica, route, status, upstream or a field's name; got ${quoted(field)}.`,
    );
  const shape = new RegExp(
    String.raw`(?<![\w.-])${field.replaceAll(".", "\\.")}"?[=:] ?(?:"([^"]{0,200})|([^\s",;}]{1,200}))`,
  );
  const valueIn = (text: string) => shape.exec(text)?.slice(1).join("");
  const shown = new Map<string, string>();
  return (raw) => {
    const value = valueIn(raw);
    if (!value) return undefined;
    if (!shown.has(value) && shown.size < MAX_GROUPS)
      shown.set(detached(value), detached(valueIn(redact(raw)) ?? MASK));
    return shown.get(value) ?? OTHERS;
  };
}

type Served = ReturnType<typeof servedRequestIn>;

const GROUPINGS = new Map<string, (entry: Written, served: Served) => string | undefined>([
  ["replica", ({ instance }) => instance],
  ["upstream", ({ raw }, served) => (served ? UPSTREAM.exec(raw)?.slice(1).join("") : undefined)],
  ["route", (_entry, served) => served?.route],
  ["status", (_entry, served) => served?.status.toString()],
]);

function eventOf(entry: Written, served: Served): Event | null {
  const { time, raw } = entry;
  const outcome = served && (served.status >= 500 ? "failed" : served.status >= 400 ? "refused" : "ok");
  return time === null ? null : { time, outcome, isError: !served && isAtLeast("error", entry), timing: timingIn(raw) };
}

export const splitRequests = (reader: EvidenceReader) =>
  defineTool({
    name: "split_requests",
    description:
      "Split a service's failures and latency by replica and route, with totals, before and since the onset.",
    args: {
      service: z.string(),
      by: z.string().optional().describe("replica, route, status, upstream, or a log field or metric label"),
      from: z.string().optional().describe("ISO time; default: the onset"),
      to: z.string().optional(),
    },
    async run(args, context) {
      const by = args.by?.trim();
      const field = by !== undefined && !GROUPINGS.has(by) ? fieldReader(by) : null;
      const { target: usual, ...moment } = await targetArgument(reader, args, context);
      const { name } = usual.service;
      const range = rangeArgument(args, usual.window.at);
      const isInside = (time: number | undefined) =>
        time === undefined || (time >= usual.window.from && time <= usual.window.to);
      const other = isInside(range.from) && isInside(range.to) ? null : windowAround(range.from ?? range.to ?? 0);
      const window = { ...(other ?? usual.window), ...(range.to !== undefined && { to: range.to }) };
      const target = other
        ? { ...usual, window: { ...window, at: Math.min(window.at, window.to) }, afresh: true }
        : usual;
      const onset = other ? other.at - 5 * MINUTE : await turningTime(reader, moment, name, context);
      const stretch = { from: range.from ?? onset, to: window.to };
      if (stretch.from > stretch.to)
        throw new Refusal("invalid", `to is before the onset, ${toTimestamp(onset)}; give from too.`);

      const whole = new Split("in", "log", stretch);
      const ofLogs = (by === undefined ? ["replica", "upstream", "route"] : [by]).map(
        (one) => new Split(one, "log", stretch),
      );
      const [logStates, metrics, { spans }] = await Promise.all([
        reader.scan(target, context, (entry) => {
          const served = servedRequestIn(entry.raw);
          const event = eventOf(entry, served);
          if (!event) return;
          whole.add("all", event);
          for (const split of ofLogs)
            split.add(field ? field(entry.raw) : GROUPINGS.get(split.by)?.(entry, served), event);
        }),
        reader.items(reader.sources.metrics, target, context),
        other || (by ?? "route") !== "route" ? { spans: [] } : moment.estate(),
      ]);
      const ofSpans = new Split("span", "trace", stretch);
      for (const { item: span } of spans.filter(({ item }) => item.service === name)) {
        const event: Event = {
          time: span.time,
          outcome: span.failure ? "failed" : "ok",
          isError: false,
          timing: { ms: span.durationMs, guessedUnit: null },
        };
        ofSpans.add(span.callee ? `${span.name} to ${span.callee}` : span.name, event);
      }

      const splits = [whole, ...ofLogs, ofSpans].map((split) => ({ split, groups: split.worstFirst() }));
      // The splits take turns, so that a list cut at any length has the worst of each.
      const rows = Array.from({ length: MAX_SHOWN.groups }, (_, rank) =>
        splits.flatMap(({ split, groups }) => groups.slice(rank, rank + 1).map((group) => ({ split, group }))),
      ).flat();
      const logSource = logStates.find(({ status }) => status !== "empty")?.name ?? `logs/${name}`;
      const counted = rows.map(
        ({ split: { by, kind }, group }): Observation => ({
          kind,
          source: kind === "log" ? logSource : (spans[0]?.source ?? "traces"),
          time: toTimestamp(stretch.from),
          text: `${name}: ${by} ${excerpt(group.name, 100)}, ${group.since}; before that, ${group.before}`,
        }),
      );
      const isWanted = ({ name }: MetricSeries) =>
        by === "replica"
          ? /(?:instance|pod)=/.test(name)
          : by
            ? labelsOf(name).includes(`${by}=`)
            : labelsOf(name) !== "";
      const measured = metrics.items
        .filter(({ item }) => showsRequests(item) && isWanted(item))
        .slice(0, MAX_SHOWN.series)
        .map((one) => readSeries(one, metrics.items, { ...target, window }, stretch.from).observation);

      const observations = [...counted, ...measured];
      const isSplit = counted.some((_, index) => rows[index]?.split !== whole) || measured.length > 0;
      const note = isSplit
        ? ""
        : `Nothing that was read tells ${name}'s requests apart by ${by ?? "replica or route"}.`;
      const omitted = sum(splits.map(({ groups }) => groups.length)) - rows.length;
      const states = [...logStates, ...metrics.states];
      return {
        result: {
          service: name,
          from: toTimestamp(stretch.from),
          groups: observations.map(({ source, text }) => ({ source, text })),
          omitted,
          ...(note && { note }),
          sources: states,
        },
        observations,
        remarks: [
          coverageRemarks(states, 1, ""),
          note,
          omitted > 0 ? `${plural(omitted, "better group")} left out.` : "",
        ]
          .join(" ")
          .trim(),
      };
    },
  });
