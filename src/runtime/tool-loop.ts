import { z } from "zod";
import { addUsage } from "../domain/run.js";
import { clip, parseJson, plural } from "../domain/text.js";
import type { ChatRequest, Message, Reply, ToolCall } from "../models/chat.js";
import type { Model } from "../models/model.js";
import { fullestThatFits, requestChars } from "../models/window.js";
import { type Citable, citationLine, findCitable, toCitable } from "../report/citations.js";
import { resultSample, type Sampled } from "../report/samples.js";
import { fence, ordersIn } from "../safety/injection.js";
import { type AgentState, type AgentUpdate, applyUpdate, type Failure } from "./state.js";
import { callByName, type Tool, type ToolContext, type ToolOutput } from "./tool.js";
import { type NodeContext, type StateSchema, stateNode, toolContext } from "./typed-node.js";

type ModelCall = { spent: Pick<AgentUpdate, "model_calls"> } & ({ reply: Reply } | { failure: Failure });

/** One model call from a node, which must put `spent` in its update. `callId` is unique in the run. */
export async function callModel(
  model: Model | null,
  callId: string,
  request: ChatRequest,
  { signal, step }: NodeContext,
): Promise<ModelCall> {
  // A run submitted by a process with a model can reach a worker that has none.
  if (!model)
    return { spent: {}, failure: { reason: "model_unavailable", detail: "AGENT_MODEL_PROVIDER is none here." } };
  const asked = await model.ask(request, signal);
  if ("failure" in asked) {
    step.errors = [...step.errors, asked.failure.detail];
    return { spent: {}, failure: asked.failure };
  }
  step.usage = addUsage(step.usage, asked.reply.usage);
  return { spent: { model_calls: [{ id: callId, usage: asked.reply.usage }] }, reply: asked.reply };
}

/** The turns of a tool loop: answering a model's calls, and keeping the whole within its window. */

export const MAX_CALLS_A_TURN = 4;

const REPEATED_CALL = "You already made this call, and its result has not changed. Use what you have.";
export const SURPLUS_CALL = `Not run: a turn may have ${MAX_CALLS_A_TURN} calls. Make it again if you still need it.`;

/** Observations come ranked, so the first that fit are kept. Only those that the model is shown become citable. */
function present(output: ToolOutput, known: Citable[], { idPrefix, maxChars }: AnswerOptions) {
  const fallback = output.observations.length === 0 ? JSON.stringify(output.result) : "";
  const remarks = clip(output.remarks ?? fallback, output.observations.length === 0 ? maxChars : maxChars / 4);
  const shown: Citable[] = [];
  let length = remarks.length;
  for (const observation of output.observations) {
    const citable = toCitable(observation, [...new Set([...known, ...shown])], idPrefix);
    length += citationLine(citable).length + 1;
    if (length > maxChars && shown.length > 0) break;
    shown.push(citable);
  }
  const left = output.observations.length - shown.length;
  const rest = output.howToGoOn?.(shown.length) ?? (left > 0 ? `(${plural(left, "more line")} left out)` : "");
  const lines = [...shown.map(citationLine), remarks, rest];
  const flagged = [...shown.map((observation) => observation.text), remarks].flatMap(ordersIn);
  return { content: fence(lines.filter(Boolean).join("\n")), shown, flagged };
}

/** The samples of the observations that a call has made citable. */
function newSamples(call: ToolCall, { observations }: ToolOutput, shown: Citable[], known: Citable[]): Sampled[] {
  const lines = observations.map(({ text }) => text);
  return observations.slice(0, shown.length).flatMap(({ source, text, sample }, index) => {
    if (findCitable(known, { source, text })) return [];
    return { source, text, sample: sample ?? (() => resultSample(`${call.name} ${call.arguments}`, lines, index)) };
  });
}

const Scalar = z.union([z.string(), z.number(), z.boolean(), z.null()]);
const FlatArguments = z.object({ value: z.record(z.string(), z.union([Scalar, z.array(Scalar)])) });

interface AnswerOptions {
  tools: Tool[];
  context: ToolContext;
  idPrefix: string;
  /** For each result. */
  maxChars: number;
}

/** The same for two calls that differ only in spacing or in the order of their keys. */
function signature({ name, arguments: text }: ToolCall): string {
  const args = FlatArguments.safeParse(parseJson(text)).data?.value;
  return `${name} ${args ? JSON.stringify(args, Object.keys(args).sort()) : text}`;
}

/** Answers every call of the transcript's last turn. One that was made before is not run again: small models loop. */
async function answerCalls(transcript: Message[], observed: Citable[], options: AnswerOptions) {
  const turns = transcript.flatMap((message) => (message.role === "assistant" ? [message.calls] : []));
  const made = new Set(turns.slice(0, -1).flatMap((calls) => calls.slice(0, MAX_CALLS_A_TURN).map(signature)));
  const results: Message[] = [];
  const observations: Citable[] = [];
  const flagged: { id: string }[] = [];
  const refusals: string[] = [];
  for (const [index, call] of (turns.at(-1) ?? []).entries()) {
    let content = index < MAX_CALLS_A_TURN ? REPEATED_CALL : SURPLUS_CALL;
    if (index < MAX_CALLS_A_TURN && !made.has(signature(call))) {
      const output = await callByName(options.tools, call, options.context);
      const known = [...observed, ...observations];
      const presented = present(output, known, options);
      await options.context.run?.scope.keepSamples(newSamples(call, output, presented.shown, known));
      observations.push(...presented.shown);
      flagged.push(...presented.flagged);
      if (output.refused) refusals.push(clip(String(output.result.error), 300));
      content = presented.content;
    }
    made.add(signature(call));
    results.push({ role: "tool", call_id: call.id, name: call.name, content });
  }
  return { results, observations, flagged, refusals };
}

