import type { Service } from "../domain/catalog.js";
import type { Slug } from "../domain/ids.js";
import { type Estate, walk } from "../estate/estate.js";
import type { MentionFinder } from "../estate/mentions.js";
import { isOfKind, SQL_NAMES } from "../estate/servers.js";
import { looksLikeOrders } from "../safety/injection.js";
import type { Episode } from "./logs/episodes.js";
import { keptWorking, type Lifecycle } from "./logs/lifecycle.js";
import type { Trouble } from "./logs/troubles.js";

/** Which service an error speaks of, if not its writer. That is not yet to say whose fault it is. */
export interface Callee {
  service: Slug;
  by: "address" | "host" | "library" | "database" | "name" | "port" | "route" | "model";
}

type Told = Trouble & { episode: (Episode & { novelty: number }) | null; callee: Callee | null };

interface Directory {
  estate: Estate;
  mentionsIn: MentionFinder;
  /** Each log's errors, the ports that it said it listens on, and the routes that it was seen to serve. */
  logs: Map<Slug, { errors: Told[]; lifecycle: Lifecycle; routes: Set<string> }>;
}

const PRIVATE_HOST = /^[\d.]+$|^[^.]+$|\.(?:svc|local|localdomain|internal|intranet|corp|lan|home|consul|mesh)(?:\.|$)/;
const LOCAL_HOST = /^(?:127\.|localhost$|0\.0\.0\.0$)/;

/** The public domain of the HTTPS address that an error is about. If no known service has it, it is someone else's. */
export function publicHostOf({ address, stats }: Trouble): string | null {
  if (!address || PRIVATE_HOST.test(address.host)) return null;
  const raw = stats.sample.raw.toLowerCase();
  const isHttps =
    address.port === 443 || [`https://${address.host}`, "httpsconnection"].some((sign) => raw.includes(sign));
  // `cart.prod` is a service in a namespace.
  return isHttps || /^api\.[^.]+\./.test(address.host) ? address.host : null;
}

/** The same in the labels of a metric of calls, which seldom show the scheme. */
export function publicHostIn(metric: string): string | null {
  const host = /="(?:https:\/\/)?((?:[a-z\d-]{1,63}\.){2,8}[a-z]{2,20})(?::443)?["/]/.exec(metric)?.[1];
  return host && !PRIVATE_HOST.test(host) ? host : null;
}

const PATH = /(?<![\w:/])\/[^\s"']*/g;

/** How far from the writer a service may be: one that it calls, one that it depends on, or any that does not call it. */
const [CALLED, BELOW, ANY] = [1, 2, 3];

/** The first of these ways that singles out one service decides. */
function calleeOf(error: Told, writer: Slug, { estate, mentionsIn, logs }: Directory): Callee | null {
  const { address, route, servers, stats, mechanism } = error;
  const direct = estate.callees(writer);
  const [below, above] = [walk(writer, estate.callees), walk(writer, estate.callers)];
  const others = [...estate.services.values()].filter(
    ({ name }) => name !== writer && (below.has(name) || !above.has(name)),
  );
  // Errors are relayed from further down, and a catalog may lack an edge, but the nearest are the likeliest.
  const circles = [
    others.filter(({ name }) => direct.includes(name)),
    others.filter(({ name }) => below.has(name)),
    others,
  ];
  const near = direct.length > 0 ? BELOW : ANY;

  function only(by: Callee["by"], reach: number, test: (service: Service) => unknown): Callee | null {
    const found =
      circles
        .slice(0, reach)
        .map((circle) => circle.filter(test))
        .find((some) => some.length > 0) ?? [];
    // Of several that a wrapped error names, the deepest is the one that the others were calling.
    const [one, another] = found.filter(
      ({ name }) => !found.some((other) => estate.callees(name).includes(other.name)),
    );
    return one && !another ? { service: one.name, by } : null;
  }

  const { host = "", port = null } = address ?? {};
  // The path of a request may be one that the writer itself was serving, so its words do not count.
  const message = stats.sample.message.replace(PATH, " ");
  const words = new Set(message.toLowerCase().match(/[a-z](?:[a-z0-9.-]*[a-z0-9])?/g));
  const dialled = mentionsIn(/^\d/.test(host) ? "" : (host.split(".")[0] ?? ""));
  const named = mentionsIn(message);

  function isListed(listed: string): boolean {
    const [, itsHost = listed, itsPort] = /^(.*):(\d+)$/.exec(listed) ?? [];
    if (!address) return words.has(itsHost) && !LOCAL_HOST.test(itsHost);
    const isSameHost = itsHost === host || (LOCAL_HOST.test(itsHost) && LOCAL_HOST.test(host));
    return isSameHost && (!itsPort || Number(itsPort) === port);
  }
  const listedPorts = (name: Slug) =>
    /^\d/.test(host)
      ? (estate.services.get(name)?.addresses ?? []).flatMap(
          (listed) => /:(\d+)$/.exec(listed)?.slice(1).map(Number) ?? [],
        )
      : [];
  const portsOf = (name: Slug) =>
    [
      logs.get(name)?.lifecycle.ports ?? [],
      logs.get(writer)?.lifecycle.addresses.get(name) ?? [],
      listedPorts(name),
    ].flat();
  // Many services share a port, and one that is at work is not the one that refuses.
  const listensThere = ({ name }: Service) =>
    port !== null &&
    portsOf(name).includes(port) &&
    !(mechanism?.unreachable && keptWorking(logs.get(name)?.lifecycle, error.episode) === 1);
  const mayListenThere = (name: Slug) => port === null || portsOf(name).length === 0 || portsOf(name).includes(port);
  return (
    only("address", ANY, ({ addresses }) => addresses.some(isListed)) ??
    only("host", ANY, ({ name }) => dialled.has(name)) ??
    servers.map(({ names }) => only("library", near, (service) => isOfKind(service, names))).find(Boolean) ??
    only("name", CALLED, ({ name }) => named.has(name) && mayListenThere(name)) ??
    only("port", near, listensThere) ??
    only("name", ANY, ({ name }) => named.get(name) === "name" || (direct.length === 0 && named.has(name))) ??
    only("database", near, (service) => mechanism?.ofDatabase && isOfKind(service, SQL_NAMES)) ??
    only("route", near, ({ name }) => route && logs.get(name)?.routes.has(route)) ??
    only("model", CALLED, ({ name }) => name === error.saidToBeOf)
  );
}

/** Only the strongest few of a log's errors are looked into, since that costs a look at every service's name. */
const MOST_TRACED = 24;

/** Sets the `callee` of each log's leading errors. */
export function nameCallees(directory: Directory): void {
  const worth = ({ episode, stats }: Told) => (episode?.novelty ?? 1 / 2) * Math.log1p(episode?.count ?? stats.count);
  for (const [writer, { errors }] of directory.logs) {
    for (const error of errors.toSorted((a, b) => worth(b) - worth(a)).slice(0, MOST_TRACED)) {
      if (!looksLikeOrders(error.stats.sample.raw)) error.callee = calleeOf(error, writer, directory);
    }
  }
}
