import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { ALERTMANAGER, startAlertmanager } from "../support/alertmanager.js";
import { standIn, unusedPort } from "../support/loopback.js";
import { eventually, findProgram, startService } from "../support/processes.js";
import { PROMETHEUS, startPrometheus } from "../support/prometheus.js";
import { scratchFolder } from "../support/scratch.js";
import { environmentOf } from "./pod.js";

export const CAN_INSTALL = findProgram("helm") && PROMETHEUS && ALERTMANAGER;

const GROUP = "monitoring.coreos.com";
const OPERATOR_KINDS = {
  Prometheus: ["v1", "prometheuses"],
  Alertmanager: ["v1", "alertmanagers"],
  ServiceMonitor: ["v1", "servicemonitors"],
  PrometheusRule: ["v1", "prometheusrules"],
  AlertmanagerConfig: ["v1alpha1", "alertmanagerconfigs"],
};

function pathOf(kind, namespace) {
  const [version, plural] = OPERATOR_KINDS[kind];
  return `/apis/${GROUP}/${version}${namespace ? `/namespaces/${namespace}` : ""}/${plural}`;
}

const baseConfig = (config) => ({ stringData: { "alertmanager.yaml": JSON.stringify(config) } });

/** The operator's kinds, with no schemas, and the objects of kube-prometheus-stack that the chart looks at. */
async function addStack({ api, create, shell }) {
  await Promise.all(
    Object.entries(OPERATOR_KINDS).map(async ([kind, [name, plural]]) => {
      const schema = { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } };
      const versions = [{ name, served: true, storage: true, schema }];
      await api("POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", {
        metadata: { name: `${plural}.${GROUP}` },
        spec: { group: GROUP, scope: "Namespaced", names: { kind, plural }, versions },
      });
    }),
  );
  // Helm asks the same list of kinds, which lags behind their definitions.
  await eventually(async () => {
    const listed = (await shell(`kubectl api-resources --api-group=${GROUP} -o name`)).split("\n");
    return Object.values(OPERATOR_KINDS).every(([, plural]) => listed.includes(`${plural}.${GROUP}`));
  });
  const restricted = { "pod-security.kubernetes.io/enforce": "restricted" };
  await create(
    [{ name: "obs" }, { name: "triage", labels: restricted }].map((metadata) => ({ kind: "Namespace", metadata })),
  );
  const selector = { matchLabels: { release: "kps" } };
  const specs = {
    Prometheus: { routePrefix: "/", serviceMonitorSelector: selector, ruleSelector: selector },
    Alertmanager: { alertmanagerConfigSelector: {}, alertmanagerConfigNamespaceSelector: {} },
  };
  const metadata = (name) => ({ name, namespace: "obs" });
  for (const [kind, spec] of Object.entries(specs)) {
    const object = { apiVersion: `${GROUP}/v1`, kind, metadata: metadata(`kps-${kind.toLowerCase()}`), spec };
    await api("POST", pathOf(kind, "obs"), object);
  }
  await create({ kind: "Service", metadata: metadata("kps-prometheus"), spec: { ports: [{ port: 9090 }] } });
}

/** Stands in for the operator: each AlertmanagerConfig becomes a first route that goes on, by default for its own namespace. */
function alertmanagerConfig(configs, secrets, url) {
  const routes = configs.map(({ metadata: { namespace }, spec: { route } }) => ({
    receiver: namespace,
    continue: true,
    group_by: route.groupBy,
    group_wait: "0s",
    matchers: [
      ...route.matchers.map(({ name, matchType, value }) => `${name}${matchType}"${value}"`),
      `namespace="${namespace}"`,
    ],
  }));
  const receivers = configs.map(({ metadata: { namespace }, spec }) => {
    const [hook] = spec.receivers[0].webhookConfigs;
    const { name, key } = hook.httpConfig.authorization.credentials;
    const { data } = secrets.find(({ metadata }) => metadata.namespace === namespace && metadata.name === name);
    const http_config = { authorization: { credentials: atob(data[key]) } };
    return {
      name: namespace,
      webhook_configs: [{ url: hook.url.replace("http://triage.triage.svc:8080", url), http_config }],
    };
  });
  return { route: { receiver: "null", routes }, receivers: [{ name: "null" }, ...receivers] };
}

/**
 * Installs the chart with real Helm, and runs the service as its pod would, until an alert on the broken Service
 * shop/orders has gone through a real Prometheus and Alertmanager to Slack. Then upgrades it.
 */
