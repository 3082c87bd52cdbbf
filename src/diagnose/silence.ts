import type { Anomaly, Scene } from "../detect/detect.js";
import type { Slug } from "../domain/ids.js";
import { mechanismNamed } from "../domain/mechanisms.js";
import { walk } from "../estate/estate.js";
import { type Blame, blameOf } from "./blame.js";
import { lastChange } from "./changes.js";
import { isServerNamed } from "./errors.js";
import { PARAMETERS as P } from "./parameters.js";

/** Work that is no longer done: a service that has fallen silent, and a queue that nobody empties. */

export const isQueue = (anomaly: Anomaly): boolean => anomaly.type === "shift" && anomaly.shift.of === "queue";

/** Whether a queue has grown in a broker, or in a cache or a database that is used as one. */
export const hasBacklog = (server: Slug, scene: Scene): boolean =>
  isServerNamed(server, scene) && scene.anomalies.some((one) => one.service === server && isQueue(one));

/** Nobody calls it, and it serves no requests. */
export const isWorkerNamed = (name: Slug, scene: Scene): boolean =>
  !isServerNamed(name, scene) && !scene.sights.get(name)?.serves && scene.estate.callers(name).length === 0;

/**
 * A service stopped its work as a queue began to fill. Had it been the sender, the queue would have emptied. One that
 * nobody calls, and that serves no requests, can only be working off a queue, whether or not that is measured.
 */
export function blameSilence(anomaly: Anomaly & { type: "log-ends" | "work-ends" }, scene: Scene): Blame {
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
    return blameOf(anomaly, "indirect", 1, {
      weight: P.indirect,
      mechanism,
      inference: { by: "queue", queue, isInServer: servers.includes(queue.service) },
    });
  if (isWorker && isBusy && !instance && alert.complaint === "backlog")
    return blameOf(anomaly, "indirect", 1, { mechanism });
  if (instance) return blameOf(anomaly, "indirect", 1 / 2);
  const silentCallers = estate
    .callers(service)
    .filter((caller) => anomalies.some((one) => one.type === "log-ends" && one.service === caller));
  // Its caller fell silent on being changed, and no longer asks anything of it.
  if (stopped - (lastChange(silentCallers, stopped + P.moment / 6, scene)?.began ?? 0) < P.moment)
    return blameOf(anomaly, "aside");
  // A service has less to do whenever its callers fail.
  return blameOf(anomaly, anomaly.type === "log-ends" ? "indirect" : "aside");
}

/** A queue fills though no more is sent to it. If its workers show nothing at all, they are still where to look. */
export function blameWorkers(queue: Anomaly, scene: Scene): Blame[] {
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
