import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { DAY, MINUTE, SECOND, toTimestamp } from "../../../src/domain/time.js";
import { ALL_KINDS } from "../../../src/estate/cluster/objects.js";
import { addressesIn } from "../../../src/estate/cluster/settings.js";
import { scratchFolder } from "../../support/scratch.js";
import { metadata, startKubernetes } from "./kubernetes-stand-in.js";
import { AT, check, originOf, readLogs, requestFor, sourcesFor, WINDOW } from "./requests.js";

const LONG_AGO = AT - DAY;
const RUNNING = { name: "app", restartCount: 0, state: { running: {} } };
const ended = (reason, exitCode, time) => ({ terminated: { reason, exitCode, finishedAt: toTimestamp(time) } });
const CRASHING = {
  name: "app",
  restartCount: 7,
  state: { waiting: { reason: "CrashLoopBackOff", message: "back-off 5m0s" } },
  lastState: ended("OOMKilled", 137, AT - MINUTE),
};

const pod = (name, container = RUNNING, status = {}, more = {}) => ({
  metadata: metadata(name, LONG_AGO, ["ReplicaSet", name.replace(/-\w+$/, "")], more),
  spec: { containers: [{ name: "app" }] },
  status: { phase: "Running", containerStatuses: [container], ...status },
});

async function clusterWith(objects, env = {}) {
  const { url, requests } = await startKubernetes(objects);
  const sources = await sourcesFor({ AGENT_KUBERNETES_URL: url, ...env });
  return {
    url,
    sources,
    requests,
    objects: (more, namespaces = ["shop"]) => sources.clusters[0].read(requestFor("api", more), namespaces),
    /** The pods that a service is taken to have, by the logs that are asked for. */
    async podsOf(name, more) {
      const from = requests.length;
      const { state } = await readLogs(sources.logs[0], requestFor(name, more));
      const asked = requests.slice(from).flatMap(({ url }) => /namespaces\/(.*)\/log$/.exec(url.pathname)?.[1] ?? []);
      return { state, pods: [...new Set(asked)].map((path) => path.replace("/pods", "")) };
    },
    changes: (name, more) => sources.changes[0].read(requestFor(name, more)),
    logs: (name, more) => readLogs(sources.logs[0], requestFor(name, more)),
  };
}

test("finds a service by label, or by a container's name within the alert's own workload", async () => {
  const { podsOf } = await clusterWith({
    pods: [pod("prod-cart-7d9f8-bbbbb", CRASHING, {}, { labels: { app: "cart" } }), pod("mail-7d9f8-ccccc", CRASHING)],
  });
  expect((await podsOf("cart")).pods).toEqual(["shop/prod-cart-7d9f8-bbbbb"]);
  const origin = originOf("app", { labels: { pod: "mail-7d9f8-ccccc" } });
  expect((await podsOf("app", { origin })).pods).toEqual(["shop/mail-7d9f8-ccccc"]);
  expect((await podsOf("billing")).state).toMatchObject({ status: "empty", detail: 'no pod of "billing" in "shop"' });
});

test("a container's name that several workloads use is none of them", async () => {
  const { podsOf } = await clusterWith({ pods: [pod("cart-7d9f8-bbbbb"), pod("mail-7d9f8-ccccc")] });
  expect(await podsOf("app")).toMatchObject({
    pods: [],
    state: { detail: expect.stringContaining('"cart" and "mail"') },
  });
});

test("an alert with no namespace is not answered from another stage's, and is told of a mixture", async () => {
  const { podsOf } = await clusterWith({
    pods: ["shop", "shop-staging"].map((namespace) => pod("api-7d9f8-bbbbb", RUNNING, {}, { namespace })),
    logs: { "api-7d9f8-bbbbb/app": [] },
  });
  const read = (labels) => podsOf("api", { origin: originOf("api", { namespace: null, labels }) });
  expect((await read({ env: "production" })).pods).toEqual(["shop/api-7d9f8-bbbbb"]);
  expect((await read({})).state.detail).toBe('its pods mix the namespaces "shop" and "shop-staging"');
});

