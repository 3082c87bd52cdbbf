import type { Labels } from "../../../config/labels.js";
import { literally, podPattern } from "../../../config/query-template.js";
import { groupBy } from "../../../domain/statistics.js";
import { clip, listed, quoted } from "../../../domain/text.js";
import { type Home, mixtureOf, nearestTo, type Place } from "../../../estate/place.js";
import { matcher, packed, tagged } from "./api.js";
import { FAMILIES, FAMILIES_OF, type Family, MEASURES, metricsIn, SELECTOR, SERIES_NAMES } from "./families.js";
import { ALL_PLACE_LABELS, exported, NAME_LABELS, POD_LABELS, placeOfSeries, watchedBy, workloadIn } from "./labels.js";
import type { Queries } from "./queries.js";
import { podsOfRow, type Row, SIFTED_LABELS, type Survey, TARGET_INFO } from "./survey.js";

/** Turns what the server has into the queries for one service. */

/** Several series come in one reply, told apart by this label. */
export const SERIES_LABEL = "series";

const QUANTILES = "latency_p95_seconds";

interface Placed extends Row {
  place: Place;
}

const placed = (row: Row, family?: Family): Placed => ({ ...row, place: placeOfSeries(row.labels, family) });

const valuesOf = (label: string, rows: Row[]) => new Set(rows.map(({ labels }) => labels[label] ?? ""));

/** Matches these values, the empty one included. */
function anyOf(label: string, values: Set<string>): string {
  const [value, another] = values;
  const isPod = POD_LABELS.includes(label);
  if (another === undefined && !isPod) return `${label}=${JSON.stringify(value)}`;
  const patterns = [...values].sort().map(isPod ? podsOfRow : literally);
  return matcher(label, patterns.join("|"));
}

/** What tells a service's series from those of its twin elsewhere, and from those that it only passes on. */
const TELLING_LABELS = [
  ...ALL_PLACE_LABELS,
  ...NAME_LABELS.filter((label) => label.startsWith(exported(""))),
  "exported_container",
];

/**
 * Matchers that admit these rows and none of the strangers. A value that the rows share is always asked for, as the
 * survey may have missed a stranger. A list of values can be long, so it is given only if it shuts one out.
 */
function matchersFor(rows: Row[], strangers: Row[], labels: string[]): string[] {
  const choices = [...new Set(labels)].map((label) => ({ label, values: valuesOf(label, rows) }));
  let left = strangers;
  return choices
    .sort((a, b) => a.values.size - b.values.size)
    .flatMap(({ label, values }) => {
      const admitted = left.filter((row) => values.has(row.labels[label] ?? ""));
      const isShared = values.size === 1 && (!values.has("") || SIFTED_LABELS.includes(label));
      const isNeeded = isShared || admitted.length < left.length;
      left = admitted;
      return isNeeded ? anyOf(label, values) : [];
    });
}

/** The series of one metric that are the service's. */
interface Selection {
  rows: Placed[];
  /** The rows that have the same labels, with their matchers. One set for all would admit other pairs of their values. */
  shapes(): { labels: Labels; matchers: string[] }[];
}

