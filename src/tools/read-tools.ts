import { z } from "zod";
import type { Config } from "../config/config.js";
import { EvidenceReader } from "../gather/reader.js";
import type { Tool } from "../runtime/tool.js";
import type { Sources } from "../sources/ports.js";
import { listChanges } from "./changes.js";
import { objectTool, scanTool } from "./cluster.js";
import { getIncident, listIncidents } from "./incidents.js";
import { searchServiceLogs, summarizeServiceLogs } from "./logs.js";
import { getMetricAnomalies } from "./metrics.js";
import { splitRequests } from "./requests.js";
import { findRunbooks, getRunbook } from "./runbooks.js";
import { getServiceStatus } from "./services.js";
import { summarizeTraces } from "./traces.js";

/** The tools that the model, `triage tool` and MCP all use. */
export const readTools = (
  sources: Sources,
  config: Config,
  reader = new EvidenceReader(sources, config.AGENT_TOOL_TIMEOUT_S),
): Tool[] => [
  getIncident(sources),
  listIncidents(sources),
  getServiceStatus(reader),
  searchServiceLogs(reader),
  summarizeServiceLogs(reader),
  getMetricAnomalies(reader),
  splitRequests(reader),
  listChanges(reader),
  ...(sources.traces.some((source) => source.exists()) ? [summarizeTraces(reader)] : []),
  ...(sources.clusters.some((source) => source.exists()) ? [scanTool(reader), objectTool(reader)] : []),
  getRunbook(sources.catalog),
  findRunbooks(sources.catalog),
];

/** What a small model is offered. Every further tool or argument takes room from the evidence, and is one more way to go wrong. */
const FEW = new Map([
  ["get_incident", ["incident_id"]],
  ["search_service_logs", ["service", "query", "level", "offset"]],
  ["summarize_service_logs", ["service"]],
  ["get_metric_anomalies", ["service", "metric"]],
  ["list_changes", ["service"]],
  ["summarize_traces", ["service"]],
  ["scan_cluster", []],
  ["get_runbook", ["slug"]],
]);

const Properties = z.record(z.string(), z.unknown());

export const fewTools = (tools: Tool[]): Tool[] =>
  tools.flatMap((tool) => {
    const all = Properties.parse(tool.parameters.properties);
    const kept = FEW.get(tool.name)?.map((name) => [name, all[name]]);
    return kept ? { ...tool, parameters: { ...tool.parameters, properties: Object.fromEntries(kept) } } : [];
  });
