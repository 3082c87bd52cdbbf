import { isIncomplete, type SourceState } from "../domain/assessment.js";
import { type Slug, UNKNOWN_SERVICE } from "../domain/ids.js";
import { flatMapInTurns } from "../domain/pacing.js";
import type { Estate } from "../estate/estate.js";
import { isServer } from "../estate/servers.js";
import { type Change, changes } from "./changes.js";
import { type ErrorLines, errorLines } from "./errors.js";
import type { Evidence, ServiceReading } from "./evidence.js";
import { type MetricAnomaly, metricAnomalies } from "./metrics.js";
import { type ProcessEvent, processEvents } from "./process.js";
import { type Silence, silences } from "./silence.js";
import { type Status, statuses } from "./status.js";
import { type MissingStep, missingSteps } from "./steps.js";
import { type Complaint, complaintOf } from "./symptom.js";
import { type TraceAnomaly, traceAnomalies } from "./traces.js";

export type Anomaly =
  ErrorLines | ProcessEvent | Silence | Status | MissingStep | TraceAnomaly | MetricAnomaly | Change;

const DETECTORS: ((evidence: Evidence) => Anomaly[])[] = [
  errorLines,
  processEvents,
  silences,
  statuses,
  missingSteps,
  traceAnomalies,
  metricAnomalies,
  changes,
];

/** How well a service can be seen, which says what it means that it shows nothing. */
interface Sight {
  /** It has log entries or metrics, and among those a latency. */
  isSeen: boolean;
  isTimed: boolean;
  /** Until when a metric would have shown it if it did not answer. */
  probedUntil: number;
  /** Its requests are counted. */
  isCounted: boolean;
  /** Its log tells of its usual work, so a stop would show. */
  showsWork: boolean;
  /** It answers requests, as a worker does not. */
  serves: boolean;
  /** Its sources that were not read whole. */
  gaps: SourceState[];
}

/** All that the diagnosis is told. */
export interface Scene {
  /** `mayCall` is false for an alert on a node, a volume, a job or an address. */
  alert: { service: Slug; at: number; mayCall: boolean; complaint: Complaint | null };
  estate: Estate;
  anomalies: Anomaly[];
  sights: Map<Slug, Sight>;
}

const sightOf = ({ service, logs, metrics, states }: ServiceReading, { series, logs: compared }: Evidence): Sight => ({
  isSeen: Boolean(logs?.digest.entries) || metrics.length > 0,
  isTimed: metrics.some(({ item }) => item.measure.kind === "latency"),
  probedUntil: Math.max(
    0,
    ...metrics.map(({ item }) => ((item.measure.kind === "up" || isServer(service)) && item.times.at(-1)) || 0),
  ),
  isCounted: series.get(service.name)?.some(({ item }) => item.measure.of === "requests") ?? false,
  showsWork: Boolean(compared.get(service.name)?.lifecycle.work.length),
  serves: Boolean(logs?.requestRows.length),
  gaps: states.filter(isIncomplete),
});

export async function detect(evidence: Evidence): Promise<Scene> {
  const {
    incident: { service },
    window: { at },
    subject = "workload",
    readings,
    estate,
  } = evidence;
  // Of a name that no source covers, it is not even known that it is a service.
  const isCovered = readings.get(service)?.states.some(({ name }) => !name.includes("changes/")) ?? false;
  return {
    alert: {
      service,
      at,
      mayCall: subject === "workload" && (isCovered || service === UNKNOWN_SERVICE),
      complaint: complaintOf(evidence.incident),
    },
    estate,
    anomalies: await flatMapInTurns(DETECTORS, (detector) => detector(evidence)),
    sights: new Map([...readings].map(([name, reading]) => [name, sightOf(reading, evidence)])),
  };
}
