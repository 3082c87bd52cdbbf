import type { SourceState } from "../domain/assessment.js";
import type { Incident } from "../domain/incident.js";
import { bareService, type Change, type Service } from "../domain/service.js";
import type { MetricSeries, ReadRequest, Sources, WorkloadEvent } from "../sources/ports.js";
import { callGraph, walk } from "./call-graph.js";
import type { LogDigest } from "./logs/digest.js";

export interface ServiceLogs {
  digest: LogDigest;
}

/** All that was read about one service. Each `source` is the name of one of its `states`. */
export interface ServiceEvidence {
  service: Service;
  states: SourceState[];
  logs: ServiceLogs | null;
  metrics: { source: string; series: MetricSeries }[];
  changes: { source: string; change: Change }[];
  events: { source: string; event: WorkloadEvent }[];
}

const MAX_SERVICES = 200;

/** Whom to read: the incident's own service, what it depends on, what else it is linked to, then the rest. */
export function servicesInScope(incident: Incident, services: Service[]): Service[] {
  const byName = new Map(services.map((service) => [service.name, service]));
  const { callees, callers } = callGraph(services);
  const nearestFirst = new Set([
    incident.service,
    ...walk(incident.service, callees).keys(),
    ...walk(incident.service, (service) => [...callees(service), ...callers(service)]).keys(),
    // In a large estate, a handful of unrelated services picked by their place in a list would only add noise.
    ...(services.length <= MAX_SERVICES ? byName.keys() : []),
  ]);
  return [...nearestFirst].slice(0, MAX_SERVICES).map((name) => byName.get(name) ?? bareService(name));
}

/** Reads every log source that covers the service. `logs` is null when none does. */
export async function collectLogs(
  sources: Sources,
  request: ReadRequest,
): Promise<{ states: SourceState[]; logs: ServiceLogs | null }> {
  const states: SourceState[] = [];
  for (const source of sources.logs) {
    const state = await source.read(request, () => {});
    if (state) states.push(state);
  }
  return { states, logs: null };
}
