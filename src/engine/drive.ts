import type { BaseCheckpointSaver, LangGraphRunnableConfig, RunControl } from "@langchain/langgraph";
import type { Outcome, Run } from "../domain/run.js";
import type { Progress } from "./run-scope.js";
import type { RunInput } from "./state.js";

export interface CompiledGraph {
  invoke(input: RunInput | null, config: LangGraphRunnableConfig): Promise<unknown>;
}

/** A `StateGraph` over the triage state, not yet compiled. */
export interface GraphBuilder {
  compile(options: { checkpointer: BaseCheckpointSaver }): CompiledGraph;
}

export interface DriveOptions {
  /** Stops the run at once; `drive` then throws. */
  signal: AbortSignal;
  /** Stops the run at the next step boundary. */
  control: RunControl;
  onProgress: (progress: Progress) => void;
}

/** The part of a run that the graph decides. */
export type GraphResult = Outcome &
  Pick<Run, "suspects" | "confidence" | "sources" | "findings" | "dependencies" | "usage">;

export type Driven = { stop: "finished" | "awaiting_approval"; result: GraphResult } | { stop: "drained" };

/** Takes a run as far as it can go now: from its input the first time, and from its last checkpoint after that. */
export type Drive = (input: RunInput, options: DriveOptions) => Promise<Driven>;

export function createDriver(_builder: GraphBuilder, _checkpointer: BaseCheckpointSaver): Drive {
  throw new Error("not built yet");
}
