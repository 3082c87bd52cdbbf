import type { Config } from "../config/config.js";
import type { Tool } from "../engine/tool.js";
import type { Sources } from "../sources/ports.js";
import { EvidenceReader } from "./evidence-reader.js";
import { getIncident, listIncidents } from "./read/incidents.js";
import { searchServiceLogs, summarizeServiceLogs } from "./read/logs.js";
import { findRunbooks, getRunbook } from "./read/runbooks.js";
import { getMetricAnomalies, getServiceStatus, listChanges } from "./read/services.js";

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
  listChanges(reader),
  getRunbook(sources.catalog),
  findRunbooks(sources.catalog),
];
