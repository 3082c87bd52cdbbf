import { wordsOf } from "../domain/text.js";
import type { Measure, MetricKind, MetricSeries, Series } from "./ports.js";

/** What a series measures, where its name is all that a source knows of it. Nothing else reads meaning into a name. */

/** Tried in order against a name's words, so `cpu_time` is CPU, `disk_free` headroom and `request_errors` errors. */
const KINDS: [MetricKind, RegExp][] = [
  ["restarts", /\b(restarts?|crash\w*|oom\w*|evict\w*)\b/],
  [
    "errors",
    /\b(err|errs|errors?|fail\w*|faults?|5xx|5\d\d|exceptions?|timeouts?|drop\w*|loss|reject\w*|unavail\w*)\b/,
  ],
  ["headroom", /\b(free|idle|remaining|hit|hits)\b|\b(mem\w*|disk|fs|filesystem|space)\b.*\bavail\w*/],
  ["saturation", /\b(queue|messages|jobs) (\w+ )?(ready|available|visible)\b/],
  ["saturation", /\b(age|blocked|active (queries|transactions))\b/],
  ["other", /\b(rows?|tup\w*|scans?)\b/],
  ["up", /\b(up|ready|healthy|alive)$/],
  ["availability", /\b(avail\w*|(success|succeeded|ok) (rate|ratio|percent\w*|pct)|success|ready|healthy|apdex)\b/],
  ["cpu", /\b(cpu\w*|throttl\w*|cfs|\w*cores?|load ?(1|5|15|avg|average))\b/],
  ["memory", /\b(mem|memory|rss|heap|ram|swap|working set)\b|^used [mg]i?b$/],
  ["latency", /\b(\w*latenc\w*|lat|duration|delay|elapsed|rtt?|(response|resp|request|query|wait) time|p\d{2,3})\b/],
  ["latency", /\b(requests?|responses?|quer(y|ies)|calls?|rpc)\b.* (seconds|ms|millis\w*)$|\btime ms\b/],
  ["disk", /\b(disk\w*|fs|filesystem|volume|inodes?|storage)\b/],
  [
    "saturation",
    /\b(queue\w*|backlog|lag|pending|a?waiting|unprocessed|oldest|stale\w*|pool|conn\w*|(num)?backends|sockets?|threads?|goroutines|fds?|iowait|gc|locks?)\b/,
  ],
  [
    "traffic",
    /\b([rqt]ps|rpm|req|reqs|requests?|calls|invocations|throughput|traffic|workload|net|network|rx|tx|packets|reads?|writes?|i?ops)\b|^(http|www) count\b/,
  ],
];

export function meaningOf(name: string): Pick<Measure, "kind" | "scope"> {
  const words = wordsOf(name.slice(0, 200));
  const kind = KINDS.find(([, pattern]) => pattern.test(words))?.[0] ?? "other";
  if (/^(node|host|machine) /.test(words)) return { kind, scope: "host" };
  // A server's own `client` is its caller. A client's view of calls `from` a caller is still about this service.
  const outbound =
    /(^|\b(http|g?rpc|db|sql|api) )client\b|\b(outbound|outgoing|egress|upstream|downstream|dependency)\b/.test(words);
  return { kind, scope: outbound && !/\bfrom\b/.test(words) ? "outbound" : "own" };
}

/** The name that the percentiles and the average of one measure have in common. */
const familyOf = (name: string): string =>
  wordsOf(name).replace(/\bp ?\d+|\b(?:0 \d+|\d\d|avg|average|mean|median|max|upper)\b| /g, "");

const SUBJECTS: [Measure["of"], MetricKind[], RegExp][] = [
  ["disk", ["headroom", "saturation"], /\b(?:disk\w*|fs|filesystem|space|volume|inodes?|storage)\b/],
  ["memory", ["headroom"], /\b(?:mem\w*|heap|ram)\b/],
  ["queue", ["saturation"], /\b(?:queue\w*|backlog|consumer\w*)\b/],
  ["locks", ["saturation"], /\b(?:locks?|blocked)\b/],
  ["connections", ["headroom", "saturation"], /\b(?:pool|conn\w*|(?:num)?backends|sockets?|fds?)\b/],
  [
    "queue",
    ["saturation"],
    /^(?!.*\b(?:loop|process|uptime|cert\w*|xid|replica\w*|threads?)\b).*\b(?:lag|pending|a?waiting|unprocessed|oldest|age|stale\w*|ready)\b/,
  ],
  ["throttling", ["cpu"], /throttl|\bcfs\b/],
  ["requests", ["traffic"], /^(?!.*\b(?:net\w*|rx|tx|bytes|packets|reads?|writes?)\b)/],
];