test("gives rollouts, restarts and rollbacks as changes", async () => {
  const spec = (image, annotations) => ({
    template: { metadata: { annotations }, spec: { containers: [{ name: "app", image }] } },
  });
  const replicaSet = (name, revision, created, ...template) => ({
    metadata: metadata(name, created, ["Deployment", name.split("-")[0]], {
      annotations: { "deployment.kubernetes.io/revision": `${revision}` },
    }),
    spec: spec(...template),
  });
  const written = (time, replicas, { metadata, spec }) => ({
    metadata: { ...metadata, managedFields: [{ time: toTimestamp(time) }] },
    spec: { ...spec, replicas },
  });
  const { changes } = await clusterWith({
    // It outlived the rollout that was rolled back.
    pods: [pod("api-bbbbb-x2x4q")],
    replicasets: [
      written(AT + 5 * MINUTE, 3, replicaSet("api-bbbbb", 11, LONG_AGO, "api:1")),
      replicaSet("api-ccccc", 8, LONG_AGO + MINUTE, "api:2"),
      replicaSet("api-ddddd", 9, AT - 9 * MINUTE, "api:3"),
      written(
        AT + MINUTE,
        0,
        replicaSet("api-fffff", 10, AT - MINUTE, "api:3", { "kubectl.kubernetes.io/restartedAt": "now" }),
      ),
      replicaSet("mail-ggggg", 1, AT, "mail:1"),
    ],
    controllerrevisions: [
      { metadata: metadata("db-1", AT, ["StatefulSet", "db"]), revision: 1, data: { spec: spec("postgres:17") } },
      { metadata: metadata("vm-1", AT, ["VirtualMachine", "vm"]), revision: 1, data: { spec: { disks: [] } } },
    ],
  });
  const { state, items } = await changes("api");
  expect(state).toEqual({ name: "kubernetes-rollouts/api", status: "ok" });
  expect(items.map(({ at, kind, summary }) => [Date.parse(at), kind, summary])).toEqual([
    [AT + MINUTE, "rollback", "Deployment shop/api rolled back, as revision 11: image api:1, was api:3"],
    [AT - MINUTE, "deploy", "Deployment shop/api rolled out revision 10: restarted"],
    [AT - 9 * MINUTE, "deploy", "Deployment shop/api rolled out revision 9: image api:3, was api:2"],
  ]);
  expect((await changes("db")).items).toMatchObject([
    { summary: "StatefulSet shop/db rolled out revision 1: image postgres:17" },
  ]);
});

test.each([
  ["rollout.argoproj.io/revision", "revision 10"],
  ["another.example/revision", "a revision"],
])("a rollout that is numbered in %s is no rollback", async (annotation, which) => {
  // A list is in the order of its names, so the newer comes first.
  const replicasets = [
    ["api-bbbbb", 10, AT],
    ["api-ccccc", 9, LONG_AGO],
  ].map(([name, number, created]) => ({
    metadata: metadata(name, created, ["Rollout", "api"], {
      annotations: { [annotation]: `${number}` },
      managedFields: [{ time: toTimestamp(AT) }],
    }),
    spec: { selector: {}, template: { spec: { containers: [{ name: "app", image: `api:${number}` }] } } },
  }));
  const { changes } = await clusterWith({ replicasets });
  expect((await changes("api")).items).toMatchObject([
    { kind: "deploy", summary: `Rollout shop/api rolled out ${which}: image api:10, was api:9` },
  ]);
});

