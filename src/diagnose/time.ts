import type { Scene } from "../detect/detect.js";
import { timesOf } from "../detect/logs/patterns.js";
import { highest, ramp } from "../domain/statistics.js";
import { MINUTE } from "../domain/time.js";
import { type Blame, isOwn, scaled, scoreOf } from "./blame.js";
import { changesOf } from "./changes.js";
import { beyond, downTo, PARAMETERS as P } from "./parameters.js";

/** Only the present trouble counts. */

/** One event may have lasting effects, and set off trouble that shows later. What went on for a while and stopped is over. */
const patienceOf = ({ anomaly: { began, ended } }: Blame): number =>
  began !== null && ended !== null && ended - began < P.moment / 6 ? 3 : 1;

/** What began long before the alert or well after it, or was over by then, is less likely to have set it off. */
function timeliness(blame: Blame, at: number): number {
  const { began, ended, lag = 0 } = blame.anomaly;
  if (began === null) return 1;
  const early = beyond(at - began, P.old);
  const late = beyond(began - lag - at, P.lag);
  const over = ended === null ? 0 : beyond(at - ended, 2 * P.moment * patienceOf(blame));
  return downTo(P.unlikely, early / 2) * downTo(P.unlikely, Math.max(late, over));
}

/** While a service is being replaced, it stops, starts once and refuses connections. That is no fault if it soon ends. */
function isOfRollout(blame: Blame, scene: Scene): boolean {
  const { anomaly, service } = blame;
  const { began, ended } = anomaly;
  if (began === null) return false;
  function follow(times: number[], within: number): boolean {
    const changes = changesOf([service, ...scene.estate.callees(service)], scene).filter(({ by }) => by !== "start");
    return times.every((time) =>
      changes.some((change) => time >= change.began - P.moment / 6 && time <= change.began + within),
    );
  }
  if (anomaly.type === "shift") {
    const { kind, level, usual } = anomaly.shift;
    if (kind === "restarts") return Math.round(level - usual) <= 1 && follow([began], P.afterChange / 2);
  }
  if (blame.signal === "new-errors" && isOwn(blame)) return false;
  if (ended !== null && ended - began <= P.moment) return follow([began, ended], 2 * P.moment);
  // Several releases in a row make a few refused calls look like one long episode.
  const times = anomaly.type === "error" ? timesOf([anomaly.error.stats]).filter((time) => time >= began) : [];
  return (times.at(-1) ?? scene.alert.at) < scene.alert.at - P.moment && follow(times, P.moment / 2);
}

/** Splits off the episodes that ended before the present one began. The present one is the strongest at the alert. */
export function splitHistory(blames: Blame[], scene: Scene): { present: Blame[]; history: Blame[] } {
  const { at } = scene.alert;
  const timely = blames.map((blame) =>
    scaled(blame, timeliness(blame, at) * (isOfRollout(blame, scene) ? P.aside : 1)),
  );
  const early = timely.filter(({ anomaly: { began } }) => began !== null && began <= at + MINUTE);
  const least = Math.max(P.thin / 2, ...early.map(({ weight }) => weight / 3));
  const goingOnAt = (time: number) =>
    early.filter(({ anomaly, weight }) => (anomaly.ended ?? time) >= time && weight >= least);
  const current = [goingOnAt(at + 2 * MINUTE), goingOnAt(at)].find((some) => some.length > 0) ?? [];
  const strongest = highest(current, ({ weight }) => weight);
  // The errors at the edge go on from one fault to the next, so the latest of the strong beginnings counts.
  const strong = current.filter(
    (blame) =>
      blame === strongest ||
      (blame.weight >= P.guessed * (strongest?.weight ?? 0) && (blame.anomaly.began ?? at) <= at),
  );
  const onset = Math.max(...strong.map(({ anomaly }) => anomaly.began ?? Number.NEGATIVE_INFINITY));
  function pastness(blame: Blame): number {
    const { began, ended } = blame.anomaly;
    if (began === null || ended === null) return 0;
    return patienceOf(blame) > 1
      ? beyond(onset - ended, 2 * P.moment)
      : ramp(onset - ended, -P.moment / 3, P.moment / 3);
  }
  return {
    present: timely.map((blame) => scaled(blame, downTo(P.aside, pastness(blame)))),
    history: blames.filter((blame) => pastness(blame) === 1),
  };
}

export const isOver = (blame: Blame, at: number): boolean =>
  (blame.anomaly.ended ?? at) < at - P.moment * patienceOf(blame);

/** When the trouble ended, if that was clearly before the alert and nothing worth a name goes on. */
export function endOf(blames: Blame[], at: number): number | null {
  const [over = [], goingOn = []] = [true, false].map((side) =>
    blames.filter((blame) => blame.grade !== "change" && isOver(blame, at) === side),
  );
  return scoreOf(goingOn) < Math.min(P.thin, scoreOf(over)) ? (over[0]?.anomaly.ended ?? null) : null;
}