function formOf(name: string): Measure["form"] {
  const words = wordsOf(name);
  if (name.includes("%") || /\b(?:percent\w*|pct|ratio|util\w*|fraction)\b/.test(words)) return "share";
  // An alert's series is named by its expression, which may already take the rate, and whose `sum` is an operator.
  if (/\b(?:ps|per (?:sec|second|min|minute))\b/.test(words) || /\b(?:i?rate|increase|delta|deriv)\s?\(/.test(name))
    return "rate";
  if (/\b(?:total|count|sum)\b/.test(wordsOf(name.replace(/\b(?:sum|count)\s?(?:\(|by\b|without\b)/g, ""))))
    return "count";
  return /\b(?:[rqt]ps|second|sec|rate)\b/.test(words) ? "rate" : "level";
}

function millisecondsOf(name: string): number | null {
  const words = wordsOf(name);
  return /\b(?:ms|millis\w*)\b/.test(words) ? 1 : /\bseconds\b/.test(words) ? 1000 : null;
}

const USED_UP: MetricKind[] = ["cpu", "memory", "disk", "saturation"];
const LIMIT = /\b(?:limits?|max|maximum|capacity)\b/;
const ROLE = /\b(?:limits?|max|maximum|capacity|used|usage|current|open|active|working set)\b| /g;

/** The value at which nothing is left, as far as the series itself shows it. */
function limitOf(name: string, values: number[], kind: MetricKind): number | null {
  const words = wordsOf(name);
  if (kind === "up" || kind === "headroom") return /\b(?:swap|idle|hits?)\b/.test(words) ? null : 0;
  if (formOf(name) !== "share" || !(kind === "errors" || USED_UP.includes(kind))) return null;
  // A "utilization" that passes 1 is in percent, and so is a ratio that passes it by far.
  const most = /\butil/.test(words) ? 1 : 1.5;
  return name.includes("%") || /\b(?:percent\w*|pct)\b/.test(words) || values.some((value) => value > most) ? 100 : 1;
}

/** What a source says of a series that it made itself. */
export type DeclaredMeasure = Omit<Measure, "family" | "milliseconds">;

function guessed(name: string, values: number[]): DeclaredMeasure {
  const { kind, scope } = meaningOf(name);
  const of = SUBJECTS.find(([, kinds, pattern]) => kinds.includes(kind) && pattern.test(wordsOf(name)))?.[0] ?? null;
  return { kind, scope, of, form: formOf(name), limit: limitOf(name, values, kind) };
}

/** The labels that name a replica, the one that logs would use first; and those that name its node. */
const REPLICA_LABELS = [/^(?:exported_|k8s_)?pod(?:_name)?$/i, /^(?:replica|instance)(?:_?(?:name|id))?$/i];
const NODE_LABEL = /^(?:k8s_|kubernetes_)?node(?:_?name)?$/i;
const LABEL = /(?<=[{,] ?)([\w.]{1,60}) ?= ?"?([^",{}]{1,200})"?(?:, ?|(?=\}))/g;

/** Reads `cpu{instance="orders-2"}`. The labels in a query are matchers, and say nothing of one series. */
function ownerOf(name: string): Pick<MetricSeries, "commonName" | "instance" | "node"> {
  const start = name.endsWith("}") ? name.lastIndexOf("{") : name.length;
  const labels = [...name.slice(start).matchAll(LABEL)].map(([text, label = "", value]) => ({ text, label, value }));
  const matching = (wanted: RegExp) => labels.filter(({ label }) => wanted.test(label));
  const named = REPLICA_LABELS.flatMap(matching);
  // In a measure of calls, or beside a replica's name, the host is the one that was called.
  const mayBeHost = named.length === 0 && meaningOf(name.slice(0, start)).scope !== "outbound";
  const [replicas, nodes] = [mayBeHost ? matching(/^host_?(?:name)?$/i) : named, matching(NODE_LABEL)];
  if (replicas.length === 0) return { commonName: name };
  const rest = [...replicas, ...nodes].reduce((left, { text }) => left.replace(text, ""), name.slice(start));
  const commonName = name.slice(0, start) + rest.replace(/, ?\}$/, "}").replace("{}", "");
  return { commonName, instance: replicas[0]?.value, node: nodes[0]?.value };
}

/** One service's series with their measures. One may be another's limit, as `max_connections` is that of `connections`. */
export function measured(all: (Series & { declared?: DeclaredMeasure })[]): MetricSeries[] {
  const owned = all.map((series) => ({ ...series, ...ownerOf(series.name) }));
  const isLimit = (metric: string) => LIMIT.test(wordsOf(metric));
  const resourceOf = (metric: string, instance = "") => `${instance} ${wordsOf(metric).replace(ROLE, "")}`;
  const limits = new Map(
    owned
      .filter(({ commonName }) => isLimit(commonName))
      .map(({ commonName, instance, values }) => [resourceOf(commonName, instance), values.at(-1)]),
  );
  return owned.map(({ declared, ...series }) => {
    const { commonName: metric, instance, values } = series;
    const measure = declared ?? guessed(metric.slice(0, 200), values);
    const limit = limits.get(resourceOf(metric, instance)) ?? limits.get(resourceOf(metric));
    const stated = USED_UP.includes(measure.kind) && !isLimit(metric) && limit;
    return {
      ...series,
      measure: {
        ...measure,
        family: familyOf(metric),
        milliseconds: millisecondsOf(metric),
        limit: stated || measure.limit,
      },
    };
  });
}

/** Without such a series, a service's metrics can stay calm while it fails. */
export const showsRequests = ({ measure }: MetricSeries): boolean =>
  ["errors", "availability", "latency"].includes(measure.kind);
