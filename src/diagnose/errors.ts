import { publicHostOf } from "../detect/callee.js";
import type { Anomaly, Scene } from "../detect/detect.js";
import type { ErrorLines } from "../detect/errors.js";
import type { Slug } from "../domain/ids.js";
import { type MechanismName, mechanismNamed } from "../domain/mechanisms.js";
import { groupBy } from "../domain/statistics.js";
import { DNS, outsideEntity, serviceEntity, walk } from "../estate/estate.js";
import { isResolver, isServer } from "../estate/servers.js";
import { type Blame, blameOf, type Grade, type Inference } from "./blame.js";
import { lastChange } from "./changes.js";
import { beyond, downTo, PARAMETERS as P } from "./parameters.js";

/**
 * Whose fault a logged error is. It has two ends, its writer and whatever that was talking to. Its mechanism says which
 * is the likelier, and a change to either just before draws the blame there.
 */

const onWriter = (lines: ErrorLines, share: number, more: Partial<Blame> = {}): Blame =>
  blameOf(lines, "direct", share, { caught: (more.mechanism ?? lines.mechanism).caught && "seldom", ...more });

function onOther(
  lines: ErrorLines,
  service: Slug,
  grade: Grade,
  share: number,
  inference: Inference,
  as?: MechanismName,
) {
  const mechanism = as ? mechanismNamed(as) : lines.mechanism;
  const signal = grade === "direct" ? "failed-calls" : "likely-callee";
  return blameOf(lines, grade, share, { service, signal, mechanism, inference });
}

/** The writer only suffers: it answers with errors, or its calls fail. */
const asSymptom = (lines: ErrorLines, share: number): Blame =>
  blameOf(lines, "symptom", share, {
    signal: "failed-requests",
    caught: "readily",
    ...(lines.error.served
      ? { mechanism: mechanismNamed("failing"), explains: false }
      : { inference: { by: "unplaced" }, explains: true }),
  });

/** Of `services`, the one that was changed last before the error began, and how much of the blame that draws to it. */
function changedBefore({ error: { episode } }: ErrorLines, services: Slug[], scene: Scene, within = P.afterChange) {
  const change = episode?.compared ? lastChange(services, episode.first, scene) : undefined;
  const pull = change && episode ? P.changed * (1 - beyond(episode.first - change.began, within)) : 0;
  return change && pull > 0 ? { change, service: change.service, pull } : null;
}

export const isServerNamed = (name: Slug, { estate }: Scene): boolean => {
  const service = estate.services.get(name);
  return service !== undefined && isServer(service);
};

/** An exception, a refusal of credentials, a missing column: the two ends no longer agree, and either may be wrong. */
function betweenEnds(lines: ErrorLines, scene: Scene): Blame[] {
  const {
    service: writer,
    mechanism,
    error: { callee, servers },
  } = lines;
  const { estate } = scene;
  const named = callee?.service;
  // With no map of the calls, any service may be a dependency.
  const possible = estate.isMapped
    ? estate.callees(writer).filter((name) => servers.length === 0 || isServerNamed(name, scene))
    : [...estate.services.keys()];
  // With nothing but the time to link them, the change and the error must be very close.
  const changed = named
    ? changedBefore(lines, [writer, named], scene, mechanism.side ? P.afterChange : 2 * P.moment)
    : changedBefore(lines, [writer, ...(mechanism.side ? [] : possible)], scene, P.afterChange / 2);
  const other = named ?? changed?.service;
  if (!other || other === writer) return [onWriter(lines, 1)];

  const isChanged = changed?.service === other;
  const prior = !named ? 0 : mechanism.side === "contract" ? P.changed : P.named;
  const pull = (changed?.pull ?? 0) * (named || estate.isMapped ? 1 : P.guessed ** 2);
  const share = prior + pull * (Number(isChanged) - prior);
  const inference: Inference =
    isChanged && mechanism.side !== "contract" ? { by: "change", change: changed.change } : { by: "callee" };
  const as = {
    contract: undefined,
    request: "refusing-credentials",
    callee: undefined,
    none: isChanged ? "breaking-change" : "failing-calls",
  } as const;
  const grade = mechanism.side === "contract" || (mechanism.side && isChanged) ? "direct" : "indirect";
  return [onOther(lines, other, grade, share, inference, as[mechanism.side ?? "none"]), onWriter(lines, 1 - share)];
}

