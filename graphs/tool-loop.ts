import { clip } from "../src/domain/text.js";
import { consult } from "../src/engine/consult.js";
import type { ChatRequest, Reply } from "../src/engine/model/chat.js";
import { requestChars } from "../src/engine/model/window.js";
import type { StateUpdate, TriageState } from "../src/engine/state.js";
import type { Tool } from "../src/engine/tool.js";
import { answerCalls, fitTranscript, REPEATED_CALL } from "../src/engine/transcript.js";
import { toolContext, typedNode } from "../src/engine/typed-node.js";
import type { GraphDeps } from "../src/tools/graph-deps.js";

/** The two nodes in which a model picks tools and reads their results, shared by the agent and the specialists. */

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
const MAX_REPEATS = 2;
/** Of each result, how many observations are put ahead of the weaker findings in the report's brief. */
const FOCUS_A_TURN = 4;

export const turnsTaken = ({ transcript = [] }: TriageState): number =>
  transcript.filter((message) => message.role === "assistant").length;

export const hasCallsToRun = ({ transcript }: TriageState): boolean => transcript?.at(-1)?.role === "assistant";

export function mayTakeTurn(role: LoopRole, state: TriageState): boolean {
  const repeats = state.transcript?.filter((message) => message.content === REPEATED_CALL).length ?? 0;
  return turnsTaken(state) < role.maxTurns && repeats < MAX_REPEATS;
}

export const thinkNode = ({ model }: GraphDeps, role: LoopRole) =>
  typedNode(`${role.name}.think`, async (state, context) => {
    const { transcript = [] } = state;
    const room = model?.room ?? 0;
    const request = fitTranscript(role.opening(state, room * 0.6), transcript, room);
    // A full window ends the loop, not the run: the report is asked for with a prompt of its own.
    if (requestChars(request) > room) return {};
    const asked = await consult(model, `${role.name}-${turnsTaken(state) + 1}`, request, context);
    if ("failure" in asked) return { failure: asked.failure };
    const { content, calls } = asked.reply;
    const turn = { role: "assistant", content: clip(content, 400), calls: calls.slice(0, MAX_CALLS_A_TURN) } as const;
    return { ...asked.spent, ...(role.conclude(asked.reply) ?? { transcript: [...transcript, turn] }) };
  });

export const actNode = ({ model }: GraphDeps, role: LoopRole) =>
  typedNode(`${role.name}.act`, async (state, context) => {
    const { transcript = [], focus = [] } = state;
    const last = transcript.at(-1);
    const calls = last?.role === "assistant" ? last.calls : [];
    context.step.tools = calls.map((call) => clip(call.name, 64));
    const { results, observations, flagged } = await answerCalls(transcript, state.observations, {
      tools: role.tools,
      context: toolContext(state, context),
      idPrefix: role.idPrefix,
      maxChars: Math.floor(Math.min(MAX_RESULT_CHARS, (model?.room ?? 0) / (4 + 2 * calls.length))),
    });
    const latest = observations.slice(0, FOCUS_A_TURN).map(({ id }) => id);
    return {
      transcript: [...transcript, ...results],
      observations,
      flagged,
      focus: [...new Set([...latest, ...focus])],
    };
  });
