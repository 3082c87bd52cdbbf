import { publicHostIn } from "../detect/callee.js";
import type { Anomaly, Scene } from "../detect/detect.js";
import type { MetricAnomaly } from "../detect/metrics.js";
import type { TraceAnomaly } from "../detect/traces.js";
import type { Slug } from "../domain/ids.js";
import { mechanismNamed } from "../domain/mechanisms.js";
import { outsideEntity, walk } from "../estate/estate.js";
import { type Blame, blameOf, scaled } from "./blame.js";
import { lastChange } from "./changes.js";
import { blameProblem, byCluster } from "./cluster.js";
import { blameErrors, isServerNamed } from "./errors.js";
import { PARAMETERS as P } from "./parameters.js";
import { isQueue } from "./symptom.js";

/** Whom each anomaly counts against on its face, before time and the calls are allowed for. */

/** The queues that have grown in a broker, or in a cache or a database that is used as one. */
export const hasBacklog = (server: Slug, scene: Scene): boolean =>
  isServerNamed(server, scene) && scene.anomalies.some((one) => one.service === server && isQueue(one));

/** Nobody calls it, and it serves no requests. */
export const isWorkerNamed = (name: Slug, scene: Scene): boolean =>
  !isServerNamed(name, scene) && !scene.sights.get(name)?.serves && scene.estate.callers(name).length === 0;

/** A measure of outbound calls counts against the callee. Queues and pools fill up behind any slow dependency. */
function blameShift(anomaly: MetricAnomaly & { type: "shift" }, { estate }: Scene): Blame {
  const { shift, callee, isAtLimit, shows } = anomaly;
  // Less gets done everywhere when anything fails.
  if (shift.kind === "traffic" || (shift.kind === "other" && shift.form === "rate" && shift.direction === "fell"))
    return blameOf(anomaly, "aside");
  if (shift.kind === "other") return blameOf(anomaly, "hint");
  // Its peers make the same calls, and theirs go well.
  if (anomaly.instance && (callee || shift.scope === "outbound")) return blameOf(anomaly, "indirect");
  if (callee) return blameOf(anomaly, "direct", 1, { service: callee });
  const host = shift.scope === "outbound" && shows ? publicHostIn(shift.commonName) : null;
  if (host)
    return blameOf(anomaly, "direct", 1, {
      signal: "likely-callee",
      entity: outsideEntity(host),
      caught: "seldom",
      explains: true,
    });
  if (shift.scope !== "outbound" || !shows || isAtLimit)
    return blameOf(anomaly, shift.kind === "saturation" ? "indirect" : "direct", 1, {
      explains: isAtLimit || (shift.of === "locks" && shift.usual === 0),
    });
  // Even a lone dependency is a guess, since catalogs leave out databases and the like.
  const [lone, another] = estate.callees(anomaly.service);
  return lone && !another ? blameOf(anomaly, "hint", 1, { service: lone }) : blameOf(anomaly, "hint", P.unlikely);
}

/** A span that failed with nothing failing below it is the service's own, unless it is a call. */
function blameSpans(anomaly: TraceAnomaly & { type: "failed-spans" }): Blame {
  const { side } = anomaly.mechanism;
  const { callee, servedMs, durationMs } = anomaly.example;
  const suffering = { mechanism: mechanismNamed("failed-calls") };
  if (!callee) return side === "callee" ? blameOf(anomaly, "symptom", 1, suffering) : blameOf(anomaly, "direct");
  if (servedMs !== null && servedMs >= durationMs)
    return blameOf(anomaly, "indirect", 1, { service: callee, mechanism: mechanismNamed("timeout") });
  if (side === "callee") return blameOf(anomaly, "direct", 1, { service: callee });
  if (side === "request") return blameOf(anomaly, "indirect");
  // The callee saw nothing wrong, or nothing says whose fault it is. Either end could be at fault.
  return servedMs === null
    ? blameOf(anomaly, "symptom", 1, { service: callee, mechanism: mechanismNamed("failing-calls") })
    : blameOf(anomaly, "hint", 1, suffering);
}

/** A slow link could be the fault of either end, so it counts against the one whose other links are slow too. */
function blameLink(anomaly: TraceAnomaly & { type: "slow-link" }): Blame[] {
  const { shares, callee, answers } = anomaly;
  const most = Math.max(...shares.values());
  return [...shares].map(([service, share]) => {
    const as = service === callee && !answers ? { mechanism: mechanismNamed("slow") } : {};
    return blameOf(anomaly, "direct", Math.min(1 / anomaly.strength, share) * (share / most) ** 2, { service, ...as });
  });
}

/**
 * A service stopped its work as a queue began to fill. Had it been the sender, the queue would have emptied. One that
 * nobody calls, and that serves no requests, can only be working off a queue, whether or not that is measured.
 */
