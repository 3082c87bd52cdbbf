import type { Config } from "../../config/config.js";
import { withoutPodSuffix } from "../../config/labels.js";
import type { Origin } from "../../domain/incident.js";
import { listed, quoted } from "../../domain/text.js";
import {
  type ClusterMatch,
  homeClusterOf,
  isElsewhere,
  mixtureOf,
  ofCluster,
  type Place,
  placeOfAlert,
  STAGES,
  stageOf,
} from "../../estate/place.js";
import { inOwnTurn } from "../../io/timing.js";
import type { LogSource, ReadRequest } from "../ports.js";
import { type FetchPage, NANOS_A_MILLISECOND, readWindow, type StoredLine } from "./log-window.js";
import { type ReadReport, readReport, type Target, targetOf } from "./source.js";
import { giveEntries } from "./stored-entries.js";
import { isNamedAfter, isUnique, ownersAmong, podOfAlert, type Writer, writersOf } from "./writers.js";

/** Where a service's lines may come from, as a query can ask for it. An empty list admits any. */
export interface Scope {
  target: Target;
  origin: Origin | null;
  home: Place;
  namespaces: string[];
  clusters: string[];
  environments: string[];
  /** Those that are ruled out, where production shows only in the name of a namespace or a cluster. */
  otherEnvironments: string[];
  /** OpenTelemetry's `service.namespace`. */
  groups: string[];
  /**
   * The alert names no group, so its namespace stands in. A group may as well be a team's name, so if that finds
   * nothing, lines that name the Kubernetes namespace itself are taken whatever their group.
   */
  groupIsGuessed: boolean;
}

const inAnyCase = (names: string[]) =>
  names.flatMap((name) => [name, name.replace(/^./, (first) => first.toUpperCase()), name.toUpperCase()]);

function scopeOf(request: ReadRequest): Scope {
  const target = targetOf(request);
  const alert = placeOfAlert(request.origin);
  // Another service may be in another group.
  const home = { ...alert, namespace: target.namespace, group: target.own ? alert.group : null };
  const { namespace, cluster, environment, group } = home;
  const spellings = STAGES.find((names) => names.includes(environment?.toLowerCase() ?? "")) ?? [];
  const isProduction = !environment && stageOf(home) === "prod";
  const present = (...values: (string | null)[]) => [...new Set(values.flatMap((value) => value ?? []))];
  return {
    target,
    origin: request.origin,
    home,
    namespaces: present(namespace),
    clusters: present(cluster),
    environments: present(environment, ...inAnyCase(spellings)),
    otherEnvironments: isProduction ? inAnyCase(STAGES.filter(([name]) => name !== "prod").flat()) : [],
    groups: group ? [group] : present(namespace, alert.group),
    groupIsGuessed: !group && namespace !== null,
  };
}

function whyEmpty({ target, environments }: Scope): string {
  const place = [target.namespace, target.cluster, environments[0]].flatMap((name) => (name ? quoted(name) : []));
  return `no lines match ${quoted(target.service)}${place.length > 0 ? ` in ${listed([...new Set(place)])}` : ""}`;
}

/** A pod is in one place, so if only some of its lines name another, that is the program speaking of something. */
function atHome(writers: Writer[], home: Place): Writer[] {
  const here = new Set(writers.filter((writer) => !isElsewhere(writer.place, home)));
  const byPod = new Map([...here].map((writer) => [writer.pod, writer]));
  return writers.flatMap((writer) => {
    if (here.has(writer)) return writer;
    const same = isUnique(writer.pod) && byPod.get(writer.pod);
    return same ? { ...writer, place: same.place } : [];
  });
}

/** Leaves out the workloads that only call a container by the service's name. */
function ofService(writers: Writer[], target: Target, report: ReadReport): Writer[] {
  const workloads = [...new Set(writers.flatMap(({ containerOwner }) => containerOwner ?? []))];
  const isFoundOtherwise = writers.some(({ containerOwner }) => containerOwner === null);
  const candidates = isFoundOtherwise ? workloads.filter((name) => isNamedAfter(name, target.service)) : workloads;
  const owners = ownersAmong(candidates, target, report);
  return writers.filter(({ containerOwner }) => containerOwner === null || owners.includes(containerOwner));
}

