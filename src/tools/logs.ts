import { z } from "zod";
import type { ServiceLogs } from "../detect/evidence.js";
import { presentEpisode } from "../detect/logs/episodes.js";
import { shortened, type Written } from "../detect/logs/passages.js";
import { type LogDigest, type PatternChange, severityOf, soundsLikeTrouble } from "../detect/logs/patterns.js";
import { hasTrace } from "../detect/logs/stack.js";
import { comparePatterns } from "../detect/logs/trends.js";
import type { Observation } from "../domain/assessment.js";
import { Refusal } from "../domain/errors.js";
import type { Slug } from "../domain/ids.js";
import { clock, plural } from "../domain/text.js";
import { HOUR, MINUTE, SECOND, type TimeWindow, timestampOrNull, toTimestamp } from "../domain/time.js";
import type { Match } from "../gather/log-search.js";
import type { EvidenceReader } from "../gather/reader.js";
import { describePatternChange, entryLine } from "../report/quotes.js";
import { passageSample, patternSample, type Sampled } from "../report/samples.js";
import { defineTool } from "../runtime/tool.js";
import { excerpt } from "../safety/redact.js";
import {
  AT,
  choiceArgument,
  coverageRemarks,
  limitArgument,
  queryArgument,
  rangeArgument,
  targetArgument,
} from "./arguments.js";

const MAX_OFFSET = 2000;
const MAX_REPLICAS_NAMED = 12;
const MAX_MATCHES = 100;
const MAX_PATTERNS = 20;
const MAX_LINE_LENGTH = 2000;
const MAX_OBSERVATION_LENGTH = 400;

/** Many programs write no level, and a stack trace or words of failure then stand for one. */
export function isAtLeast(least: "warn" | "error", { level, raw }: Written): boolean {
  if (level === null) return hasTrace(raw) || soundsLikeTrouble(raw.slice(0, 500));
  return level === "error" || level === "fatal" || level === least;
}

function offsetArgument(offset: number): number {
  if (offset >= 0 && offset <= MAX_OFFSET) return offset;
  throw new Refusal("invalid", `offset must be between 0 and ${MAX_OFFSET}, got ${offset}; go further back with to.`);
}

export const lineObservation = (service: Slug, { source, time, raw, passage }: Match): Observation & Sampled => ({
  kind: "log",
  source,
  time: timestampOrNull(time),
  text: `${passage.entry.instance ? `${service} on ${excerpt(passage.entry.instance, 80)}: ` : ""}${entryLine(raw, MAX_OBSERVATION_LENGTH)}`,
  sample: () => passageSample(passage),
});

export const searchServiceLogs = (reader: EvidenceReader) =>
  defineTool({
    name: "search_service_logs",
    description: "Get a service's newest log lines, or those that contain query.",
    args: {
      service: z.string(),
      query: z.string().optional(),
      level: z.string().optional().describe("warn or error, and worse"),
      replica: z.string().optional(),
      from: z.string().optional().describe("ISO time"),
      to: z.string().optional().describe("ISO time"),
      limit: z.int().optional().describe("1 to 100"),
      offset: z.int().optional().describe("lines to skip"),
    },
    async run(args, context) {
      const limit = limitArgument(args.limit ?? 20, MAX_MATCHES);
      const offset = offsetArgument(args.offset ?? 0);
      const query = queryArgument(args.query ?? "").toLowerCase();
      const level = choiceArgument("level", ["warn", "error"], args.level);
      const { target } = await targetArgument(reader, args, context);
      const range = rangeArgument(args, target.window.at);
      const isRanged = range.from !== undefined || range.to !== undefined;
      // In a run the incident's window matters; outside one, the whole log does.
      const usual = context.run ? target.window : { from: 0, at: Date.now(), to: Number.MAX_SAFE_INTEGER };
      const to = range.to ?? Math.max(usual.to, (range.from ?? 0) + HOUR);
      const from = range.from ?? Math.min(usual.from, Math.max(0, to - HOUR));
      // A live source thins a busy log away from `at`, and the newest lines are wanted.
      const window = isRanged ? { from, at: Math.max(from, Math.min(to, Date.now())), to } : usual;

      const replicas = new Set<string>();
      function accepts(entry: Written): boolean {
        const { time, instance } = entry;
        if (instance && replicas.size < MAX_REPLICAS_NAMED) replicas.add(instance);
        if (isRanged && (time === null || time < from || time > to)) return false;
        return (!level || isAtLeast(level, entry)) && (!args.replica || instance === args.replica.trim());
      }
      const search = { query, limit: offset + limit + 1, accepts };
      const { states, lines } = await reader.search({ ...target, window, afresh: isRanged }, search, context);
      const page = lines.slice(offset, offset + limit);
      const writers = page.map(({ passage }) => passage.entry.instance ?? null);
      const hasMore = (shown: number) => lines.length > offset + shown;
      const whose =
        replicas.size > 0 ? `Its replicas include ${[...replicas].join(", ")}.` : "No line names its replica.";
      const note = args.replica && lines.length === 0 ? whose : undefined;
      const newest = lines[0]?.time ?? null;
      return {
        result: {
          service: target.service.name,
          count: page.length,
          lines: page.map(({ raw }) => shortened(raw, MAX_LINE_LENGTH)),
          ...(writers.some(Boolean) && { replicas: writers }),
          // With `to`, lines that are written meanwhile do not shift the pages.
          next: hasMore(limit) ? { offset: offset + limit, ...(newest !== null && { to: toTimestamp(newest) }) } : null,
          ...(note && { note }),
          sources: states,
        },
        observations: page.map((line) => lineObservation(target.service.name, line)),
        remarks: `${coverageRemarks(states, page.length, "No line matches.")} ${note ?? ""}`.trim(),
        howToGoOn: (shown) => (hasMore(shown) ? `(For older lines, add offset ${offset + shown}.)` : ""),
      };
    },
  });

