import type { Incident, Origin } from "../domain/incident.js";
import { bareService, type Service } from "../domain/service.js";
import type { Catalog } from "../sources/ports.js";

/** The catalog's services, and the incident's own, which is known whether or not anyone listed it. */
export async function knownServices(
  catalog: Catalog,
  run?: { incident: Incident; origin: Origin | null },
): Promise<Service[]> {
  const services = await catalog.services();
  if (!run || services.some((service) => service.name === run.incident.service)) return services;
  return [...services, bareService(run.incident.service, run.origin?.workload)];
}
