import type { IncidentId } from "../../domain/ids.js";
import { type Incident, MAX_SUMMARY_LENGTH, MAX_TITLE_LENGTH, type Origin } from "../../domain/incident.js";
import { clip, oneLine } from "../../domain/text.js";
import { excerpt, redact } from "../../evidence/redact.js";
import type { IncidentRecord } from "../../store/records/incidents.js";
import { fieldOf, MAX_NAME_LENGTH, type Sighting } from "./rules.js";

/** What is stored of an alert: redacted, bounded, and free of control characters. */

const MAX_LABELS = 64;
const MAX_LABEL_LENGTH = 500;
const MAX_URL_LENGTH = 2000;
const MAX_EXPRESSION_LENGTH = 4000;

export const storableSummary = (text: string): string =>
  clip(redact(text).split("\n").map(oneLine).join("\n").trim(), MAX_SUMMARY_LENGTH);

/** The name goes through redaction with the value, since it is often the only sign that the value is a secret. */
function storableLabel([name, value]: [string, string]): [string, string] {
  const pair = redact(`${name}=${value}`);
  const redacted = pair.startsWith(`${name}=`) ? pair.slice(name.length + 1) : value;
  return [excerpt(name, MAX_NAME_LENGTH), excerpt(redacted, MAX_LABEL_LENGTH)];
}

/** Prometheus links each alert to the graph of its expression. One that had to be altered could not be run. */
function expressionOf(generatorUrl: string | null): string | null {
  const expression = generatorUrl && URL.canParse(generatorUrl) && new URL(generatorUrl).searchParams.get("g0.expr");
  return expression && expression.length <= MAX_EXPRESSION_LENGTH && redact(expression) === expression
    ? expression
    : null;
}

export function originOf(workload: string, alert?: Sighting["alert"]): Origin {
  const { labels = {}, annotations = {}, generator_url = null } = alert ?? {};
  const bounded = (text: string | null, max = MAX_NAME_LENGTH) => text && excerpt(text, max);
  return {
    workload: excerpt(workload, MAX_NAME_LENGTH),
    namespace: bounded(fieldOf(labels, "namespace")),
    cluster: bounded(fieldOf(labels, "cluster")),
    alert_name: bounded(fieldOf(labels, "alertname")),
    runbook_url: bounded(fieldOf(annotations, "runbook_url") ?? fieldOf(annotations, "runbook"), MAX_URL_LENGTH),
    expression: expressionOf(generator_url),
    labels: Object.fromEntries(Object.entries(labels).slice(0, MAX_LABELS).map(storableLabel)),
  };
}

export function describeIncident(id: IncidentId, { alert, service, rawService, severity }: Sighting): IncidentRecord {
  const origin = originOf(rawService, alert);
  const description = fieldOf(alert.annotations, "description") ?? fieldOf(alert.annotations, "message");
  const headline = excerpt(fieldOf(alert.annotations, "summary") ?? "", MAX_TITLE_LENGTH);
  const title = headline || origin.alert_name || excerpt(description ?? "", MAX_TITLE_LENGTH) || `Alert on ${service}`;
  const labels = Object.entries(origin.labels).map(([name, value]) => `${name}=${value}`);
  const incident: Incident = {
    id,
    opened_at: alert.starts_at,
    resolved_at: null,
    runbook: null,
    service,
    severity,
    status: "open",
    summary: storableSummary(description ?? (headline || `${title}: ${labels.join(", ")}`)),
    title,
  };
  return { incident, origin, firing_alerts: 0 };
}
