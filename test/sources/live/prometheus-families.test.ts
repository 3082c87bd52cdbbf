import { describe, expect, test } from "vitest";
import { metricShifts } from "../../../src/detect/shifts.js";
import { bareService } from "../../../src/domain/catalog.js";
import { MEASURES } from "../../../src/sources/live/prometheus/families.js";
import { measured } from "../../../src/sources/measures.js";
import { replyJson, standIn } from "../../support/loopback.js";
import { METRIC_SERVERS, PROMETHEUS, startPrometheus, writeNativeHistogram } from "../../support/prometheus.js";
import { counter, firstAndLast, gauge, metricsOn, ONSET, scrapes } from "./prometheus-history.js";
import { originOf, requestFor, sourcesFor, WINDOW } from "./requests.js";

const SPANS = ['status_code="STATUS_CODE_UNSET"', 'status_code="STATUS_CODE_ERROR"'];
const SERVER_SPAN = 'span_kind="SPAN_KIND_SERVER"';
const status = (label, ok = "200", failed = "503") => [`${label}="${ok}"`, `${label}="${failed}"`];
const mesh = (reporter) =>
  `namespace="edge",reporter="${reporter}",destination_workload_namespace="shop",destination_workload="@"`;

/** A counter, a histogram, its unit in a second, the labels of a good and a failed request, and those that name the service `@`. */
const REQUESTS = [
  ["http_requests_total", "http_request_duration_seconds", 1, status("status", "2xx", "5xx"), 'app="@"'],
  [null, "http_request_duration_seconds", 1, status("status_code"), 'pod="@-7d9f8b6c5d-x2x4q"'],
  [null, "http_server_requests_seconds", 1, status("status"), 'application="@",job="spring"'],
  ["flask_http_request_total", "flask_http_request_duration_seconds", 1, status("status"), 'job="@"'],
  [
    "django_http_responses_total_by_status_total",
    "django_http_requests_latency_seconds_by_view_method",
    1,
    status("status"),
    'service="@"',
  ],
  [null, "http_server_request_duration_seconds", 1, status("http_response_status_code"), 'job="store/@"'],
  [
    null,
    "http_server_duration_milliseconds",
    1000,
    status("http_status_code"),
    'job="otel-collector",exported_job="@",namespace="monitoring",k8s_namespace_name="shop"',
  ],
  [
    null,
    "rpc_server_call_duration_seconds",
    1,
    status("rpc_response_status_code", "NOT_FOUND", "UNAVAILABLE"),
    'service_name="@"',
  ],
  [null, "rpc_server_duration_milliseconds", 1000, status("rpc_grpc_status_code", "0", "14"), 'service_name="@"'],
  [
    "grpc_server_handled_total",
    "grpc_server_handling_seconds",
    1,
    status("grpc_code", "OK", "DeadlineExceeded"),
    'job="@"',
  ],
  [null, "grpc_server_call_duration_seconds", 1, status("grpc_status", "OK", "INTERNAL"), 'job="@"'],
  [
    "traces_span_metrics_calls_total",
    "traces_span_metrics_duration_milliseconds",
    1000,
    SPANS,
    `${SERVER_SPAN},service_name="@"`,
  ],
  [
    "traces_span_metrics_calls_total",
    "traces_span_metrics_duration_seconds",
    1,
    SPANS,
    `${SERVER_SPAN},service_name="@"`,
  ],
  ["calls_total", "duration_milliseconds", 1000, SPANS, `${SERVER_SPAN},service_name="@"`],
  ["traces_spanmetrics_calls_total", "traces_spanmetrics_latency", 1, SPANS, `${SERVER_SPAN},service="@"`],
  ["istio_requests_total", "istio_request_duration_milliseconds", 1000, status("response_code"), mesh("destination")],
  [
    "istio_requests_total",
    "istio_request_duration_milliseconds",
    1000,
    status("grpc_response_status", "0", "14"),
    mesh("source"),
  ],
  [
    "response_total",
    "response_latency_ms",
    1000,
    status("classification", "success", "failure"),
    'direction="inbound",deployment="@"',
  ],
  [
    "envoy_http_downstream_rq_xx",
    "envoy_http_downstream_rq_time",
    1000,
    status("envoy_response_code_class", "2", "5"),
    'job="@"',
  ],
  [
    "nginx_ingress_controller_requests",
    "nginx_ingress_controller_request_duration_seconds",
    1,
    status("status"),
    'namespace="ingress",exported_namespace="shop",exported_service="@"',
  ],
  ["traefik_entrypoint_requests_total", "traefik_entrypoint_request_duration_seconds", 1, status("code"), 'job="@"'],
];