/** The callees that could be failing unseen. One that we can see would show it: errors in its log, slowness in its metrics. */
function unseenCallees({ service, mechanism, error: { address, served, servers } }: ErrorLines, scene: Scene): Slug[] {
  // A client library names its server, and a host with a name that is none of ours is someone else's.
  if (served || servers.length > 0 || (address && !/^(?:\d|localhost$)/.test(address.host))) return [];
  const callees = scene.estate.callees(service);
  return callees.filter(
    (name) =>
      !(isServerNamed(name, scene) && callees.length > 1) &&
      !scene.sights.get(name)?.[mechanism.kind === "slow" ? "isTimed" : "isSeen"],
  );
}

/** It gave up before it had a connection. Its callee cannot have been slow at the request. */
const CONNECTING = /connect\W?time|\bdial tcp|while connecting|failed to open tcp/i;

/** From 0 to 1: whether a callee that the writer cannot reach is seen to be well, and to serve its other callers. */
function isWellWithout(lines: ErrorLines, callee: Slug, { estate, anomalies, sights }: Scene): number {
  const { service: writer, mechanism, calleeWorked, began } = lines;
  const isLasting = !lines.isFew && lines.ended === null;
  if (!isLasting || !(mechanism.unreachable || mechanism.name === "timeout") || !sights.get(callee)?.isSeen) return 0;
  const isOfCallee = (one: Anomaly) =>
    one.type === "error" && one.service !== writer && one.error.callee?.service === callee;
  const signs = anomalies.filter(
    (one) =>
      (one.service === callee || isOfCallee(one)) &&
      one.type !== "change" &&
      !(one.type === "shift" && one.shift.direction === "fell" && !one.shows) &&
      !(one.type === "error" && one.age !== "new") &&
      (one.ended === null || one.ended >= (began ?? 0)) &&
      (one.began ?? began ?? 0) >= (began ?? 0) - P.afterChange / 2,
  );
  const isUnwell = beyond(Math.max(0, ...signs.map(({ strength }) => strength)), P.alert);
  const hasOthers = estate.callers(callee).some((caller) => caller !== writer && sights.get(caller)?.isSeen);
  // A server that answers some calls at once can still leave others hanging.
  const { probedUntil = 0, isTimed } = sights.get(callee) ?? {};
  const serves =
    Math.max(calleeWorked, Number(probedUntil > (began ?? 0) + P.moment / 2)) *
    Number(mechanism.unreachable || CONNECTING.test(lines.error.stats.sample.message) || isTimed);
  // Only another caller shows that its name is still found.
  return (hasOthers ? P.changed : mechanism.kind === "dns" ? 0 : P.named) * serves * (1 - isUnwell);
}

/** From 0 to 1: whether a dependency that can be seen began to fail or slow down with these calls, which leaves nothing to guess. */
function claimedBelow({ service, began }: ErrorLines, { estate, anomalies, alert }: Scene): number {
  const below = walk(service, estate.callees);
  const claims = anomalies.filter(
    (one) =>
      below.has(one.service) &&
      one.shows &&
      (one.ended ?? alert.at) >= alert.at &&
      Math.abs((one.began ?? 0) - (began ?? 0)) <= P.moment + (one.lag ?? 0),
  );
  return beyond(Math.max(0, ...claims.map(({ strength }) => strength)), P.named);
}

const MAX_GUESSES = 3;

