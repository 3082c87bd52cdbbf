import type { Scene } from "../detect/detect.js";
import type { Slug } from "../domain/ids.js";
import { type FaultKind, mechanismNamed } from "../domain/mechanisms.js";
import { highest, ramp, sum } from "../domain/statistics.js";
import { walk } from "../estate/estate.js";
import { type Blame, blameOf, byService, isOwn, onsetOf, scaled, scoreOf } from "./blame.js";
import { isServerNamed } from "./errors.js";
import { beyond, downTo, PARAMETERS as P } from "./parameters.js";
import { isQueue } from "./silence.js";

/** A cause must explain the symptom that alerted: it is of a kind that can, there is enough of it, and it came just before. */

interface Symptom {
  began: number;
  /** How long after the fact its source may have shown it. */
  lag: number;
  /** The alerting service has begun to fail requests, and has logged this many of them. */
  isFailing: boolean;
  failures: number;
}

/** What the alerting service shows of the alert's complaint. Null if its own data show nothing clear. */
function symptomOf(blames: Blame[], { alert }: Scene): Symptom | null {
  const shown = [...new Set(blames.filter(({ weight }) => weight > P.aside).map(({ anomaly }) => anomaly))].filter(
    ({ service, began, ended, strength }) =>
      service === alert.service &&
      began !== null &&
      (ended ?? alert.at) >= alert.at - P.moment &&
      strength >= P.unlikely,
  );
  const failing = shown.filter(
    (one) =>
      one.shows === "failure" &&
      one.type !== "process" &&
      (one.type !== "error" || (one.error.episode?.compared && !one.isFew)),
  );
  const fitting = {
    failure: failing,
    slowness: shown.filter(({ shows }) => shows === "slowness"),
    backlog: shown.filter(isQueue),
    resource: [],
  };
  const named = alert.complaint ? fitting[alert.complaint] : [];
  const all = named.length > 0 ? named : [...failing, ...fitting.slowness];
  const strongest = highest(all, ({ strength }) => strength)?.strength ?? 0;
  const first = highest(
    all.filter(({ strength }) => strength >= strongest * P.guessed),
    ({ began }) => -(began ?? 0),
  );
  if (!first?.began) return null;
  const failures = failing.map((one) =>
    one.type === "error" && one.error.served ? (one.error.episode?.count ?? 0) : 0,
  );
  // A queue has been filling for a while by the time that it stands out.
  const filling = isQueue(first) ? (alert.at - first.began) / 2 : 0;
  return {
    began: first.began,
    lag: (first.lag ?? 0) + filling,
    isFailing: failing.length > 0,
    failures: sum(failures),
  };
}

/** The kinds of error that make requests wait. */
const DELAYING: FaultKind[] = ["slow", "lock", "connections", "dns", "network", "rate_limit", "out_of_memory"];

function fitOf(blame: Blame, symptom: Symptom, { alert }: Scene): number {
  const { anomaly, mechanism, explains } = blame;
  if (anomaly.began === null || (anomaly.type !== "error" && anomaly.shows === null)) return 1;
  const before = symptom.began - symptom.lag - anomaly.began;
  // The alerting service lived with it for that long, or suffered before it came.
  const lived = beyond(before, P.afterChange);
  const late = beyond(anomaly.began - (anomaly.lag ?? 0) - symptom.began, 2 * P.moment);
  if (anomaly.type === "shift") return downTo(2 * P.unlikely, Math.max(lived, late));
  if (anomaly.type !== "error") return downTo(2 * P.unlikely, anomaly.signal === "crash" ? lived : 0);

  const { episode } = anomaly.error;
  const statesCause = explains && mechanism === anomaly.mechanism && !mechanism.caught && mechanism.side !== "request";
  // Such a line is often written once, and then only its effects are.
  const isFirst =
    episode?.compared && episode.earlier === 0 && before <= P.moment && anomaly.began <= symptom.began + P.moment / 6;
  if (statesCause && isFirst) return Math.max(1, P.guessed / anomaly.strength);
  const cannotDelay = alert.complaint === "slowness" && !symptom.isFailing && !DELAYING.includes(mechanism.kind);
  const isTooFew = 1 - ramp((episode?.count ?? 1) / symptom.failures, P.aside, P.alert);
  const doubts = [
    downTo(episode?.compared ? P.unlikely : P.explained, mechanism.lasts ? 0 : lived),
    downTo(2 * P.unlikely, late),
    downTo(P.unlikely, Number(cannotDelay)),
    downTo(P.unlikely, statesCause || (anomaly.breaksQuiet && isFirst) ? 0 : isTooFew),
  ];
  return doubts.reduce((all, doubt) => all * doubt);
}