/** An error that stopped before the alert must not pass for one that goes on, nor one that came back for an old one. */
function episodeOf({ stats, severity, onset }: PatternChange, { first, last, step, entries }: LogDigest, at: number) {
  const span = {
    start: first ?? at,
    end: last ?? at,
    step: step * SECOND,
    entries,
    growthAt: () => 1,
    workedBefore: () => 1,
  };
  const episode = severity === "routine" ? null : presentEpisode(stats, span, at, 0);
  if (!episode) return { words: "", isPast: false };
  const isPast = episode.ended && episode.last < at - MINUTE;
  const cameBack = onset !== null && episode.first - onset > MINUTE / 2;
  const period = `from ${clock(episode.first).slice(0, 8)} to ${clock(episode.last)}`;
  if (cameBack) return { words: ` (after a pause, ${plural(episode.count, "time")} ${period})`, isPast };
  return { words: episode.ended && stats.count > 1 ? ` (until ${clock(stats.last ?? episode.last)})` : "", isPast };
}

/** The patterns that differ, those that were there at the alert first. */
function changedPatterns(window: TimeWindow, { digest, requestRows, troubles }: ServiceLogs) {
  // A pattern masks the status, so a 404 could stand as the sample of a flood of 502s.
  const failed = new Set(requestRows.filter(({ level, pattern }) => severityOf(level, pattern) === "error"));
  const byStatus = troubles.flatMap(({ served, stats }) => (served ? stats : []));
  const patterns = [...digest.patterns.filter((row) => !failed.has(row)), ...byStatus];
  return comparePatterns({ ...digest, patterns }, window)
    .filter(({ trend }) => trend !== "steady")
    .map((change) => ({ change, digest, ...episodeOf(change, digest, window.at) }))
    .sort((a, b) => b.change.score / (b.isPast ? 4 : 1) - a.change.score / (a.isPast ? 4 : 1));
}

export const summarizeServiceLogs = (reader: EvidenceReader) =>
  defineTool({
    name: "summarize_service_logs",
    description: "Find what is new, surging or gone in a service's logs.",
    args: { service: z.string(), at: AT },
    async run(args, context) {
      const { target } = await targetArgument(reader, args, context);
      const { name } = target.service;
      const { states, logs } = await reader.logs(target, context);
      const changed = logs ? changedPatterns(target.window, logs) : [];
      const shown = changed.slice(0, MAX_PATTERNS).map(({ change, digest, words }) => {
        const observation: Observation & Sampled = {
          kind: "log",
          source: change.stats.sample.source,
          time: timestampOrNull(change.onset),
          text: `${name}: ${describePatternChange(change)}${words}`,
          sample: () => patternSample(change.stats, digest),
        };
        return { change, observation };
      });
      const patterns = shown.map(
        ({ change: { trend, stats, before, during }, observation: { source, time, text } }) => ({
          trend,
          level: stats.level,
          before,
          during,
          source,
          time,
          text,
        }),
      );
      const omitted = changed.length - patterns.length;
      const entries = logs?.digest.entries ?? 0;
      return {
        result: { service: name, at: toTimestamp(target.window.at), entries, patterns, omitted, sources: states },
        observations: shown.map(({ observation }) => observation),
        remarks: [
          coverageRemarks(states, patterns.length, `Nothing differs in ${plural(entries, "line")}.`),
          omitted > 0 ? `${plural(omitted, "weaker pattern")} left out.` : "",
        ]
          .join(" ")
          .trim(),
      };
    },
  });
