import { firstOf, PLACE_LABELS } from "../../../config/labels.js";
import { fillTemplate } from "../../../config/query-template.js";
import type { Service } from "../../../domain/catalog.js";
import type { Origin } from "../../../domain/incident.js";
import { clip, oneLine, quoted } from "../../../domain/text.js";
import type { TimeWindow } from "../../../domain/time.js";
import { type Home, isElsewhere, nearestTo } from "../../../estate/place.js";
import { inOwnTurn } from "../../../io/timing.js";
import { namedByLabels } from "../../folder/metrics/labels.js";
import { measured, showsRequests } from "../../measures.js";
import type { MetricSeries, Reading, ReadRequest, Series } from "../../ports.js";
import { withWarnings } from "../../warnings.js";
import { failedAs } from "../endpoint.js";
import { type ReadReport, type Target, targetOf } from "../source.js";
import { confinedTo, isAlerts, measuredPart, narrowedTo } from "./alert-expression.js";
import { noted } from "./api.js";
import { FAMILIES, MEASURES, RATE_RANGE, SERIES_NAMES } from "./families.js";
import { placeOfSeries } from "./labels.js";
import { BY_REPLICA, byReplicaName, MAX_REPLICAS, planQueries, REPLICA_LABELS, SERIES_LABEL } from "./plan.js";
import type { RangeSeries } from "./range.js";
import type { Server } from "./server.js";
import { rowsIn } from "./survey.js";

/** One service's metrics: the alert's expression, the usual series, and the user's own queries. */

const MAX_SERIES_A_QUERY = 20;

/** A new counter's rate climbs until it fills its range, which would read as a rise in traffic. */
function withoutWarmUp<Rate extends Series>(series: Rate, window: TimeWindow): Rate[] {
  const [first = 0] = series.times;
  if (first < window.from + RATE_RANGE) return [series];
  const start = series.times.findIndex((time) => time >= first + RATE_RANGE);
  return start < 0 ? [] : [{ ...series, times: series.times.slice(start), values: series.values.slice(start) }];
}

/** Each replica's series, where a service has several. Those that end latest and highest are kept. */
const ofReplicas = (all: RangeSeries[], queryOf: Map<string, string>) =>
  BY_REPLICA.flatMap((name) => {
    const series = all
      .filter(({ labels }) => labels[SERIES_LABEL] === byReplicaName(name))
      .sort((a, b) => (b.times.at(-1) ?? 0) - (a.times.at(-1) ?? 0) || (b.values.at(-1) ?? 0) - (a.values.at(-1) ?? 0))
      .slice(0, 2 * MAX_REPLICAS)
      .map(({ labels, times, values }) => {
        const owner = { instance: firstOf(labels, REPLICA_LABELS), node: labels.node };
        const told = Object.entries(owner).flatMap(([label, value]) =>
          value ? `${label}=${quoted(clip(value, 150))}` : [],
        );
        return {
          name: `${name}{${told.join(",")}}`,
          times,
          values,
          place: queryOf.get(byReplicaName(name)),
          declared: MEASURES[name],
        };
      });
    return series.length > 1 ? series : [];
  });

/** The place without what a query has a matcher for, since its writer has then said where its series are. */
function leftOpenBy(query: string, place: Home): Home {
  const open = (dimension: keyof typeof PLACE_LABELS) =>
    new RegExp(`(${PLACE_LABELS[dimension].join("|")})\\s*[=!]`).test(query) ? null : place[dimension];
  return { ...place, namespace: open("namespace"), cluster: open("cluster"), environment: open("environment") };
}

/** What to tell of a service whose failures and slowness cannot be seen. */
function blindness({ kind }: Service, { service }: Target, elsewhere: string): string {
  const lack = `no error or latency metric was found for ${quoted(service)}`;
  if (elsewhere) return `${lack} in the alert's place: those labelled ${elsewhere} were left out`;
  const cure = FAMILIES.some((family) => family.backend && family.kind === kind)
    ? `scrape an exporter for ${kind} under that job name`
    : "give its request metrics that job or service_name";
  return `${lack}: ${cure}, or name a file of queries in AGENT_PROMETHEUS_QUERIES`;
}