describe("the services of a cluster", () => {
  const running = (path, image, env = {}, args = []) => {
    const [namespace, name] = path.split("/");
    const containers = [
      { name: "istio-proxy", image: "envoy" },
      { name, image, args, env: Object.entries(env).map(([name, value]) => ({ name, value })) },
    ];
    return { ...pod(`${name}-7d9f8-bbbbb`, RUNNING, {}, { namespace, labels: { part: name } }), spec: { containers } };
  };
  const objects = {
    pods: [
      running("shop/web", "shop/web:1", {
        CART_HOST: "cart",
        DB_NAME: "mail",
        CORS_ORIGIN: "http://mail",
        PAY: "https://pay.bank/v1",
        CARDS: "https://cards.com",
        OTLP: "http://otel-collector:4317",
      }),
      running("shop/cart", "shop/cart:1", { DATABASE_URL: "postgres://mail:hunter2@orders-db:5432/mail" }, [
        "--cache",
        "cache-0.cache.shop.svc:6379",
      ]),
      running("shop/pg-main", "registry.example:5000/bitnami/postgresql:17@sha256:0"),
      running("shop/cache", "redis:7"),
      running("shop/mail", "shop/redis-mailer"),
      running("shop/redis-exporter", "oliver006/redis_exporter", { REDIS_ADDR: "cache:6379" }),
      running("shop/otel-collector", "otel/opentelemetry-collector"),
      running("bank/pay", "pay", { BROKERS: "bus:9092,gone:9092" }),
      running("bank/bus", "confluentinc/cp-kafka"),
      running("bank/audit", "audit"),
      running("staging/web", "shop/web:2"),
    ],
    services: [{ metadata: metadata("orders-db", LONG_AGO), spec: { selector: { part: "pg-main" } } }],
  };
  async function found(more, env, origin = originOf("web")) {
    const { sources } = await clusterWith({ ...objects, ...more }, env);
    const reading = await sources.finders[0].find(requestFor("web", { origin }));
    const path = ({ namespace, name }) => `${namespace}/${name}`;
    return (
      reading && {
        state: reading.state,
        ...Object.fromEntries(
          reading.items.map((service) => [path(service), [service.kind, ...service.calls.map(path)]]),
        ),
      }
    );
  }

  test("are its workloads, which call the hosts in their settings", async () => {
    expect(await found()).toEqual({
      state: { name: "kubernetes-services", status: "ok" },
      "shop/web": [null, "shop/cart", "bank/pay"],
      "shop/cart": [null, "shop/pg-main", "shop/cache"],
      "shop/pg-main": ["postgres"],
      "shop/cache": ["redis"],
      "shop/mail": [null],
      "bank/pay": [null, "bank/bus"],
      "bank/bus": ["kafka"],
    });
  });

  test("are found with a role that may not list Services", async () => {
    expect(await found({ forbidden: ["services"] })).toMatchObject({
      state: { status: "ok" },
      "shop/cart": [null, "shop/cache"],
    });
  });

  test("are found with a role for two namespaces", async () => {
    expect(await found({ allowedIn: ["shop", "bank"] })).toEqual(await found());
  });

  test("are not offered for another cluster's alert", async () => {
    expect(await found({}, { AGENT_KUBERNETES_CLUSTER: "eu" }, originOf("web", { cluster: "us" }))).toBeNull();
  });

  test("are never named by a URL's user, password or path", () => {
    const word = fc.stringMatching(/^[a-z][a-z0-9:]{0,12}$/);
    const onlyHost = (user, password, path) =>
      expect(addressesIn([{ name: "DB_URL", value: `pg://${user}:${password}@db:5432/${path}` }], [])).toEqual([
        { setting: "DB_URL", host: "db", port: 5432, isPlain: true },
      ]);
    fc.assert(
      fc.property(word, word, word, (...words) => void onlyHost(...words)),
      { seed: 1, numRuns: 200 },
    );
  });
});

test("reads current and previous logs, the crash first and once", async () => {
  const { logs } = await clusterWith({
    pods: [pod("api-7d9f8-bbbbb"), pod("api-7d9f8-ccccc", CRASHING)],
    logs: {
      "api-7d9f8-bbbbb/app": [
        [LONG_AGO, "INFO old"],
        [AT, "INFO served"],
      ],
      "api-7d9f8-ccccc/app/previous": [
        [AT - MINUTE, "FATAL out of memory"],
        [AT - MINUTE, "\tat Heap.grow(Heap.java:1)"],
      ],
    },
  });
  const { state, entries } = await logs("api");
  expect(state).toEqual({ name: "kubernetes-logs/api", status: "ok" });
  expect(entries).toMatchObject([
    { time: AT - MINUTE, level: "fatal", raw: "FATAL out of memory\n\tat Heap.grow(Heap.java:1)" },
    { time: AT, raw: "INFO served", instance: "api-7d9f8-bbbbb" },
  ]);
});

test.each([
  [3000, "ok"],
  [39_000, "truncated"],
])("a log of %i lines is read at its start, at the alert and at its end, as %s", async (count, status) => {
  const lines = Array.from({ length: count }, (_, i) => [
    WINDOW.from + (i * 130 * MINUTE) / count,
    `INFO ${"x".repeat(99)} ${i}.`,
  ]);
  const { logs } = await clusterWith({ pods: [pod("api-7d9f8-bbbbb")], logs: { "api-7d9f8-bbbbb/app": lines } });
  const { state, entries } = await logs("api");
  const read = new Set(entries.map(({ raw }) => raw));
  expect(state.status).toBe(status);
  expect(read.size).toBe(entries.length);
  expect(read.size === count).toBe(status === "ok");
  expect([...read].every((raw) => raw.endsWith("."))).toBe(true);
  for (const [, text] of [lines[0], lines.find(([time]) => time >= AT), lines.at(-1)]) expect(read).toContain(text);
});

