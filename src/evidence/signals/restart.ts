import { MINUTE, SECOND } from "../../domain/time.js";
import { countBetween, nearestEntry } from "../activity/counts.js";
import { quoteOf } from "../activity/quote.js";
import type { Scene, SeenLog } from "../scene.js";
import { ramp } from "../statistics.js";
import { clock } from "../wording.js";
import type { Clue } from "./clue.js";
import { logClue } from "./log-clue.js";

/** Services that are rolled out together come up within about this long of each other. */
const TOGETHER = 20 * SECOND;

/** Deploys and scaling start processes too. Those starts follow a change, or are followed by ordinary work. */
function suspicion({ service, lifecycle }: SeenLog, started: number, { services, window }: Scene): number {
  const ordered = services.get(service)?.changes.some(({ change }) => {
    const wait = started - Date.parse(change.at);
    return wait >= -MINUTE && wait <= 10 * MINUTE;
  });
  if (ordered) return 0.15;
  const recovered = countBetween(lifecycle.work, started, Number.POSITIVE_INFINITY) >= 10;
  return recovered ? 0.5 * (1 - 0.75 * ramp(window.at - started, 5 * MINUTE, 20 * MINUTE)) : 1;
}

/** A service started afresh while its peers did not. */
export function restart(scene: Scene): Clue[] {
  const timed = [...scene.logs.values()].filter(({ digest }) => digest.first !== null);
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
      weight: alone * suspicion(log, start.time, scene) * (count > 2 ? 1.5 : 1),
      contagious: true,
      time: count > 1 ? nearestEntry(start.row, scene.window.at) : start.time,
      text: `${log.service} ${what} ${clock(start.time)}${others}: ${quoteOf(sample, 160)}`,
      summary: count > 1 ? `it has started ${count} times` : "it restarted",
    });
  });
}
