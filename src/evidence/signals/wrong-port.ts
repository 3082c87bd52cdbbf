import { toSlug } from "../../domain/ids.js";
import { troubleOf } from "../activity/troubles.js";
import { looksLikeOrders } from "../injection.js";
import type { Scene } from "../scene.js";
import { listed } from "../wording.js";
import type { Clue } from "./clue.js";
import { logClue } from "./log-clue.js";

/**
 * A service cannot reach another on a port other than the one that it listens on, so the caller's settings may be wrong.
 * A proxy may also map the one port to the other, so this weighs less than the failed calls do against the callee.
 */
export const wrongPort = ({ logs, graph }: Scene): Clue[] =>
  [...logs.values()].flatMap((log) =>
    log.changes.flatMap((change) =>
      (log.failedCalls.get(change.stats) ?? []).flatMap((call) => {
        const callee = toSlug(call.host?.split(".")[0] ?? "");
        if (!callee || call.port === null || !graph.callees(log.service).includes(callee)) return [];
        const ports = [...new Set(logs.get(callee)?.lifecycle.ports)];
        if (ports.length === 0 || ports.includes(call.port) || looksLikeOrders(call.sample.raw)) return [];
        const what = `calls ${callee} on port ${call.port}, but ${callee} logged that it listens on ${listed(ports.map(String))}`;
        const clue = logClue(log, change.stats, {
          signal: "wrong-port",
          weight: 1.25 * troubleOf(change, call, log.lifecycle, log.now),
          contagious: false,
          time: call.first,
          text: `${log.service} ${what}`,
          summary: `it ${what}`,
        });
        return { ...clue, topic: what };
      }),
    ),
  );
