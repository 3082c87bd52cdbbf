import type { Scene } from "../detect/detect.js";
import type { Slug } from "../domain/ids.js";
import { groupBy, highest } from "../domain/statistics.js";
import { walk } from "../estate/estate.js";
import { type Blame, byService, isOwn, scaled, scoreOf } from "./blame.js";
import { isServerNamed } from "./errors.js";
import { beyond, downTo, PARAMETERS as P } from "./parameters.js";
import { isCharted, possibleSources, type TieOf } from "./ties.js";

/** What another anomaly explains keeps little of its weight. */

/** What was so all along gives way to anything new that could have set off the alert. */
export function newFirst(blames: Blame[], tieOf: TieOf, { alert: { at } }: Scene): Blame[] {
  const fresh = byService(
    blames.filter(({ anomaly }) => !anomaly.isStanding && (anomaly.ended ?? at) >= at - 4 * P.moment),
  );
  const best = Math.max(0, ...[...fresh].map(([name, own]) => (tieOf(name, own) === "none" ? 0 : scoreOf(own))));
  const kept = downTo(P.explained, beyond(best, P.guessed * P.thin));
  return blames.map((blame) => (blame.anomaly.isStanding ? scaled(blame, kept) : blame));
}

/** How much of a dependency's trouble could account for its caller's. */
function bearing(cause: Blame, symptom: Blame): number {
  const [below, above] = [cause.anomaly, symptom.anomaly];
  if (symptom.caught === "seldom" && !(below.shows === "failure" && (cause.grade === "direct" || cause.explains)))
    return 0;
  // An error that says why, or names the dependency, leaves little doubt about a symptom above it.
  const isPointed = symptom.caught === "readily" && "log" in below && (cause.explains || !isOwn(cause));
  const pointed = isPointed ? P.telling / 2 : 1;
  if (below.began === null || above.began === null) return pointed;
  // A cause does not come long after its effect, and errors that had come and gone do not cause the next.
  const wasOver = below.type === "error" && !below.isFew && (below.ended ?? above.began) < above.began;
  return pointed * downTo(P.unlikely, Math.max(Number(wasOver), beyond(below.began - above.began, P.lag)));
}

const MOST_CAUSES = 5;

/**
 * Slowness and errors travel from a service to its callers, so they belong to the deepest service that shows them.
 * They pass only to a dependency with real trouble of its own, or one that an error names.
 */
export function passDown(blames: Blame[], tieOf: TieOf, scene: Scene): Blame[] {
  const alerting = scene.alert.service;
  const against = byService(blames);
  const scores = new Map([...against].map(([service, own]) => [service, scoreOf(own)]));
  const below = new Map(
    [...against.keys()].map((service) => [
      service,
      service === alerting ? possibleSources(scene) : walk(service, scene.estate.callees),
    ]),
  );
  const score = (name: Slug) => scores.get(name) ?? 0;
  const uncharted = isCharted(scene) ? [] : [...against].filter(([service, own]) => tieOf(service, own) !== "none");

  /** The blames against each of the few worst dependencies. In a cycle neither is deeper, so the worse keeps the blame. */
  function possibleCauses({ service, caught }: Blame): Blame[][] {
    const known = [...(below.get(service)?.keys() ?? [])]
      .filter((dependency) => !below.get(dependency)?.has(service) || score(dependency) > score(service))
      .map((dependency) => against.get(dependency) ?? []);
    // With no map of the calls, any service may be behind a symptom, if its own trouble is more than a symptom.
    // Alerts are mostly on what users see, so the alerting service is also likely to be above the others that suffer.
    const suffering = service === alerting ? P.guessed ** 2 : 0;
    const unknown = (caught === "readily" ? uncharted : [])
      .filter(([other]) => other !== service && !below.get(other)?.has(service))
      .map(([, own]) => own.map((blame) => scaled(blame, blame.caught === "readily" && isOwn(blame) ? suffering : 1)));
    // Any service may use a database or a broker, so one that says what is wrong with it may be behind an exception too.
    const servers = (caught === "seldom" && !isServerNamed(service, scene) ? uncharted : [])
      .filter(([other]) => isServerNamed(other, scene))
      .map(([, own]) => own.filter(({ explains }) => explains));
    return [...known, ...unknown, ...servers].sort((a, b) => scoreOf(b) - scoreOf(a)).slice(0, MOST_CAUSES);
  }

  return [...groupBy(blames, ({ service, signal, caught }) => `${service} ${signal} ${caught}`).values()].flatMap(
    (alike) => {
      const symptom = highest(alike, ({ weight }) => weight);
      if (!symptom?.caught) return alike;
      const cause = Math.max(
        0,
        ...possibleCauses(symptom).map((own) => scoreOf(own.map((blame) => scaled(blame, bearing(blame, symptom))))),
      );
      // Symptoms grow on the way up, so a clear cause explains one however loud it is.
      const loudness = Math.min(P.direct, scoreOf(alike));
      const needed = symptom.caught === "readily" ? loudness / 2 : Math.max(1, loudness) * P.guessed;
      return alike.map((blame) => scaled(blame, downTo(P.explained, beyond(cause, needed))));
    },
  );
}
