// A music service on plain hosts: lighttpd, CherryPy, Perl on Starman, Ruby that logs in Spanish, a PHP worker,
// Gearman, one MariaDB for three of them, BIND and a payment provider.
import { readFileSync, statfsSync } from "node:fs";
import { oneOf, processMeter, rate, requestMeter, upTo } from "../../measure.mjs";
import { PLAYER_UID, search, sql } from "./cases.mjs";

export { cases } from "./cases.mjs";

export const services = [
  ["edge", "Load balancer (lighttpd)", "ops", "proxy", ["www.tunes.lan:8080"], ["player", "catalog", "cobros"]],
  [
    "player",
    "Starts playback (CherryPy)",
    "playback",
    "app",
    ["127.0.0.1:7101", "127.0.0.1:7102", "127.0.0.1:7103"],
    ["cobros", "catalog", "gearman"],
  ],
  [
    "catalog",
    "Tracks, albums and search (Perl)",
    "content",
    "app",
    ["catalog.tunes.lan:8080", "127.0.0.1:7201", "127.0.0.1:7202"],
    ["mariadb"],
  ],
  ["cobros", "Suscripciones y renovaciones (Ruby)", "pagos", "app", ["cobros.tunes.lan:7300"], ["mariadb", "pagora"]],
  ["royalties", "Counts plays for rights holders (PHP)", "content", "worker", undefined, ["gearman", "mariadb"]],
  ["gearman", "Job queue", "ops", "queue", ["jobs.tunes.lan:4730"], []],
  ["mariadb", "Tracks, plays and subscriptions", "ops", "mariadb", ["db.tunes.lan:3306"], []],
  ["bind", "Name server", "ops", "dns", ["127.0.0.1:53"], []],
].map(([name, description, owner, kind, addresses, depends_on]) => {
  return { name, description, owner, depends_on, kind, addresses };
});
services.push({
  name: "pagora",
  description: "Payment provider",
  depends_on: [],
  kind: "api",
  addresses: ["api.pagora.example:8443"],
  external: true,
});
export const withoutLogs = ["pagora", "gearman", "job"];
export const usesResolver = true;

function replicas(service, ports, program) {
  const entries = ports.map((PORT, index) => {
    const INSTANCE = `${service}-${index + 1}`;
    return [INSTANCE, { ...program, service, env: { ...program.env, PORT, INSTANCE }, ready: PORT }];
  });
  return Object.fromEntries(entries);
}

export const programs = {
  bind: { command: "named -g -4 -n 1 -c /srv/bind/named.conf", ready: 53 },
  mariadb: { command: "mariadbd --defaults-file=/srv/mariadb/my.cnf", ready: 3306 },
  gearman: { command: "gearmand --listen 127.0.0.1 --threads 1 --log-file stderr", ready: 4730 },
  pagora: {
    command: "node provider.mjs",
    env: { PORT: 8443, CERT: "pagora.pem", KEY: "pagora.key", DELAY_MS: 90, FAILING_SHARE: 0.05 },
    ready: 8443,
  },
  royalties: { command: "php royalties/worker.php", version: "1.6" },
  cobros: { command: "env -C cobros ruby cobros.rb", version: "4.11", ready: 7300 },
  ...replicas("catalog", [7201, 7202], {
    command: "starman --listen 127.0.0.1:$PORT --workers 2 --preload-app --disable-keepalive catalog/app.psgi",
    env: { DB_PASSWORD: "made-up-catalog" },
    version: "12.0",
    stopSignal: "SIGQUIT",
  }),
  ...replicas("player", [7101, 7102, 7103], {
    command: `setpriv --reuid ${PLAYER_UID} --regid ${PLAYER_UID} --clear-groups /usr/bin/python3 player/player.py`,
    version: "8.7",
  }),
  edge: { command: "lighttpd -D -f edge/lighttpd.conf", ready: 8080 },
  // This is in no catalog. Some cases start it.
  job: { command: 'bash -c "$SCRIPT"', stopSignal: "SIGKILL" },
};

