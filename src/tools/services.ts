import { z } from "zod";
import { metricShifts } from "../detect/shifts.js";
import type { Observation } from "../domain/assessment.js";
import { timestampOrNull, toTimestamp } from "../domain/time.js";
import { readCluster } from "../gather/cluster.js";
import type { EvidenceReader } from "../gather/reader.js";
import { describeShift } from "../report/anomalies.js";
import { observationOf } from "../report/cluster.js";
import { creditOf, recordSample, type Sampled, serviceSample } from "../report/samples.js";
import { defineTool } from "../runtime/tool.js";
import { excerpt } from "../safety/redact.js";
import { mergeReports } from "../sources/changes.js";
import { AT, coverageRemarks, targetArgument } from "./arguments.js";

const MAX_ITEMS = 20;

const withoutKind = ({ kind, sample, ...observation }: Observation & Sampled) => observation;

export const getServiceStatus = (reader: EvidenceReader) =>
  defineTool({
    name: "get_service_status",
    description: "Get a service's status, dependencies and dependents.",
    args: { name: z.string() },
    async run(args, context) {
      const { target, estate } = await targetArgument(reader, { service: args.name }, context, "name");
      const { name, description, owner, status, depends_on } = target.service;
      const all = (await estate()).known.map(({ service }) => service);
      const dependents = all.filter((other) => other.depends_on.includes(name)).map((other) => other.name);
      const { states, of } = await readCluster(reader, { services: [target.service], window: target.window }, context);
      const events = of(target.service)
        .problems.slice(0, MAX_ITEMS)
        .map(({ source, item }) => observationOf(item, source));
      const names = (slugs: string[]) => slugs.join(", ") || "nothing";
      const text = `${name} is ${status ?? "of unknown status"}; it calls ${names(depends_on)}, and is called by ${names(dependents)}`;
      return {
        result: {
          service: { name, description, owner, status, depends_on, dependencies: depends_on, dependents },
          ...(states.length > 0 && { events: events.map(withoutKind), sources: states }),
        },
        observations: [
          {
            kind: "status",
            source: "services",
            time: null,
            text: excerpt(text, 400),
            sample: () => serviceSample(target.service),
          },
          ...events,
        ],
        remarks:
          states.length > 0 ? coverageRemarks(states, events.length, "The platform reports nothing wrong.") : undefined,
      };
    },
  });

export const getMetricAnomalies = (reader: EvidenceReader) =>
  defineTool({
    name: "get_metric_anomalies",
    description: "Find a service's metrics that shifted around the incident.",
    args: { service: z.string(), at: AT },
    async run(args, context) {
      const { target } = await targetArgument(reader, args, context);
      const { states, items } = await reader.items(reader.sources.metrics, target, context);
      const series = items.map(({ item }) => item);
      const anomalies = metricShifts(series, target.window)
        .slice(0, MAX_ITEMS)
        .map((shift) => ({ shift, ...describeShift(target.service.name, shift) }))
        .map(({ shift, text, sample }) => ({
          metric: shift.metric,
          source: items.find(({ item }) => item.name === shift.metric)?.source ?? "metrics",
          time: timestampOrNull(shift.onset),
          text: excerpt(text, 300),
          sample,
        }));
      return {
        result: {
          service: target.service.name,
          at: toTimestamp(target.window.at),
          anomalies: anomalies.map(({ sample, ...anomaly }) => anomaly),
          sources: states,
        },
        observations: anomalies.map(({ metric, ...shift }) => ({ kind: "metric", ...shift })),
        remarks: coverageRemarks(states, anomalies.length, "No metric shifted."),
      };
    },
  });

export const listChanges = (reader: EvidenceReader) =>
  defineTool({
    name: "list_changes",
    description: "List a service's deploys and flags around the incident.",
    args: { service: z.string(), at: AT },
    async run(args, context) {
      const { target } = await targetArgument(reader, args, context);
      const { states, items: reports } = await reader.items(reader.sources.changes, target, context);
      const items = mergeReports(reports);
      const newest = items.toSorted((a, b) => Date.parse(b.item.at) - Date.parse(a.item.at)).slice(0, MAX_ITEMS);
      return {
        result: {
          service: target.service.name,
          at: toTimestamp(target.window.at),
          count: items.length,
          changes: newest.map(({ item }) => item),
          sources: states,
        },
        observations: newest.map(({ source, item }) => {
          const { service, at, summary } = item;
          const side = Date.parse(at) <= target.window.at ? "before" : "after";
          return {
            kind: "change",
            source,
            time: at,
            text: `${service} changed at ${at}, ${side} the alert: ${excerpt(summary, 250)}${creditOf(item)}`,
            sample: () => recordSample(source, item),
          };
        }),
        remarks: coverageRemarks(states, items.length, "No change is recorded."),
      };
    },
  });
