import { firstOf, type Labels, withoutPodSuffix } from "../../config/labels.js";
import { GENERATED, podPattern } from "../../config/query-template.js";
import type { Origin } from "../../domain/incident.js";
import { listed, quoted } from "../../domain/text.js";
import { type Place, placeOf, SHIPPED_LABELS } from "../../estate/place.js";
import { oldestFirst, type StoredLine } from "./log-window.js";
import type { ReadReport, Target } from "./source.js";

/** Who wrote a stored line, by its labels, and which workloads a container's name stands for. */

export const POD_LABELS = ["kubernetes_pod_name", "k8s_pod_name", "pod", "pod_name"];
export const CONTAINER_LABELS = ["kubernetes_container_name", "k8s_container_name", "container", "container_name"];
export const APP_LABELS = ["app", "app_kubernetes_io_name"];

/** Beside an `exported_pod`, `pod` is only the exporter's. */
export const podOfAlert = (origin: Origin | null): string | null =>
  firstOf(origin?.labels ?? {}, ["exported_pod", ...POD_LABELS]);

const ENDS_AT_RANDOM = new RegExp(`-${GENERATED}{5}$`);

/** Unlike `db-0`, such a pod has no namesake in another cluster. */
export const isUnique = (pod: string | null): pod is string => pod !== null && ENDS_AT_RANDOM.test(pod);

/** The workload of a line that nothing but its container's name ties to the service, if its pod's name shows one. */
export function containerOwnerOf(labels: Labels, service: string): string | null {
  const pod = firstOf(labels, POD_LABELS);
  const isLabelled = [...APP_LABELS, "service", "application", "name"].some((name) => labels[name] === service);
  if (!pod || isLabelled || firstOf(labels, CONTAINER_LABELS) !== service) return null;
  const workload = withoutPodSuffix(pod);
  return workload === pod ? null : workload;
}

/**
 * The labels that tell one writer from another. Others vary by line, such as Loki's `detected_level`, and would scatter
 * the lines of a stack trace.
 */
const WRITER_LABELS = [
  ...[SHIPPED_LABELS.cluster, SHIPPED_LABELS.namespace, POD_LABELS, CONTAINER_LABELS].flat(),
  ...["stream", "filename", "host", "instance", "service_instance_id", "host_name", "hostname", "container_id"],
  ...["log_file_path", "log_iostream"],
];

const NODE_LABELS = [
  "node",
  "node_name",
  "k8s_node_name",
  "kubernetes_node_name",
  "kubernetes_pod_node_name",
  "kubernetes_host",
];

/** The lines of one stream of one container or host, oldest first. They are kept or left out together. */
export interface Writer {
  /** Its labels, by which a person can find its lines among those of a query. */
  name: string;
  place: Place;
  pod: string | null;
  /** The pod, or else the host. */
  instance: string | null;
  node: string | null;
  containerOwner: string | null;
  lines: StoredLine[];
}

export function writersOf(lines: StoredLine[], service: string): Writer[] {
  const writers = new Map<string, Writer>();
  // Loki's lines of one stream share their labels.
  const byLabels = new Map<Labels, Writer>();

  function writerOf({ labels, text }: StoredLine): Writer {
    const name = WRITER_LABELS.flatMap((label) => (labels[label] ? `${label}=${labels[label]}` : [])).join(", ");
    const said = { name, place: placeOf(labels), containerOwner: containerOwnerOf(labels, service) };
    const key = JSON.stringify(said);
    const pod = firstOf(labels, POD_LABELS);
    // A `host` that is a field of the line may be only the one that a request named.
    const host = firstOf(labels, ["host_name", "hostname", ...(text.includes('"host":') ? [] : ["host"])]);
    const node = pod && firstOf(labels, NODE_LABELS);
    const writer = writers.get(key) ?? { ...said, pod, instance: pod ?? host, node, lines: [] };
    writers.set(key, writer);
    byLabels.set(labels, writer);
    return writer;
  }

  for (const line of lines.sort(oldestFirst)) (byLabels.get(line.labels) ?? writerOf(line)).lines.push(line);
  return [...writers.values()];
}

const isPodOf = (workload: string, pod: string) => new RegExp(`^${podPattern(workload)}$`).test(pod);

/** `prod-cart` and `cart-v2` are named after `cart`. */
export const isNamedAfter = (workload: string, service: string): boolean => `-${workload}-`.includes(`-${service}-`);

/**
 * Of the workloads that have a container with the service's name, those that are the service. Many may call theirs
 * `server`, so if neither the alert nor their own names choose among several, none is.
 */
export function ownersAmong(
  workloads: string[],
  { service, own }: Pick<Target, "service" | "own">,
  report: Pick<ReadReport, "cut">,
): string[] {
  const all = [...new Set(workloads)];
  const alerting = podOfAlert(own) ?? "";
  const ways: ((workload: string) => boolean)[] = [
    (workload) => workload === service,
    (workload) => isPodOf(workload, alerting),
    // Its versions, such as `cart-v1` and `cart-canary`, differ only after its name.
    (workload) => workload.startsWith(`${service}-`),
  ];
  const way = ways.find((matches) => all.some(matches));
  if (way) return all.filter(way);
  const named = all.filter((workload) => isNamedAfter(workload, service));
  if (named.length === 1) return named;
  if (all.length <= 1) return all;
  const names = listed(all.sort().slice(0, 5).map(quoted));
  report.cut(`${quoted(service)} is only the name of a container, in ${names}, so none of them was read`);
  return [];
}