/** A call failed. That is the callee's fault, unless the caller has begun to send it to the wrong place. */
function failedCall(lines: ErrorLines, scene: Scene): Blame[] {
  const {
    service: writer,
    mechanism,
    calleeWorked,
    rightPorts,
    error: { callee },
  } = lines;
  const changed = changedBefore(lines, [writer, ...(callee ? [callee.service] : scene.estate.callees(writer))], scene);
  // A new address fails whenever it is first used. Any other failure must come at once to be the caller's doing.
  const isOfAddress = mechanism.unreachable || mechanism.side === "contract";
  const atOnce = 1 - beyond((lines.began ?? 0) - (changed?.change.began ?? 0), P.moment / 2);
  const wasChanged =
    changed?.service !== writer || lines.isFew
      ? 0
      : isOfAddress
        ? changed.pull / P.changed
        : atOnce * (1 - claimedBelow(lines, scene)) * P.changed;
  // A server that goes on serving others has not closed its port. One that listens on another may be behind a proxy.
  const wrongPort = rightPorts.length > 0 ? downTo(P.unlikely, 1 - calleeWorked) : 0;
  const own = callee ? Math.max(calleeWorked * wasChanged, wrongPort) : wasChanged;
  const misdirected = onWriter(
    lines,
    own,
    mechanism.unreachable || (callee && (isOfAddress || wrongPort))
      ? { mechanism: mechanismNamed("wrong-address") }
      : {},
  );
  if (callee) {
    const cutOff = (1 - own) * isWellWithout(lines, callee.service, scene);
    const inference = { by: "health", callee: callee.service } as const;
    const doubt = mechanism.unreachable ? downTo(P.named, calleeWorked) : 1;
    return [
      onOther(lines, callee.service, "direct", doubt * (1 - own - cutOff), { by: "callee" }),
      blameOf(lines, "indirect", cutOff, { signal: "cut-off", mechanism: mechanismNamed("cut-off"), inference }),
      misdirected,
      asSymptom(lines, P.unlikely * (1 - own)),
    ];
  }
  const among = unseenCallees(lines, scene);
  const unclaimed = (1 - own) * (1 - claimedBelow(lines, scene));
  const guesses = among.length > MAX_GUESSES ? [] : among;
  return [
    misdirected,
    ...guesses.map((name) =>
      onOther(lines, name, "indirect", unclaimed / Math.sqrt(guesses.length), { by: "unseen", among }),
    ),
    asSymptom(lines, (1 - own) * (mechanism.caught === "readily" || guesses.length > 0 ? 1 : 2)),
  ];
}

/** A database or a broker logs its clients' mistakes as errors of its own. */
function atServer(lines: ErrorLines, scene: Scene): Blame[] {
  const { service: server, mechanism, client } = lines;
  if (mechanism.side === "request")
    return client
      ? [onWriter(lines, 1 / 2, { service: client, inference: { by: "client" } })]
      : [onWriter(lines, P.explained, { mechanism: mechanismNamed("refusing-client"), explains: false })];
  const changed =
    mechanism.side === "contract" ? changedBefore(lines, [server, ...scene.estate.callers(server)], scene) : null;
  return [onWriter(lines, changed && changed.service !== server ? 1 - changed.pull : 1)];
}

/** Only a client is answered, or checks a certificate. */
const CLIENT_WORDS = /\b(?:status|upstream|returned|responded|answered|replied|verif\w+|handshake)\b/i;

/** How one replica fails whose calls fail. */
const ofLoneCall = ({ mechanism, error }: ErrorLines): Partial<Blame> =>
  mechanism.side !== "callee" || error.served
    ? {}
    : { mechanism: mechanismNamed(mechanism.unreachable ? "wrong-address" : "failed-calls") };

