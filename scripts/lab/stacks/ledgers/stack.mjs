// Invoicing: Varnish, two Go services, two Ruby programs, PostgreSQL, Redis streams, Unbound and two providers.
// `taxes` and PostgreSQL write German, and `dispatch` French.
import { statfsSync } from "node:fs";
import { oneOf, processMeter, rate, requestMeter, scrapeMeter, upTo } from "../../measure.mjs";
import { downloads, POSTGRES, PSQL, sql } from "./cases.mjs";

export { cases } from "./cases.mjs";

const INVOICES = [0, 1, 2].map((n) => ({ name: `invoices-${n}`, port: 26010 + n }));
const TAXES = [1, 2].map((n) => ({ name: `taxes-${n}`, port: 26020 + n }));
const address = ({ name, port }) => `${name}.lan:${port}`;

export const services = [
  ["varnish", "Load balancer", "ops", "proxy", ["ledgers.example:26080"], ["invoices", "taxes", "customers"]],
  [
    "invoices",
    "Issues invoices and renders them (Go)",
    "billing",
    "app",
    INVOICES.map(address),
    ["customers", "taxes", "postgres", "redis"],
  ],
  ["taxes", "Calculates VAT (Ruby)", "steuern", "app", ["taxes.lan:26020", ...TAXES.map(address)], ["vatcheck"]],
  ["customers", "Customer records (Go)", "billing", "app", ["customers.lan:26030"], ["postgres"]],
  ["dispatch", "Sends each invoice (Ruby)", "lyon", "worker", undefined, ["redis", "customers", "peppolink"]],
  ["postgres", "Invoices and customers", "ops", "postgres", ["pg.lan:5432"], []],
  ["redis", "Stream of invoices to send", "ops", "redis", ["redis.lan:6379"], []],
  ["unbound", "Resolver", "ops", "dns", ["127.0.0.1:53"], []],
  ["vatcheck", "Provider that checks VAT numbers", undefined, "api", ["api.vatcheck.example:26443"], []],
  ["peppolink", "Provider that delivers e-invoices", undefined, "api", ["ap.peppolink.example:26444"], []],
].map(([name, description, owner, kind, addresses, depends_on]) => {
  return { name, description, owner, depends_on, kind, addresses, external: owner ? undefined : true };
});
export const withoutLogs = ["vatcheck", "peppolink", "controlling", "totals", "sweeper"];
export const usesResolver = true;

const as = (user) => `setpriv --reuid ${user} --regid nogroup --clear-groups`;
const goBuild = (name) =>
  `cd ${name} && GO111MODULE=off GOPATH=/usr/share/gocode GOCACHE=/tmp/lab-go-cache go build -ldflags=-w -o ../bin/${name} main.go`;
const speaking = (language) => ({
  LANG: `${language}.UTF-8`,
  LOCPATH: "/srv/locales",
  SSL_CERT_FILE: "/srv/trusted.pem",
});
const provider = (name, port, failing) => ({
  command: "node provider.mjs",
  env: { PORT: port, CERT: `${name}.pem`, KEY: `${name}.key`, FAILING_SHARE: failing },
  ready: port,
});
const invoices = ({ port }) => ({
  service: "invoices",
  build: goBuild("invoices"),
  command: "bin/invoices",
  env: { PORT: port, PDF_DPI: 150 },
  version: "3.42",
  ready: port,
});
const taxes = ({ name, port }) => ({
  service: "taxes",
  command: `${as("nobody")} ruby /srv/taxes/server.rb`,
  env: { ...speaking("de_DE"), PORT: port, DATA_DIR: `/srv/data/${name}` },
  version: "2027.1",
  ready: port,
});
const CONTROLLING = `${PSQL} -h 127.0.0.1 -U controlling ledgers`;

