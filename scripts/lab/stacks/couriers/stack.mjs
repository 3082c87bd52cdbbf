// A food delivery firm in the style of a Kubernetes shop: HAProxy, Koa, Flask, a gRPC service and a worker in Go,
// PostgreSQL, NATS, CoreDNS and a maps provider.
import { statfsSync, writeFileSync } from "node:fs";
import { oneOf, processMeter, rate, requestMeter, upTo } from "../../measure.mjs";
import { newOrder, PSQL, sql } from "./cases.mjs";
import { deployment, proxyService, scrapeMeter, throttleMeter } from "./cluster.mjs";

export { cases } from "./cases.mjs";

const DB = "postgres.data.svc.cluster.local:5432";
const ORDERS = "orders.prod.svc.cluster.local:8080";

export const services = [
  ["ingress", "HAProxy ingress", "platform", "proxy", "api.couriers.example:8000", ["mobile-api"]],
  [
    "mobile-api",
    "API of the apps (Koa)",
    "apps",
    "app",
    "mobile-api.prod.svc.cluster.local:3000",
    ["orders", "waymark"],
  ],
  ["orders", "Restaurants and orders (Flask)", "ordering", "app", ORDERS, ["postgres", "dispatch"]],
  [
    "dispatch",
    "Assigns couriers and estimates arrival (Go, gRPC)",
    "logistics",
    "app",
    "dispatch.prod.svc.cluster.local:50051",
    ["postgres", "nats", "waymark"],
  ],
  ["receipts", "Issues a receipt for each order (Go)", "finance", "worker", undefined, ["nats"]],
  ["postgres", "Orders, restaurants and couriers", "platform", "postgres", DB, []],
  ["nats", "Order events (JetStream)", "platform", "nats", "nats.data.svc.cluster.local:4222", []],
  ["coredns", "Cluster DNS", "platform", "dns", "10.43.0.10:53", []],
].map(([name, description, owner, kind, address, depends_on]) => {
  return { name, description, owner, depends_on, kind, addresses: address && [address] };
});
services.push({
  name: "waymark",
  description: "Maps and routing provider",
  depends_on: [],
  kind: "api",
  addresses: ["api.waymark.example:443"],
  external: true,
});
export const withoutLogs = ["waymark", "job"];
export const usesResolver = true;

const POSTGRES = "setpriv --reuid postgres --regid postgres --clear-groups /usr/lib/postgresql/15/bin";
const goBuild = (name) =>
  `cd ${name} && GO111MODULE=off GOPATH=/usr/share/gocode GOCACHE=/tmp/lab-go-cache CGO_ENABLED=0 go build -trimpath -ldflags=-w -o ../bin/${name}`;

export const programs = {
  coredns: { command: "/srv/opt/bin/coredns -conf coredns/Corefile", ready: 9153 },
  postgres: { command: `${POSTGRES}/postgres -D postgres-data`, ready: 5432, stopSignal: "SIGINT" },
  nats: { command: "nats-server --jetstream --store_dir nats-data --http_port 8222 --name nats-0", ready: 4222 },
  waymark: {
    command: "node provider.mjs",
    env: { PORT: 8443, CERT: "waymark.pem", KEY: "waymark.key", DELAY_MS: 200, FAILING_SHARE: 0.025 },
    ready: 8443,
  },
  ...deployment("receipts", { command: "/srv/bin/receipts", build: goBuild("receipts"), version: "0.9" }),
  ...deployment("dispatch", {
    command: "/srv/bin/dispatch",
    build: goBuild("dispatch"),
    env: {
      DATABASE_URL: `postgres://dispatch:made-up-dispatch@${DB}/couriers?sslmode=disable&connect_timeout=2`,
      SSL_CERT_FILE: "/srv/ca.pem",
    },
    version: "3.18",
  }),
  ...deployment("orders", {
    command: "/usr/bin/python3 /srv/orders/app.py",
    env: { DATABASE_URL: `postgresql://orders:made-up-orders@${DB}/couriers`, GRPC_DNS_RESOLVER: "native" },
    version: "5.2",
  }),
  ...deployment("mobile-api", {
    command: "node /srv/mobile-api/server.cjs",
    env: { ORDERS_URL: `http://${ORDERS}`, NODE_PATH: "/srv/opt/lib/node_modules", NODE_EXTRA_CA_CERTS: "/srv/ca.pem" },
    version: "2.41",
  }),
  ingress: { command: "haproxy -db -f ingress/haproxy.cfg", ready: 8000 },
  // This is in no catalog. Some cases start it.
  job: { command: 'bash -c "$SCRIPT"', stopSignal: "SIGKILL" },
};
const pods = Object.keys(programs).filter((name) => programs[name].service);

