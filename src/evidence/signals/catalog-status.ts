import type { Scene } from "../scene.js";
import type { Clue } from "./clue.js";

/** Someone marked the service down or degraded. That has no time, and may be stale or an effect. */
export const catalogStatus = ({ services }: Scene): Clue[] =>
  [...services.values()].flatMap(({ service: { name, status } }) =>
    status === "down" || status === "degraded"
      ? {
          signal: "catalog-status",
          suspect: name,
          witness: name,
          topic: `${name} status`,
          weight: status === "down" ? 0.75 : 0.2,
          contagious: true,
          time: null,
          kind: "status",
          source: "services",
          text: `${name} is marked ${status} in the service catalog`,
          summary: `it is marked ${status} in the service catalog`,
          chart: null,
        }
      : [],
  );