export const programs = {
  unbound: { command: "unbound -d -c /srv/unbound/unbound.conf", ready: 53 },
  postgres: { command: `${as("postgres")} ${POSTGRES}/postgres -D postgres-data`, env: speaking("de_DE"), ready: 5432 },
  redis: { command: "redis-server --bind 127.0.0.1 --save 150 1 --enable-debug-command local", ready: 6379 },
  vatcheck: provider("vatcheck", 26443, 0.04),
  peppolink: provider("peppolink", 26444, 0.02),
  customers: {
    build: goBuild("customers"),
    command: "prlimit --stack=1048576 --data=300000000 bin/customers",
    env: { GOTRACEBACK: "none" },
    version: "1.9",
    ready: 26030,
  },
  ...Object.fromEntries(TAXES.map((replica) => [replica.name, taxes(replica)])),
  ...Object.fromEntries(INVOICES.map((replica) => [replica.name, invoices(replica)])),
  dispatch: { command: `${as(2010)} ruby /srv/dispatch/worker.rb`, env: speaking("fr_FR"), version: "5.2" },
  varnish: {
    command: `varnishd -F -n /srv/varnish-state -f /srv/varnish/default.vcl -a 127.0.0.1:26080 -a 127.0.0.1:26020 \
      -T none -s malloc,16m -p vsl_space=4m -p thread_pool_min=40 -p first_byte_timeout=8 -p backend_idle_timeout=1`,
    ready: 26080,
  },
  // These are in no catalog. The first is a periodic job, and some cases start the others.
  totals: {
    command: `bash -c 'while sleep 140; do ${CONTROLLING} -c "SELECT sum(cents) FROM store.invoices, generate_series(1, 4)"; done'`,
  },
  controlling: {
    command: `bash -c 'for i in $(seq "$SESSIONS"); do
      until ${CONTROLLING} < <(echo "$QUERY"; sleep 600); do sleep 2; done &
    done; wait'`,
    stopSignal: "SIGKILL",
  },
  sweeper: { command: "redis-cli -r -1 -i 0.2 debug sleep 3" },
};

export async function setUp(machine) {
  for (const [name, host] of [
    ["vatcheck", "api.vatcheck.example"],
    ["peppolink", "ap.peppolink.example"],
  ]) {
    await machine.issueCertificates(name, host);
    await machine.sh("cat ca.pem >> trusted.pem");
  }
  await machine.sh(`set -e; mkdir locales bin; install -d -o postgres postgres-data
    for language in de_DE fr_FR; do localedef -i $language -f UTF-8 locales/$language.UTF-8; done
    awk '{ print "local-data: \\"" $2 ". 5 A " $1 "\\"" }' names > unbound-names.conf
    for name in ${TAXES.map(({ name }) => name).join(" ")}; do
      mkdir -p data/$name/journal; mount -t tmpfs -o size=24m tmpfs data/$name/journal
      fallocate -l 9M data/$name/journal/2026.tar; echo '{"DE": 19}' > data/$name/saetze.json
    done
    ${as("postgres")} ${POSTGRES}/initdb -N -A trust -D postgres-data; cp postgres/postgresql.conf postgres-data`);
  for (const name of ["customers", "invoices"]) await machine.build(name);
  for (const name of Object.keys(programs).filter((name) => !["controlling", "sweeper"].includes(name))) {
    await machine.start(name);
    if (name === "postgres") await machine.sh(`sleep 2; ${PSQL} -h 127.0.0.1 -U postgres -f postgres/schema.sql`);
  }
  await machine.sh(`touch logs/varnish/access.log; varnishncsa -D -n /srv/varnish-state -a -w /srv/logs/varnish/access.log \
    -F '%h %t "%m %U%q %H" %s %b %{ms}Tms %{x-backend}o' >/dev/null 2>&1`);
}

const customer = () => upTo(915);
// One shop's plug-in writes amounts with a decimal comma.
const amount = () => `${upTo(900)}${upTo(50) === 1 ? "," : "."}50`;
export const entry = "http://127.0.0.1:26080";
export const standingFailures = 0.02;
export const load = [
  { perSecond: 1, method: "POST", path: () => `/invoices?customer=${customer()}&net=${amount()}` },
  { perSecond: 0.9, path: () => `/balance?customer=${customer()}` },
  downloads(0.8),
  { perSecond: 0.4, path: () => `/customers/${customer()}` },
  { perSecond: 0.006, path: () => "/customers/undefined" },
  { perSecond: 0.03, method: "POST", path: () => "/login" },
  { perSecond: 0.03, path: () => oneOf(["/phpmyadmin/", "/backup.sql", "/actuator/env", "/favicon.ico"]) },
];