/** For each exporter, its metrics (a level, or a rate in a list) and the series that they give. */
const EXPORTERS = {
  postgres: [
    {
      pg_up: 1,
      pg_stat_database_xact_commit: [7],
      pg_stat_database_numbackends: 90,
      pg_settings_max_connections: 100,
      pg_locks_count: 4,
      pg_replication_lag_seconds: 3,
    },
    {
      up: 1,
      requests_per_second: 7,
      connections: 90,
      connections_used_ratio: 0.9,
      locks: 4,
      replication_lag_seconds: 3,
    },
  ],
  pgbouncer: [
    { pgbouncer_up: 1, pgbouncer_pools_client_active_connections: 5, pgbouncer_pools_client_waiting_connections: 8 },
    { up: 1, connections: 5, queue_depth: 8 },
  ],
  mysql: [
    {
      mysql_up: 1,
      mysql_global_status_queries: [6],
      mysql_global_status_threads_connected: 5,
      mysql_global_variables_max_connections: 10,
      mysql_global_status_innodb_row_lock_current_waits: 3,
      mysql_slave_status_seconds_behind_source: 12,
    },
    {
      up: 1,
      requests_per_second: 6,
      connections: 5,
      connections_used_ratio: 0.5,
      locks: 3,
      replication_lag_seconds: 12,
    },
  ],
  mongodb: [
    {
      mongodb_up: 1,
      'mongodb_ss_connections{conn_type="current"}': 4,
      mongodb_mongod_replset_member_replication_lag: 2,
    },
    { up: 1, connections: 4, replication_lag_seconds: 2 },
  ],
  redis: [
    {
      redis_up: 0,
      redis_memory_used_bytes: 50,
      redis_memory_max_bytes: 0,
      redis_connected_clients: 2,
      redis_config_maxclients: 8,
    },
    { up: 0, memory_bytes: 50, connections: 2, connections_used_ratio: 0.25 },
  ],
  memcached: [
    { memcached_current_connections: 1, memcached_max_connections: 4 },
    { connections: 1, connections_used_ratio: 0.25 },
  ],
  elasticsearch: [
    {
      elasticsearch_cluster_health_unassigned_shards: 6,
      'elasticsearch_jvm_memory_used_bytes{area="heap"}': 3,
      'elasticsearch_jvm_memory_max_bytes{area="heap"}': 4,
    },
    { unavailable_shards: 6, memory_used_ratio: 0.75 },
  ],
  rabbitmq: [
    {
      rabbitmq_queue_messages_ready: 70,
      rabbitmq_connections: 3,
      rabbitmq_process_resident_memory_bytes: 1,
      rabbitmq_resident_memory_limit_bytes: 5,
    },
    { up: 1, memory_bytes: 999, queue_depth: 70, connections: 3, memory_used_ratio: 0.2 },
  ],
  kafka: [
    { kafka_brokers: 3, kafka_consumergroup_lag: 40 },
    { brokers_up: 3, consumer_lag_messages: 40 },
  ],
  haproxy: [
    {
      haproxy_up: 1,
      haproxy_backend_current_queue: 9,
      'haproxy_frontend_http_responses_total{code="5xx"}': [2],
      'haproxy_frontend_http_responses_total{code="2xx"}': [3],
    },
    { up: 1, queue_depth: 9, errors_per_second: 2, requests_per_second: 5 },
  ],
  nginx: [
    { nginx_up: 1, nginx_http_requests_total: [3] },
    { up: 1, requests_per_second: 3 },
  ],
};

