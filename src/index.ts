/** The library's public face. The bundled graphs are in `triage-graph/graphs`. */

export { type App, type AppOptions, createApp } from "./app.js";
export { type Config, ConfigError, loadConfig } from "./config/config.js";
export { Refusal } from "./domain/errors.js";
export { IncidentId, RunId } from "./domain/ids.js";
export { Report } from "./domain/report.js";
export { Run } from "./domain/run.js";
export { TriageState } from "./engine/state.js";
export { defineTool } from "./engine/tool.js";
export { typedNode } from "./engine/typed-node.js";
export type { GraphDeps, GraphFactory } from "./tools/graph-deps.js";
