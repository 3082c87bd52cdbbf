import { END, START, StateGraph } from "@langchain/langgraph";
import { z } from "zod";
import { normalizeSlug } from "../src/domain/ids.js";
import { type Handoff, RivalTest } from "../src/domain/run.js";
import { parseJson } from "../src/domain/text.js";
import type { GraphDeps } from "../src/graph-deps.js";
import type { Reply } from "../src/models/chat.js";
import { unfence } from "../src/models/reply-text.js";
import { type Citable, citedBy, findCitable, toCitation } from "../src/report/citations.js";
import { withoutUnobserved } from "../src/report/claims.js";
import { AgentState, type AgentUpdate, applyUpdate, assessmentOf } from "../src/runtime/state.js";
import { callModel, hasCallsToRun, type LoopRole, turnNode } from "../src/runtime/tool-loop.js";
import { type NodeContext, stateNode } from "../src/runtime/typed-node.js";
import { excerpt } from "../src/safety/redact.js";
import { failSpan } from "../src/telemetry/spans.js";
import { answerUnlessCalling, takeAnswer } from "./answer.js";
import { groundOf, shownTo } from "./check.js";
import { FINDING_TOOL, findingRequest, specialistRequest } from "./prompts/specialists.js";
import {
  Assignment,
  CoordinatorState,
  callsForFirstRound,
  findingsFor,
  firstAssignments,
  hasTools,
  type Specialist,
  withTools,
} from "./team.js";

/** A specialist works in a context of its own: its transcript stays behind, and its finding and what it read come back. */

const SpecialistState = AgentState.extend({ assignment: Assignment });
type SpecialistState = z.infer<typeof SpecialistState>;

/** The lead's `Send` adds an assignment to what the team shares. */
const Sent = CoordinatorState.extend({ assignment: Assignment.nullish() });
type Assigned = CoordinatorState & SpecialistState;

/** Only the mechanism is needed. */
const WrittenFinding = z.object({
  value: z.object({
    mechanism: z.string().trim().min(1),
    suspect: z.string().catch(""),
    evidence: z.array(z.string()).catch([]),
    disproof: z.string().catch(""),
    against: z.array(z.string()).catch([]),
    outcome: RivalTest.shape.outcome.catch("open"),
  }),
});

