import { entityOf, isNamedIn } from "../detect/cluster/index.js";
import type { Anomaly, Scene } from "../detect/detect.js";
import { NODE } from "../domain/catalog.js";
import { mechanismNamed } from "../domain/mechanisms.js";
import { groupBy } from "../domain/statistics.js";
import { DNS, nodeEntity, walk } from "../estate/estate.js";
import { type Blame, blameOf, byService, scoreOf } from "./blame.js";
import { PARAMETERS as P } from "./parameters.js";

/** What the cluster says of who is at fault: by its problems, and by where the pods run. */

/** What only may do harm blames nobody, until something shows that it does. */
export function blameProblem(anomaly: Anomaly & { type: "cluster" }): Blame {
  const { problem, isFelt } = anomaly;
  const entity = problem.mechanism.kind === "dns" ? DNS : entityOf(problem);
  if (problem.gravity === "risk" && !isFelt) return blameOf(anomaly, "aside", 1, { entity });
  if (anomaly.isStanding) return blameOf(anomaly, "hint", 1, { entity });
  // That a service serves nothing, for a reason of its own, is more than one observation of it.
  const share = problem.gravity === "down" && !problem.mechanism.caught ? P.telling / 2 : 1;
  return blameOf(anomaly, "direct", share, { entity });
}

/** A call that fails because its address leads nowhere is the fault of whoever was given that address. */
function toCallers(blames: Blame[]): Blame[] {
  const wrong = blames.flatMap(({ anomaly }) =>
    anomaly.type === "cluster" && anomaly.problem.what === "address" ? anomaly : [],
  );
  return blames.map((blame) => {
    const { anomaly } = blame;
    const caller =
      anomaly.type === "error" && wrong.find(({ problem }) => isNamedIn(problem, anomaly.error.stats.sample.raw));
    return caller
      ? blameOf(anomaly, "symptom", 1, { service: caller.service, mechanism: mechanismNamed("failed-calls") })
      : blame;
  });
}

/** A node's own metrics come under its name. One at its limit is the trouble of all that runs there; a rise is only load. */
const toHosted = (blames: Blame[], { estate }: Scene): Blame[] =>
  blames.flatMap((blame) => {
    const node = estate.services.get(blame.service);
    if (node?.kind !== NODE) return blame;
    const entity = nodeEntity(node.raw_name);
    if (!blame.explains) return { ...blame, entity };
    const hosted = [...estate.services.keys()].filter((service) => estate.runsOn(service, node.raw_name));
    return [node.name, ...hosted].map((service) => ({ ...blame, service, entity }));
  });

/** What only one replica shows is its node's, if another service's replica on that node is singled out too. */
function toSharedNodes(blames: Blame[], { estate }: Scene): Blame[] {
  const nodeOf = ({ entity, service, anomaly }: Blame) =>
    entity?.entity === "instance" && anomaly.type !== "cluster" ? estate.nodesOf(service).get(entity.name) : undefined;
  const onNodes = groupBy(
    blames.filter(({ weight }) => weight >= P.thin),
    nodeOf,
  );
  return blames.map((blame) => {
    const node = nodeOf(blame);
    return node && byService(onNodes.get(node) ?? []).size > 1 ? { ...blame, entity: nodeEntity(node) } : blame;
  });
}

/** Services that are slow with no slow dependency are so for their node's sake, if they are most of it and none is elsewhere. */
function toSlowNode(blames: Blame[], { estate, sights }: Scene): Blame[] {
  const isSlowness = ({ anomaly }: Blame) => anomaly.shows === "slowness";
  const slow = new Set(
    [...byService(blames.filter(isSlowness))].flatMap(([service, own]) => (scoreOf(own) >= P.thin ? service : [])),
  );
  const deepest = [...slow].filter(
    (service) => ![...walk(service, estate.callees).keys()].some((callee) => slow.has(callee)),
  );
  const { runsOn } = estate;
  const timed = [...sights].flatMap(([service, { isTimed }]) =>
    isTimed && estate.nodesOf(service).size > 0 ? service : [],
  );
  const [first, second] = deepest;
  const [node, another] = [...new Set(first && second ? estate.nodesOf(first).values() : [])].filter((node) => {
    const there = timed.filter((service) => runsOn(service, node));
    const isMostly = there.filter((service) => slow.has(service)).length >= P.guessed * there.length;
    return (
      isMostly &&
      deepest.every((service) => runsOn(service, node)) &&
      timed.some((service) => !slow.has(service) && !runsOn(service, node))
    );
  });
  if (!node || another) return blames;
  // A slow node of their callers would look the same, unless its calls to a third node are quick.
  const [from, alsoFrom] = new Set(
    deepest.flatMap(estate.callers).flatMap((caller) => [...estate.nodesOf(caller).values()]),
  );
  const isCleared = (origin: string) =>
    timed.some(
      (service) =>
        !slow.has(service) &&
        !runsOn(service, node) &&
        !runsOn(service, origin) &&
        estate.callers(service).some((caller) => runsOn(caller, origin)),
    );
  const rival = from && !alsoFrom && from !== node && !isCleared(from) ? from : undefined;
  const more = {
    grade: "indirect",
    entity: nodeEntity(node),
    mechanism: mechanismNamed("slow-node"),
    inference: { by: "node", among: deepest, rival },
  } as const;
  return blames.map((blame) => (isSlowness(blame) && runsOn(blame.service, node) ? { ...blame, ...more } : blame));
}

export const byCluster = (blames: Blame[], scene: Scene): Blame[] =>
  toSlowNode(toSharedNodes(toHosted(toCallers(blames), scene), scene), scene);
