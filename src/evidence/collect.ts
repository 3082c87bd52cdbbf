import type { SourceState } from "../domain/assessment.js";
import type { Incident } from "../domain/incident.js";
import { bareService, type Change, type Service } from "../domain/service.js";
import { plural } from "../domain/text.js";
import type { MetricSeries, ReadRequest, Sources, WorkloadEvent } from "../sources/ports.js";
import { type FailedCall, FailedCallTable } from "./activity/failed-calls.js";
import { type TracedEntry, TraceSample } from "./activity/traces.js";
import { callGraph, walk } from "./call-graph.js";
import type { LogDigest, PatternStats } from "./logs/digest.js";
import { PatternTable } from "./logs/pattern-table.js";

export interface ServiceLogs {
  digest: LogDigest;
  failedCalls: Map<PatternStats, FailedCall[]>;
  traced: TracedEntry[];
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
  const table = new PatternTable(request.window);
  const failedCalls = new FailedCallTable();
  const traces = new TraceSample();
  const states: SourceState[] = [];
  for (const source of sources.logs) {
    const name = `${source.kind}/${request.service.name}`;
    let ungrouped = 0;
    const state = await source.read(request, (entry) => {
      const row = table.add(entry, name);
      if (!row) return void ungrouped++;
      failedCalls.add(entry, row, name);
      traces.add(entry, row);
    });
    if (state) states.push(ungrouped > 0 ? overflowed(state, ungrouped) : state);
  }
  if (states.length === 0) return { states, logs: null };
  return { states, logs: { digest: table.digest(), failedCalls: failedCalls.byPattern(), traced: traces.entries() } };
}

function overflowed({ name, status, detail }: SourceState, ungrouped: number): SourceState {
  const cut = `too many distinct patterns: ${plural(ungrouped, "line")} left ungrouped`;
  return { name, status: status === "failed" ? status : "truncated", detail: detail ? `${detail}; ${cut}` : cut };
}
