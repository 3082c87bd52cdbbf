import type { Change } from "../detect/changes.js";
import type { Scene } from "../detect/detect.js";
import type { Slug } from "../domain/ids.js";
import type { FaultKind } from "../domain/mechanisms.js";
import { highest } from "../domain/statistics.js";
import { SECOND } from "../domain/time.js";
import { type Blame, blameOf, mainOf, onsetOf, scoreOf } from "./blame.js";
import { beyond, downTo, PARAMETERS as P } from "./parameters.js";

/** What a change has to do with the trouble. One that came after the trouble began cannot have started it. */

/** Logs are counted by the second, and a change is often recorded a moment after it took effect. */
const RECORDING_LAG = 2 * SECOND;

export const changesOf = (services: Slug[], { anomalies }: Scene): Change[] =>
  anomalies.filter((anomaly): anomaly is Change => anomaly.type === "change" && services.includes(anomaly.service));

export const lastChange = (services: Slug[], onset: number, scene: Scene): Change | undefined =>
  highest(
    changesOf(services, scene).filter(({ began }) => began <= onset + RECORDING_LAG),
    ({ began }) => began,
  );

/** What builds up over time, as a leak does. */
const BUILDING: FaultKind[] = ["memory", "out_of_memory", "connections"];

/** How long a change may run well, and still be the likely cause of this. */
function patienceOf(main: Blame | undefined): number {
  // All replicas were given the change, and it does not bring more users.
  if (main?.entity?.entity === "instance" || main?.mechanism.kind === "traffic") return P.moment;
  // A bug waits for its input, and a rollout for its pods.
  const mayWait =
    !main || BUILDING.includes(main.mechanism.kind) || main.anomaly.type === "cluster" || main.mechanism.thrown;
  return mayWait ? 2 * P.afterChange : 4 * P.moment;
}

/** Each service's last change before its own trouble, or before the worst trouble if it has none. */
export function blameChanges(blamed: Map<Slug, Blame[]>, scene: Scene): Blame[] {
  const worst = onsetOf(highest(blamed.values(), scoreOf) ?? []);
  const changed = new Set(scene.anomalies.flatMap(({ type, service }) => (type === "change" ? service : [])));
  return [...changed].flatMap((service) => {
    const own = blamed.get(service) ?? [];
    const suspicion = beyond(scoreOf(own), P.thin);
    const onset = (suspicion > 0 ? onsetOf(own) : worst) ?? scene.alert.at;
    const change = lastChange([service], onset, scene);
    // A start counts as a restart already.
    if (!change || change.by === "start" || onset - change.began > 2 * P.old) return [];
    // Going back a release mends no node, Service or claim, unless the trouble with that began with the release.
    const main = mainOf(own);
    const anomaly = main?.anomaly;
    const isBeside =
      anomaly?.type === "cluster" && !/^(?:Pod|Job|Deployment|\w+Set)$/.test(anomaly.problem.object.kind);
    if (isBeside && anomaly.began !== change.began) return [];
    const wait = Math.max(0, onset - (anomaly?.lag ?? 0) - change.began);
    const closeness = 1 / (1 + wait / patienceOf(main));
    return blameOf(change, "change", downTo(P.unlikely, 1 - suspicion) * closeness, { explains: false });
  });
}
