import type { SeenShift } from "../metrics/estate.js";
import type { MetricKind } from "../metrics/kinds.js";
import { mentionedIn } from "../names.js";
import type { Scene } from "../scene.js";
import { highest } from "../statistics.js";
import type { Clue } from "./clue.js";
import { metricClue } from "./metric-clue.js";

const SIGNALS: Partial<Record<MetricKind, string>> = {
  latency: "latency",
  errors: "error-rate",
  availability: "error-rate",
};

function cluesOf(shift: SeenShift, { graph }: Scene): Clue[] {
  const signal = SIGNALS[shift.kind];
  if (!signal) return [];
  const weight = 1.5 * shift.strength * shift.prominence * (shift.scope === "host" ? 0.2 : 1);
  const callees = graph.callees(shift.service);
  const mention = mentionedIn(shift.metric);
  const named = highest(
    callees.filter((callee) => mention(callee) >= 0.75),
    (callee) => callee.length,
  );
  if (named) return [metricClue(shift, { signal, weight, contagious: true, suspect: named })];
  if (shift.scope !== "outbound") return [metricClue(shift, { signal, weight, contagious: true })];

  // Calls to someone went wrong. With one dependency we know to whom; otherwise this says little of anyone.
  const suspect = callees.length === 1 ? callees[0] : undefined;
  return [metricClue(shift, { signal, weight: weight * (suspect ? 0.5 : 0.1), contagious: true, suspect })];
}

/** Requests got slower, or more of them fail. A measure of outbound calls counts against the callee. */
export const serviceLevel = (scene: Scene): Clue[] =>
  [...scene.shifts.values()].flat().flatMap((shift) => cluesOf(shift, scene));