/** An access log's figures, as a team that keeps ratios and seconds names them. */
function httpMeter(prefix, file, pattern) {
  const read = requestMeter(file, pattern);
  return (...reading) => {
    const { requests_per_second: all, http_4xx_per_second, http_5xx_per_second, latency_p95_ms } = read(...reading);
    return {
      [`${prefix}_requests_rate`]: all,
      [`${prefix}_4xx_ratio`]: http_4xx_per_second / all,
      [`${prefix}_5xx_ratio`]: http_5xx_per_second / all,
      [`${prefix}_duration_seconds_p95`]: latency_p95_ms / 1000,
    };
  };
}

function postgresMeter() {
  const [commits, rollbacks, rows] = [rate(), rate(), rate()];
  const query = `SELECT numbackends, xact_commit, xact_rollback, tup_returned, (SELECT count(*) FROM pg_locks WHERE NOT granted)
    FROM pg_stat_database WHERE datname = 'ledgers'`;
  return async (machine, _service, seconds) => {
    const text = await sql(machine, query).catch(() => "");
    const [backends, committed, rolledBack, returned, blocked] = text.split("|").map(Number.parseFloat);
    return {
      "postgresql.backends": backends,
      "postgresql.connection.max": 25,
      "postgresql.commits.rate": commits(committed, seconds),
      "postgresql.rollbacks.rate": rollbacks(rolledBack, seconds),
      "postgresql.tup_returned.rate": rows(returned, seconds),
      "postgresql.locks.waiting": blocked,
    };
  };
}

function redisMeter() {
  const [commands, busy] = [rate(), rate()];
  return async (machine, _service, seconds) => {
    const text = await machine.sh("printf 'info all\\nxlen outbox\\nxrange outbox - + count 1\\n' | redis-cli");
    const stat = (name) => Number(text.match(new RegExp(`^${name}:(\\d+)`, "m"))?.[1]);
    const micros = [...text.matchAll(/,usec=(\d+)/g)].reduce((total, [, spent]) => total + Number(spent), 0);
    const oldest = text.match(/^(\d{13})-\d+$/m)?.[1];
    return {
      redis_memory_used_bytes: stat("used_memory"),
      redis_connected_clients: stat("connected_clients"),
      redis_commands_rate: commands(stat("total_commands_processed"), seconds),
      redis_commands_duration_seconds_rate: busy(micros / 1e6, seconds),
      redis_stream_length: Number(text.match(/^\d+$/m)?.[0]),
      redis_stream_oldest_entry_age_seconds: oldest ? Math.round((Date.now() - oldest) / 1000) : 0,
    };
  };
}

function diskMeter(_machine, name) {
  const disk = statfsSync(`/srv/data/${name}/journal`);
  return { filesystem_avail_bytes: disk.bavail * disk.bsize };
}

function usage() {
  const read = processMeter(["cpu_usage_cores", "memory_rss_bytes", "open_fds"]);
  return (...reading) => {
    const { cpu_usage_cores, memory_rss_bytes } = read(...reading);
    return { cpu_usage_cores, memory_rss_megabytes: Math.round(memory_rss_bytes / 1e6) };
  };
}

const INVOICES_LINE = /status=(?<status>\d+) took=(?:(?<ms>\d+)ms|(?<s>[\d.]+)s)/g;
const TAXES_LINE = /Status (?<status>\d+), Dauer (?<ms>\d+) ms/g;
export const sampleSeconds = 5;
export const meters = {
  varnish: [httpMeter("varnish_client", "access.log", /"\w+ \/(?!vat)[^"]*" (?<status>\d+) \S+ (?<ms>\d+)ms/g)],
  ...Object.fromEntries(
    INVOICES.map(({ name, port }) => [
      name,
      [httpMeter("http", `${name}.log`, INVOICES_LINE), scrapeMeter(port), usage()],
    ]),
  ),
  ...Object.fromEntries(
    TAXES.map(({ name }) => [name, [httpMeter("http", `${name}.log`, TAXES_LINE), usage(), diskMeter]]),
  ),
  customers: [scrapeMeter(26030), usage()],
  dispatch: [usage()],
  postgres: [postgresMeter()],
  redis: [redisMeter()],
  unbound: [usage()],
};

export const isWell = (rows) => rows.redis.at(-1)?.values.redis_stream_length < 4;
