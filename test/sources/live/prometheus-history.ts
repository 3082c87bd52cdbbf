import { MINUTE, SECOND } from "../../../src/domain/time.js";
import { AT, requestFor, sourcesFor, WINDOW } from "./requests.js";

export const ONSET = AT - 5 * MINUTE;
/** They go on past the present, so that a rate is still whole when a slow test reads it. */
export const scrapes = (valueAt, from = WINDOW.from - 10 * MINUTE, every = 30 * SECOND) =>
  Array.from({ length: (Date.now() + 3 * MINUTE - from) / every + 1 }, (_, index) => [
    from + index * every,
    valueAt(from + index * every),
  ]);
export const gauge = (before, after = before) => scrapes((time) => (time < ONSET ? before : after));
export const counter = (before, after = before) =>
  scrapes((time) => 1e6 + ((time - ONSET) / SECOND) * (time < ONSET ? before : after));

/** Gives `metricsWith` for a server that `start` starts. */
export const metricsOn =
  (start) =>
  async (history, env = {}, more = {}) => {
    const url = await start({ history, ...more });
    const sources = await sourcesFor({ AGENT_PROMETHEUS_URL: url, ...env });
    return {
      url,
      sources,
      read: (name, more) => sources.metrics[0].read(requestFor(name, more)),
      find: (origin) => sources.finders[0].find(requestFor("any", { origin })),
    };
  };

/** Of the service's series, or of those of one replica. */
export const firstAndLast = ({ items }, replica) =>
  Object.fromEntries(
    items
      .filter(({ instance }) => instance === replica)
      .map(({ commonName, values }) => [commonName, [values[0], values.at(-1)].map((v) => Number(v.toFixed(3)))]),
  );