export async function readMetrics(
  { ranges, shared, queries, survey, ruleOf, locate }: Server,
  request: ReadRequest,
  report: ReadReport,
): Promise<Reading<MetricSeries> | null> {
  const target = targetOf(request);
  const { own, window } = target;
  const { signal } = request;

  const ask = async (query: string, queryRange = ranges.written) =>
    noted(await shared.get(query, request, (wanted) => queryRange(query, window, wanted)), report);

  /** Several series of one query are told apart by the labels in which they differ. */
  function firstFew(name: string, all: RangeSeries[], query: string): Series[] {
    const kept = all.slice(0, MAX_SERIES_A_QUERY);
    if (kept.length < all.length) report.cut(`${name}: ${kept.length} of ${all.length} series kept`);
    const labelled = kept.map((series) => ({ ...series, name, labels: new Map(Object.entries(series.labels)) }));
    return namedByLabels(labelled).map((series) => ({ ...series, place: query }));
  }

  const surveyIn = (place: Home) =>
    survey.metrics(place, window, signal).catch((error) => {
      // A whole cluster can be more than a server will count, or than a reply may hold.
      if (!failedAs(error, "refused", "reply")) throw error;
      return survey.metrics(place, window, signal, target.service);
    });

  /** Null if the server has nothing from there. It is then asked no more, since `absent(up)` would find a fault. */
  async function coveredPlace(): Promise<Home | null> {
    const place = await locate(request.origin, target.namespace, signal);
    if (!place.unlessNamed) return place;
    const rows = rowsIn(noted(await surveyIn(place), report));
    if (rows.some(({ labels }) => !isElsewhere(placeOfSeries(labels), { mustName: ["cluster"], ...place })))
      return place;
    report.cut(place.unlessNamed);
    return place.mustName ? null : place;
  }

  async function runUsual(place: Home) {
    const surveyed = await surveyIn(place);
    const plan = await inOwnTurn(() => planQueries(noted(surveyed, report), target.service, place, queries));
    for (const cut of plan.cuts) report.cut(cut);
    const replies = await Promise.all(plan.queries.map((query) => report.attempt(() => ask(query, ranges.planned))));
    const series = replies.flatMap((reply) => reply ?? []);
    const items = SERIES_NAMES.flatMap((name) => {
      const { times, values } = series.find(({ labels }) => labels[SERIES_LABEL] === name) ?? {};
      if (!times || !values) return [];
      const usual = { name, times, values, place: plan.queryOf.get(name), declared: MEASURES[name] };
      return usual.declared.kind === "traffic" ? withoutWarmUp(usual, window) : usual;
    });
    return {
      ...plan,
      items: [...items, ...ofReplicas(series, plan.queryOf)],
      answered: replies.every(Boolean) && surveyed.gaps.length === 0,
    };
  }

  async function runWritten(name: string, template: string, place: Home): Promise<Series[]> {
    const query = fillTemplate(template, target);
    const all = (await ask(query)).map((series) => ({ ...series, place: placeOfSeries(series.labels) }));
    const ours = nearestTo(leftOpenBy(template, place), all);
    if (ours.length === 0 && all.length > 0)
      report.cut(`${name}: all its series are from another place than the alert`);
    return firstFew(name, ours, query);
  }

  async function runAlert(expression: string, { alert_name, labels }: Origin, place: Home): Promise<Series[]> {
    // What it measures is guessed from its name, and the alert's name says that better than its PromQL.
    const prefix = alert_name ? `${alert_name}: ` : "";
    async function runPart(part: string) {
      const query = narrowedTo(labels, confinedTo(labels, part, place.mustName !== undefined));
      const series = (await ask(query)).filter((each) => isAlerts(each.labels, labels));
      return firstFew(clip(oneLine(prefix + part), 100), series, query);
    }
    const part = measuredPart(expression);
    return runPart(part).catch((error) => {
      // Such as `scalar(limit) < used`, whose left side is no series.
      if (part !== expression && failedAs(error, "refused")) return runPart(expression);
      throw error;
    });
  }

  if (!target.named && !own?.expression && !own?.alert_name) return null;
  const place = await report.attempt(coveredPlace);
  if (!place) return { items: [], state: report.state(0) };
  const expression = own && (own.expression ?? report.attempt(async () => noted(await ruleOf(own, signal), report)));
  const [alerting = [], usual, ...written] = await Promise.all([
    report.attempt(async () => {
      const text = await expression;
      return own && text ? runAlert(text, own, place) : [];
    }, "the alert's expression"),
    target.named ? report.attempt(() => runUsual(place)) : undefined,
    ...Array.from(target.named ? queries : [], ([name, template]) =>
      template ? report.attempt(() => runWritten(name, template, place), name) : [],
    ),
  ]);
  const ofService = [usual?.items, ...written].flatMap((series) => series ?? []);
  const items = measured([...alerting, ...ofService]);
  const state = report.state(items.length, `no query has data for ${quoted(target.service)}`);
  if (!target.named && state.status === "empty" && !(await expression)) return null;
  const isSeen = items.slice(alerting.length).some(showsRequests) || (usual?.backend && usual.items.length > 0);
  // A node, a volume or a URL has no series but its alert's, and serves no requests.
  const servesNothing = alerting.length > 0 && ofService.length === 0 && !usual?.elsewhere;
  if (!usual?.answered || isSeen || servesNothing || request.service.external || state.status === "failed")
    return { items, state };
  return { items, state: withWarnings(state, [blindness(request.service, target, usual.elsewhere)]) };
}
