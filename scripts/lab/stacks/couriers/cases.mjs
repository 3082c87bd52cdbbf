// What is done to the delivery firm, in order. A case's id is its place in the list, so add new ones at the end.
import { dropAlert, levelAlert, upTo } from "../../measure.mjs";
import { pod, uidOf } from "./cluster.mjs";

export const PSQL = "psql -XAtq -h /srv/postgres-data -U postgres";
export const sql = (machine, statement, timeout = 60_000) =>
  machine.sh(`${PSQL} couriers <<'END'\n${statement}\nEND`, timeout);

/** One basket in a hundred is for collection, and has no postcode. */
export const newOrder = {
  method: "POST",
  path: () => "/v2/orders",
  body: () => ({ customer: upTo(1000), restaurant: upTo(200), address: upTo(100) > 1 ? { postcode: "N1 7GU" } : {} }),
};

const job = (SCRIPT) => (m) => m.start("job", { SCRIPT });
const endJob = (m) => m.stop("job");

const siteErrors = levelAlert("ingress", "IngressHigh5xxRatio", "haproxy_http_responses_5xx_ratio", 0.09, "SEV1");
const siteSlow = levelAlert("ingress", "IngressLatencyHigh", "haproxy_total_time_seconds_p95", 1.2);
const apiSlow = levelAlert("mobile-api", "MobileApiLatencyHigh", "http_request_duration_seconds_p95", 1.2);
const apiErrors = levelAlert("mobile-api", "MobileApiErrorRateHigh", "http_requests_5xx_rate", 0.15);
const fewOrders = dropAlert("orders", "OrdersPlacedDropped", "orders_placed_rate", 0.3, "SEV1");
const backlog = levelAlert("nats", "JetStreamConsumerLagging", "nats_consumer_num_pending", 15);

