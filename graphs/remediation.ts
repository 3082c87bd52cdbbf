import { END, interrupt, START, StateGraph } from "@langchain/langgraph";
import { z } from "zod";
import { changeOf, misfit, runbookAction, type Target } from "../src/actions/choice.js";
import { noteSymptoms } from "../src/actions/recheck.js";
import { Proposal } from "../src/domain/action.js";
import { hasKnownTie } from "../src/domain/assessment.js";
import { describeError, Refusal } from "../src/domain/errors.js";
import type { Slug } from "../src/domain/ids.js";
import { hasRecovered, Symptoms } from "../src/domain/recovery.js";
import { parseJson } from "../src/domain/text.js";
import type { GraphDeps } from "../src/graph-deps.js";
import { changeInWords } from "../src/report/undo.js";
import { assessmentOf, IncidentState, startingAs, TriageState } from "../src/runtime/state.js";
import { callModel } from "../src/runtime/tool-loop.js";
import { type NodeContext, stateNode, toolContext } from "../src/runtime/typed-node.js";
import { PROPOSE_TOOL, ProposeArguments, remediationRequest } from "./prompts/remediation.js";

const RemediationState = IncidentState.extend({
  ...TriageState.pick({ run_id: true, analyst: true, outcome: true, verdict: true, model_calls: true }).shape,
  proposal: startingAs(null, Proposal.nullable()),
  /** The symptoms that the proposed action should end, under the name that releases checkpointed. */
  patients: startingAs(null, z.array(Symptoms).nullable()),
});
type RemediationState = z.infer<typeof RemediationState>;

async function targetOf({ reader }: GraphDeps, state: RemediationState, service: Slug): Promise<Target> {
  const assessment = assessmentOf(state);
  const { fault, other_faults } = { ...assessment, ...state.verdict };
  const runbooks = await reader.sources.catalog.runbooks();
  const runbook = runbooks.find(({ slug }) => slug === state.outcome?.report?.recommended_runbook) ?? null;
  return { service, fault, other_faults, runbook };
}

/** Nothing is proposed on a model's word alone, where it found nothing wrong or cited little against the diagnosis. */
const isModelsGuess = ({ verdict, outcome }: RemediationState): boolean =>
  verdict !== null && (!verdict.fault || (verdict.confidence === "low" && Boolean(outcome?.disagreement)));

/** The specialist can only suggest. What is proposed, decided and done is kept in the store. */
const suggestNode = (deps: GraphDeps) =>
  stateNode(RemediationState, "suggest", async (state, context) => {
    const report = state.outcome?.report;
    const actions = await deps.actions.available();
    if (!report || actions.length === 0) return {};
    const assessment = assessmentOf(state);
    if (assessment.recovery?.symptom === "gone") return {};
    if (isModelsGuess(state)) return {};
    const [cause] = report.affected_services;
    if (!cause || !hasKnownTie(assessment, cause)) return {};
    const target = await targetOf(deps, state, cause);
    if (state.analyst === "rules")
      return fromRunbook(target, runbookAction(target, actions), state.repeated_at !== null);
    if (state.model_calls.length >= deps.config.AGENT_MAX_MODEL_CALLS) return {};

    const fitting = actions.filter((action) => !misfit(action, target));
    const choices = { report, actions: fitting, runbook: target.runbook, change: changeOf(target) };
    const request = remediationRequest(choices, deps.model?.room ?? 0);
    const asked = await callModel(deps.model, "suggest", request, context);
    const call = "reply" in asked && !asked.reply.cutOff && asked.reply.calls.find(({ name }) => name === PROPOSE_TOOL);
    return { ...asked.spent, ...(call && fromModel(call.arguments, context)) };
  });

function fromRunbook(target: Target, name: string | null, isRepeated: boolean): Partial<RemediationState> {
  const { runbook, service } = target;
  const change = changeOf(target);
  if (!runbook) return {};
  // A second rollback would bring the bad release back.
  const caution = isRepeated ? " Check first that nobody has undone it already." : "";
  const reason =
    change && name === runbook.action_after_change
      ? `The runbook ${runbook.slug} names this action for when a change is the cause, and ${changeInWords(service, change).replace(/\.?$/, ".")}${caution}`
      : `The runbook ${runbook.slug} names this action.`;
  return { proposal: Proposal.safeParse({ name, service, reason }).data ?? null };
}

function fromModel(text: string, { step }: NodeContext): Partial<RemediationState> {
  const json = parseJson(text);
  const parsed = ProposeArguments.safeParse("value" in json ? json.value : text);
  step.tools = [PROPOSE_TOOL];
  step.errors = parsed.success ? [] : [describeError(parsed.error)];
  return { proposal: parsed.data ?? null };
}

/** Throws a `Refusal` for a proposal that the evidence does not bear out, whoever made it. */
async function checkProposal(deps: GraphDeps, state: RemediationState, { name, service }: Proposal): Promise<void> {
  const assessment = assessmentOf(state);
  if (hasRecovered(service, assessment.recovery))
    throw new Refusal("conflict", `${service} has recovered; it needs no action.`);
  if (!hasKnownTie(assessment, service)) throw new Refusal("conflict", `${service} has no known tie to the alert.`);
  const action = (await deps.actions.available()).find((one) => one.name === name);
  const problem = action && misfit(action, await targetOf(deps, state, service));
  if (problem) throw new Refusal("conflict", problem);
}

const proposeNode = (deps: GraphDeps) =>
  stateNode(RemediationState, "propose", async (state, context) => {
    const { actions, reader } = deps;
    const { run_id, proposal } = state;
    if (!proposal) return {};
    try {
      await checkProposal(deps, state, proposal);
      await actions.propose(run_id, proposal);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      context.step.errors = [error.message];
      return { proposal: null };
    }
    return { patients: await noteSymptoms(reader, [proposal.service], toolContext(state, context)) };
  });

/** It takes no resume value: each attempt asks the store whether a person has decided. */
const waitNode = ({ actions }: GraphDeps) =>
  stateNode(RemediationState, "wait", async ({ run_id }) => {
    const action = await actions.find(run_id);
    if (action?.status === "proposed") interrupt({ action_id: action.id });
    return {};
  });

const executeNode = ({ actions }: GraphDeps) =>
  stateNode(RemediationState, "execute", async ({ run_id }, { span }) => {
    const { name, service, status } = await actions.execute(run_id);
    span.setAttributes({ "triage.action": `${name} ${service}`, "triage.action.status": status });
    return {};
  });

/** It only begins the watch. Workers recheck the symptoms after the run has ended. */
const verifyNode = ({ actions }: GraphDeps) =>
  stateNode(RemediationState, "verify", async ({ run_id, patients }) => {
    await actions.watch(run_id, patients);
    return {};
  });

export const remediationGraph = (deps: GraphDeps) =>
  new StateGraph(RemediationState)
    .addNode("suggest", suggestNode(deps))
    .addNode("propose", proposeNode(deps))
    .addNode("wait", waitNode(deps))
    .addNode("execute", executeNode(deps))
    .addNode("verify", verifyNode(deps))
    .addEdge(START, "suggest")
    .addConditionalEdges("suggest", ({ proposal }) => (proposal ? "propose" : END), ["propose", END])
    .addConditionalEdges("propose", ({ proposal }) => (proposal ? "wait" : END), ["wait", END])
    .addEdge("wait", "execute")
    .addEdge("execute", "verify")
    .addEdge("verify", END);
