import type { Slug } from "../../domain/ids.js";
import { type CallGraph, walk } from "../call-graph.js";
import type { Clue } from "../signals/clue.js";
import { ramp } from "../statistics.js";
import { scoresOf } from "./scores.js";

/**
 * Slowness and errors travel from a service to its callers, so they belong to the deepest service that shows them.
 * What a suspect could have caught loses most of its weight when a dependency looks about as bad.
 */
export function passBlame(clues: Clue[], graph: CallGraph): Clue[] {
  const scores = scoresOf(clues);
  const catchable = scoresOf(clues.filter(({ contagious }) => contagious));
  const below = new Map([...scores.keys()].map((service) => [service, walk(service, graph.callees)]));

  function explained(service: Slug, own: number): number {
    let worst = 0;
    for (const dependency of below.get(service)?.keys() ?? []) {
      const score = scores.get(dependency) ?? 0;
      // In a cycle neither is deeper, so the worse one keeps the blame.
      const outranked = below.get(dependency)?.has(service) && score <= (scores.get(service) ?? 0);
      if (!outranked) worst = Math.max(worst, score);
    }
    // Symptoms add up on the way to the top, so a clear fault below explains any amount of them.
    return ramp(worst / Math.min(own, 2), 0.25, 0.75);
  }

  const kept = new Map([...catchable].map(([service, own]) => [service, 1 - 0.8 * explained(service, own)]));
  return clues.map((clue) =>
    clue.contagious ? { ...clue, weight: clue.weight * (kept.get(clue.suspect) ?? 1) } : clue,
  );
}
