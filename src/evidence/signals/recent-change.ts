import { HOUR, MINUTE } from "../../domain/time.js";
import { excerpt } from "../redact.js";
import type { Scene } from "../scene.js";
import { ramp, sum } from "../statistics.js";
import { clock, duration } from "../wording.js";
import { type Clue, onsetOf } from "./clue.js";

/**
 * A deploy or a flag came shortly before the trouble. Healthy services are deployed all day, so a change weighs most
 * where the other clues point already. One that came after the onset cannot have started it.
 */
export function recentChange({ services, window }: Scene, clues: Clue[]): Clue[] {
  return [...services.values()].flatMap(({ service: { name }, changes }) => {
    if (changes.length === 0) return [];
    const own = clues.filter(({ suspect }) => suspect === name);
    const troubled = ramp(sum(own.map(({ weight }) => weight)), 0.25, 1);
    const ownOnset = troubled > 0 ? onsetOf(own) : null;
    const onset = ownOnset ?? onsetOf(clues);
    const before = onset ?? window.at;
    return changes
      .filter(({ change }) => Date.parse(change.at) <= before && Date.parse(change.at) >= window.from)
      .map(({ source, change }) => {
        const time = Date.parse(change.at);
        const lead = `${duration(before - time)} before the ${onset === null ? "alert" : "trouble began"}`;
        const ago = ownOnset !== null ? `${duration(before - time)} earlier` : lead;
        const kind = change.kind ? ` (${excerpt(change.kind, 20)})` : "";
        return {
          signal: "recent-change",
          suspect: name,
          witness: name,
          topic: `${name} ${change.at} ${change.summary}`,
          weight: (0.25 + 0.75 * troubled) * (1 - 0.9 * ramp(before - time, 10 * MINUTE, HOUR)),
          contagious: false,
          time,
          kind: "change",
          source,
          text: `${name} was changed${kind} at ${clock(time)}, ${lead}: ${excerpt(change.summary, 180)}`,
          summary: `${name} was changed ${ago} (“${excerpt(change.summary, 120)}”)`,
          chart: null,
        };
      });
  });
}