describe("a log that the kubelet cuts", () => {
  const read = async (lines, startedAt = LONG_AGO) => {
    const running = { ...RUNNING, state: { running: { startedAt: toTimestamp(startedAt) } } };
    const pods = [pod("api-7d9f8-bbbbb", running), pod("api-7d9f8-ccccc", running)];
    const logs = { "api-7d9f8-bbbbb/app": lines, "api-7d9f8-ccccc/app": [[startedAt, "INFO started"]] };
    return (await clusterWith({ pods, logs })).logs("api");
  };
  const served = (count, from) => Array.from({ length: count }, (_, i) => [from + i * 100, `INFO served ${i}`]);

  test.each([1500, 1998])("is read whole though %i lines follow one that counts as three", async (count) => {
    const lines = [
      [AT - MINUTE, "ERROR the cause"],
      ...served(600, AT - MINUTE + 1),
      [AT + 1, `INFO ${"long ".repeat(8000)}line`],
      ...served(count, AT + 2),
    ];
    const { state, entries } = await read([[LONG_AGO, "INFO started"], ...lines]);
    expect(state).toEqual({ name: "kubernetes-logs/api", status: "ok" });
    expect(entries.map(({ raw }) => raw)).toEqual(lines.map(([, text]) => text));
  });

  test.each([
    ["after the alert", served(5, AT + MINUTE), LONG_AGO, "truncated"],
    ["soon after a start in the window", served(5, AT), AT - 10 * MINUTE, "truncated"],
    ["before the window", [[WINDOW.from - 10 * MINUTE, "INFO old"], ...served(5, AT)], LONG_AGO, "ok"],
    ["never", served(5, AT), AT - 5 * SECOND, "ok"],
  ])("when it was rotated %s", async (_, lines, startedAt, status) => {
    const { state } = await read(lines, startedAt);
    expect(state.status).toBe(status);
    if (status !== "ok") expect(state.detail).toContain(`api-7d9f8-bbbbb begins only at ${toTimestamp(lines[0][0])}`);
  });
});

test("asks no log of a pod whose node has stopped answering", async () => {
  const lost = pod(
    "api-7d9f8-bbbbb",
    { ...RUNNING, ready: true },
    { conditions: [{ type: "Ready", status: "False" }] },
  );
  expect(await (await clusterWith({ pods: [lost] })).podsOf("api")).toMatchObject({
    pods: [],
    state: { status: "truncated" },
  });
});

test("says when a log was cleaned up, or there are too many", async () => {
  const pods = Array.from({ length: 9 }, (_, i) => pod(`api-7d9f8-${i}`));
  const logs = Object.fromEntries(pods.map(({ metadata }) => [`${metadata.name}/app`, [[AT, "INFO served"]]]));
  logs["api-7d9f8-0/app"] = "unable to retrieve container logs for containerd://1f";
  const { state, entries } = await (await clusterWith({ pods, logs })).logs("api");
  expect(state.detail).toBe("8 of 9 container logs read; the log of api-7d9f8-0 is gone");
  expect(entries).toHaveLength(7);
});

test("the runs of a storm, in any namespace, share one paged list of each kind", async () => {
  const { objects, changes, requests } = await clusterWith({
    pods: Array.from({ length: 600 }, (_, i) => pod(`s${i}-7d9f8-bbbbb`, RUNNING, {}, { namespace: `team-${i % 5}` })),
  });
  for (let i = 0; i < 50; i++) {
    const more = {
      run: { service: `s${i}`, began: Date.now() },
      origin: originOf(`s${i}`, { namespace: `team-${i % 5}` }),
    };
    const [{ state, cluster }] = await Promise.all([objects(more, [more.origin.namespace]), changes(`s${i}`, more)]);
    expect([state.status, cluster.all("Pod").length]).toEqual(["ok", 600]);
  }
  expect(requests).toHaveLength(ALL_KINDS.length + 2);
});

