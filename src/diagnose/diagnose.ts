import type { Scene } from "../detect/detect.js";
import type { Confidence } from "../domain/assessment.js";
import type { Entity, Fault } from "../domain/fault.js";
import { type Slug, UNKNOWN_SERVICE } from "../domain/ids.js";
import { groupBy } from "../domain/statistics.js";
import { keyOf, outsideEntity, serviceEntity, walk, wayBack } from "../estate/estate.js";
import { type Blame, byService, firstOf, mainOf, mostTelling, scoreOf } from "./blame.js";
import { blameChanges } from "./changes.js";
import { areSeparate, confidenceOf } from "./confidence.js";
import { newFirst, passDown } from "./explain.js";
import { faultOf, type Ranking, type Suspect } from "./fault.js";
import { PARAMETERS as P } from "./parameters.js";
import { firstBlames } from "./suspects.js";
import { bySymptom } from "./symptom.js";
import { byRelevance, type Tie, tiesOf } from "./ties.js";
import { endOf, splitHistory } from "./time.js";

export interface Diagnosis extends Ranking {
  confidence: Confidence;
  /** The cause's first. None if the evidence is too thin, or the trouble was over before the alert. */
  faults: Fault[];
  /** When the earliest of the strong evidence against the cause began. */
  began: number | null;
  /** The services that depend on the cause and suffer now, the worst first. */
  suffering: Slug[];
  ties: Map<Slug, Tie>;
  /** What has no tie to the alert, at its own weight. */
  elsewhere: Suspect[];
  /** Episodes that were over before this one began, at their own weight. */
  history: Blame[];
}

const OUTSIDE = /\b(?:outside|external|third.party|provider|vendor)\b/i;

/** Someone else runs it if the catalog marks it so, or describes it so and there is no data of it. */
function entityOf(name: Slug, { estate, sights }: Scene): Entity {
  const { external, description } = estate.services.get(name) ?? {};
  const isOutside = external || (OUTSIDE.test(description ?? "") && !sights.get(name)?.isSeen);
  return isOutside ? outsideEntity(name, name) : serviceEntity(name);
}

/** A service may have had another fault, of its own kind, long before this one. */
const isOlderFault = ({ explains, mechanism, anomaly }: Blame, main: Blame | undefined): boolean =>
  explains && mechanism.kind !== main?.mechanism.kind && (main?.anomaly.began ?? 0) - (anomaly.began ?? 0) > P.lag;

/**
 * Each service's trouble is laid at what its most telling evidence is about. Services that share a node or an outside
 * host so make one suspect, and the fewest faults explain the most.
 */
function suspectsOf(blames: Blame[], ties: Map<Slug, Tie>, scene: Scene): Suspect[] {
  const alerting = scene.alert.service;
  const against = byService(blames);
  const nearestFirst = new Set([alerting, ...walk(alerting, scene.estate.callees).keys(), ...against.keys()]);
  const hit = [...nearestFirst].map((service) => {
    const own = against.get(service) ?? [];
    return {
      service,
      own,
      entity: mainOf(own)?.entity ?? entityOf(service, scene),
      tie: ties.get(service) ?? "known",
    };
  });
  return [...groupBy(hit, ({ entity }) => keyOf(entity)).values()]
    .flatMap((sharing) => {
      // An alert on a node or a claim has a service that is only a name. One with pods stands in for it.
      const tied = sharing.filter(({ tie }) => tie === "known");
      const nearest = tied.find(({ service }) => scene.estate.nodesOf(service).size > 0) ?? tied[0] ?? sharing[0];
      if (!nearest) return [];
      const { entity, service, tie } = nearest;
      // A change to a service says nothing of its node, or of a host that it calls.
      const isAbout = (blame: Blame) => blame.grade !== "change" || blame.service === entity.service;
      const all = sharing.flatMap(({ own }) => own.filter(isAbout)).sort((a, b) => b.weight - a.weight);
      const score = scoreOf(all) + (tied[0]?.service === alerting ? P.alert : 0);
      const main = mainOf(nearest.own) ?? mostTelling(all);
      // A reader is shown one anomaly of each topic, and can check only a time that is shown.
      const shown = [...groupBy([main ?? [], all].flat(), ({ anomaly }) => anomaly.topic).values()].flatMap((same) =>
        same.slice(0, 1),
      );
      const first = firstOf(shown.filter((blame) => blame.grade !== "change" && !isOlderFault(blame, main)));
      const isMainFirst = (main?.anomaly.began ?? Number.NaN) <= (first?.anomaly.began ?? Number.POSITIVE_INFINITY);
      return { entity, service, tie, score, blames: all, main, first: isMainFirst ? main : first };
    })
    .filter(({ score }) => score > P.aside / 2)
    .sort((a, b) => b.score - a.score);
}

