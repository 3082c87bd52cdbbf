// Appointment booking: nginx, Fastify, aiohttp, Tornado, a Python worker, PgBouncer, PostgreSQL, beanstalkd, dnsmasq
// and an insurer's API.
import { once } from "node:events";
import { statfsSync } from "node:fs";
import { connect } from "node:net";
import { oneOf, processMeter, rate, requestMeter, scrapeMeter, upTo } from "../../measure.mjs";
import { bouncer, day, POSTGRES, PSQL, search, sql } from "./cases.mjs";

export { cases } from "./cases.mjs";

const BOOKING = [1, 2, 3].map((n) => ({ name: `booking-${n}`, port: 25010 + n, user: 2000 + n }));
const SLOTS = [1, 2].map((n) => ({ name: `slots-${n}`, port: 25020 + n }));
const address = ({ name, port }) => `${name}.internal:${port}`;

export const services = [
  ["nginx", "Load balancer", "platform", "proxy", ["clinics.example:25080"], ["booking", "slots", "patients"]],
  [
    "booking",
    "Books and lists appointments (Node)",
    "scheduling",
    "app",
    BOOKING.map(address),
    ["patients", "slots", "coverwise", "pgbouncer", "beanstalkd"],
  ],
  ["slots", "Free times (Python)", "scheduling", "app", ["slots.internal:25020", ...SLOTS.map(address)], ["pgbouncer"]],
  ["patients", "Patient records and sign-in (Python)", "accounts", "app", ["patients.internal:25030"], ["pgbouncer"]],
  ["reminders", "Writes text messages (Python)", "accounts", "worker", undefined, ["beanstalkd", "patients"]],
  ["pgbouncer", "Connection pooler", "platform", "pgbouncer", ["db.internal:6432"], ["postgres"]],
  ["postgres", "Patients and appointments", "platform", "postgres", ["postgres.internal:5432"], []],
  ["beanstalkd", "Job queue", "platform", "queue", ["queue.internal:11300"], []],
  ["dnsmasq", "Internal DNS", "platform", "dns", ["127.0.0.1:53"], []],
  ["coverwise", "Insurance eligibility provider", undefined, "api", ["api.coverwise.example:25443"], []],
].map(([name, description, owner, kind, addresses, depends_on]) => {
  return { name, description, owner, depends_on, kind, addresses, external: owner ? undefined : true };
});
export const withoutLogs = ["coverwise", "beanstalkd", "reports", "analytics"];
export const usesResolver = true;

const as = (user) => `setpriv --reuid ${user} --regid nogroup --clear-groups`;
const DATABASE = { PGHOST: "db.internal", PGPORT: 6432, PGUSER: "clinics", PGPASSWORD: "made-up-clinics" };
const PYTHON = { ...DATABASE, PGSSLMODE: "disable", PYTHONUNBUFFERED: 1, PYTHONPATH: "/srv/packages/python" };

const booking = ({ name, port, user }) => ({
  service: "booking",
  command: `${as(user)} node booking/server.cjs`,
  env: {
    ...DATABASE,
    INSTANCE: name,
    PORT: port,
    SPOOL: `/srv/spool/${name}`,
    SLOTS_URL: "http://slots.internal:25020",
    PATIENTS_URL: "http://patients.internal:25030",
    COVERWISE_URL: "https://api.coverwise.example:25443",
    NODE_PATH: "/srv/packages/node_modules",
    NODE_EXTRA_CA_CERTS: "/srv/ca.pem",
    NODE_NO_WARNINGS: 1,
  },
  version: "4.18",
  ready: port,
});
const slots = ({ port }) => ({
  service: "slots",
  command: "/usr/bin/python3 slots/server.py",
  env: { ...PYTHON, PORT: port },
  version: "2.7",
  ready: port,
});

