import type { GraphDeps } from "../src/graph-deps.js";
import type { ChatRequest, ToolSpec } from "../src/models/chat.js";
import type { AgentState } from "../src/runtime/state.js";
import { hasCallsToRun, turnNode, turnsTaken } from "../src/runtime/tool-loop.js";
import type { StateSchema } from "../src/runtime/typed-node.js";
import { fewTools } from "../src/tools/read-tools.js";
import { answerUnlessCalling, CALLS_FOR_THE_ANSWER, nextForAnswer } from "./answer.js";
import { outsideOffer } from "./outside.js";
import { isRoomy } from "./prompts/brief.js";

interface Task<State> {
  name: string;
  answerTool: string;
  opening(state: State, tools: ToolSpec[], room: number): ChatRequest;
}

/** One turn of the model among the read tools. Its first reply that calls none of them is its first answer. */
export const agentNode = <State extends AgentState>(deps: GraphDeps, schema: StateSchema<State>, task: Task<State>) =>
  turnNode<State>(schema, task.name, deps.model, async (state, context) => {
    const own = isRoomy(deps.model?.room ?? 0) ? deps.tools : fewTools(deps.tools);
    const tools = [...own, ...(await outsideOffer(deps, context)).tools];
    const spentElsewhere = state.model_calls.length - turnsTaken(state);
    return {
      name: task.name,
      idPrefix: "E",
      tools,
      maxTurns: deps.config.AGENT_MAX_MODEL_CALLS - CALLS_FOR_THE_ANSWER - spentElsewhere,
      opening: (now, room) => task.opening(now, tools, room),
      conclude: (reply) => answerUnlessCalling(reply, task.answerTool),
    };
  });

export const afterTurn = (state: AgentState) => (hasCallsToRun(state) ? "agent" : nextForAnswer(state));