/** Ten requests a second, of which the failures rise 400-fold. */
const failing = (metric, labels, [ok, failed] = status("code")) => ({
  [`${metric}{${labels},${ok}}`]: counter(9.99, 6),
  [`${metric}{${labels},${failed}}`]: counter(0.01, 4),
});
const healthy = (labels) => ({ [`http_requests_total{${labels},code="200"}`]: counter(10) });

/**
 * The history as a store of several clusters has it: each series from two replicas in the alert's place, and with other
 * values from a twin in another namespace and one in another cluster.
 */
function inEstate(history) {
  const copies = [
    ["x2x4q", "shop", "eu", 1],
    ["k8p2z", "shop", "eu", 1],
    ["b2b2b", "demo", "eu", 7],
    ["x2x4q", "shop", "us", 11],
  ];
  return Object.fromEntries(
    Object.entries(history).flatMap(([series, points]) =>
      copies.map(([pod, namespace, cluster, times]) => {
        const more = [
          `instance="${pod}",cluster="${cluster}"`,
          ...(series.includes('"shop"') ? [] : [`namespace="${namespace}"`]),
          ...(series.includes("pod=") ? [] : [`pod="replica-7d9f8b6c5d-${pod}"`]),
        ];
        const name = series.replace("x2x4q", pod).replace('"shop"', `"${namespace}"`).replace("}", `,${more}}`);
        // Elasticsearch's own `cluster` is moved aside by the scrape's.
        const own = series.startsWith("elasticsearch") ? name.replace("}", ',exported_cluster="catalog"}') : name;
        return [own, points.map(([time, value]) => [time, value * times])];
      }),
    ),
  );
}

/** Of two replicas, these are added up. The other series are those of either. */
const SUMS = /per_second|^connections$|locks|queue_depth|messages/;
const ofTwo = (series) =>
  Object.fromEntries(Object.entries(series).map(([name, value]) => [name, SUMS.test(name) ? 2 * value : value]));

