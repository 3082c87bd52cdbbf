import type { Handoff, RivalTest } from "../src/domain/run.js";
import { type AgentState, assessmentOf, type Background } from "../src/runtime/state.js";

/** The faults that the coordinator's lead chooses between, and how each has fared in its specialists' tests. */

type Outcome = RivalTest["outcome"] | "untested";

const MAX_RIVALS = 3;

/** The leading suspects that have any evidence against them. A sure diagnosis has no rivals. */
function rivalsOf(state: AgentState): string[] {
  const { confidence, suspects, findings } = assessmentOf(state);
  if (confidence === "high") return [];
  const accused = suspects.filter(({ service }) => findings.some(({ suspect }) => suspect === service));
  return accused.slice(0, MAX_RIVALS).map(({ service }) => service);
}

/** Specialists that contradict each other leave it open. */
function outcomeFor(rival: string, handoffs: Handoff[]): Outcome {
  const outcomes = handoffs.flatMap(({ test }) => (test?.suspect === rival ? test.outcome : []));
  const [only, other] = new Set(outcomes.filter((outcome) => outcome !== "open"));
  if (outcomes.length === 0) return "untested";
  return only && !other ? only : "open";
}

/** Code's rivals, and any other that the lead has had tested. */
export function standings(state: AgentState & Pick<Background, "handoffs">): Map<string, Outcome> {
  const tested = state.handoffs.flatMap(({ test }) => test?.suspect ?? []);
  return new Map([...rivalsOf(state), ...tested].map((rival) => [rival, outcomeFor(rival, state.handoffs)]));
}

/** Whether one rival stands and all the others are ruled out, so that no further question is worth its calls. */
export function isSettled(outcomes: Map<string, Outcome>): boolean {
  const left = [...outcomes.values()].filter((outcome) => outcome !== "ruled_out");
  return left.length === 1 && left[0] === "stands";
}

export function standingsLine(outcomes: Map<string, Outcome>): string {
  const each = [...outcomes].map(([rival, outcome]) => `${rival} (${outcome.replace("_", " ")})`);
  return each.length > 0 ? `Rival faults: ${each.join(", ")}` : "";
}
