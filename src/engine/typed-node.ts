import { setMaxListeners } from "node:events";
import { isGraphBubbleUp, type LangGraphRunnableConfig } from "@langchain/langgraph";
import type { Span } from "@opentelemetry/api";
import { z } from "zod";
import { describeError } from "../domain/issues.js";
import type { Step } from "../domain/run.js";
import { inSpan } from "../telemetry/spans.js";
import { RunScope } from "./run-scope.js";
import { applyUpdate, StateUpdate, TriageState } from "./state.js";

/** A node broke the state's contract: a developer's mistake, which fails the run. */
export class StateError extends Error {
  override readonly name = "StateError";
}

export interface NodeContext {
  signal?: AbortSignal;
  span: Span;
  scope: RunScope;
  /** This turn's entry on the run's path, for the tools that it called and the errors that it found. */
  step: Step;
  /** To hand on to a subgraph. */
  config: LangGraphRunnableConfig;
}

export type NodeBody = (state: TriageState, context: NodeContext) => StateUpdate | Promise<StateUpdate>;
export type TypedNode = (state: unknown, config: LangGraphRunnableConfig) => Promise<StateUpdate>;

const RunContext = z.object({ scope: z.instanceof(RunScope) });

const RunSignals = z.object({ __pregel_abort_signals: z.object({ externalAbortSignal: z.instanceof(AbortSignal) }) });

/** LangGraph leaves a listener on a signal of its own at every step. They go with the run, but Node would warn of a leak. */
function allowManySteps({ configurable }: LangGraphRunnableConfig): void {
  const signal = RunSignals.safeParse(configurable).data?.__pregel_abort_signals.externalAbortSignal;
  if (signal) setMaxListeners(0, signal);
}

const typedNodes = new WeakSet<object>();

export const isTypedNode = (node: unknown): boolean => typeof node === "function" && typedNodes.has(node);

function parse<Value>(schema: z.ZodType<Value>, value: unknown, failure: string): Value {
  const parsed = schema.safeParse(value);
  if (!parsed.success) throw new StateError(`${failure}: ${describeError(parsed.error)}`);
  return parsed.data;
}

/**
 * Wraps a node in its span, and parses the state that it gets, its update and the state that results. LangGraph does
 * none of that reliably: it drops unknown keys in silence, and checks neither missing inputs nor reducers' results.
 */
export function typedNode(name: string, body: NodeBody): TypedNode {
  const node: TypedNode = (incoming, config) =>
    inSpan(name, { attributes: { "triage.node": name }, isExpected: isGraphBubbleUp }, async (span) => {
      allowManySteps(config);
      const state = parse(TriageState, incoming, `Node "${name}" was given bad state`);
      const scope = RunContext.safeParse(config.context).data?.scope ?? new RunScope();
      const { step, end } = scope.beginStep(name);
      try {
        const returned = await body(state, { signal: config.signal, span, scope, step, config });
        const update = parse(StateUpdate, returned, `Node "${name}" returned a bad update`);
        parse(TriageState, applyUpdate(state, update), `Node "${name}" left bad state`);
        return update;
      } finally {
        end();
      }
    });
  typedNodes.add(node);
  return node;
}

export interface Subgraph {
  invoke(state: TriageState, config: LangGraphRunnableConfig): Promise<unknown>;
}

/** Runs a subgraph from inside a node. It is checkpointed step by step, under that node's name. */
export const runSubgraph = async (graph: Subgraph, state: TriageState, { config }: NodeContext): Promise<TriageState> =>
  TriageState.parse(await graph.invoke(state, config));

/** A subgraph as one typed node, which writes back only what changed. */
export const subgraphNode = (name: string, graph: Subgraph): TypedNode =>
  typedNode(name, async (state, context) => {
    const before = new Map(Object.entries(state));
    const after = Object.entries(await runSubgraph(graph, state, context));
    return Object.fromEntries(
      after.filter(([key, value]) => JSON.stringify(value) !== JSON.stringify(before.get(key))),
    );
  });

/** What a tool needs to know of the run that calls it. */
export const toolContext = ({ incident, origin }: TriageState, { scope, signal }: NodeContext) => ({
  run: { incident, origin, scope },
  signal,
});
