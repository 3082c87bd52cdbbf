import { EventEmitter } from "node:events";
import {
  type BaseCheckpointSaver,
  isGraphDrained,
  isInterrupted,
  type LangGraphRunnableConfig,
  type RunControl,
} from "@langchain/langgraph";
import { compiled } from "../domain/compiled.js";
import type { Origin } from "../domain/incident.js";
import { type Faults, sharedFaults } from "../domain/outage.js";
import type { FollowUp, OutcomeFields, Run } from "../domain/run.js";
import { assessmentOf, type RunInput, TriageState, totalUsage } from "./state.js";
import { type Progress, RunScope, StateError } from "./typed-node.js";

/** Two steps for each model call that the settings allow, and some to spare. */
export const MAX_STEPS = 250;

interface CompiledGraph {
  invoke(input: RunInput | null, config: LangGraphRunnableConfig): Promise<unknown>;
}

export interface RunQuestion {
  run: Run;
  origin: Origin | null;
  question: string;
}

export type CheckedAnswer = Pick<FollowUp, "answer" | "citations" | "unverified">;

export type AnswerQuestion = (
  asked: RunQuestion,
  options: { signal: AbortSignal; scope: RunScope },
) => Promise<CheckedAnswer | { failure: string }>;

/** A `StateGraph` over the triage state, not yet compiled. */
export interface GraphBuilder {
  compile(options: { checkpointer: BaseCheckpointSaver }): CompiledGraph;
}

interface DriveOptions {
  /** Stops the run at once; `drive` then throws. */
  signal: AbortSignal;
  /** Stops the run at the next step boundary. */
  control: RunControl;
  onProgress: (progress: Progress) => void;
  keepSamples?: RunScope["keepSamples"];
}

/** The part of a run that the graph decides. */
type GraphResult = OutcomeFields &
  Pick<Run, "suspects" | "confidence" | "sources" | "findings" | "dependencies" | "handoffs" | "similar" | "usage"> &
  Pick<Run, "fault" | "other_faults" | "overruled"> &
  Partial<Pick<Run, "recovery" | "service_names">>;

export type GraphStop =
  { stop: "finished" | "awaiting_approval"; result: GraphResult; shared: Faults | null } | { stop: "drained" };

/** Takes a run as far as it can go now: from its input the first time, and from its last checkpoint after that. */
export type Drive = (input: RunInput, options: DriveOptions) => Promise<GraphStop>;

function resultOf(state: TriageState): GraphResult {
  if (!state.outcome)
    throw new StateError("The graph ended with no outcome: it must pass through the report subgraph.");
  const { suspects, fault, other_faults, confidence, sources, findings, dependencies, service_names, recovery } =
    assessmentOf(state);
  return {
    ...state.outcome,
    suspects,
    fault,
    other_faults: other_faults.filter(({ name }) => name !== state.verdict?.fault?.name),
    confidence,
    ...(state.verdict && { ...state.verdict, overruled: { fault, confidence } }),
    sources,
    findings,
    dependencies,
    ...(recovery && { recovery }),
    ...(service_names && { service_names }),
    handoffs: state.handoffs.toSorted((a, b) => a.id.localeCompare(b.id, "en", { numeric: true })),
    similar: state.similar,
    usage: totalUsage(state.model_calls),
  };
}

/**
 * Every subgraph at work listens to a signal that `invoke` makes as it starts, and with three specialists Node 20 would
 * warn of a leak. A signal keeps the limit that was the default when it was made.
 */
function withoutListenerLimit<Result>(start: () => Result): Result {
  const usual = EventEmitter.defaultMaxListeners;
  EventEmitter.defaultMaxListeners = 0;
  try {
    return start();
  } finally {
    EventEmitter.defaultMaxListeners = usual;
  }
}

export function createDriver(builder: GraphBuilder, checkpointer: BaseCheckpointSaver): Drive {
  const graph = builder.compile({ checkpointer });
  return async (input, { signal, control, onProgress, keepSamples }) => {
    const configurable = { thread_id: input.run_id };
    // Input would restart a thread that has begun.
    const hasBegun = (await checkpointer.getTuple({ configurable })) !== undefined;
    const config = {
      configurable,
      signal,
      control,
      context: { scope: new RunScope(onProgress, keepSamples) },
      recursionLimit: MAX_STEPS,
      // With the default, a crash could lose the record of a judged answer and allow a third.
      durability: "sync",
    } as const;
    try {
      const output = await withoutListenerLimit(() => graph.invoke(hasBegun ? null : input, config));
      const state = compiled(TriageState).parse(output);
      const stop = isInterrupted(output) ? "awaiting_approval" : "finished";
      return {
        stop,
        result: resultOf(state),
        shared: sharedFaults(state.incident, assessmentOf(state), state.outcome),
      };
    } catch (error) {
      if (isGraphDrained(error)) return { stop: "drained" };
      throw error;
    }
  };
}