export const programs = {
  dnsmasq: {
    command: `dnsmasq -k -C /dev/null --pid-file= --no-resolv --no-hosts --addn-hosts=/srv/names \
      --local=/internal/example/ --listen-address=127.0.0.1 --bind-interfaces \
      --log-facility=/srv/logs/dnsmasq/dnsmasq.log`,
    ready: 53,
  },
  postgres: { command: `${as("postgres")} ${POSTGRES}/postgres -D postgres-data`, ready: 5432 },
  pgbouncer: { command: `${as("postgres")} pgbouncer pgbouncer/pgbouncer.ini`, ready: 6432 },
  beanstalkd: { command: "beanstalkd -l 127.0.0.1", ready: 11300 },
  coverwise: {
    command: "node provider.mjs",
    env: { PORT: 25443, CERT: "coverwise.pem", KEY: "coverwise.key", FAILING_SHARE: 0.035 },
    ready: 25443,
  },
  patients: { command: "/usr/bin/python3 patients/server.py", env: PYTHON, version: "1.31", ready: 25030 },
  ...Object.fromEntries(SLOTS.map((replica) => [replica.name, slots(replica)])),
  ...Object.fromEntries(BOOKING.map((replica) => [replica.name, booking(replica)])),
  reminders: { command: "/usr/bin/python3 reminders/worker.py", env: PYTHON, version: "0.9", ready: 25040 },
  nginx: { command: "nginx -e stderr -c /srv/nginx/nginx.conf", ready: 25080 },
  // These two are in no catalog. The first is a periodic job, and some cases start the second.
  analytics: {
    command: `bash -c 'while sleep 170; do ${PSQL} -c "SELECT clinic_id, count(*) FROM appointments GROUP BY 1"; done'`,
    env: DATABASE,
  },
  reports: {
    command: `bash -c 'for i in $(seq "$SESSIONS"); do (echo "$QUERY"; sleep 600) | ${PSQL} & done; wait'`,
    env: DATABASE,
    stopSignal: "SIGKILL",
  },
};

export async function setUp(machine) {
  await machine.issueCertificates("coverwise", "api.coverwise.example");
  await machine.sh(`mkdir packages && mount --bind /opt/lab packages && install -d -o postgres postgres-data &&
    for name in reminders ${BOOKING.map(({ name }) => name).join(" ")}; do
      mkdir -p spool/$name && mount -t tmpfs -o size=32m tmpfs spool/$name && fallocate -l 11M spool/$name/archive.tar
    done &&
    ${as("postgres")} ${POSTGRES}/initdb -N -A trust -D postgres-data && cp postgres/postgresql.conf postgres-data`);
  for (const name of Object.keys(programs).filter((name) => name !== "reports")) {
    await machine.start(name);
    if (name === "postgres") await machine.sh(`sleep 2; ${PSQL} -h 127.0.0.1 -U postgres -f postgres/schema.sql`);
  }
}

const patient = () => upTo(2030);
export const entry = "http://127.0.0.1:25080";
export const standingFailures = 0.02;
export const load = [
  search(0.9),
  { perSecond: 0.9, path: () => `/appointments?patient=${patient()}` },
  {
    perSecond: 0.8,
    method: "POST",
    path: () => "/appointments",
    body: () => ({ patient: patient(), clinic: upTo(40), day: day() }),
  },
  {
    perSecond: 0.3,
    method: "POST",
    path: () => "/sessions",
    body: () => ({ patient: patient(), pin: upTo(9) === 1 ? 4321 : 1234 }),
  },
  // An old version of the phone app leaves out the PIN when the field is empty.
  { perSecond: 0.005, method: "POST", agent: "Clinics/3.1", path: () => "/sessions", body: () => ({ patient: 77 }) },
  { perSecond: 0.04, agent: "zgrab/0.x", path: () => oneOf(["/.env", "/wp-login.php", "/.git/config", "/admin"]) },
];

