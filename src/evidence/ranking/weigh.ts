import { MINUTE } from "../../domain/time.js";
import { walk } from "../call-graph.js";
import { flatMapInTurns } from "../pacing.js";
import type { Scene } from "../scene.js";
import { catalogStatus } from "../signals/catalog-status.js";
import { chronicErrors } from "../signals/chronic-errors.js";
import type { Clue } from "../signals/clue.js";
import { crash } from "../signals/crash.js";
import { failedCalls } from "../signals/failed-calls.js";
import { lostTraffic } from "../signals/lost-traffic.js";
import { missingStep } from "../signals/missing-step.js";
import { newErrors } from "../signals/new-errors.js";
import { otherMetrics } from "../signals/other-metrics.js";
import { platformState } from "../signals/platform-state.js";
import { recentChange } from "../signals/recent-change.js";
import { resourcePressure } from "../signals/resource-pressure.js";
import { restart } from "../signals/restart.js";
import { serviceLevel } from "../signals/service-level.js";
import { silence } from "../signals/silence.js";
import { slowHop } from "../signals/slow-hop.js";
import { stoppedReporting } from "../signals/stopped-reporting.js";
import { wrongPort } from "../signals/wrong-port.js";
import { groupBy, ramp } from "../statistics.js";
import { passBlame } from "./blame.js";
import { scoreOf } from "./scores.js";

const SIGNALS: ((scene: Scene) => Clue[])[] = [
  newErrors,
  chronicErrors,
  failedCalls,
  wrongPort,
  crash,
  restart,
  silence,
  missingStep,
  slowHop,
  resourcePressure,
  serviceLevel,
  lostTraffic,
  otherMetrics,
  stoppedReporting,
  platformState,
  catalogStatus,
];

/** What began long before the alert, or well after it, is less likely to have set it off. */
function timeliness({ time }: Clue, at: number): number {
  if (time === null) return 1;
  return 1 - 0.5 * ramp(at - time, 30 * MINUTE, 90 * MINUTE) - 0.75 * ramp(time - at, 4 * MINUTE, 15 * MINUTE);
}

/** The most that a service can score if the alerting one is not known to depend on it: that of one clear clue. */
const UNLINKED_CEILING = 1.25;

/** A fault reaches the alerting service from what it depends on. Catalogs have holes, so the others still count. */
function byRelevance(clues: Clue[], { incident: { service }, graph }: Scene): Clue[] {
  const dependencies = walk(service, graph.callees);
  const charted = dependencies.size > 0 || graph.callers(service).length > 0;
  return [...groupBy(clues, ({ suspect }) => suspect)].flatMap(([suspect, own]) => {
    if (suspect === service || dependencies.has(suspect)) return own;
    const factor = charted ? Math.min(0.5, UNLINKED_CEILING / scoreOf(own)) : 0.75;
    return own.map((clue) => ({ ...clue, weight: clue.weight * factor }));
  });
}

/** Every signal's clues, each with the weight that it keeps once time and the call graph are allowed for. */
export async function weighClues(scene: Scene): Promise<Clue[]> {
  const clues = await flatMapInTurns(SIGNALS, (signal) => signal(scene));
  const timely = clues.map((clue) => ({
    ...clue,
    weight: clue.weight * timeliness(clue, scene.window.at),
  }));
  const blamed = passBlame(timely, scene.graph);
  return byRelevance([...blamed, ...recentChange(scene, blamed)], scene).sort((a, b) => b.weight - a.weight);
}
