import type { Slug } from "../../domain/ids.js";
import { MINUTE } from "../../domain/time.js";
import { type CallGraph, walk } from "../call-graph.js";
import type { Clue } from "../signals/clue.js";
import { groupBy, highest, ramp } from "../statistics.js";
import { scoreOf } from "./scores.js";

const SLOWNESS = ["latency", "slow-hop"];
/** A dependency must be very slow before its caller fails. */
const FAILURE = ["error-rate", "new-errors", "missing-step", "crash", "restart"];

/** The least that a dependency must weigh to explain these, however faint they are. Noise below does not kill a process. */
const NEEDED: Record<string, number> = { "new-errors": 1, "missing-step": 2, crash: 2, restart: 2 };

/** How much of a dependency's clue could account for a symptom: a cause does not come long after its effect. */
function bearing(cause: Clue, symptom: Clue): number {
  const lag = cause.time === null || symptom.time === null ? 0 : cause.time - symptom.time;
  const fitting = SLOWNESS.includes(cause.signal) && FAILURE.includes(symptom.signal) ? 0.5 : 1;
  return fitting * (1 - 0.75 * ramp(lag, 5 * MINUTE, 15 * MINUTE));
}

/**
 * Slowness and errors travel from a service to its callers, so they belong to the deepest service that shows them.
 * What a suspect could have caught loses nearly all its weight when a dependency looks about as bad.
 */
export function passBlame(clues: Clue[], graph: CallGraph): Clue[] {
  const against = groupBy(clues, ({ suspect }) => suspect);
  const scores = new Map([...against].map(([service, own]) => [service, scoreOf(own)]));
  const below = new Map([...against.keys()].map((service) => [service, walk(service, graph.callees)]));

  /** The clues against each of the few worst dependencies. In a cycle neither is deeper, so the worse keeps the blame. */
  function possibleSources(service: Slug): Clue[][] {
    const score = (name: Slug) => scores.get(name) ?? 0;
    return [...(below.get(service)?.keys() ?? [])]
      .filter((dependency) => !below.get(dependency)?.has(service) || score(dependency) > score(service))
      .sort((a, b) => score(b) - score(a))
      .slice(0, 5)
      .map((dependency) => against.get(dependency) ?? []);
  }

  return [...against].flatMap(([service, own]) => {
    const sources = possibleSources(service);
    return [...groupBy(own, ({ signal }) => signal).values()].flatMap((alike) => {
      const symptom = highest(alike, ({ weight }) => weight);
      if (!symptom) return [];
      const asCause = (source: Clue[]) =>
        scoreOf(source.map((clue) => ({ ...clue, weight: clue.weight * bearing(clue, symptom) })));
      // Symptoms grow on the way up, so a clear cause explains one however loud it is.
      const needed = Math.min(2, Math.max(NEEDED[symptom.signal] ?? 0, scoreOf(alike)));
      const kept = 1 - 0.9 * ramp(Math.max(0, ...sources.map(asCause)) / needed, 0.25, 0.75);
      return alike.map((clue) => (clue.contagious ? { ...clue, weight: clue.weight * kept } : clue));
    });
  });
}