function selector(service: string, place: Home) {
  const pods = new RegExp(`^${podPattern(service)}$`);

  function isNamed(labels: Labels, label: string, { kind }: Family): boolean {
    const value = labels[label];
    if (!value) return false;
    if (POD_LABELS.includes(label) ? pods.test(value) : value === service) return true;
    const name = workloadIn(label, value);
    return (kind ? watchedBy(name) : name) === service;
  }

  function nameMatcher(label: string, rows: Row[]): string {
    const values = valuesOf(label, rows);
    if (!POD_LABELS.includes(label)) return anyOf(label, values);
    const workloads = new Set([...values].map((pod) => (pods.test(pod) ? service : workloadIn(label, pod))));
    return matcher(label, [...workloads].sort().map(podPattern).join("|"));
  }

  /** The first label that names the service here decides. */
  return (family: Family, candidates: Row[]): Selection | undefined => {
    for (const label of family.names ?? NAME_LABELS) {
      const named = candidates.filter(({ names }) => isNamed(names, label, family));
      const rows = nearestTo(
        place,
        named.map((row) => placed(row, family)),
      );
      if (rows.length === 0) continue;
      const shapes = () => {
        const ours = new Set(rows.map(({ labels }) => labels));
        const strangers = candidates.filter(({ labels }) => !ours.has(labels) && isNamed(labels, label, family));
        const telling = [...(family.namespaces ?? []), ...TELLING_LABELS].filter((other) => other !== label);
        const alike = groupBy(rows, ({ labels }) => telling.filter((other) => labels[other]).join());
        return [...alike.values()].map((same) => ({
          labels: same[0]?.labels ?? {},
          matchers: [nameMatcher(label, same), ...matchersFor(same, strangers, telling)],
        }));
      };
      return { rows, shapes };
    }
    return undefined;
  };
}

/** Gives series their own pod and container back, so that they can be matched with those of another scrape. */
function withOwnPod(series: string, labels: Labels): string {
  const moved = ["pod", "container"].filter((label) => labels[exported(label)]);
  if (moved.length === 0) return series;
  return moved.reduce(
    (query, label) => `label_replace(${query}, "${label}", "$1", "${exported(label)}", "(.+)")`,
    `max without (${moved.join(", ")}) (${series})`,
  );
}

const either = (queries: string[]) => queries.join(" or ");
const highest = (queries: string[]) => `max(${either(queries.map((each, index) => tagged(each, "family", index)))})`;

/** The series that are read for each replica too. The mean costs the server far less than a quantile. */
export const BY_REPLICA = [
  "errors_per_second",
  "latency_mean_seconds",
  "cpu_throttled_ratio",
  "memory_used_ratio",
] as const;
export const byReplicaName = (name: string): string => `${name} by replica`;
/** Of more, the worst are read, and stand for the rest. */
export const MAX_REPLICAS = 20;

/** The labels that may name a replica, the most telling first. */
export const REPLICA_LABELS = ["exported_pod", "k8s_pod_name", "exported_instance", "pod", "instance"];