/** Prose is taken as the mechanism. An empty reply, or JSON that is not one finding, holds none. */
function findingIn(reply: string) {
  const text = unfence(reply);
  if (/^(?:$|\[?\s*\{)|"mechanism":/.test(text)) return WrittenFinding.safeParse(parseJson(text)).data?.value;
  return WrittenFinding.parse({ value: { mechanism: text, evidence: text.match(/\b[A-Z]\d{1,4}\b/g) } }).value;
}

/** With its tools on offer a small model may write finding after finding. That ends the loop with no answer. */
function conclude(reply: Reply): AgentUpdate | null {
  const update = answerUnlessCalling(reply, FINDING_TOOL);
  return update && (update.failure || !findingIn(update.answer ?? "") ? {} : update);
}

/** To test a rival, it is first shown what counts against that service, of whatever kind. */
function shownFirst(specialist: Specialist, state: SpecialistState): Citable[] {
  const accusing = assessmentOf(state).findings.filter(({ suspect }) => suspect === state.assignment.suspect);
  const cited = accusing.slice(0, 2).flatMap((finding) => findCitable(state.observations, finding) ?? []);
  return [...new Set([...cited, ...findingsFor(specialist, state)])];
}

function roleOf(
  specialist: Specialist,
  { id, id_prefix, calls, question, suspect }: Assignment,
): LoopRole<SpecialistState> {
  return {
    name: `${specialist.name}-${id}`,
    idPrefix: id_prefix,
    tools: specialist.tools,
    // The last call is kept for the finding.
    maxTurns: calls - 1,
    opening: (now, room) =>
      specialistRequest(specialist, now, { question, suspect, ranked: shownFirst(specialist, now), room }),
    conclude,
  };
}

const toolLoop = (deps: GraphDeps, specialist: Specialist) =>
  new StateGraph(SpecialistState)
    .addNode(
      "turn",
      turnNode(SpecialistState, `${specialist.name}.turn`, deps.model, async (state, context) =>
        roleOf(await withTools(deps, specialist, context), state.assignment),
      ),
    )
    .addEdge(START, "turn")
    .addConditionalEdges("turn", (state) => (hasCallsToRun(state) ? "turn" : END), ["turn", END]);

/** One short call with no tools, on what it read last and then on what was gathered. */
async function askForFinding(deps: GraphDeps, specialist: Specialist, state: Assigned, context: NodeContext) {
  const { id, question, suspect } = state.assignment;
  const read = state.focus.flatMap((each) => state.observations.find((observation) => observation.id === each) ?? []);
  const ranked = [...new Set([...read, ...shownFirst(specialist, state)])];
  const { services } = await groundOf(deps.reader.sources.catalog, state);
  const request = findingRequest(
    specialist,
    state,
    { question, suspect, ranked, room: deps.model?.room ?? 0 },
    services,
  );
  const asked = await callModel(deps.model, `${specialist.name}-${id}`, request, context);
  const update = "failure" in asked ? { failure: asked.failure } : takeAnswer(asked.reply, FINDING_TOOL);
  return applyUpdate(state, { ...asked.spent, ...update });
}

type Result = Omit<Handoff, "id" | "round" | "specialist" | "question">;

const without = (status: Result["status"], answer: string): Result => ({
  status,
  answer,
  suspect: null,
  evidence: [],
  disproof: null,
});

const MAX_ANSWER_CHARS = 600;
const MAX_EVIDENCE = 4;

async function resultOf({ reader }: GraphDeps, state: Assigned): Promise<Result> {
  const { failure, answer } = state;
  if (failure) return without(failure.reason === "budget" ? "cut_off" : "failed", failure.detail);
  const finding = findingIn(answer ?? "");
  if (!finding) return without("failed", "Its reply held no finding.");
  const { mechanism, suspect, evidence, disproof } = finding;

  // The lead may quote what it is told, so an invented quotation must stop here.
  const borneOut = (said: string) => withoutUnobserved(excerpt(said, MAX_ANSWER_CHARS), shownTo(state));
  const ground = await groundOf(reader.sources.catalog, state);
  const cited = (ids: string[]) => citedBy(ids, ground).cited.slice(0, MAX_EVIDENCE).map(toCitation);
  const tested = state.assignment.suspect;
  if (tested) {
    const [supporting, against] = [cited(evidence), cited(finding.against)];
    // An outcome counts only with a line on its side.
    const outcome = (finding.outcome === "stands" ? supporting : against).length > 0 ? finding.outcome : "open";
    const test = { suspect: tested, outcome, against };
    return { ...without("answered", borneOut(mechanism)), evidence: supporting, test };
  }
  const service = normalizeSlug(suspect);
  return {
    status: "answered",
    answer: borneOut(mechanism),
    suspect: service && ground.services.has(service) ? service : null,
    evidence: cited(evidence),
    disproof: borneOut(disproof) || null,
  };
}

/** With no assignment from the lead, it takes its first look. */
export function specialistNode(deps: GraphDeps, team: Specialist[], specialist: Specialist) {
  const loop = toolLoop(deps, specialist).compile();

  async function work(given: Assigned, context: NodeContext): Promise<{ state: Assigned; result: Result }> {
    const { round, calls } = given.assignment;
    if (round === 1 && callsForFirstRound(specialist, given) === 0)
      return { state: given, result: without("nothing_to_see", "Nothing of its kind stood out.") };
    // With nothing in hand, it takes one call to read and one to answer.
    if (calls < (shownFirst(specialist, given).length > 0 ? 1 : 2))
      return { state: given, result: without("no_calls", "Too few model calls were left (AGENT_MAX_MODEL_CALLS).") };

    const usesTools = calls > 1 && hasTools(specialist);
    const read = { ...given, ...(usesTools && SpecialistState.parse(await loop.invoke(given, context.config))) };
    const state = read.answer === null && !read.failure ? await askForFinding(deps, specialist, read, context) : read;
    return { state, result: await resultOf(deps, state) };
  }

  return stateNode(Sent, specialist.name, async (shared, context) => {
    const assignment =
      shared.assignment ?? firstAssignments(deps, team, shared).find((each) => each.specialist === specialist.name);
    if (!assignment) throw new Error("the state has no assignment: a specialist must be asked something");
    const given = { ...shared, assignment, transcript: [], focus: [] };
    const { id, round, question } = assignment;
    const { state, result } = await work(given, context);
    context.span.setAttributes({
      "gen_ai.operation.name": "invoke_agent",
      "gen_ai.agent.name": specialist.name,
      "triage.round": round,
      "triage.handoff.status": result.status,
    });
    if (result.status === "failed" || result.status === "cut_off") failSpan(context.span, result.status, result.answer);
    const { observations, flagged, model_calls } = state;
    const handoff = { id, round, specialist: specialist.name, question, ...result };
    return { observations, flagged, model_calls, handoffs: [handoff] };
  });
}
