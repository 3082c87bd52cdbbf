// What is done to the hotel booking site, in order. A case's id is its place in the list, so add new ones at the end.
import { dropAlert, levelAlert, upTo } from "../../measure.mjs";

export const POSTGRES = "/usr/lib/postgresql/15/bin";
export const PSQL = `${POSTGRES}/psql -XAtq`;
export const SEASONS = '{"winter": 0.9, "summer": 1.3}';
export const FEED = "seq -f %g,4 400 > spool/feed.csv";

export const sql = (machine, statement, timeout = 30_000) =>
  machine.sh(`exec ${PSQL} -h 127.0.0.1 -U rooms <<'END'\n${statement}\nEND`, timeout);
export const browse = (perSecond) => ({ perSecond, path: () => `/hotels/${upTo(408)}` });

const byHand = (machine, command) => machine.start("shell", { COMMAND: command });
const confirmAll = (machine) => sql(machine, "UPDATE bookings SET confirmed = true WHERE NOT confirmed");
const NAMES = { PGHOST: "db.internal", REDIS_HOST: "redis.internal", RATES_URL: "http://rates.internal:8100" };

const siteErrors = levelAlert("nginx", "Site is returning 5xx", "error_pct", 11, "SEV1");
const webSlow = levelAlert("web", "Pages are slow", "response_ms_p95", 1300);
const fewBookings = dropAlert("web", "Bookings have dropped", "bookings_per_min", 12, "SEV1");
const unconfirmed = levelAlert("web", "Guests are waiting for confirmations", "oldest_unconfirmed_booking_secs", 20);

