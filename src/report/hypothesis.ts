import { type Coverage, coverageOf } from "../detect/coverage.js";
import type { Scene } from "../detect/detect.js";
import { tellsOfFailure } from "../detect/errors.js";
import type { Evidence } from "../detect/evidence.js";
import { countBetween } from "../detect/logs/patterns.js";
import { type Blame, isTelling, isWordless } from "../diagnose/blame.js";
import type { Diagnosis } from "../diagnose/diagnose.js";
import { PARAMETERS } from "../diagnose/parameters.js";
import type { SourceState } from "../domain/assessment.js";
import { UNKNOWN_SERVICE } from "../domain/ids.js";
import { groupBy, highest, sum } from "../domain/statistics.js";
import { clock, duration, listed, plural } from "../domain/text.js";
import { SECOND } from "../domain/time.js";
import { walk } from "../estate/estate.js";
import { excerpt } from "../safety/redact.js";
import { describe } from "./anomalies.js";
import { because, claimOf } from "./faults.js";

/** The diagnosis in words: the mechanism first, then when, the impact, the owner, and what is in doubt. */

const OPENINGS = {
  high: "The evidence says that",
  medium: "It looks as if",
  low: "The evidence is thin. It may be that",
};

function whatBroke(main: Blame, { cause, others, confidence, suspects, ended, way }: Diagnosis): string[] {
  const claim = claimOf(cause.entity, main);
  if (ended !== null) return [`Until ${clock(ended)}, before the alert, the evidence suggested that ${claim}`];
  const more = others.flatMap(({ entity, main }) => (main ? claimOf(entity, main) : []));
  if (more.length > 0) {
    const [count, next] = more.length === 1 ? ["two", "The other"] : ["several", "Another"];
    return [
      `There seem to be ${count} separate faults. One is that ${claim}`,
      ...more.map((other) => `${next} is that ${other}`),
    ];
  }

  const rival = suspects
    .filter((suspect) => suspect !== cause && suspect.tie !== "none" && suspect.score > cause.score / 2)
    .find(
      ({ service, main }) => main && main.grade !== "change" && !(way?.includes(service) && main.caught === "readily"),
    );
  if (confidence === "low" && rival?.main)
    return [
      `I can't tell; look at ${cause.service} and ${rival.service}. It may be that ${claim}`,
      `Or it may be that ${claimOf(rival.entity, rival.main)}`,
    ];
  const support = cause.blames.find(
    (blame) =>
      blame.grade !== "change" &&
      isTelling(blame) &&
      !isWordless(blame) &&
      blame.anomaly.topic !== main.anomaly.topic &&
      blame.weight >= main.weight / 3 &&
      (blame.anomaly.type !== main.anomaly.type || blame.mechanism !== main.mechanism),
  );
  return [
    `${OPENINGS[confidence]} ${claim}`,
    support ? `Also, ${because(cause.entity, { ...support, inference: undefined })}.` : "",
    rival?.main ? `Check ${rival.service} too: ${because(rival.entity, rival.main)}.` : "",
  ];
}

function when({ began, cause }: Diagnosis, main: Blame): string {
  if (main.anomaly.isStanding)
    return "That is not new, so it is either a fault older than the data or a state that is lived with.";
  if (began === null || main.grade === "change") return "";
  const change = cause.blames.find((blame) => blame.grade === "change" && isTelling(blame))?.anomaly;
  const wait = began - (change?.began ?? began);
  const after =
    wait < 2 * SECOND ? "just as" : `${wait < 10 * SECOND ? `${Math.round(wait / SECOND)} s` : duration(wait)} after`;
  return `The trouble began at ${clock(began)}${change ? `, ${after} ${describe(change).clause}` : ""}.`;
}