/** Of the ways by which the cause can reach the alerting service, one on which every service shows something. */
function wayOf(cause: Slug, blames: Blame[], { alert, estate }: Scene): Slug[] | null {
  const affected = new Set(
    blames.filter(({ weight }) => weight > P.aside).flatMap(({ service, anomaly }) => [service, anomaly.service]),
  );
  const throughAffected = (service: Slug) => estate.callees(service).filter((callee) => affected.has(callee));
  return wayBack(cause, alert.service, throughAffected) ?? wayBack(cause, alert.service, estate.callees);
}

function sufferingFrom(cause: Slug, blames: Blame[], { alert, estate }: Scene): Slug[] {
  const above = walk(cause, estate.callers);
  const felt = blames
    .filter(
      ({ anomaly, weight }) =>
        anomaly.shows && above.has(anomaly.service) && weight >= P.thin && (anomaly.ended ?? alert.at) >= alert.at,
    )
    .sort((a, b) => b.anomaly.strength - a.anomaly.strength);
  return [...new Set(felt.map(({ anomaly }) => anomaly.service))];
}

function gapsFor(cause: Slug, { alert: { service }, estate, sights }: Scene) {
  const possible = service === UNKNOWN_SERVICE ? sights.keys() : walk(service, estate.callees).keys();
  return [...new Set([cause, service, ...possible])].flatMap((name) => sights.get(name)?.gaps ?? []);
}

const MAX_OTHER_FAULTS = 2;

/** Weighs the anomalies by time and by the calls, and says what is at fault, how, and how surely. */
export function diagnose(scene: Scene): Diagnosis {
  const { present: timely, history } = splitHistory(firstBlames(scene), scene);
  const present = bySymptom(timely, scene);
  const tieOf = tiesOf(present, scene);
  const seen = byService(present);
  // A change that came as a service's trouble began helps that trouble to explain its callers'.
  const atOnce = blameChanges(seen, scene).filter(({ weight }) => weight >= P.changed * P.change);
  const explained = passDown([...newFirst(present, tieOf, scene), ...atOnce], tieOf, scene).filter(
    ({ grade }) => grade !== "change",
  );
  const changes = blameChanges(byService(explained), scene);
  const changed = byService(changes);
  const ties = new Map(
    [...scene.estate.services.keys()].map((name) => [name, tieOf(name, seen.get(name) ?? changed.get(name) ?? [])]),
  );
  const blames = byRelevance([...explained, ...changes], ties, scene).sort((a, b) => b.weight - a.weight);

  const suspects = suspectsOf(blames, ties, scene);
  const [cause, ...rivals] = suspects.filter(({ tie }) => tie !== "none");
  if (!cause) throw new Error("The alerting service is always a suspect.");
  const others: Suspect[] = [];
  for (const rival of rivals.slice(0, MAX_OTHER_FAULTS)) {
    const isAsTied = rival.tie === "known" || cause.tie !== "known";
    if (isAsTied && [cause, ...others].every((one) => areSeparate(one, rival, scene))) others.push(rival);
  }
  const ended = endOf(cause.blames, scene.alert.at);
  const ranking = {
    blames,
    suspects,
    cause,
    others,
    ended,
    way: wayOf(cause.service, blames, scene),
    gaps: gapsFor(cause.service, scene),
  };
  const confidence = confidenceOf(ranking, scene);
  const isTooThin = ended !== null || (confidence === "low" && (cause.main?.weight ?? 0) < P.thin / 2);
  const goingOn = explained.filter(({ anomaly: { ended } }) => ended === null || ended >= scene.alert.at - P.lag / 2);
  return {
    ...ranking,
    confidence,
    faults: isTooThin ? [] : [cause, ...others].flatMap((suspect) => faultOf(suspect, scene.alert.complaint) ?? []),
    began: cause.first?.anomaly.began ?? null,
    suffering: isTooThin ? [] : sufferingFrom(cause.service, present, scene),
    ties,
    elsewhere: suspectsOf(goingOn, ties, scene).filter(({ tie }) => tie === "none"),
    history,
  };
}