export async function expectChartToWork(plane) {
  const { api, create, list, patch, shell } = plane;
  const all = async (kind) => (await api("GET", pathOf(kind))).items;
  const ours = async (kind) => (await list(kind)).filter(({ metadata }) => metadata.namespace === "triage");
  const helm = (flags = "") => shell(`helm upgrade --install triage deploy/chart -n triage ${flags}`);
  const admitted = (component) =>
    eventually(async () =>
      (await ours("Pod")).find(({ metadata }) => metadata.labels["app.kubernetes.io/component"] === component),
    );
  await addStack(plane);

  const base = { name: "alertmanager-kps-alertmanager", namespace: "obs" };
  const paging = {
    route: { receiver: "pager" },
    receivers: [{ name: "pager", pagerduty_configs: [{ routing_key: "k" }] }],
  };
  await create({ kind: "Secret", metadata: base, ...baseConfig(paging) });
  await expect(helm()).rejects.toThrow('default receiver "pager" would no longer get the alerts');
  await patch("Secret", base, baseConfig({ ...paging, route: { receiver: "pager", routes: [{ receiver: "pager" }] } }));

  const posts = [];
  const slack = await standIn(({ body }, response) => response.end(`${posts.push(body) && "ok"}`));
  const notes = await helm(`--set slack.webhookUrl=${slack}`);
  const { spec: pod } = await admitted("serve");
  const env = environmentOf(pod, await ours("Secret"));
  expect(env.AGENT_PROMETHEUS_URL).toBe("http://kps-prometheus.obs.svc:9090");
  const [[monitor], [rule]] = [await all("ServiceMonitor"), await all("PrometheusRule")];
  for (const { metadata } of [monitor, rule]) expect(metadata.labels.release).toBe("kps");
  expect(await ours("Service")).toMatchObject([
    {
      metadata: { labels: monitor.spec.selector.matchLabels },
      spec: { ports: [{ name: monitor.spec.endpoints[0].port }] },
    },
  ]);

  const port = await unusedPort();
  const alertmanager = await startAlertmanager(
    alertmanagerConfig(await all("AlertmanagerConfig"), await list("Secret"), `http://127.0.0.1:${port}`),
  );
  const targets = (...addresses) => [{ static_configs: [{ targets: addresses }] }];
  const prometheus = await startPrometheus({
    config: {
      global: { scrape_interval: "1s", evaluation_interval: "1s" },
      alerting: { alertmanagers: targets(new URL(alertmanager).host) },
      scrape_configs: [{ job_name: "triage", ...targets(`127.0.0.1:${port}`)[0] }],
    },
    rules: [
      ...rule.spec.groups[0].rules,
      // It fires once the service has been scraped, and so is there to be told.
      { alert: "Unwell", expr: "sum(agentops_triage_queue_depth)", labels: { namespace: "shop", service: "web" } },
    ],
  });
  // In place of the pod's mounts and the cluster's DNS. The token is that of the chart's own service account.
  const kubeconfig = JSON.parse(readFileSync(plane.kubeconfig, "utf8"));
  kubeconfig.users[0].user.token = (await shell(`kubectl -n triage create token ${pod.serviceAccountName}`)).trim();
  const folder = scratchFolder();
  writeFileSync(join(folder, "kubeconfig"), JSON.stringify(kubeconfig));
  const here = {
    AGENT_HOST: "127.0.0.1",
    AGENT_PORT: `${port}`,
    AGENT_STATE_DIR: folder,
    AGENT_PROMETHEUS_URL: prometheus,
  };
  const service = await startService({ ...env, ...here, AGENT_KUBECONFIG: join(folder, "kubeconfig") });
  await expect.poll(() => posts.join(), { timeout: 90_000 }).toMatch(/Likely cause.*orders/);
  const token = await shell(/kubectl .* get secret .*/.exec(notes)[0]);
  const { runs } = (await service.get("/v1/runs", { authorization: `Bearer ${token}` })).json;
  expect(runs.at(-1).fault).toMatchObject({ name: "orders", kind: "routing" });
  await service.stop();

  await shell(/kubectl .* patch alertmanager .*/.exec(notes)[0]);
  expect(await helm("--set redis.enabled=true,replicas=2,ingress.host=triage.example")).toContain("of every namespace");
  expect((await all("AlertmanagerConfig")).map(({ metadata }) => metadata.namespace)).toEqual(["obs"]);
  const [worker] = await Promise.all(["worker", "redis"].map(admitted));
  expect(environmentOf(worker.spec, await ours("Secret")).AGENT_API_TOKENS).toBe(env.AGENT_API_TOKENS);

  await shell("helm uninstall triage -n triage");
  const claims = await ours("PersistentVolumeClaim");
  expect(claims.map(({ metadata }) => [metadata.name, metadata.deletionTimestamp])).toEqual([
    ["triage-redis", undefined],
    ["triage-state", undefined],
  ]);
}
