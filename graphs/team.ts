import { z } from "zod";
import type { Observation } from "../src/domain/assessment.js";
import { Slug } from "../src/domain/ids.js";
import { Handoff } from "../src/domain/run.js";
import type { GraphDeps } from "../src/graph-deps.js";
import type { Citable } from "../src/report/citations.js";
import { AgentState, assessmentOf, Background } from "../src/runtime/state.js";
import type { Tool } from "../src/runtime/tool.js";
import type { NodeContext } from "../src/runtime/typed-node.js";
import { CALLS_FOR_THE_ANSWER } from "./answer.js";
import { OUTSIDE_SOURCE, outsideOffer } from "./outside.js";
import { gatheredFindings } from "./prompts/brief.js";

/** Who the specialists are, and how they share the run's model calls. */

export interface Specialist {
  /** A slug. The lead asks for it by this name, which its node and its span have too. */
  name: string;
  /** What it is asked first. A small model does best with one narrow question. */
  question: string;
  /** What it may call. */
  tools: Tool[];
  /** The kinds of gathered evidence that its first look is shown. With none, its first look uses its tools. */
  kinds?: Observation["kind"][];
}

/** What the lead and its specialists share. */
export const CoordinatorState = AgentState.extend(Background.shape);
export type CoordinatorState = z.infer<typeof CoordinatorState>;

/** A question on its way to a specialist. */
export const Assignment = Handoff.pick({ id: true, round: true, specialist: true, question: true }).extend({
  /** The rival fault that it is to test. */
  suspect: z.string().optional(),
  /** Its share of the run's model calls. */
  calls: z.int().nonnegative(),
  /** The letter of the ids that what it reads will get. */
  id_prefix: z.string().regex(/^[A-Z]$/),
});
export type Assignment = z.infer<typeof Assignment>;

/** Specialists that work at the same time number what they read under different letters. `E` is for what was gathered. */
const ID_PREFIXES = "ABCDFGHJKLMN";

/** It has the tools of the servers in `mcp.json`, which are known only when a run begins. */
const OUTSIDE: Specialist = {
  name: "outside",
  question: "Do your tools show a fault that would explain the alert?",
  tools: [],
};

/** The bundled specialists, then `added`. Throws if the team cannot work. */
export function teamOf(deps: GraphDeps, added: Specialist[]): Specialist[] {
  const tools = (...names: string[]) => deps.tools.filter(({ name }) => names.includes(name));
  const traces: Specialist = {
    name: "traces",
    question: "In which service does the failure or the delay begin, and which only wait for it?",
    tools: tools("summarize_traces"),
    kinds: ["trace"],
  };
  const team: Specialist[] = [
    {
      name: "logs",
      question: "Which line states a cause, not just a failed call to another service? Which service has that fault?",
      tools: tools("summarize_service_logs", "search_service_logs"),
      kinds: ["log"],
    },
    {
      name: "metrics",
      question: "Which shift is a cause, such as a resource running out, not just slow or failed requests?",
      tools: tools("get_metric_anomalies", "split_requests"),
      kinds: ["metric"],
    },
    {
      name: "changes",
      question: "Did a change, restart or outage come just before the alert, and could it explain it?",
      tools: tools("list_changes", "get_service_status", "scan_cluster", "get_cluster_object"),
      kinds: ["change", "status", "state"],
    },
    // Its tool exists only where there is a source of traces.
    ...(traces.tools.length > 0 ? [traces] : []),
    OUTSIDE,
    ...added,
  ];
  const misnamed = team.find(({ name }) => !Slug.safeParse(name).success);
  if (misnamed) throw new TypeError(`A specialist's name must be a slug such as "database"; got "${misnamed.name}".`);
  if (team.length > ID_PREFIXES.length)
    throw new TypeError(`A team has at most ${ID_PREFIXES.length} specialists, the bundled ones included.`);
  return team;
}

/** Those who take part in this run. */
export function participants(team: Specialist[], state: AgentState): Specialist[] {
  const { sources } = assessmentOf(state);
  const hasServer = sources.some(({ name, status }) => name.startsWith(OUTSIDE_SOURCE) && status !== "failed");
  return team.filter((specialist) => specialist !== OUTSIDE || hasServer);
}

export const hasTools = (specialist: Specialist): boolean => specialist === OUTSIDE || specialist.tools.length > 0;

/** The specialist with the tools that it has in this run. */
export const withTools = async (deps: GraphDeps, specialist: Specialist, context: NodeContext): Promise<Specialist> =>
  specialist === OUTSIDE ? { ...specialist, tools: (await outsideOffer(deps, context)).tools } : specialist;

export const findingsFor = ({ kinds = [] }: Specialist, state: AgentState): Citable[] =>
  gatheredFindings(state).filter(({ kind }) => kinds.includes(kind));

const CALLS_FOR_REMEDIATION = 1;
/** Two turns with tools, and the finding. */
export const CALLS_FOR_A_QUESTION = 3;

/** The calls that the team may still spend. The lead's answer is not among them. */
export const spareCalls = ({ config }: GraphDeps, { model_calls }: AgentState): number =>
  config.AGENT_MAX_MODEL_CALLS - CALLS_FOR_THE_ANSWER - CALLS_FOR_REMEDIATION - model_calls.length;

interface CallsWanted extends Pick<Assignment, "specialist" | "question" | "suspect"> {
  /** Its place among those that work at the same time. */
  slot: number;
  wanted: number;
}

export const handoffId = (round: number, slot: number): string => `${round}.${slot + 1}`;

/**
 * Parallel branches cannot see each other's spending, so the spare calls are dealt out beforehand, one at a time.
 * What a specialist does not use is spare again in the next round.
 */
export function assign(round: number, wishes: CallsWanted[], spare: number): Assignment[] {
  const dealt = Array.from({ length: CALLS_FOR_A_QUESTION }, (_, held) => wishes.filter(({ wanted }) => wanted > held))
    .flat()
    .slice(0, Math.max(0, spare));
  return wishes.map((wish) => ({
    id: handoffId(round, wish.slot),
    round,
    specialist: wish.specialist,
    question: wish.question,
    ...(wish.suspect && { suspect: wish.suspect }),
    calls: dealt.filter((each) => each === wish).length,
    id_prefix: ID_PREFIXES.charAt(wish.slot),
  }));
}

/** One call on gathered evidence, none where there is none, and a question's worth for one who must fetch its own. */
export function callsForFirstRound(specialist: Specialist, state: AgentState): number {
  if (specialist.kinds?.length) return Math.min(1, findingsFor(specialist, state).length);
  return hasTools(specialist) ? CALLS_FOR_A_QUESTION : 0;
}

export function firstAssignments(deps: GraphDeps, team: Specialist[], state: AgentState): Assignment[] {
  const wishes = participants(team, state).map((each, slot) => ({
    specialist: each.name,
    question: each.question,
    slot,
    wanted: callsForFirstRound(each, state),
  }));
  return assign(1, wishes, spareCalls(deps, state));
}
