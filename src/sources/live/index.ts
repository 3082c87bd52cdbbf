import type { Config } from "../../config/config.js";
import type { Sources } from "../ports.js";
import type { Probe } from "./probe.js";

export type { Probe } from "./probe.js";

export interface LiveSources extends Pick<Sources, "logs" | "metrics" | "changes" | "events"> {
  probes: Probe[];
}

/**
 * The sources that the settings ask for; the others are not even loaded. Nothing is contacted until a read or a probe.
 * Throws a `DataError` if the file of queries is wrong.
 */
export async function liveSources(config: Config): Promise<LiveSources> {
  const { AGENT_PROMETHEUS_URL: prometheus, AGENT_LOKI_URL: loki } = config;
  const kubernetes = config.AGENT_KUBECONFIG ?? config.AGENT_KUBERNETES_URL;
  const parts: Partial<LiveSources>[] = [
    prometheus ? await (await import("./prometheus/index.js")).prometheusSources(prometheus, config) : {},
    loki ? (await import("./loki/index.js")).lokiSources(loki, config) : {},
    kubernetes ? (await import("./kubernetes/index.js")).kubernetesSources(config) : {},
  ];
  return {
    logs: parts.flatMap((part) => part.logs ?? []),
    metrics: parts.flatMap((part) => part.metrics ?? []),
    changes: parts.flatMap((part) => part.changes ?? []),
    events: parts.flatMap((part) => part.events ?? []),
    probes: parts.flatMap((part) => part.probes ?? []),
  };
}
