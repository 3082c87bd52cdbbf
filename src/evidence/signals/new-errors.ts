import { quotation, quoteOf } from "../activity/quote.js";
import { troubleOf } from "../activity/troubles.js";
import { headlineOf } from "../logs/describe.js";
import type { PatternChange } from "../logs/digest.js";
import type { Scene, SeenLog } from "../scene.js";
import type { Clue } from "./clue.js";
import { logClue } from "./log-clue.js";

const MOST_PER_SERVICE = 4;

function weightOf(change: PatternChange, log: SeenLog): number {
  const { stats, severity, onset, during } = change;
  const run = onset === null ? stats : { count: during, first: onset, last: stats.last };
  const gravity = stats.level === "fatal" ? 1.5 : severity === "error" ? 1 : 0.4;
  return 1.25 * gravity * troubleOf(change, run, log.lifecycle, log.now);
}

/** A service writes errors or warnings of its own that it did not write before, or many more of them. */
export const newErrors = ({ logs }: Scene): Clue[] =>
  [...logs.values()].flatMap((log) =>
    log.changes
      .filter(({ severity, stats }) => severity !== "routine" && !log.failedCalls.has(stats))
      .map((change) => ({ change, weight: weightOf(change, log) }))
      .filter(({ weight }) => weight > 0)
      .sort((a, b) => b.weight - a.weight)
      .slice(0, MOST_PER_SERVICE)
      .map(({ change, weight }) => {
        const { stats, trend, onset } = change;
        const verb = trend === "new" ? "began to log" : trend === "surging" ? "logged far more of" : "logged";
        return logClue(log, stats, {
          signal: "new-errors",
          weight,
          contagious: true,
          time: onset ?? stats.first,
          text: `${log.service}: ${headlineOf(change)}: ${quoteOf(stats.sample)}`,
          summary: `it ${verb} ${quotation(stats.sample)}`,
        });
      }),
  );
