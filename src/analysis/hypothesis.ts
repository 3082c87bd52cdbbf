import { type Slug, UNKNOWN_SERVICE } from "../domain/ids.js";
import { clock, duration, listed, plural } from "../domain/text.js";
import { SECOND } from "../domain/time.js";
import { excerpt } from "../safety/redact.js";
import type { Evidence } from "./evidence.js";
import { countBetween } from "./logs/patterns.js";
import type { Verdict } from "./ranking.js";
import type { Clue } from "./signals/clue.js";
import { RANKING } from "./signals/weights.js";
import { groupBy, highest, sum } from "./statistics.js";

/** The verdict in words: the mechanism first, then when, the impact, the owner, and what is in doubt. */

/** Below this, a clue is not worth a sentence. */
const TELLING = 0.1;

const against = (service: Slug, { clues }: Verdict): Clue[] =>
  clues.filter(({ suspect, weight }) => suspect === service && weight >= TELLING);

/** The clue that best says what is wrong with a service: one that says why beats a louder one that only says that. */
export const mainClue = (service: Slug, verdict: Verdict): Clue | undefined =>
  highest(against(service, verdict), ({ weight, explains, caught, signal, kind, suspect, witness, wordless }) =>
    kind === "change" || wordless
      ? 0
      : weight *
        (explains ? (caught === "never" && signal === "new-errors" ? 4.5 : 3) : 1) *
        (suspect === witness ? 1.25 : 1) *
        (kind === "log" ? 1.5 : 1),
  );

const because = ({ summary, reason }: Clue): string => (reason ? `${summary}, ${reason}` : summary);

/** Whether someone else runs it: by the catalog's mark, or by its description where there is no data of it. */
export function isOutside(service: Slug, { services }: Evidence): boolean {
  const { service: described, logs, metrics = [] } = services.get(service) ?? {};
  const soundsOutside = /\b(?:outside|external|third.party|provider|vendor)\b/i.test(described?.description ?? "");
  return described?.external === true || (soundsOutside && !logs?.digest.entries && metrics.length === 0);
}

const subject = (service: Slug, evidence: Evidence): string =>
  isOutside(service, evidence) ? `${service}, an outside provider,` : service;

function whatBroke(main: Clue, verdict: Verdict, evidence: Evidence): string[] {
  const { cause, second, confidence, standings, ended, way } = verdict;
  const claim = (clue: Clue) => `${subject(clue.suspect, evidence)} ${clue.means}: ${because(clue)}.`;
  const other = second && mainClue(second.service, verdict);
  if (ended !== null)
    return [
      `Nothing looks wrong now. Until ${clock(ended)}, before the alert, the evidence suggested that ${claim(main)}`,
    ];
  if (other)
    return [`There seem to be two separate faults. One is that ${claim(main)}`, `The other is that ${claim(other)}`];

  const rivalClue = standings
    .filter(({ service, score }) => service !== cause.service && score > cause.score / 2)
    .flatMap(({ service }) => mainClue(service, verdict) ?? [])
    .find(({ suspect, caught, kind }) => kind !== "change" && !(way?.includes(suspect) && caught === "readily"));
  if (confidence === "low" && rivalClue) {
    return [
      `I can't tell; look at ${cause.service} and ${rivalClue.suspect}. It may be that ${claim(main)}`,
      `Or it may be that ${claim(rivalClue)}`,
    ];
  }
  const opening = {
    high: "The evidence says that",
    medium: "It looks as if",
    low: "The evidence is thin. It may be that",
  }[confidence];
  const support = against(cause.service, verdict).find(
    ({ kind, topic, weight, means, wordless }) =>
      kind !== "change" &&
      !wordless &&
      topic !== main.topic &&
      weight >= main.weight / 3 &&
      (kind !== main.kind || means !== main.means),
  );
  return [
    `${opening} ${claim(main)}`,
    support ? `Also, ${support.summary}.` : "",
    rivalClue ? `Check ${rivalClue.suspect} too: ${because(rivalClue)}.` : "",
  ];
}

