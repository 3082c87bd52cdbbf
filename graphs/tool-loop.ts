import { clip } from "../src/domain/text.js";
import { consult } from "../src/engine/consult.js";
import type { ChatRequest, Reply } from "../src/engine/model/chat.js";
import type { Model } from "../src/engine/model/model.js";
import { requestChars } from "../src/engine/model/window.js";
import { applyUpdate, type StateUpdate, type TriageState } from "../src/engine/state.js";
import type { Tool } from "../src/engine/tool.js";
import { answerCalls, fitTranscript, REPEATED_CALL } from "../src/engine/transcript.js";
import { type NodeContext, toolContext, typedNode } from "../src/engine/typed-node.js";
import type { GraphDeps } from "../src/tools/graph-deps.js";

/** The loop in which a model picks tools and reads their results, shared by the agent and the specialists. */

export interface LoopRole {
  name: string;
  /** The letter of the ids that its observations get. */
  idPrefix: string;
  tools: Tool[];
  maxTurns: number;
  /** The prompt and what is offered, in a request of at most `room` characters where that can be done. */
  opening(state: TriageState, room: number): ChatRequest;
  /** The update that ends the loop, or null if the reply's calls are to be run. */
  conclude(reply: Reply): StateUpdate | null;
}

const MAX_CALLS_A_TURN = 4;
const MAX_RESULT_CHARS = 6000;
/** Of the window; the rest is for tool results. */
const OPENING_SHARE = 0.6;
const MAX_REPEATS = 2;
/** Of each turn's results, how many observations are put ahead of the weaker findings in the report's brief. */
const FOCUS_A_TURN = 4;

export const turnsTaken = ({ transcript }: TriageState): number =>
  transcript.filter((message) => message.role === "assistant").length;

export const hasCallsToRun = ({ transcript }: TriageState): boolean => transcript.at(-1)?.role === "assistant";

async function runCalls(role: LoopRole, room: number, state: TriageState, context: NodeContext): Promise<StateUpdate> {
  const { transcript, focus } = state;
  const last = transcript.at(-1);
  if (last?.role !== "assistant") return {};
  context.step.tools = last.calls.map((call) => clip(call.name, 64));
  const { results, observations, flagged, refusals } = await answerCalls(transcript, state.observations, {
    tools: role.tools,
    context: toolContext(state, context),
    idPrefix: role.idPrefix,
    maxChars: Math.floor(Math.min(MAX_RESULT_CHARS, room / (4 + 2 * last.calls.length))),
  });
  context.step.errors = refusals;
  const latest = observations.slice(0, FOCUS_A_TURN).map(({ id }) => id);
  return { transcript: [...transcript, ...results], observations, flagged, focus: [...new Set([...latest, ...focus])] };
}

/** A spent budget, a model in a rut or a full window ends the loop, not the run: the report has a prompt of its own. */
async function askModel(
  role: LoopRole,
  model: Model | null,
  state: TriageState,
  context: NodeContext,
): Promise<StateUpdate> {
  const { transcript } = state;
  const repeats = transcript.filter((message) => message.content === REPEATED_CALL).length;
  if (turnsTaken(state) >= role.maxTurns || repeats >= MAX_REPEATS) return {};
  const room = model?.room ?? 0;
  const request = fitTranscript(role.opening(state, room * OPENING_SHARE), transcript, room);
  if (requestChars(request) > room) return {};

  const asked = await consult(model, `${role.name}-${turnsTaken(state) + 1}`, request, context);
  if ("failure" in asked) return { failure: asked.failure };
  const { content, calls } = asked.reply;
  const turn = { role: "assistant", content: clip(content, 400), calls: calls.slice(0, MAX_CALLS_A_TURN) } as const;
  return { ...asked.spent, ...(role.conclude(asked.reply) ?? { transcript: [...transcript, turn] }) };
}

/**
 * Runs the calls that the model last made, then asks it again. In this order a reply is checkpointed as soon as it
 * arrives, and all that a crash can repeat besides the interrupted call is a read.
 */
export const turnNode = ({ model }: GraphDeps, role: LoopRole, name: string) =>
  typedNode(name, async (state, context) => {
    const read = await runCalls(role, model?.room ?? 0, state, context);
    return { ...read, ...(await askModel(role, model, applyUpdate(state, read), context)) };
  });
