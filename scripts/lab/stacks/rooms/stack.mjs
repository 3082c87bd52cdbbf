// Hotel booking, with every log in its default format: nginx, Flask on gunicorn, FastAPI on uvicorn, an RQ worker, a
// Python script, PostgreSQL, Redis, dnsmasq and a card processor.
import { readFileSync, statSync } from "node:fs";
import { oneOf, processMeter, rate, upTo } from "../../measure.mjs";
import { browse, FEED, POSTGRES, PSQL, SEASONS, sql } from "./cases.mjs";

export { cases } from "./cases.mjs";

export const services = [
  ["nginx", "Load balancer", "ops", ["web", "rates"]],
  ["web", "Hotel pages and bookings (Flask)", "product", ["rates", "postgres", "redis", "tillpoint"]],
  ["rates", "Prices and free rooms (FastAPI)", "revenue", ["postgres", "redis"]],
  ["mailer", "Sends booking confirmations (RQ worker)", "product", ["redis", "postgres"]],
  ["channel-sync", "Imports availability from the hotels' feeds", "revenue", []],
  ["postgres", "Main database", "ops", []],
  ["redis", "Cache and job queue", "ops", []],
  ["dnsmasq", "DNS resolver", "ops", []],
  ["tillpoint", "Outside card processor", "finance", []],
].map(([name, description, owner, depends_on]) => ({ name, description, owner, depends_on }));
export const withoutLogs = ["tillpoint", "cron", "shell"];
export const usesResolver = true;

const WEB = ["web-1", "web-2", "web-3"];
const RATES = ["rates-1", "rates-2"];
const as = (user) => `setpriv --reuid ${user} --regid nogroup --clear-groups`;
const APP = {
  PGHOST: "127.0.0.1",
  PGUSER: "rooms",
  PGSSLMODE: "disable",
  REDIS_HOST: "127.0.0.1",
  PYTHONUNBUFFERED: 1,
  PYTHONDONTWRITEBYTECODE: 1,
};

const web = (name, index) => ({
  service: "web",
  command: `/usr/bin/gunicorn --chdir web --preload --threads 6 -b 127.0.0.1:${8001 + index} app:app`,
  env: {
    ...APP,
    INSTANCE: name,
    RATES_URL: "http://127.0.0.1:8100",
    TILLPOINT_URL: "https://api.tillpoint.example/v1/charges",
    REQUESTS_CA_BUNDLE: "/srv/ca.pem",
  },
  version: "7.3",
  ready: 8001 + index,
});
const rates = (name, index) => ({
  service: "rates",
  command: `/usr/bin/python3 -m uvicorn --app-dir rates --port ${8101 + index} main:app`,
  env: { ...APP, INSTANCE: name },
  version: "1.12",
  ready: 8101 + index,
});

export const programs = {
  dnsmasq: {
    command: `dnsmasq -k -C /dev/null --pid-file= --no-resolv --no-hosts --addn-hosts=/srv/names \
      --local=/internal/example/ --listen-address=127.0.0.1 --bind-interfaces \
      --log-facility=/srv/logs/dnsmasq/dnsmasq.log`,
    ready: 53,
  },
  postgres: {
    command: `${as("postgres")} ${POSTGRES}/postgres -D postgres-data -h 127.0.0.1 -k '' -c jit=off \
      -c dynamic_shared_memory_type=mmap`,
    ready: 5432,
  },
  redis: { command: "redis-server --bind 127.0.0.1 --maxmemory 24mb", ready: 6379 },
  tillpoint: {
    command: "node provider.mjs",
    env: { PORT: 443, CERT: "tillpoint.pem", KEY: "tillpoint.key", FAILING_SHARE: 0.05 },
    ready: 443,
  },
  ...Object.fromEntries(RATES.map((name, index) => [name, rates(name, index)])),
  ...Object.fromEntries(WEB.map((name, index) => [name, web(name, index)])),
  mailer: { command: `${as(2001)} /usr/bin/python3 mailer/worker.py`, env: APP, version: "2.4" },
  "channel-sync": { command: "/usr/bin/python3 channel-sync/sync.py", env: APP, version: "0.6" },
  nginx: { command: "nginx -e stderr -c /srv/nginx/nginx.conf", ready: 8080 },
  // These two are in no catalog. The first is a periodic job, and the second is what someone runs by hand in a case.
  cron: { command: `bash -c 'while sleep 140; do ${PSQL} -c "SELECT sum(free) FROM allotments"; done'`, env: APP },
  shell: { command: `bash -c "$COMMAND"`, env: APP, stopSignal: "SIGKILL" },
};

export async function setUp(machine) {
  await machine.issueCertificates("tillpoint", "api.tillpoint.example");
  await machine.sh(`echo 127.0.0.1 api.tillpoint.example db.internal redis.internal rates.internal > names &&
    mkdir stats spool && touch stats/{rates,${WEB}} spool/availability && install -m 666 /dev/null spool/outbox &&
    for name in ${WEB.join(" ")}; do
      mkdir spool/$name && mount -t tmpfs -o size=24m tmpfs spool/$name && fallocate -l 9M spool/$name/2026.tar
    done &&
    for name in ${RATES.join(" ")}; do mkdir spool/$name && echo '${SEASONS}' > spool/$name/seasons.json; done &&
    ${FEED} && install -d -o postgres postgres-data && ${as("postgres")} ${POSTGRES}/initdb -N -A trust -D postgres-data`);
  for (const name of ["dnsmasq", "postgres", "redis", "tillpoint"]) await machine.start(name);
  await machine.sh(`until ${POSTGRES}/pg_isready -h 127.0.0.1 -U postgres; do sleep 1; done
    ${PSQL} -h 127.0.0.1 -U postgres -f postgres/schema.sql`);
  await Promise.all([...RATES, ...WEB, "mailer", "channel-sync", "cron"].map((name) => machine.start(name)));
  await machine.start("nginx");
}

