import type { Slug } from "../../domain/ids.js";
import type { SeenShift } from "../metrics/estate.js";
import type { Scene } from "../scene.js";
import { highest, ramp, sum } from "../statistics.js";
import { listed } from "../wording.js";
import type { Clue } from "./clue.js";
import { metricClue } from "./metric-clue.js";

const fallOf = ({ shifts }: Scene, service: Slug): SeenShift | undefined =>
  highest(
    shifts
      .get(service)
      ?.filter(({ kind, scope, direction }) => kind === "traffic" && scope === "own" && direction === "fell") ?? [],
    ({ strength }) => strength,
  );

/** Requests still reach a service, but several of its dependencies have stopped hearing from it: they end there. */
export function lostTraffic(scene: Scene): Clue[] {
  const { graph, services } = scene;
  return [...services.keys()].flatMap((caller) => {
    const own = fallOf(scene, caller)?.strength ?? 0;
    const starved = graph
      .callees(caller)
      .filter((callee) => graph.callers(callee).length === 1)
      .flatMap((callee) => fallOf(scene, callee) ?? [])
      .filter(({ strength }) => strength > Math.max(0.5, 2 * own));
    const worst = highest(starved, ({ strength }) => strength);
    if (!worst || starved.length < 2) return [];
    const weight = ramp(sum(starved.map(({ strength }) => strength)), 0.5, 2);
    const clue = metricClue(worst, { signal: "lost-traffic", weight, contagious: true, suspect: caller });
    return { ...clue, summary: `it all but stopped calling ${listed(starved.map(({ service }) => service))}` };
  });
}
