import type { Config } from "../../config/config.js";
import type { Alert } from "../../domain/alert.js";
import { type Slug, toSlug, UNKNOWN_SERVICE } from "../../domain/ids.js";
import type { Severity } from "../../domain/incident.js";
import { excerpt } from "../../evidence/redact.js";
import { digestKey } from "../../store/records/keys.js";

export const MAX_NAME_LENGTH = 253;

/** An alert, and what the operator's rules make of it. */
export interface Sighting {
  alert: Alert;
  /** The same for every episode of one alert. */
  key: string;
  /** The same for every alert on one cluster, namespace and service. */
  workload: string;
  service: Slug;
  /** The service as its label spells it. */
  rawService: string;
  severity: Severity;
}

/** A blank value counts as none, as it does in Prometheus. */
export const fieldOf = (values: Record<string, string>, name: string): string | null =>
  (Object.hasOwn(values, name) && values[name]?.trim()) || null;

/** Kubernetes makes its suffixes from these characters, which spell no words. */
const RANDOM = "[bcdfghjklmnpqrstvwxz2456789]";
const POD_SUFFIXES = [
  // A Deployment's or a CronJob's pod.
  new RegExp(`-(?:${RANDOM}{6,10}|(?=[a-f]*\\d)[0-9a-f]{8,10})-[a-z0-9]{5}$`),
  // A DaemonSet's or a Job's.
  new RegExp(`-${RANDOM}{5}$`),
  // A StatefulSet's.
  /-\d+$/,
];

function withoutPodSuffix(pod: string): string {
  const suffix = POD_SUFFIXES.find((candidate) => candidate.test(pod));
  return suffix ? pod.replace(suffix, "") : pod;
}

/** Tests a whole name against patterns in which `*` stands for any text, ignoring case. */
function matcherOf(patterns: readonly string[]): (name: string) => boolean {
  const split = patterns.map((pattern) => pattern.toLowerCase().split("*"));
  return (name) => split.some((parts) => matches(name.toLowerCase(), parts));
}

function matches(name: string, [first = "", ...rest]: string[]): boolean {
  const last = rest.pop();
  if (last === undefined) return name === first;
  if (!name.startsWith(first)) return false;
  let from = first.length;
  for (const part of rest) {
    const at = name.indexOf(part, from);
    if (at < 0) return false;
    from = at + part.length;
  }
  return name.slice(from).endsWith(last);
}

/** Reads alerts by the settings, leaving out those on the ignore list. */
export function sightingsOf(config: Config, alerts: Alert[]): Sighting[] {
  const isIgnored = matcherOf(config.AGENT_IGNORED_ALERTS);
  const isExporter = matcherOf(config.AGENT_EXPORTER_NAMES);
  const severities = new Map(Object.entries(config.AGENT_SEVERITY_MAP));

  function serviceOf({ labels }: Alert): Pick<Sighting, "service" | "rawService"> {
    for (const label of config.AGENT_SERVICE_LABELS) {
      const value = fieldOf(labels, label);
      if (value === null) continue;
      const name = excerpt(value, MAX_NAME_LENGTH);
      const rawService = /(^|_)pod(_name)?$/.test(label) ? withoutPodSuffix(name) : name;
      const service = toSlug(rawService);
      if (service && !isExporter(rawService) && !isExporter(service)) return { service, rawService };
    }
    return { service: UNKNOWN_SERVICE, rawService: UNKNOWN_SERVICE };
  }

  return alerts
    .filter(({ labels }) => !isIgnored(fieldOf(labels, "alertname") ?? ""))
    .map((alert) => {
      const { labels, sender, fingerprint } = alert;
      const named = serviceOf(alert);
      const workload = digestKey(fieldOf(labels, "cluster"), fieldOf(labels, "namespace"), named.service);
      const [bySeverity, byPriority] = ["severity", "priority"].map((label) =>
        severities.get(fieldOf(labels, label)?.toLowerCase() ?? ""),
      );
      const severity = bySeverity ?? byPriority ?? "SEV2";
      return { alert, key: digestKey(sender, fingerprint, workload), workload, severity, ...named };
    });
}

/** The most severe first, then the earliest: the alert that names an incident is the one that a person would pick. */
export const byImportance = (a: Sighting, b: Sighting): number =>
  a.severity.localeCompare(b.severity) || Date.parse(a.alert.starts_at) - Date.parse(b.alert.starts_at);
