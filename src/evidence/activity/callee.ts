import type { Slug } from "../../domain/ids.js";
import { MINUTE, SECOND } from "../../domain/time.js";
import { walk } from "../call-graph.js";
import { mentionsIn } from "../names.js";
import type { Scene, SeenLog } from "../scene.js";
import { ramp, sum } from "../statistics.js";
import type { FailedCall } from "./failed-calls.js";
import { countBetween } from "./lifecycle.js";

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

/**
 * Whom a failed call was to. Each candidate gets points for being named, for listening on the port, and for its own
 * state at the time; a point nearly triples its odds. What the shares leave over is for something outside the catalog.
 */
export function calleesOf(call: FailedCall, caller: Slug, { graph, logs, services }: Scene): Callee[] {
  const names = [...services.keys()];
  const mention = mentionsIn(call.sample.message, names);
  const hosts = mentionsIn(call.host ?? "", names);
  const addresses = logs.get(caller)?.lifecycle.addresses ?? new Map<string, number>();
  const toStore = DATA_STORE.test(call.sample.message);
  const direct = new Set(graph.callees(caller));
  const beyond = walk(caller, graph.callees);
  const uncharted = names.every((name) => graph.callees(name).length === 0);
  const above = walk(caller, graph.callers);

  const candidates = names.flatMap((service) => {
    if (service === caller || (above.has(service) && !beyond.has(service))) return [];
    const log = logs.get(service);
    const ports = [...(log?.lifecycle.ports ?? []), addresses.get(service) ?? []].flat();
    const listens = call.port !== null && ports.includes(call.port);
    const dialled = hosts.get(service) === 1;
    const named = dialled ? 1.5 : (mention.get(service) ?? 0);
    // A catalog may lack an edge, and errors are relayed from further down; but then the line must say so.
    if (!direct.has(service) && !(beyond.has(service) || uncharted ? named > 0 || listens : named >= 1)) return [];
    const port = listens ? 3 : call.port !== null && ports.length > 0 ? -1 : 0;
    const state = inTrouble(log, call) ? 1.5 : -1.5 * keptWorking(log, call);
    const isStore = DATA_STORE.test(`${service} ${services.get(service)?.service.description ?? ""}`);
    const kind = toStore && isStore ? 3 : 0;
    const points = 4 * named + port + kind + state + (direct.has(service) ? 0 : -1);
    const by = named >= 0.5 ? "name" : listens ? "port" : "elimination";
    return [{ service, odds: Math.exp(points), by } as const];
  });
  const stranger = Math.exp(call.host !== null || toStore ? 2 : -1);
  const total = stranger + sum(candidates.map(({ odds }) => odds));
  return candidates.map(({ service, odds, by }) => ({ service, share: odds / total, by }));
}
