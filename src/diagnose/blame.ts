import type { Change } from "../detect/changes.js";
import type { Anomaly } from "../detect/detect.js";
import type { Entity } from "../domain/fault.js";
import type { Slug } from "../domain/ids.js";
import { explains, type Mechanism } from "../domain/mechanisms.js";
import { groupBy, highest, sum } from "../domain/statistics.js";
import { instanceEntity } from "../estate/estate.js";
import { PARAMETERS as P } from "./parameters.js";

export type Grade = "direct" | "indirect" | "change" | "symptom" | "hint" | "aside";

/** Why an anomaly counts against something other than the service that showed it, or means more than it says. */
export type Inference =
  /** The error names it: as the callee, or as a client of the server that logged it. */
  | { by: "callee" | "client" }
  | { by: "change"; change: Change }
  /** It is one of the callees in which trouble would not be seen. */
  | { by: "unseen"; among: Slug[] }
  /** The error is about a call, and nobody can tell to whom. */
  | { by: "unplaced" }
  | { by: "names"; names: string[] }
  /** These are slow, and share a node. */
  /** `rival` is the one node from which they are all called, if nothing shows that it is well. */
  | { by: "node"; among: Slug[]; rival: string | undefined }
  | { by: "queue"; queue: Anomaly; isInServer: boolean }
  /** It is one of those that empty the queue, and nothing shows whether they still do. */
  | { by: "workers"; among: Slug[] }
  /** The callee that it cannot reach goes on serving. */
  | { by: "health"; callee: Slug };

/** An anomaly, counted against a suspect. */
export interface Blame {
  anomaly: Anomaly;
  /** The suspect's place among the calls. */
  service: Slug;
  /** What is at fault, if not that service as a whole: one replica, its node, a host that it calls. */
  entity?: Entity;
  /** The name under which a run shows it. */
  signal: string;
  grade: Grade;
  weight: number;
  /** How the suspect is taken to fail. */
  mechanism: Mechanism;
  caught: Mechanism["caught"];
  /** It says why, and not only that, something is wrong. */
  explains: boolean;
  inference?: Inference;
}

/** Against the service that showed it, and in the way that it looks like, unless `more` says otherwise. */
export function blameOf(anomaly: Anomaly, grade: Grade, share = 1, more: Partial<Blame> = {}): Blame {
  const { service, signal, strength } = anomaly;
  const { mechanism = anomaly.mechanism } = more;
  const instance = (more.service ?? service) === service ? anomaly.instance : undefined;
  const weight = P[grade] * strength * share;
  return {
    anomaly,
    service,
    signal,
    grade,
    weight,
    mechanism,
    caught: mechanism.caught,
    explains: explains(mechanism),
    ...more,
    // Its peers call the same services, so it has not caught this from one.
    ...(instance && { entity: instanceEntity(instance, service), caught: undefined }),
  };
}

export const scaled = (blame: Blame, factor: number): Blame => ({ ...blame, weight: blame.weight * factor });

/** One suspect's evidence, added up across signals. */
export const scoreOf = (blames: Blame[]): number =>
  sum(
    [...groupBy(blames, ({ signal }) => signal).values()].flatMap((alike) =>
      alike.sort((a, b) => b.weight - a.weight).map(({ weight }, rank) => weight * P.repeat ** rank),
    ),
  );

export const byService = (blames: Blame[]): Map<Slug, Blame[]> => groupBy(blames, ({ service }) => service);

/** The cluster's problem behind a blame, if it leaves no doubt that the suspect is broken. */
export const statedProblem = (blame: Blame | undefined) =>
  blame?.anomaly.type === "cluster" && blame.weight >= P.certain ? blame.anomaly.problem : undefined;

/** Whether the suspect showed it itself. */
export const isOwn = ({ service, anomaly }: Blame): boolean => service === anomaly.service;

/** Below this, a blame is not worth a sentence. */
export const isTelling = ({ weight }: Blame): boolean => weight >= P.alert / 2;

/** The earliest of the blames that matter among these. */
export function firstOf(blames: Blame[]): Blame | undefined {
  const timed = blames.filter((blame) => blame.anomaly.began !== null && isTelling(blame));
  const strongest = Math.max(...timed.map(({ weight }) => weight));
  const strong = timed.filter(({ weight }) => weight >= strongest / 2);
  return highest(strong, ({ anomaly }) => -(anomaly.began ?? 0));
}

/** Null if none of them has a time. */
export const onsetOf = (blames: Blame[]): number | null => firstOf(blames)?.anomaly.began ?? null;

/** A line with no words, like the frame of a banner, counts, but tells a reader nothing. */
export const isWordless = ({ anomaly }: Blame): boolean =>
  anomaly.type === "error" && !/\p{L}/u.test(anomaly.error.stats.sample.message + (anomaly.error.detail ?? ""));

/** The blame that best says what is wrong. One that says why beats a louder one, and a program's own words beat a figure. */
export const mostTelling = (blames: Blame[]): Blame | undefined =>
  highest(blames.filter(isTelling), (blame) => {
    const { weight, explains, anomaly, grade } = blame;
    if (grade === "change" || isWordless(blame)) return 0;
    // The cluster names the very field that is wrong, but of a crash the log says more.
    const isQuoted = anomaly.type === "cluster" ? !blame.caught : "log" in anomaly && isOwn(blame);
    return weight * (explains ? P.telling : 1) * (isQuoted ? P.telling / 2 : 1);
  });

/**
 * The most telling of one service's blames, whose entity is then the one at fault. The service's callers and its totals cannot
 * tell its replicas apart, so only what is seen on several of them speaks against one that stands out.
 */
export function mainOf(own: Blame[]): Blame | undefined {
  const isOfReplica = ({ entity }: Blame) => entity?.entity === "instance";
  const main = mostTelling(own);
  if (!main || main.mechanism.kind === "traffic" || (main.entity && !isOfReplica(main))) return main;
  const worst = highest(groupBy(own.filter(isOfReplica), ({ entity }) => entity?.name).values(), scoreOf) ?? [];
  const ofSeveral = own.filter((blame) => blame.anomaly.isOnSeveral && isOwn(blame));
  const standsOut = scoreOf(worst) >= Math.max(scoreOf(ofSeveral), Math.min(P.thin, scoreOf(own) / 2));
  return mostTelling(standsOut ? worst : own.filter((blame) => !isOfReplica(blame))) ?? main;
}