/** The share of requests that failed, at the service nearest to the users that logs them. */
function impact({ way, cause, began }: Diagnosis, { logs, incident }: Evidence): string {
  for (const service of [incident.service, ...(way ?? [cause.service]).toReversed()]) {
    const log = logs.get(service);
    const failed = (log?.errors ?? []).flatMap(({ served, episode, stats }) =>
      served && served.status >= 500 && episode && episode.novelty >= 1 / 2 && episode.last >= (began ?? 0)
        ? { ...served, ...episode, stats }
        : [],
    );
    if (!log || failed.length === 0) continue;
    const [from, to] = [Math.min(...failed.map(({ first }) => first)), Math.max(...failed.map(({ last }) => last))];
    const all5xx = log.errors.flatMap(({ served, stats }) => (served && served.status >= 500 ? stats : []));
    const [bad, all] = [countBetween(all5xx, from, to), countBetween(log.requestRows, from, to)];
    const routes = [...groupBy(failed, ({ route }) => excerpt(route, 60))].sort(
      ([, a], [, b]) => sum(b.map(({ count }) => count)) - sum(a.map(({ count }) => count)),
    );
    // A share is true only where both were counted over the same seconds, and the log holds good requests too.
    const hasShare =
      log.step === log.digest.step && log.requestRows.some(({ level }) => level !== "error") && all >= bad;
    const amount = hasShare
      ? `${bad.toLocaleString("en-US")} of ${plural(all, "logged request")} (${Math.round((100 * bad) / all)}%)`
      : plural(bad, "request");
    const span = clock(from) === clock(to) ? `At ${clock(to)}` : `From ${clock(from).slice(0, 8)} to ${clock(to)}`;
    return `${span}, ${service} answered ${amount} with a 5xx, on ${listed(routes.map(([route]) => route))}.`;
  }
  return "";
}

function reach({ cause, way }: Diagnosis, { incident: { service }, estate }: Evidence): string {
  const owner = cause.entity.service && estate.services.get(cause.entity.service)?.owner;
  const owned = owner ? `The owner of ${cause.service} is ${excerpt(owner, 80)}.` : "";
  const isGuess = cause.tie === "guessed";
  const { anomaly } = cause.main ?? {};
  if (cause.service === service || (anomaly?.type === "cluster" && anomaly.problem.isAlertsObject)) return owned;
  if (service === UNKNOWN_SERVICE)
    return `The alert names no service, so only the timing ties ${cause.service} to it. ${owned}`;
  const between = way?.slice(1, -1).reverse() ?? [];
  const link = way
    ? `depends on ${cause.service}${between.length > 0 ? ` through ${listed(between)}` : ""}`
    : estate.callers(service).includes(cause.service)
      ? `${cause.service} calls`
      : `is not known to depend on ${cause.service}${isGuess ? ": only the timing ties them" : ""}`;
  return `The alert is on ${service}, which ${link}. ${owned}`;
}

/** The worst trouble of the services that have no tie to the alert, and the names of the others that have some. */
function alsoFailing({ elsewhere, confidence }: Diagnosis): string {
  // Beside a likely cause, only a clear fault is worth a word: a mere symptom is probably one more of its effects.
  const [worst, ...others] = elsewhere.filter(
    ({ main, score }) =>
      main &&
      (confidence === "low" || (main.explains && main.caught !== "readily")) &&
      (score >= PARAMETERS.thin || (main.anomaly.isStanding && main.signal !== "new-errors")),
  );
  if (!worst?.main) return "";
  const more = others.length > 0 ? ` There is trouble in ${listed(others.map(({ service }) => service))} too.` : "";
  return `Also failing, with no known tie to the alert: ${claimOf(worst.entity, worst.main)}${more}`;
}

function earlier({ history }: Diagnosis): string {
  const worst = highest(
    history.filter(({ weight, anomaly: { began, ended } }) => weight >= 1 && (ended ?? 0) - (began ?? 0) > 30 * SECOND),
    ({ weight, explains, caught }) => weight * (explains || caught !== "readily" ? 3 : 1),
  );
  return worst?.anomaly.ended
    ? `Earlier trouble with ${worst.service} had ended by ${clock(worst.anomaly.ended)}, and is left out.`
    : "";
}

const MAX_REASONS = 3;

/** Why these sources fell short, in their own words. */
function reasons(states: SourceState[]): string {
  const details = [...new Set(states.flatMap(({ detail }) => detail ?? []))].slice(0, MAX_REASONS);
  return details.length > 0 ? ` (${details.map((detail) => excerpt(detail, 300).replace(/\.$/, "")).join("; ")})` : "";
}

const namesOf = (states: SourceState[]) => listed([...new Set(states.map(({ name }) => name))]);

