import { countChart } from "../charts.js";
import type { PatternStats } from "../logs/digest.js";
import type { SeenLog } from "../scene.js";
import type { Clue } from "./clue.js";

type Verdict = Pick<Clue, "signal" | "weight" | "contagious" | "time" | "text" | "summary"> &
  Partial<Pick<Clue, "suspect">>;

/** A clue that rests on one pattern of a service's log. */
export function logClue({ service, digest }: SeenLog, row: PatternStats, verdict: Verdict): Clue {
  return {
    ...verdict,
    suspect: verdict.suspect ?? service,
    witness: service,
    topic: `${service} ${row.pattern}`,
    kind: "log",
    source: row.sample.source,
    chart: row.first === null ? null : countChart(row.seconds, digest.first ?? 0, digest.last ?? 0),
  };
}