test("past the limit it says what was left out, and lists the alert's namespace by itself", async () => {
  const { objects } = await clusterWith({
    services: Array.from({ length: 10_001 }, (_, i) => ({
      metadata: { name: `s${i}`, namespace: i < 10_000 ? "big" : "shop" },
    })),
  });
  const all = await objects({}, []);
  expect(all.state).toMatchObject({ status: "truncated", detail: "only the first 10,000 services were listed" });
  expect(all.cluster.isWhole("Service", "shop")).toBe(false);
  expect((await objects()).cluster.all("Service")).toHaveLength(1);
});

test("a missing permission or a misshapen object costs only itself, and the probe names the role", async () => {
  const pods = [pod("api-7d9f8-bbbbb", CRASHING), { metadata: {} }];
  const { objects, sources } = await clusterWith({ pods, forbidden: ["events", "nodes"] });
  const { state, cluster } = await objects();
  expect(state).toMatchObject({ status: "truncated", detail: "the role may not list events, nodes" });
  expect((await objects({}, [])).state.detail).toContain("1 of the pods could not be read");
  expect(cluster.all("Pod")).toHaveLength(1);
  expect(await check(sources)).toMatchObject({ ok: false, cure: expect.stringContaining("role.yaml") });
});

test("with a role for one namespace it looks in the default one, and never at a namespace that is no name", async () => {
  const env = { AGENT_KUBERNETES_NAMESPACE: "shop", AGENT_KUBERNETES_CLUSTER: "eu" };
  const { objects, podsOf, sources, requests } = await clusterWith(
    { pods: [pod("api-7d9f8-bbbbb")], logs: { "api-7d9f8-bbbbb/app": [] }, allowedIn: ["shop"] },
    env,
  );
  expect(await objects({ origin: originOf("api", { cluster: "us" }) })).toBeNull();
  expect(requests).toEqual([]);
  await objects({}, [".."]);
  expect(requests).toHaveLength(ALL_KINDS.length);
  expect((await podsOf("api", { origin: null })).pods).toEqual(["shop/api-7d9f8-bbbbb"]);
  expect(await check(sources)).toMatchObject({ ok: true });
});

test("leaves container logs to Loki unless asked", async () => {
  const { url } = await startKubernetes({});
  const kinds = async (env) =>
    (await sourcesFor({ AGENT_KUBERNETES_URL: url, AGENT_LOKI_URL: url, ...env })).logs.map(({ kind }) => kind);
  expect(await kinds({})).toEqual(["loki"]);
  expect(await kinds({ AGENT_KUBERNETES_LOGS: "true" })).toEqual(["loki", "kubernetes-logs"]);
});

test("uses a kubeconfig only when it is named, and quotes nothing of a broken one", async () => {
  const { url, requests } = await startKubernetes({});
  const folder = scratchFolder({
    broken: "users: [token: hunter2",
    config: {
      clusters: [{ name: "c", cluster: { server: url, "insecure-skip-tls-verify": true } }],
      users: [{ name: "u", user: { token: "from-the-file" } }],
      contexts: [{ name: "prod", context: { cluster: "c", user: "u" } }],
    },
  });
  onTestFinished(() => vi.unstubAllEnvs());
  vi.stubEnv("KUBECONFIG", join(folder, "config")).stubEnv("KUBERNETES_SERVICE_HOST", "");
  expect(Object.values(await sourcesFor({ KUBECONFIG: process.env.KUBECONFIG })).flat()).toEqual([]);

  const detail = async (file, env) => (await check(await sourcesFor({ AGENT_KUBECONFIG: file, ...env }))).detail;
  expect(await detail(join(folder, "config"), { AGENT_KUBERNETES_CONTEXT: "prod" })).toBe(
    "it shows 0 pods and the other objects",
  );
  expect(requests[0].headers.authorization).toBe("Bearer from-the-file");
  expect(await detail(join(folder, "config"), { AGENT_KUBERNETES_CONTEXT: "dev" })).toBe(
    'the kubeconfig has no context "dev"',
  );
  expect(await detail(join(folder, "broken"))).toBe("the file in AGENT_KUBECONFIG cannot be read as a kubeconfig");
  expect(await detail("in-cluster")).toBe("AGENT_KUBECONFIG is in-cluster, but this is not a pod");
});
