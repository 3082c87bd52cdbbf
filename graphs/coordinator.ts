import { END, Send, START, StateGraph } from "@langchain/langgraph";
import { z } from "zod";
import { describeError } from "../src/domain/errors.js";
import { normalizeSlug } from "../src/domain/ids.js";
import { clip, parseJson, quoted } from "../src/domain/text.js";
import type { GraphDeps } from "../src/graph-deps.js";
import type { Message, ToolCall } from "../src/models/chat.js";
import { citationLine } from "../src/report/citations.js";
import { applyUpdate } from "../src/runtime/state.js";
import { askModel, hasCallsToRun, MAX_CALLS_A_TURN, SURPLUS_CALL, turnsTaken } from "../src/runtime/tool-loop.js";
import { stateNode } from "../src/runtime/typed-node.js";
import { fence } from "../src/safety/injection.js";
import { excerpt } from "../src/safety/redact.js";
import { answerUnlessCalling } from "./answer.js";
import { citedIn, handoffLine } from "./prompts/brief.js";
import { ANSWER_TOOL, ASK_TOOL, leadRequest } from "./prompts/report.js";
import { isSettled, standings, standingsLine } from "./rivals.js";
import { specialistNode } from "./specialist.js";
import {
  type Assignment,
  assign,
  CALLS_FOR_A_QUESTION,
  CoordinatorState,
  handoffId,
  participants,
  type Specialist,
  spareCalls,
  withTools,
} from "./team.js";

/** The lead is a model whose one tool is its team: it has rival faults tested, reads the answers, and asks again or reports. */

const MAX_QUESTION_CHARS = 500;
/** A lead that has wasted this many calls is asked for the report instead. */
const MAX_REFUSALS = 2;
const REFUSED = "Refused:";

const WrittenQuestion = z.strictObject({
  specialist: z.string().trim().toLowerCase(),
  suspect: z.string().max(200).nullish(),
  question: z.string().trim().min(1),
});
type Question = Pick<Assignment, "specialist" | "question" | "suspect">;

function readCall({ name, arguments: text }: ToolCall, team: Specialist[], earlier: Question[]): Question | string {
  if (name !== ASK_TOOL) return `no tool is named ${quoted(name)}; use ${ASK_TOOL} or ${ANSWER_TOOL}.`;
  const json = parseJson(text);
  const parsed = WrittenQuestion.safeParse("value" in json ? json.value : text);
  if (!parsed.success) return `${describeError(parsed.error)}. ${ASK_TOOL} takes specialist, suspect and question.`;
  const { specialist } = parsed.data;
  const names = team.map((each) => each.name);
  if (!names.includes(specialist)) return `no specialist is named ${quoted(specialist)}; ask ${names.join(", ")}.`;
  const question = excerpt(parsed.data.question, MAX_QUESTION_CHARS);
  const suspect = normalizeSlug(parsed.data.suspect ?? "") ?? undefined;
  const isRepeat = earlier.some(
    (each) => each.specialist === specialist && each.question === question && each.suspect === suspect,
  );
  return isRepeat ? "that was asked already. Use the answer that you have." : { specialist, question, suspect };
}

/** The calls of the lead's last turn, each as a question or as the reason why it is none. The first looks are round 1. */
function lastRound(team: Specialist[], state: CoordinatorState) {
  const round = turnsTaken(state) + 1;
  const last = state.transcript.at(-1);
  const earlier: Question[] = state.handoffs
    .filter((handoff) => handoff.round < round)
    .map(({ specialist, question, test }) => ({ specialist, question, suspect: test?.suspect }));
  const calls = (last?.role === "assistant" ? last.calls : []).map((call, slot) => {
    const read = slot < MAX_CALLS_A_TURN ? readCall(call, participants(team, state), earlier) : SURPLUS_CALL;
    if (typeof read !== "string") earlier.push(read);
    return { call, slot, read };
  });
  return { round, calls };
}

function assignmentsOf(deps: GraphDeps, team: Specialist[], state: CoordinatorState): Assignment[] {
  const { round, calls } = lastRound(team, state);
  const wishes = calls.flatMap(({ read, slot }) =>
    typeof read === "string" ? [] : { ...read, slot, wanted: CALLS_FOR_A_QUESTION },
  );
  return assign(round, wishes, spareCalls(deps, state));
}

/** Each answer, with the lines that it cites, as the result of the call that asked for it. */
function resultsOf(team: Specialist[], state: CoordinatorState): Message[] {
  const { round, calls } = lastRound(team, state);
  return calls.map(({ call, slot, read }) => {
    const handoff = state.handoffs.find(({ id }) => id === handoffId(round, slot));
    const content = handoff
      ? fence(
          [
            ...citedIn(state, handoff).map(citationLine),
            handoffLine(state, handoff),
            ...(handoff.test ? [standingsLine(standings(state))] : []),
          ].join("\n"),
        )
      : clip(`${REFUSED} ${read}`, 300);
    return { role: "tool", call_id: call.id, name: call.name, content };
  });
}

const refusalsIn = (messages: Message[]): string[] =>
  messages.flatMap(({ role, content }) =>
    role === "tool" && content.startsWith(REFUSED) && !content.endsWith(SURPLUS_CALL) ? content : [],
  );

/** When one rival stands, or it can afford no further question, it leaves the report to `draft`, whose answer is constrained. */
const leadNode = (deps: GraphDeps, team: Specialist[]) =>
  stateNode(CoordinatorState, "lead", async (state, context) => {
    const results = resultsOf(team, state);
    const transcript = [...state.transcript, ...results];
    const cited = state.handoffs.toReversed().flatMap((handoff) => citedIn(state, handoff));
    const heard = { transcript, focus: [...new Set(cited.map(({ id }) => id))] };
    context.span.setAttribute("triage.round", turnsTaken(state) + 1);
    context.step.tools = results.flatMap((result) => (result.role === "tool" ? clip(result.name, 64) : []));
    context.step.errors = refusalsIn(results);
    if (isSettled(standings(state))) return heard;
    // A question costs the lead's turn and at least one call for its answer.
    if (spareCalls(deps, state) < 2 || refusalsIn(transcript).length >= MAX_REFUSALS) return heard;

    const specialists = await Promise.all(participants(team, state).map((each) => withTools(deps, each, context)));
    const asked = await askModel(
      {
        name: "lead",
        opening: (now, room) => leadRequest(now, specialists, room),
        conclude: (reply) => answerUnlessCalling(reply, ANSWER_TOOL),
      },
      deps.model,
      applyUpdate(state, heard),
      context,
    );
    return { ...heard, ...asked };
  });

const namesOf = (team: Specialist[]) => team.map(({ name }) => name);

/** The specialists look side by side. The lead reads what they found, and sends them questions until it can answer. */
export function coordinatorGraph(deps: GraphDeps, team: Specialist[]) {
  function afterLead(state: CoordinatorState) {
    if (!hasCallsToRun(state)) return END;
    const sends = assignmentsOf(deps, team, state).map(
      (assignment) => new Send(assignment.specialist, { ...state, assignment }),
    );
    return sends.length > 0 ? sends : "lead";
  }

  const graph = new StateGraph(CoordinatorState).addNode<string>("lead", leadNode(deps, team));
  for (const specialist of team) {
    graph.addNode(specialist.name, specialistNode(deps, team, specialist)).addEdge(specialist.name, "lead");
  }
  return graph
    .addConditionalEdges(START, (state) => namesOf(participants(team, state)), namesOf(team))
    .addConditionalEdges("lead", afterLead, [...namesOf(team), "lead", END]);
}
