import { plural } from "../../domain/text.js";
import { type Callee, calleesOf, keptWorking } from "../activity/callee.js";
import type { FailedCall } from "../activity/failed-calls.js";
import { quotation, quoteOf } from "../activity/quote.js";
import { troubleOf } from "../activity/troubles.js";
import { looksLikeOrders } from "../injection.js";
import { headlineOf } from "../logs/describe.js";
import type { PatternChange } from "../logs/digest.js";
import type { Scene, SeenLog } from "../scene.js";
import { highest, sum } from "../statistics.js";
import { clock } from "../wording.js";
import type { Clue } from "./clue.js";
import { logClue } from "./log-clue.js";

const MOST_PER_SERVICE = 8;
/** The caller gave up, mostly because its own client went away. */
const ABANDONED = /\bcancell?ed\b/i;

const isUntroubled = (log: SeenLog | undefined) => log?.whole === true && log.failedCalls.size === 0;

function target(callee: Callee | undefined, { port }: FailedCall): string {
  if (!callee || callee.share < 0.5) return "";
  if (callee.by === "name") return ` to ${callee.service}`;
  return callee.by === "port" ? ` to ${callee.service} (port ${port})` : `, probably to ${callee.service},`;
}

function cluesOf(scene: Scene, log: SeenLog, change: PatternChange, call: FailedCall, trouble: number): Clue[] {
  const callees = looksLikeOrders(call.sample.raw) ? [] : calleesOf(call, log.service, scene);
  const likeliest = highest(callees, ({ share }) => share);
  const time = change.trend === "surging" ? change.onset : call.first;
  const count = Math.min(call.count, change.trend === "surging" ? change.during : call.count);
  const when = time === null ? "" : ` ${count === 1 ? "at" : "since"} ${clock(time)}`;
  const text = `${log.service}: ${plural(count, "failed call")}${target(likeliest, call)}${when}: ${quoteOf(call.sample)}`;
  const shared = { contagious: true, time, text };
  const line = quotation(call.sample);

  const accusations = callees
    .filter(({ share }) => share >= 0.1)
    .map(({ service, share, by }) =>
      logClue(log, change.stats, {
        ...shared,
        signal: "failed-calls",
        suspect: service,
        // A dependency can make a service slow or wrong; it cannot close its port without a trace in its log.
        contagious: !call.unreachable || !isUntroubled(scene.logs.get(service)),
        weight: 2 * trouble * share * (1 - 0.5 * keptWorking(scene.logs.get(service), call)),
        summary: `calls from ${log.service}${by === "elimination" ? ", probably to it," : " to it"} failed with ${line}`,
      }),
    );
  // If the other side is nobody we know, the writer is as near as we can get, and the error is its own.
  const unplaced = 1 - sum(callees.map(({ share }) => share));
  const ownError = logClue(log, change.stats, {
    ...shared,
    ...(accusations.length === 0 && { text: `${log.service}: ${headlineOf(change)}: ${quoteOf(call.sample)}` }),
    signal: "new-errors",
    weight: 1.25 * trouble * Math.max(0.1, unplaced),
    summary: `it logged ${line}`,
  });
  return [...accusations, ownError];
}

/** A connection error, a timeout or a 5xx counts against the service that was called, not the one that wrote it. */
export const failedCalls = (scene: Scene): Clue[] =>
  [...scene.logs.values()].flatMap((log) =>
    log.changes
      .flatMap((change) =>
        (log.failedCalls.get(change.stats) ?? []).map((call) => {
          const gravity = ABANDONED.test(change.stats.pattern) ? 0.25 : change.severity === "error" ? 1 : 0.75;
          return { change, call, trouble: gravity * troubleOf(change, call, log.lifecycle, log.now) };
        }),
      )
      .filter(({ trouble }) => trouble > 0)
      .sort((a, b) => b.trouble - a.trouble)
      .slice(0, MOST_PER_SERVICE)
      .flatMap(({ change, call, trouble }) => cluesOf(scene, log, change, call, trouble)),
  );