describe.each(METRIC_SERVERS)("a real %s", (_, start) => {
  const metricsWith = metricsOn(start);

  test("tells which replica has become slow, and on which node", async () => {
    const history = {};
    for (const n of [0, 1, 2]) {
      const labels = `job="cart",pod="cart-${n}",instance="10.0.0.${n}:80",node="node-${n}",status="200"`;
      history[`http_request_duration_seconds_count{${labels}}`] = counter(10);
      history[`http_request_duration_seconds_sum{${labels}}`] = n === 1 ? counter(0.2, 9) : counter(0.2);
    }
    const { items } = await (await metricsWith(history)).read("cart");
    expect(metricShifts(items, WINDOW)[0]).toMatchObject({ kind: "latency", instance: "cart-1", peers: "stayed" });
    expect(items.find(({ instance }) => instance === "cart-1").node).toBe("node-1");
  });

  test("shows a rise in errors and latency under every family of names, and what each exporter measures", async () => {
    const history = {};
    for (const [index, [count, histogram, unit, outcomes, naming]] of REQUESTS.entries()) {
      const labels = naming.replace("@", `app${index}`);
      Object.assign(history, failing(count ?? `${histogram}_count`, labels, outcomes), {
        [`${histogram}_bucket{${labels},le="${0.1 * unit}"}`]: counter(10, 0),
        [`${histogram}_bucket{${labels},le="${unit}"}`]: counter(10),
        [`${histogram}_bucket{${labels},le="+Inf"}`]: counter(10),
      });
    }
    for (const [kind, [metrics]] of Object.entries(EXPORTERS)) {
      for (const [metric, value] of Object.entries({ ...metrics, up: 1, process_resident_memory_bytes: 999 })) {
        const job = `job="${kind === "rabbitmq" ? kind : `${kind}-exporter`}"`;
        history[metric.includes("{") ? metric.replace("{", `{${job},`) : `${metric}{${job}}`] = Array.isArray(value)
          ? counter(...value)
          : gauge(value);
      }
    }
    const { read, find } = await metricsWith(inEstate(history));
    const origin = originOf("any", { cluster: "eu" });

    for (const [index, [, histogram]] of REQUESTS.entries()) {
      const reading = await read(`app${index}`, { origin });
      expect(reading.state, histogram).toEqual({ name: `prometheus/app${index}`, status: "ok" });
      expect(firstAndLast(reading), histogram).toEqual({
        errors_per_second: [0.02, 8],
        requests_per_second: [20, 20],
        latency_p95_seconds: [0.095, 0.955],
      });
      expect(metricShifts(reading.items, WINDOW)[0], histogram).toMatchObject({ kind: "errors", direction: "rose" });
    }
    for (const [kind, [, series]] of Object.entries(EXPORTERS)) {
      const reading = await read(kind, { origin });
      expect(Object.fromEntries(Object.entries(firstAndLast(reading)).map(([name, [, last]]) => [name, last]))).toEqual(
        ofTwo(series),
      );
      expect("detail" in reading.state, kind).toBe(kind === "nginx");
    }

    const { items, state } = await find(origin);
    expect(state.status).toBe("ok");
    expect(items.map(({ name }) => name).sort()).toEqual(
      [...REQUESTS.map((_, index) => `app${index}`), ...Object.keys(EXPORTERS)].sort(),
    );
    for (const kind of Object.keys(EXPORTERS))
      expect(items).toContainEqual({ name: kind, namespace: "shop", kind, calls: [] });
  });

  test("makes what it can of young, partial and doubled metrics", async () => {
    const pod = 'pod="tight-0",container="app"';
    const { read, find } = await metricsWith({
      'http_requests_total{job="shard-1"}': scrapes((time) => (time - ONSET) / 100, ONSET),
      'up{pod="shard-1"}': gauge(1),
      'up{pod="shard-2"}': gauge(0),
      'elasticsearch_thread_pool_queue_count{job="search",cluster="catalog"}': gauge(5),
      ...failing("http_requests_total", 'job="twice"'),
      ...failing("istio_requests_total", mesh("source").replace("@", "twice"), status("response_code")),
      'http_server_requests_seconds_count{job="plain"}': counter(10),
      'http_server_requests_seconds_sum{job="plain"}': counter(1, 20),
      'rabbitmq_queue_messages_ready{job="broker"}': gauge(1, 70),
      'up{job="broker"}': gauge(1, 0),
      'up{job="mute"}': gauge(1),
      'up{job="hosts",app="node-exporter"}': gauge(1),
      [`container_memory_working_set_bytes{${pod}}`]: gauge(10, 95),
      [`kube_pod_container_resource_limits{${pod},resource="memory"}`]: gauge(100),
      [`container_cpu_cfs_throttled_periods_total{${pod}}`]: counter(0, 8),
      [`container_cpu_cfs_periods_total{${pod}}`]: counter(10),
    });

    expect(firstAndLast(await read("twice")).errors_per_second).toEqual([0.01, 4]);
    // With no label for the outcome, a rate of zero errors would be made up.
    expect(firstAndLast(await read("plain"))).toEqual({
      requests_per_second: [10, 10],
      latency_mean_seconds: [0.1, 2],
    });
    expect(firstAndLast(await read("broker"))).toEqual({ queue_depth: [1, 70], up: [1, 0] });
    expect(firstAndLast(await read("tight"))).toMatchObject({
      memory_used_ratio: [0.1, 0.95],
      cpu_throttled_ratio: [0, 0.8],
    });
    expect(firstAndLast(await read("search", { origin: originOf("web", { cluster: "eu" }) }))).toEqual({
      queue_depth: [5, 5],
    });
    expect(firstAndLast(await read("shard-1"))).toEqual({ up: [1, 1], requests_per_second: [10, 10] });
    expect((await read("mute")).state).toMatchObject({
      status: "ok",
      detail: expect.stringMatching(/^no error or latency metric was found for "mute".*AGENT_PROMETHEUS_QUERIES$/),
    });

    const { items } = await find(originOf("twice"));
    expect(items.map(({ name }) => name).sort()).toEqual([
      "broker",
      "mute",
      "plain",
      "search",
      "shard",
      "shard-1",
      "twice",
    ]);
  });

  test("never gives staging's errors for an alert from prod, whichever label tells them apart", async () => {
    const labels = [
      "namespace",
      "k8s_namespace_name",
      "kubernetes_namespace",
      "exported_namespace",
      "k8s_cluster_name",
      "deployment_environment",
      "deployment_environment_name",
      "env",
      "service_namespace",
    ];
    const twins = [
      ...labels.map((label) => [label, (place) => `job="${label}",${label}="${place}"`]),
      ["prefixed", (place) => `job="${place}/prefixed"`],
      ["pushed", (place) => `job="pushed",instance="${place}-1"`],
    ];
    const { read, find } = await metricsWith(
      Object.assign(
        {
          'target_info{job="pushed",instance="prod-1",k8s_namespace_name="prod"}': gauge(1),
          'target_info{job="pushed",instance="staging-1",k8s_namespace_name="staging"}': gauge(1),
        },
        failing("http_requests_total", 'job="unreleased",deployment_environment="staging"'),
        ...twins.flatMap(([, at]) => [healthy(at("prod")), failing("http_requests_total", at("staging"))]),
      ),
    );
    const from = (namespace) => ({ origin: originOf("any", { namespace }) });
    for (const [name] of twins) {
      expect(firstAndLast(await read(name, from("prod"))), name).toEqual({
        errors_per_second: [0, 0],
        requests_per_second: [10, 10],
      });
      expect(firstAndLast(await read(name, from("staging"))).errors_per_second, name).toEqual([0.01, 4]);
    }
    const byEnvironment = originOf("any", { namespace: null, labels: { deployment_environment: "production" } });
    expect(firstAndLast(await read("env", { origin: byEnvironment })).errors_per_second).toEqual([0, 0]);
    const service = { ...bareService("namespace"), namespace: "staging" };
    expect(firstAndLast(await read("namespace", { ...from("prod"), service })).errors_per_second).toEqual([0.01, 4]);
    expect((await read("unreleased", from("prod"))).state).toMatchObject({
      status: "empty",
      detail: expect.stringContaining('those labelled "staging" were left out'),
    });
    expect((await find(from("prod").origin)).items.map(({ name }) => name)).not.toContain("unreleased");
    for (const name of ["env", "pushed"]) {
      expect((await read(name, { origin: null })).state).toMatchObject({
        status: "truncated",
        detail: expect.stringContaining('"prod" and "staging": give the alert a label'),
      });
    }
  });

  test("tells who calls whom, and follows calls into other namespaces only", async () => {
    const istio = (from, namespace, to, toNamespace) =>
      `istio_requests_total{namespace="${namespace}",source_workload="${from}",source_workload_namespace="${namespace}",destination_workload="${to}",destination_workload_namespace="${toNamespace}"}`;
    const client = (host) =>
      `http_client_request_duration_seconds_count{job="cart",namespace="shop",server_address="${host}"}`;
    const series = [
      istio("web", "shop", "pay", "bank"),
      istio("pay", "bank", "ledger", "bank"),
      istio("audit", "bank", "ledger", "bank"),
      istio("unknown", "unknown", "web", "shop"),
      istio("web", "staging", "mock", "staging"),
      'response_total{namespace="shop",deployment="web",direction="outbound",dst_deployment="cart",dst_namespace="shop"}',
      'traces_service_graph_request_total{client="user",server="web"}',
      'traces_service_graph_request_total{client="web",server="user"}',
      ...[
        "stock",
        "tax.bank.svc.cluster.local",
        "api.example.com",
        "example.com",
        "10.0.0.7",
        "localhost",
        "otel-collector",
      ].map(client),
      'db_client_operation_duration_seconds_count{job="stock",server_address="db",db_system_name="postgresql"}',
      ...["prometheus", "node-exporter", "kube-state-metrics", "alertmanager"].map((job) => `up{job="${job}"}`),
    ];
    const replicas = series.flatMap((name) =>
      ["x2x4q", "k8p2z"].map((pod) =>
        name.replace("}", name.startsWith("up") ? `,instance="${pod}"}` : `,pod="replica-7d9f8b6c5d-${pod}"}`),
      ),
    );
    const { find } = await metricsWith(Object.fromEntries(replicas.map((name) => [name, gauge(1)])));
    const { items, state } = await find(originOf("web"));
    const path = ({ namespace, name }) => `${namespace}/${name}`;
    expect(state).toEqual({ name: "prometheus-services", status: "ok" });
    expect(Object.fromEntries(items.map((service) => [path(service), service.calls.map(path).sort()]))).toEqual({
      "shop/web": ["bank/pay", "shop/cart", "shop/user"],
      "shop/cart": ["bank/tax", "shop/stock"],
      "shop/stock": ["shop/db"],
      "shop/db": [],
      "shop/user": [],
      "bank/pay": ["bank/ledger"],
      "bank/ledger": [],
      "bank/tax": [],
    });
    expect(items.find(({ name }) => name === "db").kind).toBe("postgres");
  });
});

