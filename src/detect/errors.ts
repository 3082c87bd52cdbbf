import type { Slug } from "../domain/ids.js";
import { mechanismNamed } from "../domain/mechanisms.js";
import { highest, ramp, sum } from "../domain/statistics.js";
import { MINUTE, SECOND } from "../domain/time.js";
import { looksLikeOrders } from "../safety/injection.js";
import type { Deviation } from "./anomaly.js";
import type { ComparedLog, Evidence, LoggedError } from "./evidence.js";
import { INTERVAL, linesByReplica, replicasAtWork } from "./logs/activity.js";
import { keptWorking } from "./logs/lifecycle.js";
import { severityOf } from "./logs/patterns.js";

/** The entries of one pattern that tell of trouble. */
export interface ErrorLines extends Deviation {
  type: "error";
  error: LoggedError;
  log: ComparedLog;
  /** A `chronic` one was there all along, and tells of no lasting state. It blames nobody. */
  age: "new" | "standing" | "chronic";
  /** Anyone who can get text logged could have written it, so only its level counts. */
  readsLikeOrders: boolean;
  /** From 0 to 1: whether the callee that it names went on with its usual work meanwhile. */
  calleeWorked: number;
  /** The ports that this callee said it listens on, if the error is about another. */
  rightPorts: number[];
  /** Another service that a refusal of credentials names, as a server's does its client. */
  client: Slug | null;
  /** They are so few that they could have come by chance. */
  isFew: boolean;
  /** It is an exception, in a service that had logged no error before. However few, those are news. */
  breaksQuiet: boolean;
  /** Those of this episode, by replica. */
  byReplica: Map<string, number>;
}

const MOST_PER_SERVICE = 12;
/** The caller gave up, mostly because its own client went away. */
const ABANDONED = /\bcancell?ed\b|broken pipe|client (?:prematurely )?(?:closed|disconnected|abort)/i;
/** What is left of an error that is seldom a sign of anything. */
const SLIGHT = 0.15;

const isError = ({ stats }: LoggedError) => severityOf(stats.level, stats.pattern) === "error";

/** Warnings are common in good health, so one counts for little unless it words a known way of failing. */
function gravityOf(error: LoggedError): number {
  const { stats, mechanism, served } = error;
  if (ABANDONED.test(stats.pattern)) return SLIGHT;
  if (served || isError(error)) return 1;
  if (mechanism) return stats.level === null ? 1 : 0.7;
  return stats.level === null ? 0.4 : SLIGHT;
}

/** Many programs complain as they come up, and then work. */
const isOfStartUp = ({ episode }: LoggedError, { lifecycle: { start, ready } }: ComparedLog): boolean =>
  ready &&
  start !== null &&
  episode !== null &&
  episode.first >= start.time - SECOND &&
  episode.last <= (start.row.last ?? 0) + 10 * SECOND;

/** With this many lines, an error counts in full. One line counts half. */
const MANY = 50;

/** Lines at no more than this many moments are few. */
const FEW = 3;

/**
 * From 0 to 1: whether a few new lines are more than the strays that this service always has. Its log shows how often
 * another kind of error turns up, so one exception is news in a quiet service and none in a noisy one.
 */
function surpriseOf(
  { episode }: LoggedError,
  { service, errors, digest }: ComparedLog,
  { readings }: Evidence,
): number {
  const follows = (at: string) => episode && Math.abs(episode.first - Date.parse(at) - MINUTE / 4) <= MINUTE / 4;
  // What a service did before it was changed says little of what it does now.
  if (!episode || readings.get(service)?.changes.some(({ item }) => follows(item.at))) return 1;
  const until = episode.first - MINUTE / 2;
  // An earlier fault is no stray, and the lines of one failure count once.
  const isFault = (other: LoggedError) =>
    other.episode?.ended && other.episode.novelty > 0.5 && other.episode.count > 2 * FEW;
  const firsts = errors.flatMap((other) =>
    gravityOf(other) > 0.5 && !isFault(other) ? (other.stats.first ?? []) : [],
  );
  const strays = new Set(firsts.filter((time) => time < until).map((time) => Math.round(time / INTERVAL))).size;
  const expected =
    (strays * Math.max(MINUTE, episode.last - episode.first)) / Math.max(MINUTE, until - (digest.first ?? 0));
  return Math.exp((-4 * expected) / 3 ** (Math.max(episode.moments, episode.count / FEW) - 1));
}

const breaksQuiet = (error: LoggedError, { errors }: ComparedLog): boolean =>
  Boolean(error.mechanism?.thrown) &&
  isError(error) &&
  errors.every(
    (other) => !isError(other) || (other.stats.first ?? 0) >= (error.episode?.first ?? Number.NaN) - MINUTE / 2,
  );

function strengthOf(error: LoggedError, log: ComparedLog): number {
  const volume = (1 + ramp(Math.log(error.episode?.count ?? error.stats.count), 0, Math.log(MANY))) / 2;
  // One exception can be news. One warning is not, until its time shows that it states a cause.
  const isStray = !isError(error) && !error.served && error.episode !== null && error.episode.moments <= FEW;
  return (
    (isStray ? 0.4 : 1) *
    gravityOf(error) *
    (error.episode?.novelty ?? (error.atEnd ? 0.7 : 0.4)) *
    volume *
    (isOfStartUp(error, log) ? SLIGHT : 1)
  );
}

