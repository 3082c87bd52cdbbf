import { END, StateGraph } from "@langchain/langgraph";
import type { GraphDeps } from "../src/graph-deps.js";
import { TriageState } from "../src/runtime/state.js";
import { Choice, typedNode } from "../src/runtime/typed-node.js";
import { draftAnswer, nextForAnswer, outOfBudget, reject, takeAnswer } from "./answer.js";
import { degradedOutcome, groundOf, judgeAnswer, rulesAnswer } from "./check.js";
import { ANSWER_TOOL, reportRequest } from "./prompts/report.js";
import { questionAnswerer } from "./question.js";

const draftNode = (deps: GraphDeps) =>
  typedNode("draft", (state, context) => {
    const attempt = state.rejections.length + 1;
    context.span.setAttribute("triage.attempt", attempt);
    if (state.analyst === "rules") return { answer: rulesAnswer(state) };
    return draftAnswer(deps, state, context, {
      request: async (room) => reportRequest(state, await groundOf(deps.reader.sources.catalog, state), room),
      take(reply) {
        const isCalling = reply.calls.length > 0 && reply.calls.every(({ name }) => name !== ANSWER_TOOL);
        const limit = `AGENT_MAX_MODEL_CALLS is ${deps.config.AGENT_MAX_MODEL_CALLS}`;
        return isCalling && state.entrypoint === "agent" && attempt === 1
          ? outOfBudget(`The model went on calling tools and never answered (${limit}).`)
          : takeAnswer(reply, ANSWER_TOOL);
      },
    });
  });

const checkNode = ({ reader }: GraphDeps) =>
  typedNode("check", async (state, context) => {
    const judged = await judgeAnswer(reader.sources.catalog, state, context);
    return "outcome" in judged ? { answer: null, ...judged } : reject(state, judged);
  });

const degradeNode = ({ reader }: GraphDeps) =>
  typedNode("degrade", async (state, { span }) => {
    span.setAttribute("triage.degraded_reason", state.failure?.reason ?? "");
    return { outcome: await degradedOutcome(reader.sources.catalog, state) };
  });

/** Where a sound report leads, and all the places that may be. */
interface Exit {
  choose(state: TriageState): string;
  targets: string[];
}

/**
 * The subgraph that all entrypoints share. A graph adds its own nodes to it and enters at `draft`: compiled and nested,
 * it would add three checkpoints, and nearly half again to the CPU of a run. Whatever is built on it can be asked
 * follow-up questions.
 */
export function reportGraph(deps: GraphDeps, exit: Exit = { choose: () => END, targets: [END] }) {
  deps.onQuestion(questionAnswerer(deps));
  const afterCheck = (state: TriageState) => (state.outcome ? exit.choose(state) : nextForAnswer(state));
  return new StateGraph(TriageState)
    .addNode<string>("draft", draftNode(deps))
    .addNode("check", checkNode(deps))
    .addNode("degrade", degradeNode(deps))
    .addConditionalEdges("draft", new Choice(nextForAnswer), ["check", "degrade"])
    .addConditionalEdges("check", new Choice(afterCheck), ["draft", "degrade", ...exit.targets])
    .addEdge("degrade", END);
}
