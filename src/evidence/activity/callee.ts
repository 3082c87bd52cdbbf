import type { Slug } from "../../domain/ids.js";
import { MINUTE, SECOND } from "../../domain/time.js";
import { walk } from "../call-graph.js";
import type { Scene, SeenLog } from "../scene.js";
import { ramp, sum } from "../statistics.js";
import { countBetween } from "./counts.js";
import type { FailedCall } from "./failed-calls.js";

export interface Callee {
  service: Slug;
  /** How likely it is that the call was to this service. */
  share: number;
  by: "name" | "port" | "elimination";
}

/** From 0 to 1: whether a service went on with its usual work while the calls were failing. */
export function keptWorking(log: SeenLog | undefined, { first, last }: FailedCall): number {
  if (!log || first === null || last === null) return 0;
  const { work } = log.lifecycle;
  return ramp(countBetween(work, (first + last) / 2, last + 10 * SECOND), 0, 5);
}

/** Whether a service had new errors of its own at about the time of the calls. */
const inTrouble = (log: SeenLog | undefined, { first, last }: FailedCall): boolean =>
  log?.changes.some(
    ({ severity, trend, stats }) =>
      severity === "error" &&
      (trend === "new" || trend === "surging") &&
      (stats.last ?? 0) >= (first ?? 0) - MINUTE &&
      (stats.first ?? 0) <= (last ?? Number.POSITIVE_INFINITY) + MINUTE,
  ) ?? false;

/** Words of a database, a cache or a broker. Catalogs often leave these out. */
const DATA_STORE =
  /sql|jdbc|postgres|mongo|redis|memcache|cassandra|elastic|kafka|amqp|rabbit|database|\b(?:db|pg|cache|queue|broker)\b/i;

/** Points for what was going on in a candidate, whatever the line says of it. */
function conditionOf(service: Slug, call: FailedCall, { logs }: Scene): number {
  const log = logs.get(service);
  return inTrouble(log, call) ? 1.5 : -1.5 * keptWorking(log, call);
}

/** Whether the call went to a port that the candidate listens on, or that its caller has for it. Null if unknown. */
function portFits(service: Slug, caller: Slug, { port }: FailedCall, { logs }: Scene): boolean | null {
  const ports = [
    logs.get(service)?.lifecycle.ports ?? [],
    logs.get(caller)?.lifecycle.addresses.get(service) ?? [],
  ].flat();
  return port === null || ports.length === 0 ? null : ports.includes(port);
}

/**
 * Whom a failed call was to. Each candidate gets points for being named, for listening on the port, and for its own
 * state at the time; a point nearly triples its odds. What the shares leave over is for something outside the catalog.
 */
export function calleesOf(call: FailedCall, caller: Slug, scene: Scene): Callee[] {
  const { graph, services, mentionsIn } = scene;
  const mentions = mentionsIn(call.sample.message);
  const dialled = mentionsIn(call.host?.split(".")[0] ?? "");
  const toStore = DATA_STORE.test(call.sample.message);
  const direct = new Set(graph.callees(caller));
  const below = walk(caller, graph.callees);
  const above = walk(caller, graph.callers);
  const uncharted = [...services.keys()].every((name) => graph.callees(name).length === 0);

  const candidates = [...services].flatMap(
    ([
      service,
      {
        service: { description },
      },
    ]) => {
      if (service === caller || (above.has(service) && !below.has(service))) return [];
      const named = dialled.get(service) === 1 ? 1.5 : (mentions.get(service) ?? 0);
      const port = portFits(service, caller, call, scene);
      // Errors are relayed from further down, and a catalog may lack an edge; but then the line must say so.
      const indicated = below.has(service) || uncharted ? named > 0 || port : named >= 1;
      if (!direct.has(service) && !indicated) return [];
      const points = sum([
        4 * named,
        port === null ? 0 : port ? 3 : -1,
        toStore && DATA_STORE.test(`${service} ${description ?? ""}`) ? 3 : 0,
        direct.has(service) ? 0 : -1,
        conditionOf(service, call, scene),
      ]);
      return [{ service, odds: Math.exp(points), by: named > 0 ? "name" : port ? "port" : "elimination" } as const];
    },
  );
  const stranger = Math.exp(call.host !== null || toStore ? 2 : -1);
  const total = stranger + sum(candidates.map(({ odds }) => odds));
  return candidates.map(({ service, odds, by }) => ({ service, share: odds / total, by }));
}