/** The alert's own pod among the writers shows that they are its cluster's, and its absence casts doubt on that. */
function matchAmong(writers: Writer[], { own }: Target, match: ClusterMatch, report: ReadReport): ClusterMatch {
  const alerting = podOfAlert(own);
  if (!isUnique(alerting)) return match;
  if (writers.some(({ pod }) => pod === alerting)) return "here";
  // The alert's pod may be only that of an exporter.
  const isSibling = ({ pod }: Writer) => pod !== null && withoutPodSuffix(pod) === withoutPodSuffix(alerting);
  if (match === "assumed" && writers.some(isSibling) && writers.every(({ place }) => place.cluster === null)) {
    report.cut(
      `no line is from the alert's pod or names a cluster, so they may not be from ${quoted(own?.cluster ?? "")}`,
    );
  }
  return match;
}

const MAX_LINES = { own: 40_000, other: 8000 };

/** One way to find a service's lines. */
interface Search {
  query: string;
  fetchPage: FetchPage;
  /** `container`: what it matches may be no more than a container's name. `operator`: it does its own scoping. */
  by: "name" | "container" | "operator";
}

/** Best first. The first that has any of the service's lines is read. */
export type Searches = (scope: Scope, signal: AbortSignal, report: ReadReport) => Search[] | Promise<Search[]>;

/**
 * A query cannot ask for all of this: a store keeps some labels where no selector reaches, under many names.
 * Null if the name is that of several workloads' containers, which no other search would mend.
 */
function sift(
  lines: StoredLine[],
  { by }: Search,
  scope: Scope,
  match: ClusterMatch,
  report: ReadReport,
): Writer[] | null {
  const { target, home, origin } = scope;
  let writers = writersOf(lines, target.service);
  if (by !== "operator") {
    writers = atHome(writers, home);
    if (by === "container" && writers.length > 0) {
      writers = ofService(writers, target, report);
      if (writers.length === 0) return null;
    }
    writers = ofCluster(writers, "lines", origin, matchAmong(writers, target, match, report), report);
  }
  const mixture = mixtureOf(writers.map(({ place }) => place));
  if (mixture) report.cut(`the lines ${mixture}`);
  return writers;
}

/** A store of all services' logs, such as Loki or OpenSearch, as a source. */
export function storeSource(kind: string, config: Config, searches: Searches): LogSource {
  const homeCluster = homeClusterOf(config);

  return {
    kind,
    keyOf(request) {
      const { target, home, groups } = scopeOf(request);
      const match = homeCluster.matchOf(request.origin);
      // The alert's pod can settle which cluster or which workload is meant.
      const pod = podOfAlert(target.own);
      const settles = pod && (match !== "here" || withoutPodSuffix(pod) !== target.service) ? pod : null;
      return JSON.stringify([target.service, home, groups, match, settles, request.origin === null]);
    },
    async read(request, onEntry) {
      const scope = scopeOf(request);
      const { named, own, window } = scope.target;
      if (!named) return null;
      const report = readReport(kind, request);
      const match = homeCluster.matchOf(request.origin);
      const maxLines = own || !request.origin ? MAX_LINES.own : MAX_LINES.other;
      const timeZone = request.service.time_zone ?? config.AGENT_LOG_TIME_ZONE ?? "UTC";
      let hasOthers = false;
      for (const search of await searches(scope, request.signal, report)) {
        const found = await report.attempt(() => readWindow(search.fetchPage, window, maxLines, report));
        if (!found) break;
        const writers = found.length > 0 ? await inOwnTurn(() => sift(found, search, scope, match, report)) : [];
        if (!writers) break;
        hasOthers ||= found.length > 0;
        if (writers.length === 0) continue;
        for (const { lines, name, instance, node } of writers) {
          const whence = {
            place: name ? `${search.query}\n${name}` : search.query,
            ...(instance && { instance }),
            ...(node && { node }),
          };
          const received = lines.map((line) => ({ ...line, time: Number(line.time / NANOS_A_MILLISECOND) }));
          await giveEntries(received, timeZone, (entry) => onEntry(Object.assign(entry, whence)));
        }
        return report.state(writers.length);
      }
      return report.state(0, whyEmpty(scope) + (hasOthers ? ", though some from elsewhere do" : ""));
    },
  };
}
