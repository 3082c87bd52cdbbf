import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { MINUTE } from "../../../src/domain/time.js";
import { replyJson, standIn } from "../../support/loopback.js";
import { METRIC_SERVERS, PROMETHEUS, startPrometheus } from "../../support/prometheus.js";
import { scratchFolder } from "../../support/scratch.js";
import { counter, firstAndLast, gauge, metricsOn, scrapes } from "./prometheus-history.js";
import { check, originOf, requestFor, sourcesFor, WINDOW } from "./requests.js";

const withQueries = (queries) => ({ AGENT_PROMETHEUS_QUERIES: join(scratchFolder({ "q.json": queries }), "q.json") });
const alertFrom = (workload, labels, expression = null) => ({
  origin: originOf(workload, { alert_name: "Alert", cluster: labels.cluster ?? null, labels, expression }),
});
/** Restarts are those of the last five minutes, so their window must not move with the clock. */
const UNTIL_ALERT = { window: { ...WINDOW, to: WINDOW.at } };
const LATELY = WINDOW.at - 2 * MINUTE;
const since = (start, value) => scrapes(() => value, start);

describe.each(METRIC_SERVERS)("a real %s", (_, start) => {
  const metricsWith = metricsOn(start);

  test.each([
    ["with their own labels", (own) => own],
    [
      "behind its scrape's labels",
      (own, copy) =>
        `${own.replace(/\b(namespace|pod|container)=/g, "exported_$1=")},namespace="monitoring",pod="state-5c6d7f8b9-${copy}",container="state"`,
    ],
  ])("adds up the containers of one workload, from two kube-state-metrics %s", async (_, scraped) => {
    const history = {};
    function container(place, pod, name, { cpu = 1, used = 10, restarts = gauge(0) }) {
      const own = `${place},pod="${pod}",container="${name}"`;
      for (const path of ["cadvisor", "resource"]) {
        history[`container_cpu_usage_seconds_total{${own},job="kubelet",metrics_path="${path}"}`] = counter(cpu);
        history[`container_memory_working_set_bytes{${own},job="kubelet",metrics_path="${path}"}`] = gauge(10, used);
      }
      for (const copy of ["bbbbb", "ccccc"]) {
        const state = `${scraped(own, copy)},job="state",instance="${copy}"`;
        history[`kube_pod_container_status_restarts_total{${state}}`] = restarts;
        history[`kube_pod_container_resource_limits{${state},resource="memory"}`] = gauge(name === "server" ? 100 : 40);
      }
    }
    const here = 'namespace="shop",cluster="eu"';
    const twice = scrapes((time) => (time < LATELY ? 3 : 5));
    container(here, "cart-7d9f8b6c5d-x2x4q", "server", { used: 60, restarts: twice });
    container(here, "cart-7d9f8b6c5d-x2x4q", "proxy", { cpu: 0.5, used: 30 });
    container(here, "cart-7d9f8b6c5d-k8p2z", "server", { restarts: twice });
    // Restarts from before it was first scraped are not new.
    container(here, "cart-66f5c7b8d4-m4n5p", "server", { restarts: since(LATELY, 2) });
    // Nor is a count that starts again.
    container(here, "pay-7d9f8b6c5d-x2x4q", "server", {
      cpu: 0.25,
      restarts: scrapes((time) => (time < LATELY ? 7 : 0)),
    });
    container('namespace="demo",cluster="eu"', "cart-7d9f8b6c5d-x2x4q", "server", { cpu: 50, used: 99 });
    container('namespace="shop",cluster="us"', "cart-7d9f8b6c5d-x2x4q", "server", { cpu: 50, used: 99 });
    const { read } = await metricsWith(history);

    const cart = await read("cart", { ...alertFrom("cart", { cluster: "eu" }), ...UNTIL_ALERT });
    expect(cart.state.status).toBe("ok");
    expect(firstAndLast(cart)).toEqual({
      cpu_cores: [3.5, 3.5],
      memory_bytes: [10, 60],
      memory_used_ratio: [0.25, 0.75],
      restarts: [0, 4],
    });
    expect(firstAndLast(cart, "cart-7d9f8b6c5d-x2x4q")).toEqual({ memory_used_ratio: [0.25, 0.75] });
    expect(firstAndLast(cart, "cart-7d9f8b6c5d-k8p2z")).toEqual({ memory_used_ratio: [0.1, 0.1] });
    expect(firstAndLast(await read("pay", { ...alertFrom("cart", { cluster: "eu" }), ...UNTIL_ALERT }))).toEqual({
      cpu_cores: [0.25, 0.25],
      memory_bytes: [10, 10],
      memory_used_ratio: [0.1, 0.1],
      restarts: [0, 0],
    });
    expect((await read("state", { origin: null })).items).toEqual([]);
    expect((await read("cart", alertFrom("cart", { cluster: "ap" }))).items).toEqual([]);
  });

  test("finds the pods whose names Kubernetes had to cut", async () => {
    const names = [46, 47, 52, 56, 57].map((length) => `a${length}-`.padEnd(length, "e"));
    const pods = names.flatMap((name) => ["x2x4q", "k8p2z"].map((end) => `${name}-7d9f8b6c5d-`.slice(0, 58) + end));
    const { read } = await metricsWith(
      Object.fromEntries(
        pods.map((pod) => [`container_cpu_usage_seconds_total{pod="${pod}",container="app"}`, counter(1)]),
      ),
    );
    for (const name of names) expect(firstAndLast(await read(name)), name).toEqual({ cpu_cores: [2, 2] });
  });

  test("counts a process that started again, and not one that is new", async () => {
    const { read } = await metricsWith({
      'process_start_time_seconds{job="api",instance="a"}': scrapes((time) => (time < LATELY ? 100 : 200)),
      'process_start_time_seconds{job="api",instance="b"}': since(LATELY, 200),
    });
    expect(firstAndLast(await read("api", UNTIL_ALERT))).toEqual({ restarts: [0, 1] });
  });

  test("gives what a gateway passes on to the workload that it is about", async () => {
    const gateway = 'job="gateway",service="gateway",app="gateway",namespace="shop",pod="gateway-7d9f8b6c5d-x2x4q"';
    const { read, find } = await metricsWith({
      [`http_requests_total{${gateway},code="200"}`]: counter(1),
      [`http_requests_total{${gateway},code="500",exported_service="orders",exported_pod="orders-5c6d7f8b9-x2x4q"}`]:
        counter(1),
      [`http_requests_total{${gateway},code="500",exported_service="orders",exported_pod="orders-5c6d7f8b9-k8p2z"}`]:
        counter(1),
      [`http_requests_total{${gateway},code="500",exported_service="orders",exported_namespace="demo"}`]: counter(50),
      [`http_requests_total{${gateway},code="500",exported_pod="mail-0"}`]: counter(3),
      'http_requests_total{code="500",namespace="shop",service_name="tax"}': counter(4),
      'http_requests_total{code="500",namespace="edge",k8s_namespace_name="shop",service_name="tax"}': counter(1),
      'http_requests_total{code="500",namespace="edge",service_name="tax"}': counter(50),
    });
    const errors = async (name) => firstAndLast(await read(name)).errors_per_second[1];
    expect(await Promise.all(["gateway", "orders", "mail", "tax"].map(errors))).toEqual([0, 2, 3, 5]);
    const { items } = await find(originOf("gateway"));
    expect(items.map(({ name }) => name).sort()).toEqual(["gateway", "mail", "orders", "tax"]);
  });

  test("keeps the alert's expression and the user's queries to the alert's place", async () => {
    const { read } = await metricsWith(
      {
        'jobs{app="api",cluster="eu",namespace="shop",pod="api-0"}': gauge(1, 2),
        'jobs{app="api",cluster="eu",namespace="shop",pod="api-1"}': gauge(1, 3),
        'jobs{app="api",cluster="us",namespace="shop",pod="api-0"}': gauge(50),
        'heap{app="api",cluster="eu",namespace="shop"}': gauge(7),
        'heap{app="api",cluster="eu",namespace="demo"}': gauge(50),
        'heap{app="api",cluster="us",namespace="shop"}': gauge(50),
        'routed{app="api",namespace="edge"}': gauge(8),
      },
      withQueries({ heap: 'heap{app="{service}"}', routed: 'routed{namespace="edge",app="{service}"}' }),
    );
    const labels = { cluster: "eu", namespace: "shop", pod: "api-1", team: "a" };
    expect(firstAndLast(await read("api", alertFrom("api", labels, "sum(jobs) > 4")))).toEqual({
      "Alert: sum(jobs)": [2, 5],
      heap: [7, 7],
      routed: [8, 8],
    });
    expect(firstAndLast(await read("api", alertFrom("api", labels, "jobs > 2")))["Alert: jobs"]).toEqual([1, 3]);
    expect(await read("api", alertFrom("api", { cluster: "ap" }, "sum(jobs) > 4"))).toMatchObject({
      items: [{ name: "routed" }],
      state: { status: "truncated", detail: expect.stringContaining("heap: all its series are from another place") },
    });
  });

  test("is sent no query that VictoriaMetrics or Google would refuse, however long the names", async () => {
    const long = (letter) => letter.repeat(250);
    const [namespace, cluster] = [long("n"), long("c")];
    const names = ["a", "b", "d"].map(long);
    const recently = (rate) => counter(rate).slice(-30);
    const history = {};
    for (const name of names) {
      const labels = `job="${name}",namespace="${namespace}",cluster="${cluster}",env="${long("e")}"`;
      for (const metric of ["http_requests_total", "flask_http_request_total", "http_server_requests_seconds_count"])
        history[`${metric}{${labels},status="500"}`] = recently(2);
      history[`process_start_time_seconds{${labels}}`] = gauge(1).slice(-30);
      history[`jobs{${labels},z="${name}"}`] = gauge(1).slice(-30);
    }
    for (let index = 0; index < 100; index++)
      history[`http_requests_total{job="wide",cluster="${cluster}${index}"}`] = recently(1);
    const { url } = await metricsWith(history);
    const sent = [];
    const proxy = await standIn(async ({ method, url: { pathname, search }, body }, response) => {
      // With no list of names, every metric is asked for.
      if (method === "GET") return replyJson(response, {}, 404);
      const form = new URLSearchParams(body);
      sent.push(form.get("query"));
      const reply = await fetch(url + pathname + search, { method, body: form });
      replyJson(response, await reply.json(), reply.status);
    });
    const huge = Array(100).fill('jobs{pod=~"{pods}"}').join(" or ");
    const { metrics, finders } = await sourcesFor({ AGENT_PROMETHEUS_URL: proxy, ...withQueries({ huge }) });
    const many = Object.fromEntries(Array.from({ length: 60 }, (_, index) => [`l${index}`, "é".repeat(500)]));
    const origin = originOf(names[0], { namespace, cluster, expression: "jobs > 0", labels: { ...many, z: names[0] } });

    const readings = await Promise.all(names.map((name) => metrics[0].read({ ...requestFor(name), origin })));
    for (const reading of readings) {
      expect(firstAndLast(reading)).toMatchObject({ requests_per_second: [2, 2], restarts: [0, 0] });
      expect(firstAndLast(reading).errors_per_second[1]).toBe(2);
      expect(reading.state).toMatchObject({ status: "truncated", detail: "huge: the query is over 16,384 bytes" });
    }
    expect(firstAndLast(readings[0]).jobs).toEqual([1, 1]);
    expect(firstAndLast(await metrics[0].read(requestFor("wide"))).requests_per_second[1]).toBe(100);
    expect((await finders[0].find(requestFor("any", { origin }))).items.map(({ name }) => name).sort()).toEqual(names);
    expect(Math.max(...sent.map((query) => Buffer.byteLength(query)))).toBeLessThanOrEqual(16_384);
    expect(sent.filter((query) => query.includes("__name__"))).toEqual([]);
  });

  test("doubts series with no cluster once alerts name several", async () => {
    const { read } = await metricsWith({ 'up{job="api"}': gauge(1) });
    expect((await read("api", alertFrom("api", { cluster: "us" }))).state.status).toBe("ok");
    expect(await read("api", alertFrom("api", { cluster: "eu" }))).toMatchObject({
      items: [{ name: "up" }],
      state: { status: "truncated", detail: expect.stringContaining('may not be from cluster "eu"') },
    });
  });

  test("takes series with no cluster for those of AGENT_KUBERNETES_CLUSTER", async () => {
    const { read } = await metricsWith({ 'up{job="api"}': gauge(1) }, { AGENT_KUBERNETES_CLUSTER: "us" });
    expect(firstAndLast(await read("api", alertFrom("api", { cluster: "us" })))).toEqual({ up: [1, 1] });
    expect((await read("api", alertFrom("api", { cluster: "eu" }))).items).toEqual([]);
  });
});

