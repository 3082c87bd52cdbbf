import type { Slug } from "../../domain/ids.js";
import type { ServiceEvidence } from "../collect.js";
import { groupBy, sum } from "../statistics.js";
import type { TracedEntry } from "./traces.js";

export interface Step extends TracedEntry {
  service: Slug;
}

const MAX_STEPS = 40_000;

/** The lines of each traced request, across services, in the order of their times. A large estate gives a sample. */
export function requestsOf(evidence: ServiceEvidence[]): Step[][] {
  const oneIn = Math.ceil(sum(evidence.map(({ logs }) => logs?.traced.length ?? 0)) / MAX_STEPS);
  const steps = evidence.flatMap(({ service, logs }) =>
    (logs?.traced ?? [])
      .filter(({ trace }) => trace % oneIn === 0)
      .map(({ trace, time, row }) => ({ trace, time, row, service: service.name })),
  );
  steps.sort((a, b) => a.time - b.time);
  return [...groupBy(steps, ({ trace }) => trace).values()];
}
