import type { ServiceReading } from "../detect/evidence.js";
import type { Assessment } from "../domain/assessment.js";
import { bareService, type Service } from "../domain/catalog.js";
import type { Slug } from "../domain/ids.js";
import type { Incident } from "../domain/incident.js";
import { MEGABYTE } from "../domain/sizes.js";
import { sum } from "../domain/statistics.js";
import { estateOf, walk } from "../estate/estate.js";
import { BROKER_NAMES, isOfKind } from "../estate/servers.js";
import type { LogSource } from "../sources/ports.js";
import type { KnownService } from "./catalog.js";

/** Whom a run reads, and in what order. Nothing here reads anything. */

/** The most that a run reads. */
export const MAX_SERVICES = 200;
/** The most that the ranking knows by name, so that an error or a trace can point to one that was not read. */
const MAX_NAMED = 1000;

/** An estate this small is read whole: a second fault, or a cause that no known call leads to, shows only so. */
const SMALL = { services: 64, logBytes: 16 * MEGABYTE };
/** A live source does not tell a log's size. With one, a small estate has up to 32 services. */
const LIVE_LOG_BYTES = MEGABYTE / 2;
/** A service that calls more than this many is first asked which of them it complains of. */
const MAX_FIRST_CALLEES = 16;
/** A suspect's score below this is no reason to read it. */
const FAINT = 0.05;

/** The incident's own service, what it depends on, what else it is linked to, then the rest. */
export function nearestFirst({ service: own }: Pick<Incident, "service">, known: KnownService[]): Service[] {
  const services = known.map(({ service }) => service);
  const byName = new Map(services.map((service) => [service.name, service]));
  const { callees, callers } = estateOf(services);
  const names = new Set([
    own,
    ...walk(own, callees).keys(),
    ...walk(own, (service) => [...callees(service), ...callers(service)]).keys(),
    ...byName.keys(),
  ]);
  return [...names].slice(0, MAX_NAMED).map((name) => byName.get(name) ?? bareService(name));
}

function isSmall(services: Service[], sources: LogSource[]): boolean {
  const bytesOf = ({ name }: Service) => sum(sources.map((source) => source.bytesOf?.(name) ?? LIVE_LOG_BYTES));
  return services.length <= SMALL.services && sum(services.map(bytesOf)) <= SMALL.logBytes;
}

/** All of a small estate. Of a large one, the alerting service and those whose trouble reaches it in one step. */
export function firstToRead(own: Slug, services: Service[], sources: LogSource[]): Slug[] {
  if (isSmall(services, sources)) return services.map(({ name }) => name);
  const { callees, callers } = estateOf(services);
  const isBroker = services.some((service) => service.name === own && isOfKind(service, BROKER_NAMES));
  const near = [...callees(own), ...(isBroker ? callers(own) : [])];
  return near.length <= MAX_FIRST_CALLEES ? [own, ...near] : [own];
}

type Read = Pick<ServiceReading, "states">;

const isBlank = ({ states }: Read) => !states.some(({ status }) => status === "ok");

/** Those whom the evidence accuses, and those from whom the likeliest cause could have caught its trouble. */
function leads({ suspects, affected_services: affected }: Assessment, services: Service[], read: Map<Slug, Read>) {
  const { callees } = estateOf(services);
  const accused = [...affected, ...suspects.flatMap(({ service, score }) => (score >= FAINT ? service : []))];
  if (accused.some((name) => !read.has(name))) return accused;
  // A service of which nothing is recorded cannot show that those behind it are well.
  const behind = (cause: Slug) =>
    walk(cause, (name) => {
      const reading = read.get(name);
      return name === cause || (reading && isBlank(reading)) ? callees(name) : [];
    });
  return affected.slice(0, 1).flatMap((cause) => [...behind(cause).keys()]);
}

export interface Step {
  names: Slug[];
  /** Nothing points to these, so a run may leave off before it has read them all. */
  isFar: boolean;
}

/** Whom to read next, given what those read so far suggest; null when that is enough. `services` are nearest first. */
export function nextToRead(
  own: Slug,
  services: Service[],
  read: Map<Slug, Read>,
  assessment: Assessment,
  isLast: boolean,
): Step | null {
  const { callees, callers } = estateOf(services);
  const step = (wanted: Iterable<Slug>, isFar = false): Step | null => {
    const names = [...new Set(wanted)]
      .filter((name) => !read.has(name))
      .slice(0, Math.max(0, MAX_SERVICES - read.size));
    return names.length > 0 ? { names, isFar } : null;
  };
  const { confidence, affected_services: affected } = assessment;
  const led = step(leads(assessment, services, read));
  if (led && isLast) return step([...led.names, ...walk(own, callees).keys()]);
  if (led || confidence === "high") return led;
  const dependencies = step(walk(own, callees).keys());
  if (dependencies || (confidence === "medium" && affected[0] !== own)) return dependencies;
  // In a very large estate, some unrelated services picked by their place in a list would only add noise.
  const linked = walk(own, (service) => [...callees(service), ...callers(service)]);
  return step(services.length <= MAX_SERVICES ? services.map(({ name }) => name) : linked.keys(), true);
}
