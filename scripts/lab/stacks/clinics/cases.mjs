// What is done to the clinics' booking system, in order. A case's id is its place in the list, so add new ones at the end.
import { dropAlert, errorAlert, levelAlert, upTo } from "../../measure.mjs";

export const POSTGRES = "/usr/lib/postgresql/15/bin";
export const PSQL = `${POSTGRES}/psql -XAtq`;

export const sql = (machine, statement) =>
  machine.sh(`${PSQL} -h 127.0.0.1 -U postgres clinics <<'END'\n${statement}\nEND`, 30_000);
export const bouncer = (machine, command, flags = "") =>
  machine.sh(`PGPASSWORD=made-up-admin ${PSQL} ${flags} -h 127.0.0.1 -p 6432 -U admin pgbouncer -c '${command}'`);

/** February has no 29th in 2027, and the date picker does not know. */
export const day = () => `2027-02-${upTo(60) === 1 ? 29 : 9 + upTo(19)}`;
export const search = (perSecond) => ({ perSecond, path: () => `/clinics/${upTo(41)}/slots?day=${day()}` });

const fillDisk = (machine, name) => machine.sh(`cat /dev/zero > spool/${name}/export.tar; true`);
const freeDisk = (machine, name) => machine.sh(`rm spool/${name}/export.tar`);
const dropPackets = (machine, rule) => machine.sh(`iptables -A OUTPUT -p tcp ${rule} -j DROP`);
const passPackets = (machine) => machine.sh("iptables -F OUTPUT");

const siteErrors = errorAlert("nginx", "Booking site 5xx rate is high", "SEV1", 10);
const bookingErrors = errorAlert("booking", "Booking API error rate is high", "SEV2", 12);
const siteSlow = levelAlert("nginx", "Booking site p95 latency is high", "latency_p95_ms", 1300);
const bookingSlow = levelAlert("booking", "Booking API is slow", "latency_p95_ms", 1500);
const fewBookings = dropAlert("booking", "Bookings have dropped", "appointments_booked_per_second", 0.25, "SEV1");
const remindersWait = levelAlert("beanstalkd", "Reminders are waiting to be sent", "current_jobs_ready", 15);

