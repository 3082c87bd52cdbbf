import { countChart } from "../charts.js";
import { looksLikeOrders } from "../injection.js";
import type { PatternStats } from "../logs/digest.js";
import type { SeenLog } from "../scene.js";
import type { Clue } from "./clue.js";

type Verdict = Pick<Clue, "signal" | "weight" | "contagious" | "time" | "text" | "summary"> &
  Partial<Pick<Clue, "suspect">>;

/** Anyone who can get text logged could have written such a line. Its level alone counts, and faintly. */
function distrusted({ level }: PatternStats, { signal, weight }: Verdict): Partial<Verdict> {
  const byLevel = signal === "new-errors" && (level === "error" || level === "fatal");
  return { weight: byLevel ? weight / 10 : 0, summary: "it logged an error that reads like orders to a model" };
}

/** A clue that rests on one pattern of a service's log. */
export function logClue({ service, digest }: SeenLog, row: PatternStats, verdict: Verdict): Clue {
  return {
    ...verdict,
    ...(looksLikeOrders(row.sample.raw) && distrusted(row, verdict)),
    suspect: verdict.suspect ?? service,
    witness: service,
    topic: `${service} ${row.pattern}`,
    kind: "log",
    source: row.sample.source,
    chart: row.first === null ? null : countChart(row.seconds, digest.first ?? 0, digest.last ?? 0),
  };
}