/** Where there is no likely cause, the reason for a gap may be all that there is to go on. */
function unread(gaps: SourceState[], { confidence }: Diagnosis): string {
  const why = confidence === "low" ? reasons(gaps) : "";
  return gaps.length > 0
    ? `Errors may have been missed, because ${namesOf(gaps)} could not be read in full${why}.`
    : "";
}

function silence({ silent }: Coverage): string {
  const names = listed([...new Set(silent.map(({ service }) => service))]);
  const last = highest(silent, (one) => one.last)?.last;
  return last
    ? `The logs or metrics of ${names} stop by ${clock(last)}, before the alert: either the work stopped, or its data no longer arrive.`
    : "";
}

/** An old error that tells how something fails. It makes no cause of its service, and leaves no room for an all-clear. */
function oldTrouble({ alert, estate, anomalies }: Scene): string {
  const below = walk(alert.service, estate.callees);
  const near = anomalies.filter(({ service }) => service === alert.service || below.has(service));
  const old =
    near.find(({ isStanding }) => isStanding) ??
    near.find((one) => one.type === "error" && one.age === "chronic" && tellsOfFailure(one.error));
  return old ? `All along, ${describe(old).clause}, which may be background or a fault older than the data.` : "";
}

/** What stands against saying that nothing is wrong, besides sources that were not read whole. */
function doubts(scene: Scene, coverage: Coverage): string[] {
  const { service } = scene.alert;
  const { missing, silent, isSeen } = coverage;
  const isToldOf = service === UNKNOWN_SERVICE || silent.some((one) => one.service === service);
  return [
    oldTrouble(scene),
    silence(coverage),
    isSeen || isToldOf ? "" : `No log lines or metrics of ${service} were read from the time of the alert.`,
    missing.length > 0 ? `There was nothing in ${namesOf(missing)}${reasons(missing)}.` : "",
  ];
}

function nothingSeen({ incident: { service } }: Evidence, { isSeen }: Coverage, isCalm: boolean): string {
  if (isCalm)
    return "Nothing is wrong in what was read, so this may be a false alarm: nothing stands out around the time of the alert.";
  const seen = isSeen ? `: nothing new stands out in ${service} or in what it is known to depend on` : "";
  return `The evidence is too thin to name a cause${seen}.`;
}

const whereToStart = ({ incident: { service } }: Evidence): string =>
  service === UNKNOWN_SERVICE
    ? "The alert names no service."
    : `Start with ${service}, only because the alert names it.`;

/** The stray warnings of any hour are no reason to suspect the service that the alert names. */
const isNoise = (main: Blame, { blames, ties, ended }: Diagnosis, { alert }: Scene): boolean =>
  main.service === alert.service &&
  main.grade !== "change" &&
  ended === null &&
  blames.every(
    ({ grade, weight, service }) => grade === "change" || weight < PARAMETERS.thin / 2 || ties.get(service) === "none",
  );

function sentencesOf(diagnosis: Diagnosis, scene: Scene, evidence: Evidence): string[] {
  const {
    cause: { main },
    ended,
    confidence,
    gaps,
  } = diagnosis;
  const others = alsoFailing(diagnosis);
  const told =
    main && !isNoise(main, diagnosis, scene)
      ? [...whatBroke(main, diagnosis), when(diagnosis, main), impact(diagnosis, evidence), reach(diagnosis, evidence)]
      : [];
  if (told.length > 0 && ended === null) {
    const silent = confidence === "low" && main?.mechanism.kind !== "crash" ? silence(coverageOf(evidence)) : "";
    return [...told, silent, others, earlier(diagnosis), unread(gaps, diagnosis)];
  }

  // Nothing is seen to be wrong at the time of the alert. To say that nothing is takes more.
  const coverage = coverageOf(evidence);
  const against = [...doubts(scene, coverage), others, unread(coverage.unread, diagnosis)].filter(Boolean);
  const isCalm = coverage.isSeen && against.length === 0;
  return told.length > 0
    ? [isCalm ? "Nothing looks wrong now." : "", ...told, ...against, earlier(diagnosis)]
    : [nothingSeen(evidence, coverage, isCalm), ...against, whereToStart(evidence), earlier(diagnosis)];
}

export const hypothesisOf = (diagnosis: Diagnosis, scene: Scene, evidence: Evidence): string =>
  sentencesOf(diagnosis, scene, evidence)
    .filter(Boolean)
    .map((sentence) => sentence.trim())
    .join(" ");