export async function setUp(machine) {
  await machine.issueCertificates("pagora", "api.pagora.example");
  await machine.sh(`set -e; mkdir segments; mount -t tmpfs -o size=48m tmpfs segments
    install -d -o ${PLAYER_UID} segments/player-{1,2,3}
    install -d -o mysql mariadb-data logs/mariadb
    nft 'add table ip filter; add chain ip filter out { type filter hook output priority 0; }'
    mariadb-install-db --defaults-file=/srv/mariadb/my.cnf --skip-test-db`);
  for (const name of Object.keys(programs).filter((program) => program !== "job")) {
    await machine.start(name);
    if (name === "mariadb") await sql(machine, readFileSync("/srv/mariadb/schema.sql", "utf8"), "");
  }
  const charts = "SELECT track, COUNT(DISTINCT listener) FROM plays GROUP BY 1 ORDER BY 2 DESC LIMIT 50";
  setInterval(() => sql(machine, charts).catch(() => {}), 160_000);
  setInterval(() => machine.sh("find segments -name '*.m3u8' -mmin +2 -delete"), 100_000);
}

export const entry = "http://127.0.0.1:8080";
export const standingFailures = 0.02;
export const load = [
  { perSecond: 1.3, path: () => `/play/${upTo(4260)}/${upTo(905)}` },
  { perSecond: 0.45, path: () => `/albums/${upTo(300)}` },
  { perSecond: 0.45, path: search },
  { perSecond: 0.55, path: () => `/renovaciones/${upTo(900)}` },
  { perSecond: 0.12, path: () => `/login?listener=${upTo(900)}&password=${upTo(5) > 1 ? "right" : "wrong"}` },
  { perSecond: 0.02, path: () => oneOf(["/xmlrpc.php", "/.git/config", "/phpmyadmin/index.php"]) },
];

/** A request meter, under the names that StatsD would give. */
function timer(prefix, file, pattern) {
  const requests = requestMeter(file, pattern);
  return (...reading) => {
    const { requests_per_second, http_4xx_per_second, http_5xx_per_second, latency_p95_ms } = requests(...reading);
    return {
      [`${prefix}.count_ps`]: requests_per_second,
      [`${prefix}.4xx.count_ps`]: http_4xx_per_second,
      [`${prefix}.5xx.percent`]: (100 * http_5xx_per_second) / requests_per_second,
      [`${prefix}.time_ms.upper_95`]: latency_p95_ms,
    };
  };
}

function renewalMeter() {
  const paid = requestMeter("edge.log", /\/renovaciones\/\d+" (?<status>200) \S+ (?<us>\d+)us/g);
  return (...reading) => ({ "renewals.paid.per_minute": 60 * paid(...reading).requests_per_second });
}

function mariadbMeter() {
  const counters = ["Questions", "Slow_queries", "Rows_read", "Aborted_connects"].map((name) => [name, rate()]);
  return async (machine, _name, seconds) => {
    const text = await sql(machine, "SHOW GLOBAL STATUS").catch(() => "");
    const stat = (name) => Number(text.match(new RegExp(`^${name}\\t(\\d+)`, "m"))?.[1]);
    const gauges = ["Threads_connected", "Threads_running", "Innodb_row_lock_current_waits"];
    return Object.fromEntries([
      ...gauges.map((name) => [`mysql.${name.toLowerCase()}`, stat(name)]),
      ...counters.map(([name, perSecond]) => [`mysql.${name.toLowerCase()}_ps`, perSecond(stat(name), seconds)]),
    ]);
  };
}

async function gearmanMeter(machine) {
  const text = await machine.sh("gearadmin -h 127.0.0.1 --status", 4000).catch(() => "");
  const [, queued, running, workers] = text.match(/^count_play\t(\d+)\t(\d+)\t(\d+)/m)?.map(Number) ?? [];
  return { "gearman.queued": queued, "gearman.running": running, "gearman.workers": workers };
}

function segmentsMeter() {
  const { bavail, blocks } = statfsSync("/srv/segments");
  return { "df.segments.percent_used": 100 * (1 - bavail / blocks) };
}

const playerMeters = (name) => [
  timer("http", `${name}.log`, / -> (?<status>\d{3}) \((?<s>[\d.]+)s\)/g),
  processMeter(["proc.cpu", "proc.mem.rss", "proc.num_fds"]),
  segmentsMeter,
];

export const sampleSeconds = 5;
export const meters = {
  edge: [timer("www", "edge.log", /\] (?!catalog)\S+ ".*" (?<status>\d{3}) \S+ (?<us>\d+)us/g), renewalMeter()],
  ...Object.fromEntries(["player-1", "player-2", "player-3"].map((name) => [name, playerMeters(name)])),
  mariadb: [mariadbMeter()],
  gearman: [gearmanMeter],
};

export const isWell = (rows) => rows.gearman.at(-1)?.values["gearman.queued"] < 4;
