import { SECOND } from "../../domain/time.js";
import { nearestEntry } from "../activity/lifecycle.js";
import { quoteOf } from "../activity/quote.js";
import type { Scene } from "../scene.js";
import { ramp } from "../statistics.js";
import { clock } from "../wording.js";
import type { Clue } from "./clue.js";
import { logClue } from "./log-clue.js";

/** Services that are rolled out together come up within about this long of each other. */
const TOGETHER = 20 * SECOND;

/** A service started afresh while its peers did not. */
export function restart({ logs, window }: Scene): Clue[] {
  const timed = [...logs.values()].filter(({ digest }) => digest.first !== null);
  return timed.flatMap((log) => {
    const { start } = log.lifecycle;
    if (!start) return [];
    const peers = timed.filter((peer) => peer !== log);
    const asFresh = peers.filter(({ lifecycle }) => (lifecycle.start?.time ?? 0) >= start.time - TOGETHER);
    const ranBefore = start.time > (log.digest.first ?? 0);
    const alone = peers.length === 0 ? Number(ranBefore) : 1 - ramp(asFresh.length / peers.length, 0, 0.3);
    if (alone === 0) return [];
    const { count, sample } = start.row;
    const what = count > 1 ? `started ${count} times, last at` : "started afresh at";
    const others = peers.length > 0 && asFresh.length === 0 ? ", while the other services kept running" : "";
    return logClue(log, start.row, {
      signal: "restart",
      weight: alone * (count > 2 ? 1.5 : 1),
      contagious: true,
      time: count > 1 ? nearestEntry(start.row, window.at) : start.time,
      text: `${log.service} ${what} ${clock(start.time)}${others}: ${quoteOf(sample, 160)}`,
      summary: count > 1 ? `it has started ${count} times` : "it restarted",
    });
  });
}