test.each(Object.entries(MEASURES))("a query that replaces %s is taken to measure the same", (name, declared) => {
  expect(measured([{ name, times: [0], values: [1] }])[0].measure).toMatchObject(declared);
});

test("what a source declares beats the name, and a user's series may still give the limit", () => {
  const series = (name, value, declared) => ({ name, times: [0], values: [value], declared });
  const [odd, connections] = measured([
    series("latency", 1, MEASURES.locks),
    series("connections", 9, MEASURES.connections),
    series("max_connections", 10),
  ]);
  expect([odd.measure.of, connections.measure.limit]).toEqual(["locks", 10]);
});

test("one survey serves every service, and only a service that it shows is queried", async () => {
  const paths = [];
  const result = ["up", "http_requests_total", "http_request_duration_seconds_bucket"].map((metric) => ({
    metric: { triage_metric: metric, job: "api" },
  }));
  const url = await standIn((request, response) => {
    paths.push(request.url.pathname.replace("/api/v1/", ""));
    const names = result.map(({ metric }) => metric.triage_metric);
    replyJson(response, { data: request.method === "GET" ? names : { resultType: "matrix", result } });
  });
  const [source] = (await sourcesFor({ AGENT_PROMETHEUS_URL: url })).metrics;
  await Promise.all(["api", "mail", "cart"].map((name) => source.read(requestFor(name))));
  expect(paths).toEqual(["label/__name__/values", "query", "query_range", "query_range"]);
});