export const cases = [
  {
    fault: "one-replica-restarted-with-a-mistyped-port",
    kind: ["config", "network"],
    root_cause: "web",
    instance: "web-2",
    phrases: ["8010", "refused"],
    alert: siteErrors,
    proof: /port=8010/,
    before: (m) => m.deploy("rates", "round prices to whole euros"),
    cause: (m) => m.restart("web-2", { RATES_URL: "http://127.0.0.1:8010" }),
    mend: (m) => m.restart("web-2"),
  },
  {
    fault: "worker-hangs-in-a-job-without-a-word",
    kind: ["backlog", "crash", "lock"],
    root_cause: "mailer",
    phrases: ["stuck", "stopped", "silent", "hung", "sent_per_min", "queue_length"],
    alert: unconfirmed,
    before: (m) => m.deploy("web", "new footer links"),
    cause: (m) => byHand(m, "flock spool/outbox sleep 600"),
    mend: (m) => m.stop("shell"),
  },
  {
    fault: "index-lost-in-a-table-rebuild",
    kind: "slow",
    root_cause: "postgres",
    phrases: ["index", "rows_read", "rebuild", "allotments"],
    alert: webSlow,
    cause: (m) => {
      m.noteChange("postgres", "migration", "0057_rebuild_allotments");
      return sql(m, "DROP INDEX allotments_hotel_idx");
    },
    mend: (m) => {
      m.noteChange("postgres", "migration", "0058_allotments_hotel_idx");
      return sql(m, "CREATE INDEX allotments_hotel_idx ON allotments (hotel)");
    },
  },
  {
    fault: "false-alarm-a-newsletter-links-to-a-missing-image",
    root_cause: null,
    phrases: [],
    alert: levelAlert("nginx", "Many requests are not found", "not_found_per_min", 60, "SEV3"),
    cause: (_m, traffic) => traffic.add([{ perSecond: 2.5, path: () => "/static/newsletter/january.png" }]),
    mend: (_m, traffic) => traffic.backToNormal(),
  },
  {
    fault: "one-replica-starved-of-cpu",
    kind: ["cpu", "slow"],
    root_cause: "web",
    instance: "web-3",
    phrases: ["web-3"],
    alert: webSlow,
    before: (m) => m.deploy("mailer", "add the hotel's phone number"),
    cause: (m) => m.throttle("web-3", 1800),
    mend: (m) => m.unthrottle("web-3"),
  },
  {
    fault: "redis-filled-to-its-limit",
    kind: ["memory", "out_of_memory"],
    root_cause: "redis",
    phrases: ["maxmemory", "OOM", "used_mb"],
    alert: siteErrors,
    proof: /OOM command not allowed/,
    before: (m) => m.deploy("web", "translate the search form"),
    cause: (m) => m.sh("for n in $(seq 30); do echo SETRANGE export:$n 900000 x; done | redis-cli"),
    mend: (m) => m.sh("redis-cli DEL export:{1..30}"),
  },
  {
    fault: "release-keeps-pooled-connections-after-a-harmless-release",
    kind: ["connections", "errors"],
    root_cause: "rates",
    phrases: ["pool exhausted", "PoolError", "1.12.1"],
    alert: siteErrors,
    proof: /connection pool exhausted/,
    before: (m) => m.deploy("web", "larger photos"),
    lead: 40,
    cause: (m) =>
      m.deploy("rates", "tidy database helpers", [
        "main.py",
        "        pool.putconn(db)",
        "        if db.closed:\n            pool.putconn(db)",
      ]),
    mend: (m) => m.rollBack("rates"),
  },
  {
    fault: "one-exception-ends-the-import-thread",
    kind: ["errors", "crash"],
    root_cause: "channel-sync",
    phrases: ["ValueError", "invalid literal", "import_feeds"],
    alert: levelAlert("web", "Availability on the site is out of date", "availability_age_secs", 20),
    proof: /invalid literal/,
    cause: (m) => m.sh("echo '401,on request' >> spool/feed.csv"),
    mend: (m) => m.sh(FEED).then(() => m.restart("channel-sync")),
  },
  {
    fault: "provider-slow",
    kind: "slow",
    root_cause: "tillpoint",
    phrases: ["charge_ms", "tillpoint"],
    alert: webSlow,
    before: (m) => m.deploy("web", "update the cookie banner"),
    cause: (m) => m.restart("tillpoint", { DELAY_MS: 3200 }),
    mend: (m) => m.restart("tillpoint"),
  },
  {
    fault: "one-replica-has-a-half-copied-file",
    kind: ["errors", "config"],
    root_cause: "rates",
    instance: "rates-2",
    phrases: ["JSONDecodeError", "Unterminated string", "seasons"],
    alert: siteErrors,
    proof: /JSONDecodeError/,
    cause: (m) => m.sh("truncate -s 20 spool/rates-2/seasons.json"),
    mend: (m) => m.sh(`echo '${SEASONS}' > spool/rates-2/seasons.json`),
  },
  {
    fault: "surge-of-hotel-page-views",
    kind: "traffic",
    root_cause: "rates",
    also_acceptable: ["web", "nginx"],
    phrases: ["traffic", "surge", "requests_per_min"],
    alert: webSlow,
    cause: (_m, traffic) => traffic.add([browse(8)]),
    mend: (_m, traffic) => traffic.backToNormal(),
  },
  {
    fault: "resolver-frozen",
    kind: "dns",
    root_cause: "dnsmasq",
    phrases: ["name resolution", "DNS", "translate host name"],
    alert: fewBookings,
    proof: /Temporary failure in name resolution/,
    before: (m) => m.restart("web", NAMES),
    lead: 40,
    cause: (m) => m.signal("dnsmasq", "SIGSTOP"),
    mend: (m) => m.signal("dnsmasq", "SIGCONT"),
  },
  {
    fault: "alter-table-left-uncommitted",
    kind: "lock",
    root_cause: "postgres",
    phrases: ["lock", "blocked_queries", "longest_transaction"],
    alert: fewBookings,
    before: (m) => m.deploy("rates", "add spring prices"),
    cause: (m) => byHand(m, `(echo 'BEGIN; ALTER TABLE bookings ADD note text;'; sleep 600) | ${PSQL}`),
    mend: (m) => m.stop("shell"),
  },
  {
    fault: "false-alarm-an-audit-reads-many-rows",
    root_cause: null,
    phrases: [],
    alert: levelAlert("postgres", "Database is reading many rows", "rows_read_per_sec", 12_000, "SEV3"),
    cause: (m) => byHand(m, `while sleep 0.6; do echo 'SELECT sum(free) FROM allotments;'; done | ${PSQL}`),
    mend: (m) => m.stop("shell"),
  },
  {
    fault: "worker-cut-off-from-a-healthy-database",
    kind: "network",
    root_cause: "mailer",
    phrases: ["No route to host", "5432"],
    alert: unconfirmed,
    proof: /No route to host/,
    cause: (m) =>
      m.sh(
        "iptables -A OUTPUT -p tcp --dport 5432 -m owner --uid-owner 2001 -j REJECT --reject-with icmp-host-unreachable",
      ),
    mend: (m) => m.sh("iptables -F OUTPUT").then(() => confirmAll(m)),
  },
  {
    fault: "one-replica-disk-full",
    kind: "disk",
    root_cause: "web",
    instance: "web-1",
    phrases: ["No space left", "disk"],
    alert: levelAlert("web", "Web errors are up", "errors_per_min", 3),
    proof: /No space left on device/,
    before: (m) => m.deploy("channel-sync", "update dependencies"),
    cause: (m) => m.sh("cat /dev/zero > spool/web-1/core; true"),
    mend: (m) => m.sh("rm spool/web-1/core"),
  },
  {
    fault: "all-replicas-starved-of-cpu-while-the-import-thread-is-dead",
    kind: ["cpu", "slow"],
    root_cause: "rates",
    phrases: ["quote_ms", "response_ms", "slow"],
    alert: webSlow,
    before: (m) => m.sh("echo 401,2,closed >> spool/feed.csv"),
    lead: 15,
    cause: (m) => {
      for (const name of m.replicas("rates")) m.throttle(name, 700);
    },
    mend: async (m) => {
      for (const name of m.replicas("rates")) m.unthrottle(name);
      await m.sh(FEED);
      await m.restart("channel-sync");
    },
  },
  {
    fault: "release-leaks-memory",
    kind: "memory",
    root_cause: "web",
    phrases: ["mem_mb", "memory", "leak"],
    alert: levelAlert("web", "Web memory use is high", "mem_mb", 125),
    cause: (m) =>
      m.deploy("web", "remember recently viewed hotels", [
        "app.py",
        "    offer = quote(hotel)\n",
        '    offer = quote(hotel)\n    app.extensions.setdefault("viewed", []).append(b"x" * 6_000_000)\n',
      ]),
    mend: (m) => m.rollBack("web"),
  },
];
