import { Meaning } from "../src/domain/meaning.js";
import { parseJson } from "../src/domain/text.js";
import type { Interpreter } from "../src/gather/unknown-errors.js";
import type { GraphDeps } from "../src/graph-deps.js";
import type { Reply } from "../src/models/chat.js";
import { unfence } from "../src/models/reply-text.js";
import type { AgentState } from "../src/runtime/state.js";
import { callModel } from "../src/runtime/tool-loop.js";
import type { NodeContext } from "../src/runtime/typed-node.js";
import { CALLS_FOR_THE_ANSWER, takeAnswer } from "./answer.js";
import { MEANING_TOOL, meaningRequest } from "./prompts/meaning.js";

/** Of the calls that the answer does not need. The rest are for tools and specialists. */
const SHARE = 1 / 3;
const MAX_QUESTIONS = 4;

function meaningIn(reply: Reply): Meaning | undefined {
  const { answer, failure } = takeAnswer(reply, MEANING_TOOL);
  const json = parseJson(unfence(answer ?? ""));
  return !failure && "value" in json ? Meaning.safeParse(json.value).data : undefined;
}

/** Asks the model about each leading error that it has not read before. The node must put `spent` in its update. */
export function modelInterpreter({ model, config, meanings }: GraphDeps, context: NodeContext) {
  const spent: AgentState["model_calls"] = [];
  const most = Math.min(MAX_QUESTIONS, Math.floor((config.AGENT_MAX_MODEL_CALLS - CALLS_FOR_THE_ANSWER) * SHARE));
  const interpret: Interpreter = async (errors) => {
    const read = new Map<string, Meaning>();
    for (const [index, error] of errors.slice(0, Math.max(0, most)).entries()) {
      let meaning = (await meanings.of(error.key)) ?? undefined;
      if (!meaning) {
        const asked = await callModel(model, `meaning-${index + 1}`, meaningRequest(error), context);
        // One wait for a server that is down is enough. The report's own call will tell of it.
        if ("failure" in asked) break;
        spent.push(...(asked.spent.model_calls ?? []));
        meaning = meaningIn(asked.reply);
        if (meaning) await meanings.keep(error.key, meaning);
      }
      if (meaning) read.set(error.key, meaning);
    }
    return read;
  };
  return { interpret, spent };
}