function when(verdict: Verdict, main: Clue): string {
  const { began, cause } = verdict;
  if (began === null || main.kind === "change") return "";
  const changes = against(cause.service, verdict).filter(({ kind }) => kind === "change");
  const change = highest(changes, ({ time }) => time ?? 0);
  const wait = began - (change?.time ?? began);
  const after =
    wait < 2 * SECOND ? "just as" : `${wait < 10 * SECOND ? `${Math.round(wait / SECOND)} s` : duration(wait)} after`;
  return `The trouble began at ${clock(began)}${change ? `, ${after} ${change.summary}` : ""}.`;
}

/** The share of requests that failed, at the service nearest to the users that logs them. */
function impact({ way, cause, began }: Verdict, { logs, incident }: Evidence): string {
  for (const service of [incident.service, ...(way ?? [cause.service]).toReversed()]) {
    const log = logs.get(service);
    const failed = (log?.errors ?? []).flatMap(({ served, episode, stats }) =>
      served && served.status >= 500 && episode && episode.novelty > 0 && episode.last >= (began ?? 0)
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

function reach({ cause, way }: Verdict, { incident: { service }, services }: Evidence): string {
  const owner = services.get(cause.service)?.service.owner;
  const owned = owner ? `The owner of ${cause.service} is ${excerpt(owner, 80)}.` : "";
  if (cause.service === service || service === UNKNOWN_SERVICE) return owned;
  const between = way?.slice(1, -1).reverse() ?? [];
  const link = way
    ? `depends on ${cause.service}${between.length > 0 ? ` through ${listed(between)}` : ""}`
    : `is not known to depend on ${cause.service}`;
  return `The alert is on ${service}, which ${link}. ${owned}`;
}

function earlier({ history }: Verdict): string {
  const worst = highest(
    history.filter(({ weight, time, until }) => weight >= 1 && (until ?? 0) - (time ?? 0) > 30 * SECOND),
    ({ weight, explains, caught }) => weight * (explains || caught !== "readily" ? 3 : 1),
  );
  return worst?.until
    ? `Earlier trouble with ${worst.suspect} had ended by ${clock(worst.until)}, and is left out.`
    : "";
}

function unread({ gaps }: Verdict): string {
  const names = listed([...new Set(gaps.map(({ name }) => name))]);
  return names ? `Errors may have been missed, because ${names} could not be read in full.` : "";
}

function nothingSeen({ incident: { service }, services }: Evidence, { gaps }: Verdict): string[] {
  const held = [...services.values()].some(({ logs, metrics }) => (logs?.digest.entries ?? 0) + metrics.length > 0);
  const start =
    service === UNKNOWN_SERVICE
      ? "The alert names no service."
      : `Start with ${service}, only because the alert names it.`;
  if (!held)
    return [
      "The evidence is too thin to name a cause: no log lines or metrics were read from the time of the alert.",
      start,
    ];
  const opening =
    gaps.length > 0
      ? "The evidence is too thin to name a cause"
      : "Nothing is wrong in what was read, so this may be a false alarm";
  return [`${opening}: nothing stands out around the time of the alert.`, start];
}

export function hypothesisOf(verdict: Verdict, evidence: Evidence): string {
  const main = mainClue(verdict.cause.service, verdict);
  // The stray warnings of any hour are no reason to suspect the service that the alert names.
  const isNoise =
    main &&
    main.suspect === evidence.incident.service &&
    main.kind !== "change" &&
    verdict.clues.every(({ kind, weight }) => kind === "change" || weight < RANKING.thin / 2) &&
    verdict.ended === null;
  const sentences =
    main && !isNoise
      ? [
          ...whatBroke(main, verdict, evidence),
          when(verdict, main),
          impact(verdict, evidence),
          reach(verdict, evidence),
        ]
      : nothingSeen(evidence, verdict);
  return [...sentences, earlier(verdict), unread(verdict)]
    .filter(Boolean)
    .map((sentence) => sentence.trim())
    .join(" ");
}