test.skipIf(!PROMETHEUS)("one cluster's Prometheus does not answer for another with its own series", async () => {
  const { read, find } = await metricsOn(startPrometheus)(
    {
      'up{job="api"}': gauge(1),
      'up{job="pay"}': gauge(1),
      'up{job="pay",cluster="ap"}': gauge(0),
      'ALERTS{alertname="Alert",cluster="catalog"}': gauge(1),
    },
    withQueries({ targets: 'count(up{job="{service}"})' }),
    { config: { global: { external_labels: { cluster: "us", env: "production" } } } },
  );
  const from = (labels, name = "api") => read(name, alertFrom(name, labels, `sum(up{job="${name}"}) < 1`));
  const values = async (...args) => (await from(...args)).items.map(({ values }) => values.at(-1));
  expect(await values({ cluster: "us", env: "prod" })).toEqual([1, 1, 1]);
  expect(await from({ cluster: "eu" })).toMatchObject({
    items: [],
    state: { status: "truncated", detail: expect.stringContaining('this server is for cluster "us"') },
  });
  expect((await read("api", alertFrom("api", { cluster: "eu" }, 'absent(up{job="api"})'))).items).toEqual([]);
  expect(await values({ env: "staging" })).toEqual([]);
  expect((await find(alertFrom("api", { cluster: "eu" }).origin)).items).toEqual([]);
  // That cluster writes to this server.
  expect(await values({ cluster: "ap" }, "pay")).toEqual([0, 0]);
  // This server raised it, and the label is a database's name for its nodes.
  expect(await values({ cluster: "catalog" })).toEqual([1, 1, 1]);
});

test.each([
  ["the survey of a namespace", (query) => query.includes("triage_metric") && query.includes("shop")],
  ["a service's series", (query) => query.includes("avg(up")],
  ["an alert's expression", (query) => query.includes("vector(1)")],
])("the probe fails if the server refuses %s", async (_, refuses) => {
  const result = [{ metric: { triage_metric: "up", job: "api", namespace: "shop" } }];
  const url = await standIn(({ body }, response) =>
    refuses(new URLSearchParams(body).get("query") ?? "")
      ? replyJson(response, { error: "not that" }, 422)
      : replyJson(response, { data: { resultType: "matrix", result } }),
  );
  expect(await check(await sourcesFor({ AGENT_PROMETHEUS_URL: url }))).toMatchObject({
    ok: false,
    detail: "HTTP 422: not that",
  });
});