/** A replica stands out if it wrote this many times as many of the lines as all the others together, beyond their usual. */
const STANDS_OUT = 5;

function spreadOf({ episode, stats, atEnd }: LoggedError, { activity, digest }: ComparedLog, age: ErrorLines["age"]) {
  const { first = 0, last = Number.POSITIVE_INFINITY, earlier = 0 } = age === "new" && episode ? episode : {};
  const byReplica = linesByReplica(activity, stats, first, last);
  // A replica that was replaced before the errors began is no proof that the others are well.
  const atWork = replicasAtWork(activity, first + SECOND, last);
  const usual = earlier && (earlier * (last - first)) / Math.max(MINUTE, first - (digest.first ?? 0)) / atWork.length;
  const [name, count = 0] = highest(byReplica, ([, lines]) => lines) ?? [];
  const others = sum([...byReplica].map(([other, lines]) => (other === name ? 0 : Math.max(0, lines - usual))));
  const hasPeer = atWork.some((other) => other !== name);
  const isAlone = hasPeer && count - usual >= STANDS_OUT * Math.max(1, others);
  return {
    byReplica,
    instance: isAlone ? name : atEnd?.instance,
    isOnSeveral: !isAlone && (others >= FEW || (!hasPeer && count >= FEW)),
  };
}

function linesOf(error: LoggedError, log: ComparedLog, evidence: Evidence, age: ErrorLines["age"]): ErrorLines {
  const { logs, mentionsIn } = evidence;
  const { stats, episode, callee, address } = error;
  const readsLikeOrders = looksLikeOrders(stats.sample.raw);
  const called = callee ? logs.get(callee.service)?.lifecycle : undefined;
  const ports = [...new Set(called?.ports)];
  const named = error.mechanism?.side === "request" ? [...mentionsIn(stats.sample.message)] : [];
  const strength = age === "new" ? strengthOf(error, log) * surpriseOf(error, log, evidence) : 1;
  return {
    type: "error",
    signal: { new: "new-errors", standing: "standing-fault", chronic: "chronic-errors" }[age],
    topic: `${log.service} ${stats.pattern}`,
    service: log.service,
    source: stats.sample.source,
    mechanism: (!readsLikeOrders && error.mechanism) || mechanismNamed("error"),
    shows: age === "new" ? "failure" : null,
    strength: readsLikeOrders ? Number(age === "new" && isError(error)) * SLIGHT * strength : strength,
    began: age === "new" ? (episode?.first ?? null) : null,
    ended: age === "new" && episode?.ended ? episode.last : null,
    isStanding: age === "standing" || (episode === null && !error.atEnd),
    error,
    log,
    age,
    readsLikeOrders,
    calleeWorked: keptWorking(called, episode),
    rightPorts: address?.port && !ports.includes(address.port) ? ports : [],
    client: named.find(([name, how]) => how === "name" && name !== log.service)?.[0] ?? null,
    breaksQuiet: breaksQuiet(error, log),
    isFew: episode !== null && episode.moments <= FEW,
    ...spreadOf(error, log, age),
  };
}

/** Healthy services warn, throw at bad input and turn down wrong passwords all day. */
export function tellsOfFailure(error: LoggedError): boolean {
  const { mechanism, served, callee } = error;
  const isKnown = mechanism && !mechanism.vague && (mechanism.side !== "request" || callee);
  return gravityOf(error) === 1 && Boolean(isKnown || served);
}

/** The errors that are new or have surged, those of a lasting state such as a full disk, and the most telling old one. */
export const errorLines = (evidence: Evidence): ErrorLines[] =>
  [...evidence.logs.values()].flatMap((log) => {
    const fresh = log.errors.toSorted((a, b) => strengthOf(b, log) - strengthOf(a, log));
    const steady = log.errors
      .filter(({ episode }) => episode && episode.novelty < 0.5)
      .filter(({ episode }) => !episode?.ended || episode.last >= evidence.window.at - MINUTE)
      .filter((error) => error.stats.count >= 3 && gravityOf(error) > 0.5)
      .sort((a, b) => b.stats.count - a.stats.count);
    const standing = steady.filter(
      ({ mechanism, callee }) =>
        mechanism?.lasts ||
        (mechanism?.unreachable && callee && evidence.logs.get(callee.service)?.digest.entries === 0),
    );
    const old = log.errors.filter((error) => error.episode?.novelty === 0 && isError(error));
    const chronic = steady.find(tellsOfFailure) ?? highest(old, ({ stats }) => stats.count);
    return [
      ...fresh.slice(0, MOST_PER_SERVICE).map((error) => linesOf(error, log, evidence, "new")),
      ...standing.slice(0, MOST_PER_SERVICE).map((error) => linesOf(error, log, evidence, "standing")),
      ...(chronic ? [linesOf(chronic, log, evidence, "chronic")] : []),
    ].filter(({ strength }) => strength > 0);
  });