const DROPPED = "(Left out to save room. Its ids may still be cited.)";

/** The request with as many of the newest tool results as fit in `room`. It may still be too long. */
function fitTranscript(opening: ChatRequest, transcript: Message[], room: number): ChatRequest {
  const results: Message[] = transcript.filter(
    ({ role, content }) => role === "tool" && content.length > 2 * DROPPED.length,
  );
  return fullestThatFits(room, results.length, (kept) => {
    const dropped = new Set(results.slice(0, -kept));
    const turns = transcript.map((message) => (dropped.has(message) ? { ...message, content: DROPPED } : message));
    return { ...opening, messages: [...opening.messages, ...turns] };
  });
}

/** The loop in which a model picks tools and reads their results, shared by the agent and the specialists. */

interface Prompter<State> {
  /** Unique in the run. */
  name: string;
  /** How often it may call tools, where that is known beforehand. */
  maxTurns?: number;
  /** The prompt and what is offered, in a request of at most `room` characters where that can be done. */
  opening(state: State, room: number): ChatRequest;
  /** The update that ends the loop, or null if the reply's calls are to be run. */
  conclude(reply: Reply): AgentUpdate | null;
}

export interface LoopRole<State> extends Prompter<State> {
  /** The letter of the ids that its observations get. */
  idPrefix: string;
  tools: Tool[];
  maxTurns: number;
}

const MAX_RESULT_CHARS = 6000;
/** Of the window; the rest is for tool results. */
const OPENING_SHARE = 0.6;
const MAX_REPEATS = 2;
/** Of each turn's results, how many observations are put ahead of the weaker findings in the report's brief. */
const FOCUS_A_TURN = 4;

export const turnsTaken = ({ transcript }: AgentState): number =>
  transcript.filter((message) => message.role === "assistant").length;

export const hasCallsToRun = ({ transcript }: AgentState): boolean => transcript.at(-1)?.role === "assistant";

async function runCalls(
  role: LoopRole<never>,
  room: number,
  state: AgentState,
  context: NodeContext,
): Promise<AgentUpdate> {
  const { transcript, focus } = state;
  const last = transcript.at(-1);
  if (last?.role !== "assistant") return {};
  const run = last.calls.slice(0, MAX_CALLS_A_TURN);
  context.step.tools = run.map((call) => clip(call.name, 64));
  const { results, observations, flagged, refusals } = await answerCalls(transcript, state.observations, {
    tools: role.tools,
    context: toolContext(state, context),
    idPrefix: role.idPrefix,
    maxChars: Math.floor(Math.min(MAX_RESULT_CHARS, room / (4 + 2 * run.length))),
  });
  context.step.errors = [...refusals, ...(last.calls.length > run.length ? [SURPLUS_CALL] : [])];
  const left = `\n(${plural(role.maxTurns - turnsTaken(state), "turn")} left.)`;
  const told = results.map((result) =>
    result === results.at(-1) ? { ...result, content: result.content + left } : result,
  );
  const latest = observations.slice(0, FOCUS_A_TURN).map(({ id }) => id);
  return { transcript: [...transcript, ...told], observations, flagged, focus: [...new Set([...latest, ...focus])] };
}

/** The opening with the budget at the end of its system prompt, where it is the same at every turn. */
function withBudget<State>(role: Prompter<State>, state: State, room: number): ChatRequest {
  const turns = role.maxTurns === undefined ? "" : ` and ${plural(role.maxTurns, "turn")}`;
  const budget = `\nYour budget is ${MAX_CALLS_A_TURN} tool calls a turn${turns}.`;
  const opening = role.opening(state, room - budget.length - 1);
  const messages = opening.messages.map((each, index) =>
    index === 0 ? { ...each, content: each.content + budget } : each,
  );
  return { ...opening, messages };
}

/** The model's next turn. A full window ends the loop, not the run: the answer has a prompt of its own. */
export async function askModel<State extends AgentState>(
  role: Prompter<State>,
  model: Model | null,
  state: State,
  context: NodeContext,
): Promise<AgentUpdate> {
  const { transcript } = state;
  const room = model?.room ?? 0;
  const request = fitTranscript(withBudget(role, state, room * OPENING_SHARE), transcript, room);
  if (requestChars(request) > room) return {};

  const asked = await callModel(model, `${role.name}-${turnsTaken(state) + 1}`, request, context);
  if ("failure" in asked) return { failure: asked.failure };
  const { content, calls, reasoning } = asked.reply;
  const turn: Message = {
    role: "assistant",
    content: clip(content, 400),
    calls,
    ...(reasoning && { reasoning }),
  };
  return { ...asked.spent, ...(role.conclude(asked.reply) ?? { transcript: [...transcript, turn] }) };
}

/**
 * Runs the calls that the model last made, then asks it again. In this order a reply is checkpointed as soon as it
 * arrives, and all that a crash can repeat besides the interrupted call is a read.
 */
export const turnNode = <State extends AgentState>(
  schema: StateSchema<State>,
  name: string,
  model: Model | null,
  roleFor: (state: State, context: NodeContext) => Promise<LoopRole<State>>,
) =>
  stateNode<State, AgentUpdate>(schema, name, async (state, context) => {
    const role = await roleFor(state, context);
    const read = await runCalls(role, model?.room ?? 0, state, context);
    const informed = applyUpdate(state, read);
    const repeats = informed.transcript.filter(({ content }) => content.startsWith(REPEATED_CALL)).length;
    if (turnsTaken(state) >= role.maxTurns || repeats >= MAX_REPEATS) return read;
    return { ...read, ...(await askModel(role, model, informed, context)) };
  });