export const cases = [
  {
    fault: "one-replica-restarted-with-an-old-password",
    kind: ["permission", "config"],
    root_cause: "booking",
    instance: "booking-2",
    phrases: ["password authentication failed", "authentication", "password"],
    alert: siteErrors,
    proof: /password authentication failed/,
    before: (m) => m.deploy("slots", "show the room with each time"),
    lead: 70,
    cause: (m) => m.restart("booking-2", { PGPASSWORD: "made-up-last-year" }),
    mend: (m) => m.restart("booking-2"),
  },
  {
    fault: "consumer-frozen",
    kind: ["backlog", "crash"],
    root_cause: "reminders",
    phrases: ["frozen", "stopped", "silent", "stuck", "not consuming", "hung", "down"],
    alert: remindersWait,
    before: (m) => m.deploy("booking", "update dependencies"),
    lead: 60,
    cause: (m) => m.signal("reminders", "SIGSTOP"),
    mend: (m) => m.signal("reminders", "SIGCONT"),
  },
  {
    fault: "index-dropped",
    kind: "slow",
    root_cause: "postgres",
    phrases: ["index", "seq_scan", "patient_id", "0142", "slow quer"],
    alert: bookingSlow,
    proof: /duration: [\d.]+ ms .*WHERE patient_id/,
    before: (m) => m.deploy("patients", "accept longer surnames"),
    lead: 60,
    cause: (m) => {
      m.noteChange("postgres", "migration", "0142_schema_cleanup");
      return sql(m, "DROP INDEX store.appointments_patient_id_idx");
    },
    mend: (m) => {
      m.noteChange("postgres", "migration", "0143_revert_0142");
      return sql(m, "CREATE INDEX appointments_patient_id_idx ON store.appointments (patient_id)");
    },
  },
  {
    fault: "false-alarm-crawler-on-a-static-page",
    root_cause: null,
    phrases: [],
    alert: levelAlert("nginx", "Booking site request rate is unusually high", "requests_per_second", 5, "SEV3"),
    cause: (_m, traffic) => traffic.add([{ perSecond: 4, agent: "MapsBot/1.4", path: () => "/opening-hours" }]),
    mend: (_m, traffic) => traffic.backToNormal(),
  },
  {
    fault: "resolver-reloaded-an-empty-table",
    kind: "dns",
    root_cause: "dnsmasq",
    phrases: ["ENOTFOUND", "Name or service not known", "could not translate host name", "0 names", "DNS", "resolve"],
    alert: siteErrors,
    proof: /ENOTFOUND/,
    before: (m) => m.deploy("booking", "new wording in the calendar file"),
    lead: 60,
    cause: (m) => m.sh(`cp names names.old && : > names && kill -HUP ${m.pid("dnsmasq")}`),
    mend: (m) => m.sh(`cp names.old names && kill -HUP ${m.pid("dnsmasq")}`),
  },
  {
    fault: "one-replica-starved-of-cpu",
    kind: ["cpu", "slow"],
    root_cause: "slots",
    instance: "slots-1",
    phrases: ["slots-1", "25021"],
    alert: siteSlow,
    before: (m) => m.configure("booking", "Raise the Node heap limit", {}),
    lead: 60,
    cause: (m) => m.throttle("slots-1", 1100),
    mend: (m) => m.unthrottle("slots-1"),
  },
  {
    fault: "surge-of-searches",
    kind: "traffic",
    root_cause: "slots",
    also_acceptable: ["nginx"],
    phrases: ["traffic", "surge", "requests_per_second", "request rate"],
    alert: siteSlow,
    cause: (_m, traffic) => traffic.add([search(21)]),
    mend: (_m, traffic) => traffic.backToNormal(),
  },
  {
    fault: "provider-slow",
    kind: "slow",
    root_cause: "coverwise",
    phrases: ["coverwise"],
    alert: siteSlow,
    before: (m) => m.deploy("booking", "add a referral field"),
    lead: 100,
    cause: (m) => m.restart("coverwise", { DELAY_MS: 2800 }),
    mend: (m) => m.restart("coverwise"),
  },
  {
    fault: "one-replica-disk-full",
    kind: "disk",
    root_cause: "booking",
    instance: "booking-3",
    phrases: ["ENOSPC", "no space left", "disk"],
    alert: errorAlert("booking", "Booking API error rate is high", "SEV2", 9),
    proof: /ENOSPC/,
    cause: (m) => fillDisk(m, "booking-3"),
    mend: (m) => freeDisk(m, "booking-3"),
  },
  {
    fault: "table-locked-by-a-session",
    kind: "lock",
    root_cause: "postgres",
    phrases: ["still waiting for", "lock"],
    alert: fewBookings,
    proof: /still waiting for RowExclusiveLock/,
    before: (m) => m.deploy("slots", "update dependencies"),
    lead: 60,
    cause: (m) => m.start("reports", { SESSIONS: 1, QUERY: "BEGIN; LOCK store.appointments IN SHARE MODE;" }),
    mend: (m) => m.stop("reports"),
  },
  {
    fault: "consumer-thread-died-of-one-exception",
    kind: ["backlog", "errors", "crash"],
    root_cause: "reminders",
    phrases: ["JSONDecodeError", "Expecting value", "Exception in thread"],
    alert: remindersWait,
    proof: /JSONDecodeError/,
    before: (m) => m.deploy("patients", "update translations"),
    lead: 50,
    cause: (m) =>
      m.sh(`exec 3<>/dev/tcp/127.0.0.1/11300; printf 'put 0 0 600 4\\r\\ntest\\r\\n' >&3; head -1 <&3 > job`),
    mend: async (m) => {
      await m.stop("reminders");
      await m.sh(`read -r _ id < job; exec 3<>/dev/tcp/127.0.0.1/11300; echo "delete $id" >&3; head -1 <&3`);
      await m.start("reminders");
    },
  },
  {
    fault: "bad-release-after-a-harmless-one",
    kind: "errors",
    root_cause: "slots",
    phrases: ["AttributeError", "NoneType"],
    alert: bookingErrors,
    proof: /'NoneType' object has no attribute 'title'/,
    before: (m) => m.deploy("booking", "rework the choice of a time"),
    lead: 90,
    cause: (m) => m.deploy("slots", "tidy labels", ["server.py", 'rows[0]["room"]', 'rows[0]["room"].title()']),
    mend: (m) => m.rollBack("slots"),
  },
  {
    fault: "one-caller-cut-off-from-a-healthy-callee",
    kind: "network",
    root_cause: "booking",
    phrases: ["Connect Timeout", "UND_ERR_CONNECT_TIMEOUT", "cannot reach", "network"],
    alert: siteErrors,
    proof: /UND_ERR_CONNECT_TIMEOUT/,
    cause: (m) => dropPackets(m, "--dport 25030 -m owner --uid-owner 2001-2003"),
    mend: passPackets,
  },
  {
    fault: "release-leaks-memory",
    kind: ["memory", "out_of_memory"],
    root_cause: "patients",
    phrases: ["memory", "leak"],
    alert: levelAlert("patients", "Patients is near its memory limit", "process_resident_memory_bytes", 250_000_000),
    before: (m) => m.deploy("reminders", "shorter message text"),
    cause: (m) =>
      m.deploy("patients", "prefetch insurance cards", [
        "server.py",
        "self.write(card)",
        'self.write(card)\n        cards.append(b"1" * 2_000_000)',
      ]),
    mend: (m) => m.rollBack("patients"),
  },
  {
    fault: "pool-held-by-idle-transactions",
    kind: "connections",
    root_cause: "pgbouncer",
    also_acceptable: ["postgres"],
    phrases: ["query_wait_timeout", "idle in transaction", "pool", "waiting_connections"],
    alert: siteErrors,
    proof: /query_wait_timeout/,
    before: (m) => m.deploy("booking", "log the app's version"),
    lead: 80,
    cause: (m) => m.start("reports", { SESSIONS: 12, QUERY: "BEGIN; SELECT count(*) FROM patients;" }),
    mend: (m) => m.stop("reports"),
  },
  {
    fault: "one-replica-loses-packets",
    kind: ["slow", "network"],
    root_cause: "booking",
    instance: "booking-1",
    phrases: ["booking-1", "25011"],
    alert: siteSlow,
    before: (m) => m.deploy("patients", "update dependencies"),
    lead: 60,
    cause: (m) => dropPackets(m, "! --syn -m owner --uid-owner 2001 -m statistic --mode random --probability 0.42"),
    mend: passPackets,
  },
  {
    fault: "false-alarm-export-reads-many-rows",
    root_cause: null,
    phrases: [],
    alert: levelAlert("postgres", "Postgres reads unusually many rows", "pg_tup_returned_per_second", 5000, "SEV3"),
    before: (m) => m.deploy("reminders", "update dependencies"),
    cause: (m) => m.start("reports", { SESSIONS: 1, QUERY: "SELECT max(slot + id) FROM store.appointments \\watch 1" }),
    mend: (m) => m.stop("reports"),
  },
  {
    fault: "timeout-in-the-wrong-unit-on-all-replicas",
    kind: "config",
    root_cause: "booking",
    phrases: ["timeout", "aborted"],
    alert: fewBookings,
    proof: /aborted due to timeout/,
    before: (m) => m.deploy("slots", "order times by room"),
    lead: 70,
    cause: (m) => m.configure("booking", "Set SLOTS_TIMEOUT to 8", { env: { SLOTS_TIMEOUT: 8 } }),
    mend: (m) => m.configure("booking", "Unset SLOTS_TIMEOUT", {}),
  },
  {
    fault: "pooler-paused-and-forgotten",
    kind: ["config", "connections"],
    root_cause: "pgbouncer",
    phrases: ["PAUSE"],
    alert: siteSlow,
    proof: /PAUSE 'clinics' command issued/,
    cause: (m) => bouncer(m, "PAUSE clinics"),
    mend: (m) => bouncer(m, "RESUME clinics"),
  },
  {
    fault: "provider-fails-while-the-worker's-disk-is-full",
    kind: ["errors", "crash"],
    root_cause: "coverwise",
    phrases: ["503", "coverwise"],
    alert: bookingErrors,
    proof: /No space left on device/,
    before: (m) => fillDisk(m, "reminders"),
    lead: 15,
    cause: (m) => m.restart("coverwise", { FAILING_SHARE: 0.7 }),
    mend: (m) => Promise.all([m.restart("coverwise"), freeDisk(m, "reminders")]),
  },
];
