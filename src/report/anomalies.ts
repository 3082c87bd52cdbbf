import type { Change } from "../detect/changes.js";
import type { Anomaly } from "../detect/detect.js";
import type { ErrorLines } from "../detect/errors.js";
import type { ComparedLog, LoggedError } from "../detect/evidence.js";
import { countBetween, type PatternStats } from "../detect/logs/patterns.js";
import type { ProcessEvent } from "../detect/process.js";
import type { MetricShift, Point } from "../detect/shifts.js";
import type { MissingStep } from "../detect/steps.js";
import { gapOf, isOrigin, type TraceAnomaly } from "../detect/traces.js";
import type { Chart, Observation } from "../domain/assessment.js";
import { highest, median } from "../domain/statistics.js";
import { clock, duration, figure, plural } from "../domain/text.js";
import { looksLikeOrders } from "../safety/injection.js";
import { excerpt } from "../safety/redact.js";
import { describeProblem } from "./cluster.js";
import { quotation, quotedAt } from "./quotes.js";
import {
  countChart,
  creditOf,
  endOfLogSample,
  type MakeSample,
  patternSample,
  recordSample,
  seriesChart,
  seriesSample,
  serviceSample,
  traceSample,
} from "./samples.js";

/** An anomaly in words. They quote or count what a source holds, and infer nothing. */
export interface Description {
  kind: Observation["kind"];
  /** The line of evidence. */
  text: string;
  /** The same in short, as a clause for the hypothesis: "orders logged “…”". */
  clause: string;
  /** What to look at, before the checks for the way in which the suspect fails. */
  steps?: string[];
  chart?: Chart | null;
  /** What lies behind it, for a person to check. */
  sample: MakeSample;
}

const ofPattern = (row: PatternStats, { digest }: ComparedLog, text: string, clause: string): Description => ({
  kind: "log",
  text,
  clause,
  chart: countChart(row, digest),
  sample: () => patternSample(row, digest),
});

const period = (first: number, last: number) =>
  clock(first) === clock(last) ? `at ${clock(first)}` : `from ${clock(first).slice(0, 8)} to ${clock(last)}`;

function countOf({ episode, stats, atEnd }: LoggedError): string {
  if (!episode) return `${plural(stats.count, "line")} like it, with no times${atEnd ? ", at the end of the log" : ""}`;
  const { first, last, count, earlier, compared } = episode;
  if (stats.count === 1) return "the only line like it";
  const before =
    earlier > 0 ? `, ${earlier.toLocaleString("en-US")} before that` : compared ? ", none before that" : "";
  return `${plural(count, "line")} like it ${period(first, last)}${before}`;
}

function ofErrors({ service, error, log, instance, byReplica, readsLikeOrders }: ErrorLines): Description {
  const { stats, frame, detail, served, mechanism, wordedAt } = error;
  const thrownAt = frame && mechanism?.thrown ? ` at ${excerpt(frame.place, 80)}` : "";
  const more = detail ? `, adding “${excerpt(detail, 120)}”` : "";
  const byInstance = instance
    ? `; ${byReplica.get(instance)?.toLocaleString("en-US") ?? "those"} by ${excerpt(instance, 100)}`
    : "";
  const text = `${quotedAt(service, stats.sample, wordedAt)}${more} (${countOf(error)}${byInstance})`;
  const clause = readsLikeOrders
    ? "logged a line that reads like orders to a model"
    : served && (!mechanism || mechanism.name === "server-error")
      ? `answered ${excerpt(served.route, 80)} with ${served.status}`
      : `logged ${quotation(stats.sample, 170, wordedAt)}${thrownAt}${more}`;
  return ofPattern(stats, log, text, `${service} ${clause}`);
}

function ofProcess({ service, row, log, error, starts, ended }: ProcessEvent): Description {
  const text = quotedAt(service, row.sample, error?.wordedAt);
  if (error)
    return ofPattern(row, log, text, `${service} logged ${quotation(row.sample, 170, error.wordedAt)} while starting`);
  const logged = `${service} logged ${quotation(row.sample)}`;
  if (!starts)
    return ofPattern(row, log, text, `${logged}${ended === null ? "" : `, and no work until ${clock(ended)}`}`);
  const [first = 0, last = 0] = [starts[0], starts.at(-1)];
  const count =
    starts.length > 1 ? ` (${plural(countBetween([row], first, last), "line")} like it ${period(first, last)})` : "";
  return ofPattern(row, log, text + count, logged + count);
}

function ofMissingStep({ service, log, missing, step, count, before, since }: MissingStep): Description {
  const line = quotation(missing.sample, 80);
  const other = `${step.service === service ? "" : `${step.service}'s `}${quotation(step.row.sample, 70)}`;
  const habit = missing === step.row ? "came twice running" : `followed ${other}`;
  const text = `${service}: ${line} ${habit} in ${count} of ${before} requests, but in none of ${since} since ${clock(step.time)}`;
  return ofPattern(missing, log, text, `${service}'s requests no longer log ${line}`);
}