function blameLines(lines: ErrorLines, scene: Scene): Blame[] {
  const { service: writer, mechanism, error } = lines;
  const { callee, served, address, servers } = error;
  const isAtServer = isServerNamed(writer, scene);
  // Its peers make the same calls, and theirs go well.
  if (lines.readsLikeOrders || (lines.instance && !isAtServer)) return [onWriter(lines, 1, ofLoneCall(lines))];
  if (mechanism.relayed && callee && !isAtServer)
    return [onOther(lines, callee.service, "direct", 1, { by: "callee" })];
  // Such as a full disk, which no other service can have caused.
  if (!mechanism.side && !mechanism.caught) return [onWriter(lines, 1)];
  // An access log is about the writer's own answer.
  if (served && (!error.mechanism || mechanism.name === "server-error")) return [asSymptom(lines, 1)];
  const isDialled = callee?.by === "host" || callee?.by === "address";
  if (isAtServer && !(isDialled && mechanism.side === "callee")) return atServer(lines, scene);
  if (!mechanism.side) return betweenEnds(lines, scene);
  const isOfCall = callee || address || servers.length > 0;
  if (mechanism.side === "request") return isOfCall ? betweenEnds(lines, scene) : [onWriter(lines, 1 / 2)];
  if (mechanism.side === "contract" && callee) return betweenEnds(lines, scene);
  // Nothing is known of the host, and the fault may as well be on the way out, so its caller is where to look.
  const host = callee ? null : publicHostOf(error);
  if (host)
    return [
      blameOf(lines, "indirect", 1, {
        signal: "likely-callee",
        entity: outsideEntity(host),
        caught: "seldom",
        explains: true,
      }),
    ];
  const mayBeCall =
    isOfCall || mechanism.caught || CLIENT_WORDS.test(error.stats.pattern) || scene.estate.callees(writer).length > 0;
  return mayBeCall ? failedCall(lines, scene) : [onWriter(lines, 1)];
}

/**
 * One name that fails is that name's trouble. When those of several services fail, it is the resolver's: the estate's if
 * several writers suffer, or else the one writer's own.
 */
function blameResolver(all: ErrorLines[], { alert, estate }: Scene): Map<ErrorLines, Blame> {
  // Names fail for a moment whenever services come up together.
  const lasts = ({ began, ended }: ErrorLines) => began !== null && (ended === null || ended - began >= P.moment);
  const lookups = all.filter(
    (lines) => lines.mechanism.kind === "dns" && lasts(lines) && (lines.ended ?? alert.at) >= alert.at,
  );
  const names = [...new Set(lookups.flatMap(({ error }) => error.callee?.service ?? error.address?.host ?? []))];
  const writers = groupBy(lookups, ({ service }) => service).size;
  // Some libraries do not say which name it was.
  if (names.length < 2 && (writers < 2 || names.length === 1)) return new Map();
  const resolver = [...estate.services.values()].find(isResolver)?.name;
  const isShared = writers > 1 || (resolver !== undefined && !lookups.some(({ instance }) => instance));
  const entity = !isShared ? undefined : resolver ? serviceEntity(resolver) : DNS;
  const more = {
    signal: "failed-calls",
    entity,
    mechanism: mechanismNamed("resolver"),
    inference: { by: "names", names },
  } as const;
  return new Map(
    lookups.map((lines) => [
      lines,
      blameOf(lines, "direct", 1, { ...more, service: entity?.service ?? lines.service }),
    ]),
  );
}

export function blameErrors(scene: Scene): Blame[] {
  const all = scene.anomalies.filter((anomaly) => anomaly.type === "error");
  const ofResolver = blameResolver(all, scene);
  return all.flatMap((lines) => {
    if (lines.age === "chronic")
      return lines.service === scene.alert.service
        ? blameOf(lines, "aside", 1, { caught: "readily", explains: false })
        : [];
    const blames = ofResolver.get(lines) ?? blameLines(lines, scene);
    if (lines.age === "new") return blames;
    const [likeliest] = [blames].flat().sort((a, b) => b.weight - a.weight);
    return likeliest ? { ...likeliest, signal: lines.signal, grade: "hint", weight: P.hint } : [];
  });
}
