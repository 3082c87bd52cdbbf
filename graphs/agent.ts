import { END, START, StateGraph } from "@langchain/langgraph";
import { TriageState } from "../src/engine/state.js";
import type { GraphDeps } from "../src/tools/graph-deps.js";
import { ANSWER_TOOL } from "./prompts/answer.js";
import { agentRequest } from "./prompts/report.js";
import { CALLS_FOR_THE_REPORT, takeAnswer } from "./report.js";
import { actNode, hasCallsToRun, type LoopRole, mayTakeTurn, thinkNode } from "./tool-loop.js";
import { gatherNode } from "./workflow.js";

const agentRole = ({ tools, config }: GraphDeps): LoopRole => ({
  name: "agent",
  idPrefix: "E",
  tools,
  maxTurns: config.AGENT_MAX_MODEL_CALLS - CALLS_FOR_THE_REPORT,
  opening: (state, room) => agentRequest(state, tools, room),
  conclude(reply) {
    const goesOn = !reply.cutOff && reply.calls.length > 0 && !reply.calls.some((call) => call.name === ANSWER_TOOL);
    return goesOn ? null : takeAnswer(reply);
  },
});

/** The model picks among the read tools. Its first reply that calls none of them is its first answer. */
export function agentGraph(deps: GraphDeps) {
  const role = agentRole(deps);
  const nextTurn = (state: TriageState) => (mayTakeTurn(role, state) ? "think" : END);
  return new StateGraph(TriageState)
    .addNode("gather", gatherNode(deps))
    .addNode("think", thinkNode(deps, role))
    .addNode("act", actNode(deps, role))
    .addEdge(START, "gather")
    .addConditionalEdges("gather", nextTurn, ["think", END])
    .addConditionalEdges("think", (state) => (hasCallsToRun(state) ? "act" : END), ["act", END])
    .addConditionalEdges("act", nextTurn, ["think", END]);
}
