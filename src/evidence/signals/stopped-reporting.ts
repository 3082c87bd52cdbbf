import { isIncomplete } from "../../domain/assessment.js";
import { MINUTE } from "../../domain/time.js";
import type { ServiceEvidence } from "../collect.js";
import type { Scene } from "../scene.js";
import { highest, median, ramp } from "../statistics.js";
import { clock } from "../wording.js";
import type { Clue } from "./clue.js";

/** When a service's metrics end, and the longest that its fullest series had paused before. */
function recordOf({ service, metrics, states }: ServiceEvidence) {
  const fullest = highest(metrics, ({ series }) => series.times.length);
  const last = highest(metrics, ({ series }) => series.times.at(-1) ?? 0)?.series.times.at(-1);
  if (!fullest || last === undefined || states.some(isIncomplete)) return [];
  const { times } = fullest.series;
  const pause = times.reduce((most, time, index) => Math.max(most, time - (times[index - 1] ?? time)), MINUTE / 2);
  return { service: service.name, source: fullest.source, samples: times.length, last, pause };
}

/** All of a service's metrics have ended while those of its peers go on: nothing is there to be scraped. */
export function stoppedReporting({ services }: Scene): Clue[] {
  const records = [...services.values()].flatMap(recordOf);
  return records.flatMap(({ service, source, samples, last, pause }) => {
    const others = median(records.filter((peer) => peer.service !== service).map((peer) => peer.last));
    const weight = 1.5 * ramp((others - last) / pause, 2, 4) * ramp(samples, 3, 10);
    if (weight === 0) return [];
    return {
      signal: "stopped-reporting",
      suspect: service,
      witness: service,
      topic: `${service} stopped reporting`,
      weight,
      contagious: false,
      time: last,
      kind: "metric",
      source,
      text: `${service} has reported no metrics since ${clock(last)}, while other services went on until ${clock(others)}`,
      summary: "it stopped reporting metrics",
      chart: null,
    };
  });
}
