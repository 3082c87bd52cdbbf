import { z } from "zod";
import { IncidentId, Slug } from "./ids.js";
import { HOUR, Timestamp, type TimeWindow, windowAround } from "./time.js";

export const Severity = z.enum(["SEV1", "SEV2", "SEV3"]);
export type Severity = z.infer<typeof Severity>;

export const IncidentStatus = z.enum(["open", "investigating", "resolved"]);
export type IncidentStatus = z.infer<typeof IncidentStatus>;

export const MAX_TITLE_LENGTH = 500;
export const MAX_SUMMARY_LENGTH = 10_000;

export const Incident = z.strictObject({
  id: IncidentId,
  opened_at: Timestamp,
  resolved_at: Timestamp.nullable(),
  runbook: Slug.nullable(),
  service: Slug,
  severity: Severity,
  status: IncidentStatus,
  summary: z.string().max(MAX_SUMMARY_LENGTH),
  title: z.string().min(1).max(MAX_TITLE_LENGTH),
});
export type Incident = z.infer<typeof Incident>;

/** How alerts have made an incident worse than it opened. */
export const SeverityRise = z.strictObject({
  /** The severity that it opened with. */
  from: Severity,
  to: Severity,
  /** When the alert that raised it to `to` arrived, and that alert's name and summary. */
  at: Timestamp,
  alert: z.string(),
});
export type SeverityRise = z.infer<typeof SeverityRise>;

/** An alert of a new kind, or a more severe one, that joined an open incident and has it triaged again. */
export const LaterAlert = z.strictObject({
  at: Timestamp,
  severity: Severity,
  /** Its name and summary. */
  brief: z.string(),
  /** As those of an incident that it had opened. */
  title: Incident.shape.title,
  summary: Incident.shape.summary,
  /** It was more severe than every alert that the incident had firing. */
  is_worst: z.boolean(),
});
export type LaterAlert = z.infer<typeof LaterAlert>;

/** The kind of thing that an alert is about. An `address` is a URL, or a host that is probed or scraped. */
export const SubjectKind = z.enum(["workload", "node", "volume", "job", "autoscaler", "address", "other"]);
export type SubjectKind = z.infer<typeof SubjectKind>;

/** What the alert or the person that opened an incident knew beyond its record. */
export const Origin = z.strictObject({
  /** The workload as its owner spells it, for queries. */
  workload: z.string(),
  /** Absent where nobody said: a person opened the incident, the alert names nothing, or a release before 0.2 stored it. */
  kind: SubjectKind.optional(),
  namespace: z.string().nullable(),
  cluster: z.string().nullable(),
  alert_name: z.string().nullable(),
  runbook_url: z.string().nullable(),
  /** The PromQL expression that fired. */
  expression: z.string().nullable(),
  labels: z.record(z.string(), z.string()),
});
export type Origin = z.infer<typeof Origin>;

type Where = Pick<Origin, "namespace" | "cluster">;

/** Whether what a person said of an incident's place, which may be nothing, allows it to be this one. */
export const mayBeIn = (said: Where, { namespace, cluster }: Where): boolean =>
  (said.namespace ?? namespace) === namespace && (said.cluster ?? cluster) === cluster;

/** Such as "namespace shop, cluster eu-1". Empty if neither is known. */
export const placeInWords = ({ namespace, cluster }: Partial<Where> = {}): string =>
  [namespace && `namespace ${namespace}`, cluster && `cluster ${cluster}`].filter(Boolean).join(", ");

/** An alert as its incident lists it: redacted and bounded. */
export const IncidentAlert = z.strictObject({
  name: z.string().nullable(),
  summary: z.string().nullable(),
  severity: Severity,
  labels: z.record(z.string(), z.string()),
  /** `stale` when its sender stopped repeating it, and never said that it had ended. */
  status: z.enum(["firing", "resolved", "stale"]),
  starts_at: Timestamp,
  ends_at: Timestamp.nullable(),
});
export type IncidentAlert = z.infer<typeof IncidentAlert>;

/** The label that holds the id of the PagerDuty incident from which an alert was made. */
export const PAGE_LABEL = "pagerduty_incident";

/** One alert, whoever sent it. An episode is its sender, fingerprint and start. */
export const Alert = z.strictObject({
  sender: z.enum(["alertmanager", "grafana", "pagerduty"]),
  fingerprint: z.string(),
  status: z.enum(["firing", "resolved"]),
  starts_at: Timestamp,
  ends_at: Timestamp.nullable(),
  labels: z.record(z.string(), z.string()),
  annotations: z.record(z.string(), z.string()),
  generator_url: z.string().nullable(),
  /** When its sender changed its severity, if that is what this tells of. */
  changed_at: Timestamp.optional(),
  /** The sender's group of alerts that it came in, and how many of those the request left out. */
  group: z.strictObject({ key: z.string(), left_out: z.int() }).optional(),
});
export type Alert = z.infer<typeof Alert>;

/** Past this, a window from the alert up to now would be mostly about other things, and too long to read. */
const MAX_FOLLOWED = 4 * HOUR;

/** What a run reads. A repeated triage goes on up to the time of asking, or to the incident's end, unless that is far off. */
export function windowOf({ incident, repeated_at }: { incident: Incident; repeated_at?: string | null }): TimeWindow {
  const window = windowAround(Date.parse(incident.opened_at));
  const asked = repeated_at ? Date.parse(repeated_at) : window.at;
  if (asked - window.at > MAX_FOLLOWED) return window;
  const end = incident.resolved_at ? Math.min(asked, Date.parse(incident.resolved_at)) : asked;
  return { ...window, to: Math.max(window.to, end) };
}
