import type { Scene } from "../detect/detect.js";
import type { Confidence } from "../domain/assessment.js";
import { groupBy } from "../domain/statistics.js";
import { walk } from "../estate/estate.js";
import { type Blame, scoreOf, statedProblem } from "./blame.js";
import type { Ranking, Suspect } from "./fault.js";
import { PARAMETERS as P } from "./parameters.js";
import { isQueue } from "./silence.js";
import { isOver } from "./time.js";

/** How far a ranking can be trusted. */

const directScore = (blames: Blame[]): number => scoreOf(blames.filter(({ grade }) => grade === "direct"));

const isCertain = (blames: Blame[]): boolean =>
  [...groupBy(blames, ({ signal }) => signal).values()].some((alike) => directScore(alike) >= P.certain);

/** Whether two suspects each show a fault of their own, in different ways, that the other could not have caused. */
export function areSeparate(one: Suspect, other: Suspect, { estate }: Scene): boolean {
  const ownFault = ({ service, blames }: Suspect, beside: Suspect) => {
    const dependsOnIt = walk(service, estate.callees).has(beside.service);
    const explaining = blames.filter(({ explains, caught }) => explains && !(dependsOnIt && caught));
    return directScore(explaining) >= P.direct / 2 ? explaining[0]?.mechanism.name : undefined;
  };
  const [first, second] = [ownFault(one, other), ownFault(other, one)];
  return first !== undefined && second !== undefined && first !== second;
}

/** Whether the evidence against the cause may well be of something behind it. */
function isDoubtful({ service, blames: own }: Suspect, { estate }: Scene): boolean {
  const has = (least: number, test: (blame: Blame) => unknown) =>
    own.some((blame) => blame.weight >= least && test(blame));
  const failsOnUnknownCalls = has(P.thin / 2, ({ inference }) => inference?.by === "unplaced");
  // An error in words that we do not know may well be about a call.
  const mayBeRelaying =
    estate.callees(service).length > 0 &&
    has(P.thin, ({ signal }) => signal === "new-errors") &&
    !has(P.thin, ({ explains, grade }) => explains || grade === "change");
  return failsOnUnknownCalls || mayBeRelaying;
}

/** High needs a known tie, direct evidence against the cause, no rival that it leaves unexplained, and nothing unread behind it. */
export function confidenceOf(ranking: Ranking, scene: Scene): Confidence {
  const { suspects, cause, others, way, gaps, ended } = ranking;
  const inference = cause.main?.inference;
  if (ended !== null || (inference?.by === "node" && inference.rival)) return "low";
  // What the cluster states outright is not put in doubt by trouble elsewhere, or by a log that could not be read.
  const isStated = cause.tie === "known" && cause.blames.some(statedProblem);
  // What the services on the way to the alert merely suffer is no rival explanation.
  const rivals = suspects
    .filter((suspect) => suspect !== cause && !(isStated && suspect.tie === "none"))
    .map(({ service, blames }) =>
      scoreOf(
        blames.filter(({ caught, grade }) => !way?.includes(service) || (caught !== "readily" && grade !== "change")),
      ),
    );
  const rival = Math.max(cause.service === scene.alert.service ? 0 : P.alert, ...rivals);
  const lead = cause.score / rival;

  const isClear =
    // With no map of the calls, anything may lie behind a service that is only slow or failing.
    isCertain(cause.blames.filter(({ caught }) => scene.estate.isMapped || caught !== "readily")) &&
    cause.tie === "known" &&
    others.length === 0 &&
    lead >= P.lead * (rival >= P.thin ? 2 : 1) &&
    !isDoubtful(cause, scene);
  if (isClear) {
    const behind = [cause.service, ...walk(cause.service, scene.estate.callees).keys()];
    const mayHaveCaughtIt = !isCertain(cause.blames.filter(({ caught }) => !caught));
    return mayHaveCaughtIt && behind.some((name) => scene.sights.get(name)?.gaps.length) ? "medium" : "high";
  }
  const isPresent = (blame: Blame) =>
    blame.grade !== "change" && !blame.anomaly.isStanding && !isOver(blame, scene.alert.at);
  // More traffic, and the resources that it takes, are no fault while nobody is the worse for them.
  const isHarmful = ({ anomaly, explains, weight }: Blame) =>
    (anomaly.type === "shift" ? anomaly.shows !== null || isQueue(anomaly) || explains : anomaly.type !== "change") &&
    anomaly.strength >= P.unlikely &&
    weight > P.aside;
  const { isTimed, serves } = scene.sights.get(scene.alert.service) ?? {};
  const isWatched = scene.alert.complaint === null && (isTimed || serves);
  const isFelt = ({ anomaly, explains }: Blame) =>
    explains
      ? anomaly.strength >= P.unlikely
      : anomaly.service === scene.alert.service &&
        anomaly.shows &&
        anomaly.strength >= (anomaly.type === "error" ? P.hint : P.explained);
  const near = suspects.flatMap(({ tie, blames }) => (tie === "none" ? [] : blames)).filter(isPresent);
  const isLikely =
    near.some(isHarmful) &&
    (!isWatched || near.some(isFelt)) &&
    cause.score >= P.thin &&
    (lead >= P.narrowLead || others.length > 0) &&
    // With no known way to the alert, a change and a few errors are not enough.
    cause.blames.some((blame) => isPresent(blame) && blame.weight >= (way ? P.thin / 2 : P.thin * P.guessed));
  return isLikely && (isStated || gaps.length === 0) ? "medium" : "low";
}
