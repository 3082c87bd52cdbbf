import type { Scene } from "../scene.js";
import { ramp } from "../statistics.js";
import type { Clue } from "./clue.js";
import { metricClue } from "./metric-clue.js";

/**
 * Traffic moved, or a metric whose name says nothing did. Traffic follows any fault near by, so it counts for little;
 * an unknown metric may be the very one that the team alerts on.
 */
export const otherMetrics = ({ shifts }: Scene): Clue[] =>
  [...shifts.values()]
    .flat()
    .filter(({ kind, scope }) => (kind === "traffic" || kind === "other") && scope !== "host")
    .map((shift) => {
      const unusual = shift.strength * shift.prominence * (1 - 0.8 * ramp(shift.shared, 0.1, 0.5));
      const [signal, worth] = shift.kind === "traffic" ? ["traffic", 0.15] : ["metric", 0.5];
      return metricClue(shift, { signal, weight: worth * unusual, contagious: true });
    });
