import type { Scene } from "../detect/detect.js";
import { ALERT_DELAY } from "../detect/logs/patterns.js";
import { type Slug, UNKNOWN_SERVICE } from "../domain/ids.js";
import { walk } from "../estate/estate.js";
import { BROKER_NAMES, isOfKind } from "../estate/servers.js";
import { type Blame, byService, isOwn, isTelling, onsetOf, scaled, scoreOf, statedProblem } from "./blame.js";
import { isServerNamed } from "./errors.js";
import { PARAMETERS as P } from "./parameters.js";
import { hasBacklog, isWorkerNamed } from "./silence.js";

/** What ties a service to the alert, and so how far it may be blamed for it. */

/**
 * - `known`: its trouble can reach the alert by known calls, or the evidence of one whose can accuses it.
 * - `guessed`: the timing fits, and it calls the alerting service or nobody's calls are known. It may be named as the
 *   cause, but never surely, and nothing is to be done to it.
 * - `none`: it can only be failing as well.
 */
export type Tie = "known" | "guessed" | "none";

/** The tie of a service, given the blames against it. */
export type TieOf = (service: Slug, against: Blame[]) => Tie;

/** The services that could make the alerting one unwell: those that it depends on, and those that work off its queues. */
export function possibleSources(scene: Scene): Map<Slug, Slug> {
  const {
    estate,
    alert: { service, complaint },
  } = scene;
  const described = estate.services.get(service);
  const isBroker = (described && isOfKind(described, BROKER_NAMES)) || hasBacklog(service, scene);
  const workersOf = (name: Slug) => estate.callers(name).filter((caller) => isWorkerNamed(caller, scene));
  return walk(service, (name) => {
    if (isBroker && name === service) return workersOf(name).length > 0 ? workersOf(name) : estate.callers(name);
    return [...estate.callees(name), ...(complaint === "backlog" && isServerNamed(name, scene) ? workersOf(name) : [])];
  });
}

/** Whether any call to or from the alerting service is listed. */
export const isCharted = ({ alert: { service }, estate }: Scene): boolean =>
  [...estate.services.values()].some(({ name, depends_on }) =>
    name === service ? depends_on.length > 0 : depends_on.includes(service),
  );

export function tiesOf(blames: Blame[], scene: Scene): TieOf {
  const { alert, estate } = scene;
  const known = new Set([alert.service, ...possibleSources(scene).keys()]);
  // An alert on a claim or an autoscaler is about the workload behind it.
  for (const { anomaly, entity } of blames)
    if (anomaly.type === "cluster" && anomaly.problem.isAlertsObject) known.add(entity?.service ?? anomaly.service);
  // With no map, a likely callee may have been picked by nothing but the time of its change.
  const accusations = blames.filter(
    (blame) =>
      !isOwn(blame) &&
      isTelling(blame) &&
      (estate.isMapped || blame.signal !== "likely-callee" || blame.inference?.by === "callee"),
  );
  // A set's loop reaches the entries that are added during it.
  for (const name of known) {
    for (const callee of estate.callees(name)) known.add(callee);
    // Work that is queued goes on to whoever empties the queue, which calls the broker as the sender does.
    if (hasBacklog(name, scene)) for (const client of estate.callers(name)) known.add(client);
    for (const { service, anomaly } of accusations) if (anomaly.service === name) known.add(service);
  }

  const shown = (some: Blame[]) => some.filter(({ anomaly }) => anomaly.shows);
  const felt = onsetOf(shown(blames).filter(({ anomaly }) => anomaly.service === alert.service));
  const [from, to] = [(felt ?? alert.at - ALERT_DELAY) - P.lag / 2, (felt ?? alert.at) + 4 * P.moment];
  function fitsInTime(against: Blame[]): boolean {
    // A disk may have been filling for an hour. What counts is when that began to show.
    const began = onsetOf(shown(against)) ?? onsetOf(against);
    const lag = Math.max(0, ...against.map(({ anomaly }) => anomaly.lag ?? 0));
    const lasted = against.some(
      ({ anomaly: { ended } }) => ended === null || ended >= Math.min(felt ?? alert.at, alert.at) - P.lag / 2,
    );
    return began !== null && began >= from && began - lag <= to && lasted;
  }

  // Where the cluster shows a fault that no other service can have caused, there is nothing left to guess at.
  const isSettled = blames.some((blame) => statedProblem(blame) && known.has(blame.service) && !blame.caught);
  const mayBeAnyone = !estate.isMapped && alert.mayCall;
  const callers = estate.callers(alert.service);
  return (service, against) => {
    if (known.has(service)) return "known";
    // Some object is amiss in most clusters. That is no guess at an alert whose service shows nothing.
    const isOnlyAmiss = felt === null && against.every(({ anomaly }) => anomaly.type === "cluster");
    if (isSettled || (isOnlyAmiss && alert.service !== UNKNOWN_SERVICE)) return "none";
    return (mayBeAnyone || callers.includes(service)) && fitsInTime(against) ? "guessed" : "none";
  };
}

/**
 * A fault reaches the alerting service from what it depends on, so any other counts for less. One with no tie at all
 * stays among the suspects, for a reader to know of, but behind those that have one.
 */
export function byRelevance(blames: Blame[], ties: Map<Slug, Tie>, scene: Scene): Blame[] {
  const alerting = scene.alert.service;
  const sources = possibleSources(scene);
  // The alerting service's own errors name a host outside, which leaves little to guess at.
  const isNamed = blames.some(
    ({ service, entity, weight }) => service === alerting && entity?.entity === "external" && weight >= P.direct / 2,
  );
  const kept = isCharted(scene) || isNamed ? P.guessed / 2 : P.guessed;
  const against = [
    ...byService(
      blames.map((blame) => (blame.service === alerting || sources.has(blame.service) ? blame : scaled(blame, kept))),
    ),
  ];
  const best = Math.max(P.alert, ...against.map(([service, own]) => (ties.get(service) === "none" ? 0 : scoreOf(own))));
  return against.flatMap(([service, own]) =>
    ties.get(service) === "none"
      ? own.map((blame) => scaled(blame, Math.min(1, (P.guessed * best) / scoreOf(own))))
      : own,
  );
}
