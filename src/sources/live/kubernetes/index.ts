import type { Config } from "../../../config/config.js";
import { plural } from "../../../domain/text.js";
import { SECOND, windowAround } from "../../../domain/time.js";
import { ALL_KINDS, isClusterWide } from "../../../estate/cluster/objects.js";
import { homeClusterOf, placeOfAlert } from "../../../estate/place.js";
import { beginRead, clusterSources } from "../../cluster/index.js";
import type { Lister } from "../../cluster/scope.js";
import type { LogSource } from "../../ports.js";
import { type LiveSources, type ProbeResult, probe, readReport, targetOf } from "../source.js";
import { giveEntries } from "../stored-entries.js";
import { apiLister, connector, kubernetesClient } from "./client.js";
import { chooseLogs, logPath, readContainerLog } from "./container-logs.js";
import { clusterCheck } from "./identity.js";

const SETTINGS = {
  address: "AGENT_KUBERNETES_URL (or the kubeconfig's server)",
  access:
    "Check AGENT_KUBECONFIG or AGENT_KUBERNETES_TOKEN, and grant its user the role in deploy/chart/role.yaml. With a role for one namespace, set AGENT_KUBERNETES_NAMESPACE.",
};

export function kubernetesSources(config: Config): Partial<LiveSources> {
  const timeoutMs = config.AGENT_TOOL_TIMEOUT_S * SECOND;
  const connect = connector(config);
  const client = kubernetesClient(connect, timeoutMs);
  const listHere = apiLister(client, timeoutMs);
  const home = homeClusterOf(config);
  const isAlertsCluster = clusterCheck(home, connect, listHere);
  const list: Lister = async (request, report, ...scope) =>
    (await isAlertsCluster(request, report)) ? listHere(request, report, ...scope) : null;
  // A log store holds the same lines, which would be counted twice.
  const readsLogs = config.AGENT_KUBERNETES_LOGS ?? !(config.AGENT_LOKI_URL || config.AGENT_OPENSEARCH_URL);

  const logs: LogSource = {
    kind: "kubernetes-logs",
    keyOf(request) {
      const { origin } = request;
      const { service, namespace, own } = targetOf(request);
      return JSON.stringify([service, namespace, placeOfAlert(origin), home.matchOf(origin), own?.labels]);
    },
    async read(request, onEntry) {
      const read = await beginRead(logs.kind, list, ["Pod"], request, config);
      if (!read) return null;
      const { workloads, report } = read;
      const { window } = read.target;
      const timeZone = request.service.time_zone ?? config.AGENT_LOG_TIME_ZONE ?? "UTC";
      let count = 0;
      for (const log of chooseLogs(
        workloads.flatMap(({ pods }) => pods),
        window,
        report,
      )) {
        const lines = await report.attempt(() => readContainerLog(client, log, window, report, request.signal));
        count += lines?.length ?? 0;
        const place = `kubectl logs -n ${log.namespace} ${log.name} -c ${log.container}${log.previous ? " --previous" : ""}`;
        await giveEntries(lines ?? [], timeZone, (entry) =>
          onEntry(Object.assign(entry, { place, instance: log.name })),
        );
      }
      return read.state(count);
    },
  };

  async function check(signal: AbortSignal): Promise<ProbeResult> {
    const namespace = config.AGENT_KUBERNETES_NAMESPACE;
    // By itself first, so that its trouble is thrown with its kind.
    await client(
      namespace ? `/api/v1/namespaces/${encodeURIComponent(namespace)}/pods` : "/api/v1/pods",
      { limit: 1 },
      signal,
    );
    const report = readReport("kubernetes", { service: null, signal });
    const kinds = ALL_KINDS.filter((kind) => !namespace || !isClusterWide(kind));
    const cluster = await listHere(
      { window: windowAround(Date.now()), origin: null, signal },
      report,
      kinds,
      namespace ? [namespace] : [],
    );
    const { detail } = report.state(1);
    if (detail) return { ok: false, detail, cure: SETTINGS.access };
    const pods = cluster.all("Pod");
    const running = pods.flatMap(({ metadata, status }) =>
      status.containerStatuses.flatMap(({ name, state }) => (state.running ? { path: logPath(metadata), name } : [])),
    );
    const [log] = readsLogs ? running : [];
    if (log) await client(log.path, { container: log.name, tailLines: 1 }, signal);
    return {
      ok: true,
      detail: `it shows ${plural(pods.length, "pod")}${log ? ", their logs" : ""} and the other objects`,
    };
  }

  return {
    ...clusterSources("kubernetes", list, () => true, config),
    logs: readsLogs ? [logs] : [],
    probes: [probe("kubernetes", SETTINGS, check)],
  };
}
