import { HOUR, MINUTE } from "../../domain/time.js";
import { excerpt } from "../redact.js";
import type { Scene } from "../scene.js";
import { highest, ramp, sum } from "../statistics.js";
import { clock, duration } from "../wording.js";
import type { Clue } from "./clue.js";

export const RECENT_CHANGE = "recent-change";

/** When the clues that matter among these began; null if none has a time. */
function onsetOf(clues: Clue[]): number | null {
  const timed = clues.filter(({ time, weight }) => time !== null && weight > 0.1);
  const strongest = highest(timed, ({ weight }) => weight)?.weight ?? 0;
  const telling = timed.filter(({ weight }) => weight >= strongest / 2);
  return highest(telling, ({ time }) => -(time ?? 0))?.time ?? null;
}

/**
 * A deploy or a flag came shortly before the trouble. Healthy services are deployed all day, so a change weighs most
 * where the other clues point already. One that came after the onset cannot have started it.
 */
export function recentChange({ services, window }: Scene, clues: Clue[]): Clue[] {
  return [...services.values()].flatMap(({ service: { name }, changes }) => {
    if (changes.length === 0) return [];
    const own = clues.filter(({ suspect }) => suspect === name);
    const onset = onsetOf(own) ?? onsetOf(clues);
    const before = onset ?? window.at;
    const troubled = ramp(sum(own.map(({ weight }) => weight)), 0, 1);
    return changes
      .filter(({ change }) => Date.parse(change.at) <= before && Date.parse(change.at) >= window.from)
      .map(({ source, change }) => {
        const time = Date.parse(change.at);
        const lead = `${duration(before - time)} before the ${onset === null ? "alert" : "trouble began"}`;
        const kind = change.kind ? ` (${excerpt(change.kind, 20)})` : "";
        return {
          signal: RECENT_CHANGE,
          suspect: name,
          witness: name,
          weight: (0.25 + 0.75 * troubled) * (1 - 0.8 * ramp(before - time, 10 * MINUTE, HOUR)),
          contagious: false,
          time,
          kind: "change",
          source,
          text: `${name} was changed${kind} at ${clock(time)}, ${lead}: ${excerpt(change.summary, 180)}`,
          summary: `it was changed ${lead} ("${excerpt(change.summary, 120)}")`,
          chart: null,
        };
      });
  });
}