export async function setUp(machine) {
  await machine.issueCertificates("waymark", "api.waymark.example");
  writeFileSync("/srv/resolv.conf", "nameserver 10.43.0.10\noptions timeout:1 attempts:2\n");
  // The conda environment gets a fixed place, so that no log says where it was installed.
  await machine.sh(`set -e; mkdir opt bin; mount --bind "$(dirname "$(command -v coredns)")/.." opt
    install -d -o postgres -m 700 postgres-data
    for pod in ${pods.join(" ")}; do install -d -m 777 pods/$pod; done
    for pod in pods/orders-*; do mkdir $pod/audit; mount -t tmpfs -o size=8m tmpfs $pod/audit; done
    for net in 10.42.0.1/16 10.43.0.1/16 10.0.0.2/32 203.0.113.40/32; do ip address add $net dev lo; done
    nft 'add table ip kube
      add chain ip kube services { type nat hook output priority 0; }
      add chain ip kube egress { type nat hook output priority 1; }
      add chain ip kube policies { type filter hook output priority 2; }
      add rule ip kube egress ip daddr 203.0.113.40 tcp dport 443 dnat to 127.0.0.1:8443'
    ${POSTGRES}/initdb -N --auth-host md5 --auth-local trust postgres-data
    echo 'host all all 10.0.0.0/8 md5' >> postgres-data/pg_hba.conf
    cp postgres/postgresql.conf postgres-data`);
  for (const name of ["dispatch", "receipts"]) await machine.build(name);
  for (const name of ["coredns", "postgres", "nats", "waymark"]) await machine.start(name);
  await machine.sh(`${PSQL} -f postgres/schema.sql`);
  proxyService(machine, "orders", "10.43.12.7", 8080);
  for (const name of [...pods, "ingress"]) await machine.start(name);
  const payouts = "SELECT restaurant, sum(cents) FROM orders JOIN order_items ON order_id = id GROUP BY 1";
  setInterval(() => sql(machine, payouts).catch(() => {}), 140_000);
}

export const entry = "http://127.0.0.1:8000";
export const standingFailures = 0.025;
export const load = [
  { perSecond: 0.7, path: () => `/v2/restaurants/${upTo(206)}` },
  { perSecond: 0.7, ...newOrder },
  { perSecond: 0.7, path: () => `/v2/orders/${upTo(30_500)}` },
  { perSecond: 0.35, path: () => `/v2/customers/${upTo(1000)}/orders` },
  { perSecond: 0.25, path: () => "/v2/addresses" },
  {
    perSecond: 0.15,
    method: "POST",
    path: () => "/v2/login",
    body: () => ({ customer: upTo(1000), password: upTo(6) > 1 ? "right" : "wrong" }),
  },
  { perSecond: 0.02, agent: "zgrab/0.x", path: () => oneOf(["/.env", "/wp-login.php", "/actuator/health"]) },
];

function ingressMeter() {
  const requests = requestMeter("ingress.log", /"status":(?<status>\d{3}),"duration_ms":(?<ms>\d+)/g);
  return (...reading) => {
    const { requests_per_second, http_4xx_per_second, http_5xx_per_second, latency_p95_ms } = requests(...reading);
    return {
      haproxy_http_requests_rate: requests_per_second,
      haproxy_http_responses_4xx_ratio: http_4xx_per_second / requests_per_second,
      haproxy_http_responses_5xx_ratio: http_5xx_per_second / requests_per_second,
      haproxy_total_time_seconds_p95: latency_p95_ms / 1000,
    };
  };
}