/** A container's series come from a node's kubelet, so their `instance` is no replica. */
const byReplica = (template: string, { names }: Family): string =>
  template.replace(/\b(sum|max)\(/g, `$1 by (${names ? "pod" : ["node", ...REPLICA_LABELS].join(", ")}) (`);

interface Plan {
  /** Two, unless the names are very long: quantiles, which cost the server most, go apart from the rest. */
  queries: string[];
  /** By a series' name, the query that gives it alone. */
  queryOf: Map<string, string>;
  /** It is a database or the like, whose exporter was found. */
  backend: boolean;
  /** Why the queries fall short, as when the incident does not say which of several places is meant. */
  cuts: string[];
  /** The other places that have request metrics under the service's name, where this one has none. */
  elsewhere: string;
}

export function planQueries(byMetric: Survey, service: string, place: Home, overridden: Queries): Plan {
  const select = selector(service, place);
  const used: Placed[][] = [];

  /** Takes out the instances that only `target_info` shows to be from elsewhere. */
  function withoutStrangers(series: string, rows: Row[]): string {
    const jobs = new Set(rows.map(({ labels }) => labels.job));
    const targets = (byMetric.get(TARGET_INFO) ?? [])
      .filter(
        ({ labels }) => jobs.has(labels.job) && rows.some((row) => row.labels.exported_job === labels.exported_job),
      )
      .map((row) => placed(row));
    const ours = nearestTo(place, targets);
    used.push(ours);
    if (ours.length === targets.length) return series;
    const info = (of: Row[], others: Row[]) => `${TARGET_INFO}{${matchersFor(of, others, ALL_PLACE_LABELS).join(",")}}`;
    const others = targets.filter((target) => !ours.includes(target));
    const strangers = ours.length > 0 ? `(${info(targets, [])} unless ${info(ours, others)})` : info(targets, []);
    return `(${series} unless on (job, instance, exported_job, exported_instance) ${strangers})`;
  }

  /** The first of a series' queries whose metrics the service has, filled in. */
  function fill(family: Family, templates: string[]): string[] {
    for (const template of templates) {
      const metrics = [...new Set(metricsIn(template))];
      const selections = new Map(metrics.map((metric) => [metric, select(family, byMetric.get(metric) ?? [])]));
      if (![...selections.values()].every(Boolean)) continue;
      const filled = template.replace(
        SELECTOR,
        (_, over: string | undefined, metric: string, filters: string, range = "") => {
          const { rows = [], shapes = () => [] } = selections.get(metric) ?? {};
          used.push(rows);
          const series = shapes().map(({ labels, matchers }) => {
            const selected = `${metric}{${[filters, ...matchers].filter(Boolean).join(",")}}`;
            const values = over ? `${over}(${selected}${range}` : selected;
            return template.includes("by (pod") ? withOwnPod(values, labels) : values;
          });
          return withoutStrangers(series.length > 1 ? `(${either(series)})` : either(series), rows);
        },
      );
      return [filled];
    }
    return [];
  }

  const queryOf = new Map<string, string>();
  const cuts: string[] = [];
  for (const name of SERIES_NAMES) {
    const hasQuantile = queryOf.has(QUANTILES) || overridden.has(QUANTILES);
    if (overridden.has(name) || (name === "latency_mean_seconds" && hasQuantile)) continue;
    const queries = [...new Set(FAMILIES.flatMap((family) => fill(family, [family.series[name] ?? []].flat())))];
    if (queries.length === 0) continue;
    // A library and a mesh may both count the same requests.
    const combined = MEASURES[name].form === "rate" || MEASURES[name].kind === "latency" ? highest : either;
    // The families measure the same thing, so the first of them stand for any that do not fit.
    const [fitting = []] = packed(queries, (lot) => tagged(combined(lot), SERIES_LABEL, name));
    if (fitting.length < queries.length)
      cuts.push(`${name}: ${fitting.length} of its ${queries.length} kinds of metric fit in a query`);
    queryOf.set(name, combined(fitting));
  }
  for (const name of BY_REPLICA.filter((one) => !overridden.has(one))) {
    // Where other labels name the service, the pod is that of a proxy or a collector, unless they are the pod's own.
    const [query] = FAMILIES.filter(
      ({ names, kind, exported }) => (names ?? ["pod"]).includes("pod") && !(kind && exported),
    ).flatMap((family) =>
      fill(
        family,
        [family.series[name] ?? []].flat().map((template) => byReplica(template, family)),
      ),
    );
    if (query) queryOf.set(byReplicaName(name), `topk(${MAX_REPLICAS}, ${query})`);
  }
  const together = (lot: [string, string][]) => either(lot.map(([name, query]) => tagged(query, SERIES_LABEL, name)));
  const byCost = groupBy(queryOf, ([name]) => name === QUANTILES);

  const mixed = used.map((rows) => mixtureOf(rows.map((row) => row.place))).find(Boolean);
  const selectAnywhere = selector(service, placeOfSeries({}));
  const others = [...byMetric].flatMap(([metric, rows]) =>
    (FAMILIES_OF.get(metric) ?? [])
      .filter((family) => family.series.errors_per_second && !select(family, rows))
      .flatMap((family) => selectAnywhere(family, rows)?.rows ?? []),
  );
  const labelled = others.flatMap((row) => Object.values(row.place)).filter(Boolean);
  if (mixed) cuts.push(`the series ${mixed}: give the alert a label that says which is meant`);
  return {
    queries: [...byCost.values()].flatMap((some) => packed(some, together).map(together)),
    queryOf,
    backend: used.flat().some(({ metric }) => FAMILIES_OF.get(metric)?.some(({ backend }) => backend)),
    cuts,
    elsewhere: clip(listed([...new Set(labelled)].map(quoted)), 150),
  };
}
