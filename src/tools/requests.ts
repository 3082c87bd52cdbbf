import { z } from "zod";
import type { Written } from "../detect/logs/passages.js";
import { timingIn } from "../detect/logs/timings.js";
import { servedRequestIn } from "../detect/logs/troubles.js";
import type { Observation } from "../domain/assessment.js";
import { Refusal } from "../domain/errors.js";
import { detached, plural, quoted } from "../domain/text.js";
import { MINUTE, toTimestamp, windowAround } from "../domain/time.js";
import type { EvidenceReader, Target } from "../gather/reader.js";
import { defineTool, type ToolContext } from "../runtime/tool.js";
import { excerpt, redact } from "../safety/redact.js";
import { MASK } from "../safety/secrets.js";
import { showsRequests } from "../sources/measures.js";
import type { MetricSeries, Sourced, Span } from "../sources/ports.js";
import { coverageRemarks, type Moment, rangeArgument, targetArgument } from "./arguments.js";
import { isAtLeast } from "./logs.js";
import { labelsOf, readSeries } from "./metrics.js";
import { type Event, MAX_GROUPS, OTHERS, Split } from "./split.js";
import { turningTime } from "./trouble.js";

/** A service's failures and delays by replica, route or any field, each with the total that it is a part of. */

/** Of each way of splitting. */
const MAX_SHOWN = 12;

/** Where a proxy sent a request: a named field, HAProxy's `backend/server`, or the address that Traefik writes last. */
const UPSTREAM =
  /\b(?:upstream(?:_addr|_host)?|ServiceURL)"?[=:] ?"?([^\s",]{2,100})| ([\w.-]{1,60}\/[\w.<>-]{1,60}) (?:-?\d{1,9}\/){4}|@\w{1,20}" "(https?:[^\s"]{1,100})"/;

/** Reads a field of a JSON or `key=value` entry. Apart from its name a secret would not be known as one, so it is masked here. */
function fieldReader(field: string): (entry: Written) => string | undefined {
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
  return ({ raw }) => {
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

interface Stretch {
  from: number;
  to: number;
}

/** What is counted, and what must be read for that. A time outside the incident's window gets a window of its own. */
async function stretchArgument(
  reader: EvidenceReader,
  args: { from?: string; to?: string },
  { target, ...moment }: Moment & { target: Target },
  context: ToolContext,
): Promise<{ target: Target; stretch: Stretch }> {
  const { window } = target;
  const { from, to } = rangeArgument(args, window.at);
  if ([from, to].some((time) => time !== undefined && (time < window.from || time > window.to))) {
    const around = windowAround(from ?? (to ?? 0) - 5 * MINUTE);
    const stretch = { from: around.at, to: to ?? around.to };
    return { target: { ...target, window: { ...around, to: stretch.to }, afresh: true }, stretch };
  }
  const start = from ?? (await turningTime(reader, moment, target.service.name, context));
  if (to !== undefined && to < start)
    throw new Refusal("invalid", `to is before the onset, ${toTimestamp(start)}; give from too.`);
  return { target, stretch: { from: start, to: to ?? window.to } };
}

function splitSpans(spans: Sourced<Span>[], service: string, stretch: Stretch): Split {
  const split = new Split("span", "trace", stretch);
  for (const { item } of spans.filter((span) => span.item.service === service)) {
    const timing = { ms: item.durationMs, guessedUnit: null };
    const event: Event = { time: item.time, outcome: item.failure ? "failed" : "ok", isError: false, timing };
    split.add(item.callee ? `${item.name} to ${item.callee}` : item.name, event);
  }
  return split;
}

/** The series of errors and latency that have the label, those that moved most first. */
function splitSeries(all: Sourced<MetricSeries>[], by: string | undefined, target: Target, { from, to }: Stretch) {
  const hasLabel = ({ name, instance }: MetricSeries) =>
    by === "replica" ? instance !== undefined : labelsOf(name).includes(`${by ?? ""}=`);
  const movement = ({ reading: { before, since } }: ReturnType<typeof readSeries>) =>
    before && since
      ? Math.abs(since.median - before.median) / (Math.abs(since.median) + Math.abs(before.median) || 1)
      : 0.5;
  return all
    .filter(({ item }) => showsRequests(item) && hasLabel(item))
    .map((one) => readSeries(one, all, { ...target, window: { ...target.window, to } }, from))
    .sort((a, b) => movement(b) - movement(a))
    .map(({ observation }) => observation);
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
      const groupings = (by === undefined ? ["replica", "upstream", "route"] : [by]).map((name) => ({
        name,
        groupOf: GROUPINGS.get(name) ?? fieldReader(name),
      }));
      const asked = await targetArgument(reader, args, context);
      const { target, stretch } = await stretchArgument(reader, args, asked, context);
      const { name } = target.service;

      const whole = new Split("in", "log", stretch);
      const ofLogs = groupings.map(({ name, groupOf }) => ({ split: new Split(name, "log", stretch), groupOf }));
      const [logStates, metrics, { spans }] = await Promise.all([
        reader.scan(target, context, (entry) => {
          const served = servedRequestIn(entry.raw);
          const event = eventOf(entry, served);
          if (!event) return;
          whole.add("all", event);
          for (const { split, groupOf } of ofLogs) split.add(groupOf(entry, served), event);
        }),
        reader.items(reader.sources.metrics, target, context),
        !target.afresh && (by ?? "route") === "route" ? asked.estate() : { spans: [] },
      ]);

      const logSource = logStates.find(({ status }) => status !== "empty")?.name ?? `logs/${name}`;
      const observe = (split: Split) =>
        split.worstFirst().map(
          (group): Observation => ({
            kind: split.kind,
            source: split.kind === "log" ? logSource : (spans[0]?.source ?? "traces"),
            time: toTimestamp(stretch.from),
            text: `${name}: ${split.by} ${excerpt(group.name, 100)}, ${group.since}; before that, ${group.before}`,
          }),
        );
      const lists = [
        ...ofLogs.map(({ split }) => observe(split)),
        observe(splitSpans(spans, name, stretch)),
        splitSeries(metrics.items, by, target, stretch),
      ];
      // The lists take turns, so that the whole, cut at any length, has the worst of each.
      const parts = Array.from({ length: MAX_SHOWN }, (_, rank) => lists.flatMap((list) => list[rank] ?? [])).flat();
      const observations = [...observe(whole), ...parts];
      const omitted = lists.flat().length - parts.length;
      const note =
        parts.length > 0 ? "" : `Nothing that was read tells ${name}'s requests apart by ${by ?? "replica or route"}.`;
      const states = [...logStates, ...metrics.states];
      const more = omitted > 0 ? `${plural(omitted, "healthier group")} left out.` : "";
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
        remarks: [coverageRemarks(states, 1, ""), note, more].join(" ").trim(),
      };
    },
  });
