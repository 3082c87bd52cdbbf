import type { Config } from "../config/config.js";
import type { GraphBuilder } from "../engine/drive.js";
import type { Sources } from "../sources/ports.js";
import type { Telemetry } from "../telemetry/telemetry.js";
import type { ActionDesk } from "./action-desk.js";

/** All that a graph is given. */
export interface GraphDeps {
  actions: ActionDesk;
}

export type GraphFactory = (deps: GraphDeps) => GraphBuilder;

export async function createGraphDeps(parts: {
  config: Config;
  sources: Sources;
  actions: ActionDesk;
  telemetry: Telemetry;
}): Promise<GraphDeps> {
  return { actions: parts.actions };
}