function blameSilence(anomaly: Anomaly & { type: "log-ends" | "work-ends" }, scene: Scene): Blame {
  const { estate, alert, anomalies } = scene;
  const { service, began: stopped, instance } = anomaly;
  // One that fails at its work has not stopped.
  const isFailing = anomalies.some(
    (one) =>
      one.type === "error" &&
      one.service === service &&
      !one.isFew &&
      one.strength >= P.unlikely &&
      one.began !== null &&
      one.ended === null,
  );
  if (anomaly.type === "work-ends" && isFailing && !instance) return blameOf(anomaly, "aside");
  const isBusy = anomaly.type === "work-ends" || anomaly.wasBusy;
  const servers = estate.callees(service).filter((name) => isServerNamed(name, scene));
  const isWorker = isWorkerNamed(service, scene);
  const mayBeIts = (queue: Anomaly) =>
    servers.includes(queue.service) ||
    (isWorker && (queue.service === service || queue.service === alert.service || !estate.isMapped));
  const queue = anomalies.find((one) => {
    const { began, ended, lag = 0 } = one;
    const filling = P.moment + 2 * lag + (alert.at - stopped) / 3;
    return (
      isBusy &&
      isQueue(one) &&
      mayBeIts(one) &&
      ended === null &&
      began !== null &&
      stopped <= began + lag &&
      began - stopped <= filling
    );
  });
  const mechanism = mechanismNamed("stalled-consumer");
  if (queue && !instance)
    return blameOf(anomaly, "indirect", 1, { weight: P.indirect, mechanism, inference: { by: "queue", queue } });
  if (isWorker && isBusy && !instance && alert.complaint === "backlog")
    return blameOf(anomaly, "indirect", 1, { mechanism });
  // A service has less to do whenever its callers fail.
  if (instance) return blameOf(anomaly, "indirect", 1 / 2);
  const silentCallers = estate
    .callers(service)
    .filter((caller) => anomalies.some((one) => one.type === "log-ends" && one.service === caller));
  // Its caller fell silent on being changed, and no longer asks anything of it.
  if (stopped - (lastChange(silentCallers, stopped + P.moment / 6, scene)?.began ?? 0) < P.moment)
    return blameOf(anomaly, "aside");
  return blameOf(anomaly, anomaly.type === "log-ends" ? "indirect" : "aside");
}

/** A queue fills though no more is sent to it. If its workers show nothing at all, they are still where to look. */
function blameWorkers(queue: Anomaly, scene: Scene): Blame[] {
  const { alert, estate, anomalies, sights } = scene;
  if (!isQueue(queue) || alert.complaint !== "backlog" || !isServerNamed(queue.service, scene)) return [];
  const among = estate.callers(queue.service).filter((name) => isWorkerNamed(name, scene));
  const near = new Set(among.flatMap((name) => [name, ...walk(name, estate.callees).keys()]));
  const isExplained = anomalies.some((one) =>
    one.type === "shift" && one.isSurge
      ? true
      : near.has(one.service) &&
        one.service !== queue.service &&
        one.type !== "change" &&
        one.began !== null &&
        one.ended === null &&
        one.strength >= P.unlikely,
  );
  if (isExplained || among.some((name) => sights.get(name)?.showsWork)) return [];
  const more = {
    signal: "likely-callee",
    mechanism: mechanismNamed("stalled-consumer"),
    inference: { by: "workers", among },
  } as const;
  return among.map((service) =>
    blameOf(queue, "indirect", 1, { ...more, service, weight: 1 / Math.sqrt(among.length) }),
  );
}

function blameFor(anomaly: Anomaly, scene: Scene): Blame | Blame[] {
  switch (anomaly.type) {
    case "error":
    case "change":
      return [];
    case "shift":
      return [blameShift(anomaly, scene), ...blameWorkers(anomaly, scene)];
    case "failed-spans":
      return blameSpans(anomaly);
    case "slow-link":
      return blameLink(anomaly);
    case "log-ends":
    case "work-ends":
      return blameSilence(anomaly, scene);
    case "process":
      return blameOf(anomaly, "direct");
    case "cluster":
      return blameProblem(anomaly);
    case "missing-step":
    case "empty-log":
    case "metrics-end":
      return blameOf(anomaly, "indirect");
    case "marked":
      return blameOf(anomaly, "symptom");
    case "pinned":
      return blameOf(anomaly, "hint", 1, { explains: true });
  }
}

/** A caller that is cut off from a sound service also measures its calls to it as slow or failing. */
function withoutCutOffCalls(blames: Blame[]): Blame[] {
  const links = new Set(
    blames.flatMap(({ service, inference, weight }) =>
      inference?.by === "health" && weight >= P.thin ? `${service} ${inference.callee}` : [],
    ),
  );
  return blames.map((blame) =>
    blame.anomaly.type !== "error" && links.has(`${blame.anomaly.service} ${blame.service}`)
      ? scaled(blame, P.explained)
      : blame,
  );
}

/** Changes are left for later, since what they weigh depends on the rest. */
export function firstBlames(scene: Scene): Blame[] {
  const all = [...blameErrors(scene), ...scene.anomalies.flatMap((anomaly) => blameFor(anomaly, scene))];
  return byCluster(withoutCutOffCalls(all), scene).filter(
    ({ weight, service }) => weight > 0 && scene.estate.services.has(service),
  );
}