test("a server that refuses to count everything is asked about the one service", async () => {
  let surveys = 0;
  const result = [{ metric: { triage_metric: "up", job: "api", series: "up" }, values: [[WINDOW.from / 1000, "1"]] }];
  const url = await standIn(({ method }, response) =>
    method === "POST" && surveys++ === 0
      ? replyJson(response, { error: "too many series" }, 422)
      : replyJson(response, { data: { resultType: "matrix", result } }),
  );
  const [source] = (await sourcesFor({ AGENT_PROMETHEUS_URL: url })).metrics;
  expect(await source.read(requestFor("api"))).toMatchObject({ state: { status: "ok" }, items: [{ name: "up" }] });
});

test.skipIf(!PROMETHEUS)("a real Prometheus gives a native histogram", async () => {
  const url = await startPrometheus({
    flags: ["--enable-feature=native-histograms", "--web.enable-remote-write-receiver"],
  });
  const labels = (code) => ({
    __name__: "http_server_request_duration_seconds",
    http_response_status_code: code,
    job: "api",
  });
  // The server takes nothing that is over an hour older than its newest sample.
  const counts = (...rates) =>
    counter(...rates)
      .slice(-100)
      .map(([time, count]) => [time, Math.round(count)]);
  await writeNativeHistogram(url, labels("200"), counts(9, 6));
  await writeNativeHistogram(url, labels("503"), counts(1, 4));
  const { items } = await (await sourcesFor({ AGENT_PROMETHEUS_URL: url })).metrics[0].read(requestFor("api"));
  expect(Object.fromEntries(items.map(({ name, values }) => [name, values.at(-1)]))).toEqual({
    errors_per_second: expect.closeTo(4),
    requests_per_second: expect.closeTo(10),
    latency_p95_seconds: expect.closeTo(0.97, 1),
  });
});