function postgresMeter() {
  const [commits, rows, scans] = [rate(), rate(), rate()];
  const query = `SELECT numbackends, xact_commit, tup_returned, (SELECT sum(seq_scan) FROM pg_stat_user_tables),
    count(*) FILTER (WHERE state = 'active'), count(*) FILTER (WHERE state = 'idle in transaction'),
    count(*) FILTER (WHERE wait_event_type = 'Lock'), extract(epoch FROM max(now() - xact_start))
    FROM pg_stat_database JOIN pg_stat_activity USING (datname) WHERE datname = 'clinics' GROUP BY 1, 2, 3`;
  return async (machine, _service, seconds) => {
    const text = await sql(machine, query).catch(() => "");
    if (!text) return { pg_up: 0 };
    const [backends, committed, returned, scanned, active, idle, waiting, longest] = text.split("|").map(Number);
    return {
      pg_up: 1,
      pg_stat_database_numbackends: backends,
      pg_xact_commit_per_second: commits(committed, seconds),
      pg_tup_returned_per_second: rows(returned, seconds),
      pg_seq_scan_per_second: scans(scanned, seconds),
      'pg_stat_activity_count{state="active"}': active,
      'pg_stat_activity_count{state="idle in transaction"}': idle,
      pg_locks_waiting: waiting,
      pg_stat_activity_max_tx_duration: longest,
    };
  };
}

async function bouncerMeter(machine) {
  const text = await bouncer(machine, "SHOW POOLS", "-x").catch(() => "");
  const stat = (name) => Number(text.match(new RegExp(`^${name}\\|(\\d+)`, "m"))?.[1]);
  return {
    pgbouncer_up: text ? 1 : 0,
    pgbouncer_pools_client_active_connections: stat("cl_active"),
    pgbouncer_pools_client_waiting_connections: stat("cl_waiting"),
    pgbouncer_pools_server_active_connections: stat("sv_active"),
    pgbouncer_pools_server_idle_connections: stat("sv_idle"),
    pgbouncer_pools_client_maxwait_seconds: stat("maxwait"),
  };
}

function queueMeter() {
  const [puts, deletes] = [rate(), rate()];
  return async (_machine, _service, seconds) => {
    const socket = connect(11300, "127.0.0.1");
    socket.write("stats\r\n");
    const text = String(await once(socket, "data"));
    socket.destroy();
    const stat = (name) => Number(text.match(new RegExp(`^${name}: (\\d+)`, "m"))?.[1]);
    return {
      current_jobs_ready: stat("current-jobs-ready"),
      current_jobs_delayed: stat("current-jobs-delayed"),
      current_waiting: stat("current-waiting"),
      cmd_put_per_second: puts(stat("cmd-put"), seconds),
      cmd_delete_per_second: deletes(stat("cmd-delete"), seconds),
    };
  };
}

function diskMeter(_machine, name) {
  const disk = statfsSync(`/srv/spool/${name}`);
  return { disk_used_percent: Math.round(100 * (1 - disk.bavail / disk.blocks)) };
}

const usage = () => processMeter(["process_cpu_cores", "process_resident_memory_bytes", "process_open_fds"]);
const replicaMeters = (pattern, more) => (replica) => [
  replica.name,
  [requestMeter(`${replica.name}.log`, pattern), scrapeMeter(replica.port), usage(), ...more],
];
export const sampleSeconds = 10;
export const meters = {
  nginx: [requestMeter("access.log", /"status":(?<status>\d+),"request_time":(?<s>[\d.]+)/g)],
  ...Object.fromEntries(
    BOOKING.map(replicaMeters(/"statusCode":(?<status>\d+),"responseTime":(?<ms>\d+)/g, [diskMeter])),
  ),
  ...Object.fromEntries(SLOTS.map(replicaMeters(/"status": (?<status>\d+), "duration_ms": (?<ms>\d+)/g, []))),
  patients: [scrapeMeter(25030), usage()],
  reminders: [scrapeMeter(25040), usage(), diskMeter],
  pgbouncer: [bouncerMeter],
  postgres: [postgresMeter()],
  beanstalkd: [queueMeter()],
  dnsmasq: [usage()],
};

export const isWell = (rows) => rows.beanstalkd.at(-1)?.values.current_jobs_ready < 3;