export const entry = "http://127.0.0.1:8080";
export const standingFailures = 0.025;
const post = (perSecond, path, body) => ({ perSecond, method: "POST", path: () => path, body });
export const load = [
  browse(1.1),
  { perSecond: 0.5, path: () => `/bookings/${upTo(520)}` },
  // The date picker lets a guest leave on the day of arrival.
  post(0.7, "/bookings", () => ({ hotel: upTo(400), nights: upTo(70) === 1 ? 0 : upTo(6) })),
  post(0.2, "/login", () => ({ guest: upTo(9000), pin: upTo(7) === 1 ? 1243 : 1234 })),
  { ...post(0.005, "/login", () => ({ guest: 12 })), agent: "Rooms/2.0 (Android)" },
  { perSecond: 0.04, agent: "Go-http-client/1.1", path: () => oneOf(["/.env", "/xmlrpc.php", "/static/backup.zip"]) },
];

/** Gives `summarize` the words of each line that a file gained since the last reading. */
function tailMeter(file, summarize) {
  let offset = 0;
  return (_machine, _name, seconds) => {
    const text = readFileSync(file, "latin1");
    const lines = text.slice(offset).split("\n").slice(0, -1);
    offset = text.length;
    const rows = lines.map((line) => line.split(" "));
    return summarize(rows, seconds);
  };
}

const perMinute = (rows, seconds, column, status) =>
  (60 * rows.filter((row) => row[column]?.startsWith(status)).length) / seconds;

function p95(rows, column) {
  const times = rows.map((row) => Number(row[column])).filter(Number.isFinite);
  return times.sort((a, b) => a - b)[Math.ceil(times.length * 0.95) - 1];
}

const nginxMeter = tailMeter("/srv/logs/nginx/access.log", (rows, seconds) => ({
  requests_per_min: perMinute(rows, seconds, 8, ""),
  not_found_per_min: perMinute(rows, seconds, 8, "404"),
  error_pct: (100 * perMinute(rows, seconds, 8, "5")) / perMinute(rows, seconds, 8, ""),
}));

const appMeter = (name, more) =>
  tailMeter(`/srv/stats/${name}`, (rows, seconds) => ({
    requests_per_min: perMinute(rows, seconds, 0, ""),
    errors_per_min: perMinute(rows, seconds, 0, "5"),
    response_ms_p95: p95(rows, 1),
    ...more?.(rows, seconds),
  }));

const webCalls = (rows, seconds) => ({
  quote_ms_p95: p95(rows, 2),
  charge_ms_p95: p95(rows, 3),
  bookings_per_min: perMinute(rows, seconds, 0, "201"),
});

/** CPU and memory, summed over the programs that a name stands for. */
function usage(names) {
  const parts = names.map((name) => [name, processMeter(["cores", "bytes", "files"])]);
  return (machine, _name, seconds) => {
    const readings = parts.map(([name, meter]) => meter(machine, name, seconds));
    const total = (key) => readings.reduce((sum, reading) => sum + reading[key], 0);
    return { cpu_pct: 100 * total("cores"), mem_mb: total("bytes") / 2 ** 20 };
  };
}

async function freshnessMeter(machine) {
  const oldest = `SELECT coalesce(extract(epoch FROM now() - min(created_at)), 0)
    FROM bookings WHERE NOT confirmed`;
  return {
    oldest_unconfirmed_booking_secs: Number.parseFloat(await sql(machine, oldest, 4000).catch(() => "")),
    availability_age_secs: (Date.now() - statSync("/srv/spool/availability").mtimeMs) / 1000,
  };
}

function postgresMeter() {
  const [commits, rows] = [rate(), rate()];
  const query = `SELECT numbackends, xact_commit, tup_returned, count(*) FILTER (WHERE state = 'active'),
    count(*) FILTER (WHERE wait_event_type = 'Lock'), extract(epoch FROM max(now() - xact_start))
    FROM pg_stat_database JOIN pg_stat_activity USING (datname) WHERE datname = 'rooms' GROUP BY 1, 2, 3`;
  return async (machine, _name, seconds) => {
    const text = await sql(machine, query).catch(() => "");
    if (!text) return {};
    const [connections, committed, returned, active, blocked, longest] = text.split("|").map(Number);
    return {
      connections,
      active_queries: active,
      blocked_queries: blocked,
      longest_transaction_secs: longest,
      commits_per_sec: commits(committed, seconds),
      rows_read_per_sec: rows(returned, seconds),
    };
  };
}

function redisMeter() {
  const commands = rate();
  return async (machine, _name, seconds) => {
    const text = await machine.sh("printf 'INFO\\nLLEN rq:queue:default\\n' | redis-cli").catch(() => "");
    const stat = (name) => Number(text.match(new RegExp(`^${name}:(\\d+)`, "m"))?.[1]);
    return {
      clients: stat("connected_clients"),
      used_mb: stat("used_memory") / 2 ** 20,
      commands_per_sec: commands(stat("total_commands_processed"), seconds),
      queue_length: Number.parseInt(text.trim().split("\n").at(-1), 10),
    };
  };
}

export const sampleSeconds = 10;
export const meters = {
  nginx: [nginxMeter],
  web: [freshnessMeter],
  ...Object.fromEntries(WEB.map((name) => [name, [appMeter(name, webCalls), usage([name])]])),
  rates: [appMeter("rates"), usage(RATES)],
  mailer: [tailMeter("/srv/spool/outbox", (rows, s) => ({ sent_per_min: (60 * rows.length) / s })), usage(["mailer"])],
  postgres: [postgresMeter()],
  redis: [redisMeter()],
};
