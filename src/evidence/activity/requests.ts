import type { Slug } from "../../domain/ids.js";
import type { ServiceEvidence } from "../collect.js";
import { groupBy } from "../statistics.js";
import type { TracedEntry } from "./traces.js";

export interface Step extends TracedEntry {
  service: Slug;
}

/** The lines of each traced request, across services, in the order of their times. */
export function requestsOf(evidence: ServiceEvidence[]): Step[][] {
  const steps = evidence.flatMap(
    ({ service, logs }) =>
      logs?.traced.map(({ trace, time, row }) => ({ trace, time, row, service: service.name })) ?? [],
  );
  steps.sort((a, b) => a.time - b.time);
  return [...groupBy(steps, ({ trace }) => trace).values()];
}