function postgresMeter() {
  const [commits, tuples] = [rate(), rate()];
  const statement = `SELECT numbackends, xact_commit, tup_returned,
    (SELECT count(*) FROM pg_stat_activity WHERE state = 'active'), (SELECT count(*) FROM pg_locks)
    FROM pg_stat_database WHERE datname = 'couriers'`;
  return async (machine, _name, seconds) => {
    const text = await sql(machine, statement, 6000).catch(() => "");
    if (!text) return { pg_up: 0 };
    const [backends, committed, returned, active, locks] = text.split("|").map(Number);
    return {
      pg_up: 1,
      pg_stat_database_numbackends: backends,
      'pg_stat_activity_count{state="active"}': active,
      pg_locks_count: locks,
      pg_stat_database_xact_commit_rate: commits(committed, seconds),
      pg_stat_database_tup_returned_rate: tuples(returned, seconds),
    };
  };
}

function natsMeter() {
  const published = rate();
  return async (_machine, _name, seconds) => {
    const state = await fetch("http://127.0.0.1:8222/jsz?consumers=true").then(
      (reply) => reply.json(),
      () => undefined,
    );
    return {
      up: state ? 1 : 0,
      nats_stream_messages_rate: published(state?.messages, seconds),
      nats_consumer_num_pending: state?.account_details?.[0].stream_detail?.[0].consumer_detail?.[0].num_pending,
    };
  };
}

function volumeMeter(_machine, name) {
  const { bavail, blocks } = statfsSync(`/srv/pods/${name}/audit`);
  return { kubelet_volume_stats_used_ratio: 1 - bavail / blocks };
}

const HTTP = "http_request_duration_seconds";
const GRPC = "grpc_server_handling_seconds";
const served = ({ perSecond, p95 }) => ({
  http_requests_rate: perSecond(`${HTTP}_count`),
  http_requests_5xx_rate: perSecond(`${HTTP}_count`, 'code="5'),
  [`${HTTP}_p95`]: p95(HTTP),
});
const COLUMNS = {
  "mobile-api": served,
  orders: (read) => ({
    ...served(read),
    orders_placed_rate: read.perSecond("orders_placed_total"),
    sqlalchemy_pool_checked_out: read.value("sqlalchemy_pool_checked_out"),
  }),
  dispatch: ({ perSecond, p95, value }) => ({
    grpc_server_handled_rate: perSecond(`${GRPC}_count`),
    grpc_server_errors_rate: perSecond(`${GRPC}_count`, "Internal"),
    [`${GRPC}_p95`]: p95(GRPC),
    waymark_request_duration_seconds_p95: p95("waymark_request_duration_seconds"),
    go_goroutines: value("go_goroutines"),
  }),
  receipts: ({ perSecond, value }) => ({
    receipts_issued_rate: perSecond("receipts_issued_total"),
    go_goroutines: value("go_goroutines"),
  }),
};

function podMeters(name) {
  const { service } = programs[name];
  const usage = processMeter(["container_cpu_usage_cores", "container_memory_rss", "container_file_descriptors"]);
  return [scrapeMeter(COLUMNS[service]), usage, throttleMeter(), ...(service === "orders" ? [volumeMeter] : [])];
}

export const sampleSeconds = 10;
export const meters = {
  ingress: [ingressMeter()],
  ...Object.fromEntries(pods.map((name) => [name, podMeters(name)])),
  postgres: [postgresMeter()],
  nats: [natsMeter()],
  coredns: [
    scrapeMeter(({ perSecond, p95 }) => ({
      coredns_dns_requests_rate: perSecond("coredns_dns_requests_total"),
      'coredns_dns_responses_rate{rcode="SERVFAIL"}': perSecond("coredns_dns_responses_total", "SERVFAIL"),
      coredns_dns_request_duration_seconds_p95: p95("coredns_dns_request_duration_seconds"),
    })),
  ],
};

export const isWell = (rows) => rows.nats.at(-1)?.values.nats_consumer_num_pending < 3;