/** The ways in which a sound service fails when too much is asked of it. */
const OF_LOAD: FaultKind[] = ["slow", "connections", "cpu", "backlog", "rate_limit"];

const isOfLoad = ({ mechanism, entity }: Blame): boolean =>
  entity === undefined && (OF_LOAD.includes(mechanism.kind) || mechanism.caught === "readily");

/**
 * Requests multiplied just before the trouble. Too much is then asked of the deepest service that has a part of the surge
 * and suffers under load, and that explains what suffers in the same way above and below it.
 */
function bySurge(blames: Blame[], scene: Scene): Blame[] {
  const { estate, anomalies, sights, alert } = scene;
  const surges = anomalies.filter((one) => one.type === "shift" && one.isSurge && (one.ended ?? alert.at) >= alert.at);
  if (surges.length === 0) return blames;
  const surgeAt = (service: Slug) => highest(surges, (one) => (one.service === service ? one.strength : Number.NaN));
  const overloaded = [...byService(blames)].flatMap(([service, own]) => {
    const above = sights.get(service)?.isCounted ? [] : walk(service, estate.callers).keys();
    const [surge] = [service, ...above].flatMap((name) => surgeAt(name) ?? []);
    const harm = own.filter(
      (blame) => isOfLoad(blame) && isOwn(blame) && blame.anomaly.shows && blame.weight >= P.thin / 2,
    );
    // Retries, and a queue that is worked off, come after the trouble.
    const lead = (onsetOf(harm) ?? Number.NaN) - (surge?.began ?? 0);
    return surge && lead >= -(surge.lag ?? 0) - P.moment / 3 && lead <= P.lag ? { service, surge, harm } : [];
  });
  const depthOf = (service: Slug) => (isServerNamed(service, scene) ? -1 : walk(service, estate.callers).size);
  const deepest = highest(overloaded, ({ service, harm }) => depthOf(service) - 1 / (1 + scoreOf(harm)));
  if (!deepest) return blames;
  const { service, surge } = deepest;
  const below = walk(service, estate.callees);
  const more = { service, mechanism: mechanismNamed("surge"), explains: true, caught: undefined };
  return [
    blameOf(surge, "indirect", 1, more),
    ...blames.flatMap((blame) => {
      if (blame.anomaly === surge) return [];
      if (!isOfLoad(blame)) return blame;
      return below.has(blame.service) ? scaled(blame, P.unlikely) : { ...blame, explains: false };
    }),
  ];
}

export function bySymptom(blames: Blame[], scene: Scene): Blame[] {
  const symptom = symptomOf(blames, scene);
  const { complaint, service } = scene.alert;
  const onset = symptom?.began ?? onsetOf(blames.filter(({ anomaly }) => anomaly.shows));
  function fit(blame: Blame): number {
    const { anomaly, mechanism, inference } = blame;
    // What a service uses up is its own affair, sooner than that of what it calls.
    if (complaint === "resource" && blame.service !== service && !blame.entity && anomaly.type !== "cluster")
      return 2 * P.unlikely;
    // Services shrink all day, so a replica's silence means something only if the trouble came with it.
    if (anomaly.type === "work-ends" && anomaly.instance)
      return downTo(P.aside, beyond(Math.abs(anomaly.began - (onset ?? 0)), 2 * P.moment));
    // Whoever empties a queue has less to do when its senders fail, and its pause fails no request.
    const isAlertsQueue = inference?.by === "queue" && inference.queue.service === service;
    if (mechanism.name === "stalled-consumer")
      return !complaint || complaint === "backlog" || isAlertsQueue ? 1 : P.unlikely;
    return symptom ? fitOf(blame, symptom, scene) : 1;
  }
  return bySurge(
    blames.map((blame) => scaled(blame, fit(blame))),
    scene,
  );
}
