import { MINUTE, SECOND } from "../../domain/time.js";
import { countBetween, nearestEntry } from "../activity/counts.js";
import { quotation, quoteOf } from "../activity/quote.js";
import type { PatternStats } from "../logs/digest.js";
import type { Scene, SeenLog } from "../scene.js";
import { highest } from "../statistics.js";
import { clock } from "../wording.js";
import type { Clue } from "./clue.js";
import { logClue } from "./log-clue.js";

const LAST_WORDS =
  /\b(?:exiting|exited with|panic|fatal error|out ?of ?memory\w*|segmentation fault|core dumped|sig(?:term|kill|segv|abrt)|shutting down|failed to start)\b/i;

const isDying = ({ level, pattern }: PatternStats) => level === "fatal" || LAST_WORDS.test(pattern);

/** The line with which a log ends, if it tells of the end of the process. */
function lastWords({ digest }: SeenLog): PatternStats | undefined {
  const end = digest.last ?? Number.POSITIVE_INFINITY;
  return digest.patterns.find((row) => (row.last ?? 0) >= end - SECOND && row.count <= 60 && isDying(row));
}

/** The first error of a start-up that never got as far as serving. */
function startUpError({ lifecycle: { start, ready, work }, changes }: SeenLog): PatternStats | undefined {
  if (!start || ready) return undefined;
  const nearStart = ({ last }: PatternStats) => last !== null && Math.abs(last - start.time) <= 3 * MINUTE;
  const errors = changes.filter(({ severity, stats }) => severity === "error" && nearStart(stats));
  const error = highest(errors, ({ stats }) => -(stats.first ?? 0))?.stats;
  const wentOn = countBetween(work, Math.max(error?.last ?? 0, start.time), Number.POSITIVE_INFINITY) >= 10;
  return wentOn ? undefined : error;
}

/** A process died, or cannot start. */
export const crash = ({ logs, window }: Scene): Clue[] =>
  [...logs.values()].flatMap((log) => {
    const failedStart = startUpError(log);
    const row = failedStart ?? lastWords(log);
    if (!log.whole || !row || row.last === null) return [];
    const what = failedStart ? "failed to start" : "stopped";
    const time = nearestEntry(row, window.at);
    return logClue(log, row, {
      signal: "crash",
      weight: 1.5,
      contagious: true,
      time,
      text: `${log.service} ${what} at ${clock(time)}: ${quoteOf(row.sample)}`,
      summary: `it ${what} with ${quotation(row.sample)}`,
    });
  });
