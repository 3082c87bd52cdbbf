import { plural } from "../../domain/text.js";
import { MINUTE, SECOND } from "../../domain/time.js";
import { quoteOf } from "../activity/quote.js";
import type { Scene, SeenLog } from "../scene.js";
import { highest, ramp } from "../statistics.js";
import { clock, duration } from "../wording.js";
import type { Clue } from "./clue.js";
import { logClue } from "./log-clue.js";

/** An idle service has an empty log too. But when all the others have just logged their start-up, it never came up. */
function neverStarted(log: SeenLog, peers: SeenLog[], { services }: Scene): Clue[] {
  const booted = peers.filter(({ lifecycle }) => lifecycle.booted).length;
  const weight = 1.25 * ramp(booted / peers.length, 0.4, 0.7) * ramp(booted, 1, 3);
  // With a detail, the log has entries, but from another time.
  const state = services.get(log.service)?.states.find(({ status }) => status === "empty");
  if (weight === 0 || !state || state.detail) return [];
  const what = `logged nothing, while ${plural(booted, "other service")} logged a start-up`;
  const text = `${log.service} ${what}`;
  const { service } = log;
  return [
    {
      signal: "silence",
      suspect: service,
      witness: service,
      topic: text,
      weight,
      contagious: false,
      time: null,
      kind: "log",
      source: state.name,
      text,
      summary: `it ${what}`,
      chart: null,
    },
  ];
}

/** A log that never paused for long has ended, while others go on. */
function fellSilent(log: SeenLog, peers: SeenLog[]): Clue[] {
  const { first, last } = log.digest;
  const busiest = highest(log.lifecycle.work, ({ seconds }) => seconds.size);
  if (!busiest || first === null || last === null || last - first < 2 * MINUTE || busiest.seconds.size < 10) return [];
  const seconds = [...busiest.seconds.keys()].sort((a, b) => a - b);
  const pause = seconds.reduce((most, second, at) => Math.max(most, second - (seconds[at - 1] ?? second)), 10) * SECOND;
  const goingOn = peers.filter(({ digest }) => (digest.last ?? 0) > last + 3 * pause);
  const quiet = (highest(goingOn, ({ digest }) => digest.last ?? 0)?.digest.last ?? last) - last;
  const weight = 0.75 * ramp(quiet / pause, 3, 6) * ramp(goingOn.length / peers.length, 0.25, 0.75);
  if (weight === 0) return [];
  const text = `${log.service} has logged nothing since ${clock(last)}, though it had never paused for more than ${duration(pause)}; its usual line: ${quoteOf(busiest.sample, 120)}`;
  return [
    logClue(log, busiest, {
      signal: "silence",
      weight,
      contagious: true,
      time: last,
      text,
      summary: "its log fell silent",
    }),
  ];
}

/** A service says nothing where it should. A log that was not read whole is never taken for silence. */
export function silence(scene: Scene): Clue[] {
  const logs = [...scene.logs.values()];
  const speaking = logs.filter(({ digest }) => digest.entries > 0);
  return logs
    .filter(({ whole }) => whole)
    .flatMap((log) => {
      const peers = speaking.filter((peer) => peer !== log);
      return log.digest.entries === 0 ? neverStarted(log, peers, scene) : fellSilent(log, peers);
    });
}
