import type { SeenShift } from "../metrics/estate.js";
import { type MetricKind, wordsOf } from "../metrics/kinds.js";
import type { Scene } from "../scene.js";
import { ramp } from "../statistics.js";
import type { Clue } from "./clue.js";
import { metricClue } from "./metric-clue.js";

const RESOURCES: MetricKind[] = ["cpu", "memory", "disk", "saturation", "headroom", "restarts"];

/** The share of its limit that a metric has reached, where its name reveals one. Any throttling is at the limit. */
function fullness({ metric, level, direction }: SeenShift): number | null {
  const words = wordsOf(metric);
  if (direction === "fell") return null;
  if (/throttl|\bcfs\b/.test(words)) return 2 * level;
  if (/%/.test(metric) || /\b(percent\w*|pct)\b/.test(words)) return level / 100;
  if (/\b(ratio|util\w*|fraction)\b/.test(words)) return level > 1.5 ? level / 100 : level;
  return null;
}

/** The part of a rise that more requests account for. */
function dueToLoad(shift: SeenShift, neighbours: SeenShift[]): number {
  const growth = ({ level, usual }: SeenShift) => Math.log(level / usual);
  const loads = neighbours.filter(({ kind, direction }) => kind === "traffic" && direction === "rose");
  return Math.max(0, ...loads.map((load) => load.strength * ramp(growth(load) / growth(shift), 0, 1)));
}

/** A service is running out of something, or restarting. What its peers share is nobody's. */
export const resourcePressure = ({ shifts }: Scene): Clue[] =>
  [...shifts.values()].flatMap((own) =>
    own
      .filter(({ kind }) => RESOURCES.includes(kind))
      .map((shift) => {
        const full = shift.kind === "restarts" ? 1 : fullness(shift);
        const atLimit = ramp(full ?? 0, 0.5, 0.8);
        const matters = full === null ? 1 : 0.25 + 0.75 * ramp(full, 0.05, 0.25);
        const unusual = shift.strength * shift.prominence * matters * (1 - 0.5 * dueToLoad(shift, own));
        const alone = (1 - 0.8 * ramp(shift.shared, 0.1, 0.5)) * (shift.scope === "host" ? 0.2 : 1);
        return metricClue(shift, {
          signal: shift.kind,
          weight: (0.75 * unusual + 1.25 * atLimit * ramp(shift.strength, 0, 0.3)) * alone,
          // Queues, pools and threads fill up behind a slow dependency.
          contagious: shift.kind === "saturation",
        });
      }),
  );
