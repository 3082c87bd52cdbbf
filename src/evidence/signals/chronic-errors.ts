import { quotation } from "../activity/quote.js";
import { describePatternChange } from "../logs/describe.js";
import type { Scene } from "../scene.js";
import type { Clue } from "./clue.js";
import { logClue } from "./log-clue.js";

/** An error that the alerting service wrote all along blames nobody, but a reader who sees it should know that it is old. */
export function chronicErrors({ incident, logs }: Scene): Clue[] {
  const log = logs.get(incident.service);
  const change = log?.changes.find(({ trend, severity }) => trend === "chronic" && severity === "error");
  if (!log || !change) return [];
  return [
    logClue(log, change.stats, {
      signal: "chronic-errors",
      weight: 0.03,
      contagious: true,
      time: null,
      text: `${log.service}: ${describePatternChange(change)}`,
      summary: `it has long logged ${quotation(change.stats.sample)}`,
    }),
  ];
}
