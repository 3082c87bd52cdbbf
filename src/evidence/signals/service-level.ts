import type { Slug } from "../../domain/ids.js";
import { MINUTE } from "../../domain/time.js";
import { walk } from "../call-graph.js";
import type { SeenShift } from "../metrics/estate.js";
import { familyOf, type MetricKind, meaningOf } from "../metrics/kinds.js";
import type { Scene } from "../scene.js";
import { highest, ramp } from "../statistics.js";
import type { Clue } from "./clue.js";
import { metricClue } from "./metric-clue.js";

const SIGNALS: Partial<Record<MetricKind, string>> = {
  latency: "latency",
  errors: "error-rate",
  availability: "error-rate",
};

/** The share of a latency's percentiles that rose. A few slow requests move only the highest. */
function breadth({ service, metric }: SeenShift, { services, shifts }: Scene): number {
  const family = familyOf(metric);
  const recorded = services.get(service)?.metrics.filter(({ series }) => familyOf(series.name) === family) ?? [];
  const risen = shifts.get(service)?.filter((shift) => familyOf(shift.metric) === family) ?? [];
  return risen.length / Math.max(1, recorded.length);
}

const recordedElsewhere = ({ service, metric }: SeenShift, { services }: Scene): boolean =>
  [...services].some(([name, { metrics }]) => name !== service && metrics.some(({ series }) => series.name === metric));

/** Whether callers, where they time themselves, slowed at the same time and by an amount that this could account for. */
function felt(shift: SeenShift, { incident, graph, services, shifts }: Scene): number {
  const { service, metric, onset } = shift;
  const timesItself = (caller: Slug) =>
    services.get(caller)?.metrics.some(({ series }) => meaningOf(series.name).kind === "latency");
  if (service === incident.service || !graph.callers(service).some(timesItself)) return 1;
  const echoes = [...walk(service, graph.callers).keys()]
    .flatMap((caller) => shifts.get(caller) ?? [])
    .filter(({ kind, scope }) => kind === "latency" && scope === "own")
    .map((echo) => {
      const together = 1 - ramp(Math.abs(echo.onset - onset), MINUTE, 10 * MINUTE);
      const comparable = familyOf(echo.metric) === familyOf(metric);
      const share = comparable ? ramp((shift.level - shift.usual) / (echo.level - echo.usual), 0.05, 0.5) : 0.5;
      return ramp(echo.strength, 0, 0.5) * together * share;
    });
  return highest(echoes, (echo) => echo) ?? 0;
}

/** Latency swings in good health. It counts in full when it is hundredfold, or broad and felt by callers. */
function latencyFactor(shift: SeenShift, scene: Scene): number {
  const vast = ramp(Math.log10(shift.level / shift.usual), 1, 2);
  return (0.25 + 0.75 * breadth(shift, scene)) * (0.3 + 0.7 * Math.max(vast, felt(shift, scene)));
}

function cluesOf(shift: SeenShift, scene: Scene): Clue[] {
  const signal = SIGNALS[shift.kind];
  if (!signal) return [];
  const factor = (shift.kind === "latency" ? latencyFactor(shift, scene) : 1) * (shift.scope === "host" ? 0.2 : 1);
  const weight = 2 * shift.strength * shift.prominence * factor;
  const callees = scene.graph.callees(shift.service);
  const named = [...scene.mentionsIn(shift.metric)].find(([name, sure]) => sure >= 0.75 && callees.includes(name))?.[0];
  if (named) return [metricClue(shift, { signal, weight, contagious: true, suspect: named })];
  if (shift.scope !== "outbound") {
    // It is only known to be the deepest to show this if others are measured in the same way.
    const deepest = callees.length === 0 || recordedElsewhere(shift, scene) ? 1 : 0.5;
    return [metricClue(shift, { signal, weight: weight * deepest, contagious: true })];
  }

  // Calls to someone went wrong. Even a lone dependency is a guess, since catalogs leave out databases and the like.
  const suspect = callees.length === 1 ? callees[0] : undefined;
  return [metricClue(shift, { signal, weight: weight * (suspect ? 0.25 : 0.1), contagious: true, suspect })];
}

/** Requests got slower, or more of them fail. A measure of outbound calls counts against the callee. */
export const serviceLevel = (scene: Scene): Clue[] =>
  [...scene.shifts.values()].flat().flatMap((shift) => cluesOf(shift, scene));
