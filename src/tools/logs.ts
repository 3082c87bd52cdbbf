import { z } from "zod";
import { shortened } from "../detect/logs/passages.js";
import { comparePatterns } from "../detect/logs/trends.js";
import { plural } from "../domain/text.js";
import { timestampOrNull, toTimestamp } from "../domain/time.js";
import type { EvidenceReader } from "../gather/reader.js";
import { describePatternChange, entryLine } from "../report/quotes.js";
import { passageSample, patternSample } from "../report/samples.js";
import { defineTool } from "../runtime/tool.js";
import { AT, coverageRemarks, limitArgument, queryArgument, targetArgument } from "./arguments.js";

const MAX_MATCHES = 100;
const MAX_PATTERNS = 20;
const MAX_LINE_LENGTH = 2000;
const MAX_OBSERVATION_LENGTH = 400;

export const searchServiceLogs = (reader: EvidenceReader) =>
  defineTool({
    name: "search_service_logs",
    description: "Get a service's newest log lines, or those that contain query.",
    args: { service: z.string(), query: z.string().optional(), limit: z.int().optional().describe("1 to 100") },
    async run(args, context) {
      const limit = limitArgument(args.limit ?? 20, MAX_MATCHES);
      const query = queryArgument(args.query ?? "").toLowerCase();
      const { target: around } = await targetArgument(reader, args, context);
      // In a run the incident's window matters; outside one, the whole log does.
      const target = context.run
        ? around
        : { ...around, window: { from: 0, at: Date.now(), to: Number.MAX_SAFE_INTEGER } };
      const { states, lines: matches } = await reader.search(target, { query, limit }, context);
      return {
        result: {
          service: target.service.name,
          count: matches.length,
          lines: matches.map(({ raw }) => shortened(raw, MAX_LINE_LENGTH)),
          sources: states,
        },
        observations: matches.map(({ source, time, raw, passage }) => ({
          kind: "log",
          source,
          time: timestampOrNull(time),
          text: entryLine(raw, MAX_OBSERVATION_LENGTH),
          sample: () => passageSample(passage),
        })),
        remarks: coverageRemarks(states, matches.length, "No line matches."),
      };
    },
  });

export const summarizeServiceLogs = (reader: EvidenceReader) =>
  defineTool({
    name: "summarize_service_logs",
    description: "Find what is new, surging or gone in a service's logs.",
    args: { service: z.string(), at: AT },
    async run(args, context) {
      const { target } = await targetArgument(reader, args, context);
      const { states, logs } = await reader.logs(target, context);
      const changed = logs ? comparePatterns(logs.digest, target.window).filter(({ trend }) => trend !== "steady") : [];
      const patterns = changed.slice(0, MAX_PATTERNS).map((change) => ({
        trend: change.trend,
        level: change.stats.level,
        before: change.before,
        during: change.during,
        source: change.stats.sample.source,
        time: timestampOrNull(change.onset),
        text: `${target.service.name}: ${describePatternChange(change)}`,
      }));
      const omitted = changed.length - patterns.length;
      const entries = logs?.digest.entries ?? 0;
      return {
        result: {
          service: target.service.name,
          at: toTimestamp(target.window.at),
          entries,
          patterns,
          omitted,
          sources: states,
        },
        observations: patterns.map(({ source, time, text }, index) => {
          const row = changed[index]?.stats;
          return {
            kind: "log",
            source,
            time,
            text,
            sample: row && logs ? () => patternSample(row, logs.digest) : undefined,
          };
        }),
        remarks: [
          coverageRemarks(states, patterns.length, `Nothing differs in ${plural(entries, "line")}.`),
          omitted > 0 ? `${plural(omitted, "weaker pattern")} left out.` : "",
        ]
          .join(" ")
          .trim(),
      };
    },
  });
