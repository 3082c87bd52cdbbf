import { z } from "zod";
import { comparablePoints, metricShifts, type Point } from "../detect/shifts.js";
import type { Observation } from "../domain/assessment.js";
import { Refusal } from "../domain/errors.js";
import { quantile } from "../domain/statistics.js";
import { clock, figure, listed, quoted } from "../domain/text.js";
import { timestampOrNull, toTimestamp } from "../domain/time.js";
import type { EvidenceReader, Target } from "../gather/reader.js";
import { describeShift } from "../report/anomalies.js";
import { type Sampled, seriesSample } from "../report/samples.js";
import { defineTool } from "../runtime/tool.js";
import { excerpt } from "../safety/redact.js";
import type { MetricSeries, Sourced } from "../sources/ports.js";
import { AT, coverageRemarks, queryArgument, targetArgument } from "./arguments.js";
import { turningTime } from "./trouble.js";

const MAX_ANOMALIES = 20;
const MAX_SERIES = 60;
/** Samples are given for this many series at most, and this many from either side of the turning time. */
const WITH_SAMPLES = { series: 3, each: 6 };

/** `latency{route="/a"}` is the metric `latency`, with the labels `{route="/a"}`. */
const metricOf = (name: string) => name.split("{", 1)[0] ?? name;
export const labelsOf = (name: string): string => name.slice(metricOf(name).length);

function spreadOf(points: Point[]) {
  const values = points.map(({ value }) => value);
  const at = (share: number) => Number(quantile(values, share).toPrecision(4));
  return values.length > 0 ? { median: at(0.5), min: at(0), max: at(1) } : null;
}

const inWords = (spread: ReturnType<typeof spreadOf>): string => {
  if (!spread) return "no sample";
  const { median, min, max } = spread;
  return min === max ? figure(median) : `a median of ${figure(median)} (${figure(min)} to ${figure(max)})`;
};

const evenly = (points: Point[], count: number): Point[] =>
  points.length <= count
    ? points
    : Array.from(
        { length: count },
        (_, index) => points[Math.round((index * (points.length - 1)) / (count - 1))] ?? [],
      ).flat();

/** One series before `since` and from then on. A count of errors comes with that of the requests which have its labels. */
export function readSeries(
  { source, item: series }: Sourced<MetricSeries>,
  all: Sourced<MetricSeries>[],
  { service, window }: Target,
  since: number,
  withSamples = false,
) {
  const sidesOf = (one: MetricSeries) => {
    const { points, perSecond } = comparablePoints(one, window);
    const [before, after] = [points.filter(({ time }) => time <= since), points.filter(({ time }) => time > since)];
    return { points, before, after, label: `${excerpt(one.name, 150)}${perSecond ? " (its gain a second)" : ""}` };
  };
  const { points, before, after, label } = sidesOf(series);
  const isCountOfErrors = series.measure.kind === "errors" && series.measure.form !== "share";
  const requests = all.find(
    ({ item }) => isCountOfErrors && item.measure.of === "requests" && labelsOf(item.name) === labelsOf(series.name),
  );
  const total = requests && sidesOf(requests.item);
  const outOf = total && { name: total.label, before: spreadOf(total.before), since: spreadOf(total.after) };
  const samples = withSamples ? [before, after].flatMap((side) => evenly(side, WITH_SAMPLES.each)) : [];
  const reading = {
    name: series.name,
    before: spreadOf(before),
    since: spreadOf(after),
    ...(outOf && { out_of: outOf }),
    ...(withSamples && { samples: Object.fromEntries(samples.map(({ time, value }) => [toTimestamp(time), value])) }),
  };
  const text = [
    `${service.name}: ${label} had ${inWords(reading.before)} until ${clock(since)}, and ${inWords(reading.since)} since`,
    ...(outOf?.before && outOf.since
      ? [
          `that is out of ${figure(outOf.before.median)}, and then out of ${figure(outOf.since.median)}, in ${outOf.name}`,
        ]
      : []),
    ...(withSamples
      ? [samples.map(({ time, value }) => `${figure(value)} at ${clock(time).slice(0, 8)}`).join(", ")]
      : []),
  ].join("; ");
  const sample = () => seriesSample(series.place, label, points);
  const observation: Observation & Sampled = { kind: "metric", source, time: null, text, sample };
  return { reading, observation };
}

export const getMetricAnomalies = (reader: EvidenceReader) =>
  defineTool({
    name: "get_metric_anomalies",
    description: "Find a service's metrics that shifted around the incident, and list the others.",
    args: {
      service: z.string(),
      metric: z.string().optional().describe("part of a name or label, to read those before and after"),
      at: AT,
    },
    async run(args, context) {
      const wanted = queryArgument(args.metric ?? "").toLowerCase();
      const { target, ...moment } = await targetArgument(reader, args, context);
      const { name } = target.service;
      const { states, items: all } = await reader.items(reader.sources.metrics, target, context);
      const names = listed([...new Set(all.map(({ item }) => excerpt(metricOf(item.name), 60)))], MAX_SERIES);
      const items = all.filter(({ item }) => item.name.toLowerCase().includes(wanted));
      if (items.length === 0 && all.length > 0)
        throw new Refusal("not_found", `No metric of ${name} matches ${quoted(wanted)}; it has ${names}.`);

      const series = items.map(({ item }) => item);
      const shifts = metricShifts(series, target.window).slice(0, MAX_ANOMALIES);
      const shifted = shifts.map((shift) => {
        const { text, sample } = describeShift(name, shift);
        const source = items.find(({ item }) => item.name === shift.metric)?.source ?? "metrics";
        return { metric: shift.metric, source, time: timestampOrNull(shift.onset), text: excerpt(text, 300), sample };
      });
      const since = items.length > 0 ? await turningTime(reader, moment, name, context) : target.window.at;
      const withSamples = wanted !== "" && items.length <= WITH_SAMPLES.series;
      const read = items.slice(0, MAX_SERIES).map((one) => readSeries(one, all, target, since, withSamples));
      const list = all.length > 0 && !wanted ? `Its metrics: ${names}.` : "";
      return {
        result: {
          service: name,
          at: toTimestamp(target.window.at),
          anomalies: shifted.map(({ sample, ...anomaly }) => anomaly),
          since: toTimestamp(since),
          metrics: read.map(({ reading }) => reading),
          omitted: items.length - read.length,
          sources: states,
        },
        observations: [
          ...shifted.map(({ metric, ...shift }) => ({ kind: "metric" as const, ...shift })),
          ...(wanted ? read.map(({ observation }) => observation) : []),
        ],
        remarks: `${coverageRemarks(states, shifts.length, "No metric shifted.")} ${list}`.trim(),
      };
    },
  });