export const cases = [
  {
    fault: "one-replica-disk-full",
    kind: ["disk", "volume"],
    root_cause: "orders",
    instance: pod("orders", 2),
    phrases: ["No space left", "disk", "volume"],
    alert: siteErrors,
    proof: /No space left on device/,
    before: (m) => m.deploy("mobile-api", "new tipping screen"),
    lead: 70,
    cause: (m) => m.sh(`cd pods/${pod("orders", 2)}/audit; : > access.jsonl; cat /dev/zero > export.tmp; true`),
    mend: (m) => m.sh(`rm pods/${pod("orders", 2)}/audit/export.tmp`),
  },
  {
    fault: "consumer-stopped-without-a-word",
    kind: ["backlog", "crash"],
    root_cause: "receipts",
    phrases: ["receipts_issued", "stopped", "stuck", "not consuming", "hung"],
    alert: backlog,
    before: (m) => m.deploy("dispatch", "prefer couriers on bicycles downtown"),
    lead: 50,
    cause: job(`flock pods/${pod("receipts", 1)}/ledger sleep 900`),
    mend: endJob,
  },
  {
    fault: "provider-slow",
    kind: "slow",
    root_cause: "waymark",
    phrases: ["waymark_request_duration", "slow", "latency"],
    alert: apiSlow,
    cause: (m) => m.restart("waymark", { DELAY_MS: 1300 }),
    mend: (m) => m.restart("waymark"),
  },
  {
    fault: "false-alarm-crawler",
    root_cause: null,
    phrases: [],
    alert: levelAlert("ingress", "IngressRequestRateUnusual", "haproxy_http_requests_rate", 4.5, "SEV3"),
    before: (m) => m.deploy("receipts", "add the VAT number to the footer"),
    cause: (_m, traffic) => traffic.add([{ perSecond: 3, path: () => `/v2/restaurants/${upTo(206)}` }]),
    mend: (_m, traffic) => traffic.backToNormal(),
  },
  {
    fault: "bad-release-after-a-harmless-one",
    kind: "errors",
    root_cause: "orders",
    phrases: ["TypeError", "NoneType", "__round__"],
    alert: levelAlert("ingress", "IngressHigh5xxRatio", "haproxy_http_responses_5xx_ratio", 0.07, "SEV1"),
    proof: /NoneType doesn't define __round__/,
    before: (m) => m.deploy("mobile-api", "update dependencies"),
    lead: 80,
    cause: (m) => m.deploy("orders", "show ratings as whole stars", ["app.py", "row.rating}", "round(row.rating)}"]),
    mend: (m) => m.rollBack("orders"),
  },
  {
    fault: "one-replica-starved-of-cpu",
    kind: ["cpu", "slow"],
    root_cause: "dispatch",
    instance: pod("dispatch", 3),
    phrases: ["throttl", "grpc_server_handling_seconds", "slow"],
    alert: siteSlow,
    before: (m) => m.deploy("orders", "accept delivery notes"),
    lead: 70,
    cause: (m) => m.throttle(pod("dispatch", 3), 900),
    mend: (m) => m.unthrottle(pod("dispatch", 3)),
  },
  {
    fault: "table-locked-by-maintenance",
    kind: "lock",
    root_cause: "postgres",
    phrases: ["still waiting for", "lock"],
    alert: fewOrders,
    proof: /still waiting for AccessShareLock/,
    cause: job(`(echo 'BEGIN; LOCK couriers;'; sleep 900) | ${PSQL} couriers`),
    mend: endJob,
  },
  {
    fault: "resolver-lost-its-records",
    kind: ["dns", "config"],
    root_cause: "coredns",
    phrases: ["EAI_AGAIN", "SERVFAIL", "server misbehaving", "DNS", "Corefile"],
    alert: siteErrors,
    proof: /EAI_AGAIN orders/,
    before: (m) => m.deploy("mobile-api", "reorder the home feed"),
    lead: 50,
    cause: (m) => m.configure("coredns", "Tidy the Corefile's mounts", { edit: ["Corefile", "/records", "/zones"] }),
    mend: (m) => m.rollBack("coredns"),
  },
  {
    fault: "one-exception-ends-the-consumer",
    kind: ["errors", "crash", "backlog"],
    root_cause: "receipts",
    phrases: ["index out of range"],
    alert: backlog,
    proof: /index out of range/,
    cause: (m) =>
      m.sh(`exec 3<>/dev/tcp/127.0.0.1/4222; printf 'PUB orders.assigned 11\\r\\n{"order":7}\\r\\n' >&3; sleep 1`),
    mend: (m) => m.restart("receipts"),
  },
  {
    fault: "surge-of-orders",
    kind: "traffic",
    root_cause: "dispatch",
    also_acceptable: ["ingress", "mobile-api", "orders"],
    phrases: ["requests_rate", "handled_rate", "traffic", "surge"],
    alert: siteSlow,
    before: (m) => m.deploy("receipts", "update dependencies"),
    cause: (_m, traffic) => traffic.add([{ perSecond: 12, ...newOrder }]),
    mend: (_m, traffic) => traffic.backToNormal(),
  },
  {
    fault: "one-replica-came-back-with-a-stale-address",
    kind: ["config", "routing"],
    root_cause: "mobile-api",
    instance: pod("mobile-api", 1),
    phrases: ["ECONNREFUSED", "8000"],
    alert: siteErrors,
    proof: /ECONNREFUSED 10\.43\.12\.7:8000/,
    before: (m) => m.deploy("orders", "update translations"),
    lead: 70,
    cause: (m) => m.restart(pod("mobile-api", 1), { ORDERS_URL: "http://orders.prod.svc.cluster.local:8000" }),
    mend: (m) => m.restart(pod("mobile-api", 1)),
  },
  {
    fault: "index-dropped",
    kind: "slow",
    root_cause: "postgres",
    phrases: ["DROP INDEX", "order_items", "tup_returned"],
    alert: levelAlert("ingress", "IngressLatencyHigh", "haproxy_total_time_seconds_p95", 0.8),
    proof: /FROM order_items WHERE/,
    before: (m) => m.deploy("dispatch", "update dependencies"),
    lead: 40,
    cause: (m) => sql(m, "DROP INDEX order_items_order_id_idx"),
    mend: (m) => sql(m, "CREATE INDEX order_items_order_id_idx ON order_items (order_id)"),
  },
  {
    fault: "false-alarm-analysts-connected",
    root_cause: null,
    phrases: [],
    alert: levelAlert("postgres", "PostgresConnectionsAboveUsual", "pg_stat_database_numbackends", 25, "SEV3"),
    cause: job(`for i in $(seq 18); do sleep 900 | ${PSQL} -U analyst couriers & sleep 0.5; done; wait`),
    mend: endJob,
  },
  {
    fault: "network-policy-cuts-one-caller-from-the-database",
    kind: "network",
    root_cause: "dispatch",
    phrases: ["connection refused", "connection reset", "10.43.40.2"],
    alert: fewOrders,
    proof: /5432: connect: connection refused/,
    before: (m) => m.deploy("orders", "bump packages"),
    lead: 45,
    cause: (m) =>
      m.sh(`nft add rule ip kube policies meta skuid ${uidOf("dispatch")} tcp dport 5432 reject with tcp reset`),
    mend: (m) => m.sh("nft flush chain ip kube policies"),
  },
  {
    fault: "release-leaks-memory",
    kind: "memory",
    root_cause: "mobile-api",
    phrases: ["container_memory_rss", "memory", "leak"],
    alert: levelAlert("mobile-api", "ContainerMemoryNearLimit", "container_memory_rss", 190_000_000),
    before: (m) =>
      m.deploy("mobile-api", "keep responses for offline mode", [
        "server.cjs",
        "orders.get(path);",
        "orders.get(path);\n  (app.kept ??= []).push(Buffer.alloc(1_100_000, path));",
      ]),
    lead: 70,
    cause: (m) => m.deploy("dispatch", "log the courier's zone"),
    mend: (m) => m.rollBack("mobile-api"),
  },
  {
    fault: "one-replica-slow-on-its-volume",
    kind: "slow",
    root_cause: "orders",
    instance: pod("orders", 1),
    phrases: ["http_request_duration", "slow", "latency"],
    alert: siteSlow,
    before: (m) => m.deploy("mobile-api", "dark mode assets"),
    lead: 70,
    cause: job(`while true; do flock pods/${pod("orders", 1)}/audit/access.jsonl sleep 3.5; sleep 0.1; done`),
    mend: endJob,
  },
  {
    fault: "provider-rate-limit",
    kind: "rate_limit",
    root_cause: "waymark",
    phrases: ["429", "Too Many Requests", "rate limit"],
    alert: apiErrors,
    proof: /429 Too Many Requests/,
    before: (m) => m.deploy("dispatch", "rename the zone labels"),
    lead: 45,
    cause: (m) => m.restart("waymark", { CALLS_PER_10S: 7 }),
    mend: (m) => m.restart("waymark"),
  },
  {
    fault: "pool-used-up-by-a-leaking-endpoint",
    kind: "connections",
    root_cause: "orders",
    phrases: ["QueuePool", "pool"],
    alert: siteErrors,
    proof: /QueuePool limit of size/,
    cause: (_m, traffic) => traffic.add([{ perSecond: 0.4, path: () => `/v2/orders/${upTo(30_000)}/live` }]),
    mend: (m, traffic) => {
      traffic.backToNormal();
      return m.restart("orders");
    },
  },
  {
    fault: "all-replicas-starved-of-cpu",
    kind: ["cpu", "slow"],
    root_cause: "dispatch",
    phrases: ["throttl", "resource", "grpc_server_handling_seconds"],
    alert: apiSlow,
    cause: async (m) => {
      await m.configure("dispatch", "Apply the recommended resource requests and limits", {});
      for (const name of m.replicas("dispatch")) m.throttle(name, 600);
    },
    mend: (m) => {
      for (const name of m.replicas("dispatch")) m.unthrottle(name);
      m.noteChange("dispatch", "config", "Revert the resource requests and limits");
    },
  },
  {
    fault: "password-rotated-while-the-broker-is-down",
    kind: "permission",
    root_cause: "postgres",
    also_acceptable: ["orders"],
    phrases: ["password authentication failed"],
    alert: siteErrors,
    proof: /password authentication failed for user "orders"/,
    before: (m) => m.stop("nats", "SIGKILL"),
    cause: (m) => sql(m, "SET log_statement = none; ALTER ROLE orders PASSWORD 'made-up-next'"),
    mend: async (m) => {
      await sql(m, "SET log_statement = none; ALTER ROLE orders PASSWORD 'made-up-orders'");
      await m.start("nats");
    },
  },
];