function ofChange(change: Change): Description {
  const { service, source, began } = change;
  if (change.by !== "record") {
    const { row, log } = change;
    const logged = ofPattern(row, log, quotedAt(service, row.sample), `${service} logged ${quotation(row.sample)}`);
    return { ...logged, kind: "change", chart: null };
  }
  const { kind, summary } = change.record;
  return {
    kind: "change",
    text: `${service} was changed${kind ? ` (${excerpt(kind, 20)})` : ""} at ${clock(began)}: ${excerpt(summary, 180)}${creditOf(change.record)}`,
    clause: `${service} was changed (“${excerpt(summary, 120)}”)`,
    sample: () => recordSample(source, { ...change.record, service }),
  };
}

/** A series from an alert is named `AlertName: expression`, and PromQL is no subject for a sentence. */
function subjectOf(name: string): string {
  const [, alert] = /^([\w.-]+): /.exec(name) ?? [];
  if (alert) return `the measure behind ${excerpt(alert, 80)}`;
  return /\w\(.*[[{(]/.test(name) ? "the alert's measure" : excerpt(name, 100);
}

const PEERS = { stayed: "; the other replicas stayed as they were", moved: "; other replicas moved with it" };

/** A log gives no samples to quote, only typical figures. */
function ofLoggedShift(service: string, shift: MetricShift): Description {
  const { kind, instance, loggedBy, peers, points, onset, ended, usual, level } = shift;
  const who = instance ? excerpt(instance, 100) : service;
  const last = points.findLast(({ time }) => time < (ended ?? Number.POSITIVE_INFINITY))?.time ?? onset;
  const clause =
    kind === "latency"
      ? `${loggedBy === service ? `${who} logged that its work` : `${loggedBy} logged that calls to ${who}`} took about ${duration(level)}, against ${duration(usual)} before`
      : `${loggedBy === service ? who : loggedBy} logged about ${figure(level, 2)} requests a second${loggedBy === service ? "" : ` to ${who}`}, against ${figure(usual, 2)} before`;
  const label = kind === "latency" ? "Milliseconds taken, by the log" : "Requests a second, by the log";
  return {
    kind: "log",
    text: `${clause}, ${period(onset, last)}${peers ? PEERS[peers] : ""}`,
    clause,
    chart: seriesChart(points),
    sample: () => seriesSample(undefined, label, points, [onset]),
  };
}

function ofEndedWork(anomaly: Anomaly & { type: "work-ends" }): Description {
  const { service, began, others } = anomaly;
  const span = `after ${clock(began)}, up to ${clock(others)}`;
  if ("row" in anomaly) {
    const clause = `${service} has not logged ${quotation(anomaly.row.sample, 80)} or the like since ${clock(began)}`;
    return ofPattern(anomaly.row, anomaly.log, `${clause}, though it did all the time before`, clause);
  }
  if ("series" in anomaly) {
    const { series, points } = anomaly;
    const stood = `${subjectOf(series.name)} stayed at zero ${span}`;
    const sample = () => seriesSample(series.place, series.name, points, [began]);
    return {
      kind: "metric",
      text: `For ${service}, ${stood}`,
      clause: `${service}'s ${stood}`,
      chart: seriesChart(points),
      sample,
    };
  }
  const clause = `${excerpt(anomaly.instance, 100)} logged nothing after ${clock(began)}`;
  return {
    kind: "log",
    text: `${clause}, while other replicas of ${service} go on until ${clock(others)}`,
    clause,
    sample: () => endOfLogSample(anomaly.log.digest),
  };
}

/** Every value in these words is a sample, and stands beside its own time. */
export function describeShift(service: string, shift: MetricShift): Description {
  const { metric, points, direction, onset, ended, usual, level, perSecond, place, isYoung, peers } = shift;
  const sign = direction === "rose" ? 1 : -1;
  const from = points.findLast(({ time, value }) => time < onset && sign * value <= sign * usual);
  const to = points.find(({ time, value }) => time >= onset && sign * value >= sign * level);
  const after = ended === null ? points.at(-1) : points.find(({ time }) => time === ended);
  const digits = figure(from?.value ?? usual) === figure(to?.value ?? level) ? 5 : 3;
  const reading = (point: Point | undefined) =>
    point ? `${figure(point.value, digits)}${perSecond ? " a second" : ""} at ${clock(point.time)}` : "another level";
  const movement = isYoung
    ? `${subjectOf(metric)} was ${reading(to)}, far above the replicas before it`
    : `${subjectOf(metric)} ${direction} from ${reading(from)} to ${reading(to)}`;
  const since =
    ended !== null
      ? `, and then was ${reading(after)}`
      : `${after === to ? "" : `, and was ${reading(after)}`}, the last sample read`;
  const quoted = [from, to, after].flatMap((point) => point?.time ?? []);
  return {
    kind: "metric",
    text: `${service}: ${movement}${since}${peers ? PEERS[peers] : ""}`,
    clause: movement.startsWith("the ") ? movement : `${service}'s ${movement}`,
    chart: seriesChart(points),
    sample: () => seriesSample(place, perSecond ? `${metric}, its gain a second` : metric, points, quoted),
  };
}

/** Whoever can send a request can often choose a span's name or its error. */
const quote = (text: string, max: number) =>
  looksLikeOrders(text) ? "(text that reads like orders to a model)" : `“${excerpt(text, max)}”`;

function ofTraces(anomaly: TraceAnomaly): Description {
  const {
    spell: { before, during, bad, first, last },
    example,
    spans,
  } = anomaly;
  const { service, callee, name, failure, trace } = example;
  const share = `${bad.length} of ${during.length} sampled ${callee ? `calls from ${service} to ${callee}` : `${quote(name, 60)} spans of ${service}`}`;
  const when = period(first.time, last.time);
  if (anomaly.type === "failed-spans") {
    const said = failure?.message ? `, as with ${quote(failure.message, 140)}` : "";
    const earlier =
      before.length > 0
        ? `against ${before.filter(isOrigin).length} of ${before.length} before`
        : "and none was sampled before";
    return {
      kind: "trace",
      text: `${share} failed with no failed span below them ${when}, ${earlier}${said}; see trace ${trace}`,
      clause: `${share} failed${said}`,
      steps: [`Open trace ${trace} and read the deepest span that failed.`],
      sample: () => traceSample(example, spans),
    };
  }
  const { answers, calls, level } = anomaly;
  const points = calls.map((call) => ({ time: call.time, value: gapOf(call) }));
  const label = `Milliseconds that each call from ${service} to ${callee} took${answers ? ` beyond ${callee}'s own span` : ""}`;
  const took = `took a median of ${duration(level)}${answers ? ` longer than ${callee}'s own span` : ""}`;
  const usual = duration(median(before.map(gapOf)));
  return {
    kind: "trace",
    text: `${share} ${took} ${when}, against ${usual} in ${plural(before.length, "call")} before; see trace ${trace}`,
    clause: `slow calls from ${service} to ${callee} ${took}, against ${usual} before`,
    steps: [`Open trace ${trace} and look at the call from ${service} to ${callee}.`],
    chart: seriesChart(points),
    sample: () => traceSample(example, spans, { label, points }),
  };
}

export function describe(anomaly: Anomaly): Description {
  const { service, source } = anomaly;
  switch (anomaly.type) {
    case "error":
      return ofErrors(anomaly);
    case "process":
      return ofProcess(anomaly);
    case "missing-step":
      return ofMissingStep(anomaly);
    case "change":
      return ofChange(anomaly);
    case "shift":
      return anomaly.shift.loggedBy ? ofLoggedShift(service, anomaly.shift) : describeShift(service, anomaly.shift);
    case "failed-spans":
    case "slow-link":
      return ofTraces(anomaly);
    case "pinned": {
      const { series, points, level, since } = anomaly;
      const stood = `${excerpt(series.name, 80)} has stood at ${figure(level, 3)} since ${clock(since)} or before`;
      const sample = () => seriesSample(series.place, series.name, points, [since]);
      return {
        kind: "metric",
        text: `${service}: ${stood}`,
        clause: `${service}'s ${stood}`,
        chart: seriesChart(points),
        sample,
      };
    }
    case "empty-log":
      return {
        kind: "log",
        text: `The log of ${service} is empty`,
        clause: `${service}'s log is empty, while ${plural(anomaly.booted, "other service")} logged what looks like a start-up`,
        sample: () => recordSample(source, { log: source, read: "in full, and it held no line at all" }),
      };
    case "log-ends": {
      const {
        log: { digest, lifecycle },
        began,
        others,
        pause,
        strength,
      } = anomaly;
      const busiest = highest(lifecycle.work, ({ seconds }) => seconds.size);
      return {
        kind: "log",
        text: `The log of ${service} ends at ${clock(began)}, while others go on until ${clock(others)}`,
        clause: `${service}'s log ends at ${clock(began)}${strength > 0 ? `, though it had not paused for more than ${duration(pause)} before` : ""}`,
        chart: busiest && countChart(busiest, digest),
        sample: () => endOfLogSample(digest),
      };
    }
    case "work-ends":
      return ofEndedWork(anomaly);
    case "metrics-end": {
      const {
        series: { name, place, times, values },
        began,
        others,
      } = anomaly;
      return {
        kind: "metric",
        text: `${service} has reported no metrics since ${clock(began)}, while other services went on until ${clock(others)}`,
        clause: `${service}'s metrics end at ${clock(began)}`,
        sample: () =>
          seriesSample(
            place,
            name,
            times.map((time, index) => ({ time, value: values[index] ?? 0 })),
            times.slice(-1),
          ),
      };
    }
    case "cluster":
      return describeProblem(anomaly.problem, source);
    case "marked": {
      const text = `${service} is marked ${anomaly.listed.status} in the service catalog`;
      return { kind: "status", text, clause: text, sample: () => serviceSample(anomaly.listed) };
    }
  }
}
