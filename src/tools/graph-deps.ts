import type { Config } from "../config/config.js";
import type { GraphBuilder } from "../engine/drive.js";
import { createModel, type Model } from "../engine/model/model.js";
import type { Tool } from "../engine/tool.js";
import type { Sources } from "../sources/ports.js";
import type { Telemetry } from "../telemetry/telemetry.js";
import type { ActionDesk } from "./action-desk.js";
import { EvidenceReader } from "./evidence-reader.js";
import { readTools } from "./read-tools.js";

/** All that a graph is given. */
export interface GraphDeps {
  config: Config;
  /** Null with the provider `none`. */
  model: Model | null;
  /** The read tools. */
  tools: Tool[];
  reader: EvidenceReader;
  actions: ActionDesk;
}

export type GraphFactory = (deps: GraphDeps) => GraphBuilder;

export async function createGraphDeps(parts: {
  config: Config;
  sources: Sources;
  actions: ActionDesk;
  telemetry: Telemetry;
}): Promise<GraphDeps> {
  const { config, sources, actions, telemetry } = parts;
  const reader = new EvidenceReader(sources, config.AGENT_TOOL_TIMEOUT_S);
  return {
    config,
    actions,
    reader,
    tools: readTools(sources, config, reader),
    model: await createModel(config, telemetry),
  };
}
