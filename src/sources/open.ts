import type { Config } from "../config/config.js";
import type { Store } from "../store/port.js";
import { folderCluster } from "./folder/cluster.js";
import { folderSources } from "./folder/index.js";
import { folderTraces } from "./folder/traces.js";
import type { LiveSources } from "./live/source.js";
import { type Catalog, type EvidenceSources, joinSources, type Sources } from "./ports.js";
import { incidentSource, withStore } from "./stored.js";

/**
 * The sources that the settings ask for; the others are not even loaded. Nothing is contacted until a read or a probe.
 * Throws a `DataError` if the file of queries is wrong.
 */
export async function liveSources(config: Config): Promise<LiveSources> {
  const { AGENT_PROMETHEUS_URL: prometheus, AGENT_LOKI_URL: loki, AGENT_OPENSEARCH_URL: search } = config;
  const jaeger = config.AGENT_TRACES_URL;
  const kubernetes = config.AGENT_KUBECONFIG ?? config.AGENT_KUBERNETES_URL;
  const parts: Partial<LiveSources>[] = [
    prometheus ? await (await import("./live/prometheus/index.js")).prometheusSources(prometheus, config) : {},
    loki ? (await import("./live/loki.js")).lokiSources(loki, config) : {},
    search ? (await import("./live/opensearch.js")).openSearchSources(search, config) : {},
    jaeger ? (await import("./live/jaeger.js")).jaegerSources(jaeger, config) : {},
    kubernetes ? (await import("./live/kubernetes/index.js")).kubernetesSources(config) : {},
  ];
  return { ...joinSources(parts), probes: parts.flatMap((part) => part.probes ?? []) };
}

const nothing = async () => [];
const NO_CATALOG: Catalog = {
  services: nothing,
  incidents: nothing,
  runbooks: nothing,
  actions: nothing,
  problems: nothing,
};

function dataFolder(config: Config): Partial<EvidenceSources> & { catalog: Catalog } {
  if (config.dataFolder === "none") return { catalog: NO_CATALOG };
  const { catalog, logs, metrics, changes } = folderSources(config);
  const files = { logs: [logs], metrics: [metrics], changes: [changes], traces: [folderTraces(config.AGENT_DATA_DIR)] };
  return { catalog, ...joinSources([files, folderCluster(config)]) };
}

/** The data folder, the live sources that the settings ask for and, if there is a store, what it holds. */
export async function openSources(config: Config, store: Store | null): Promise<Sources> {
  const folder = dataFolder(config);
  const sources: Sources = {
    catalog: folder.catalog,
    incidents: incidentSource(folder.catalog, null),
    ...joinSources([folder, await liveSources(config)]),
  };
  return store ? withStore(sources, store, config) : sources;
}
