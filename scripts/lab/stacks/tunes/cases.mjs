// What is done to the music service, in order. A case's id is its place in the list, so add new ones at the end.
import { dropAlert, levelAlert, upTo } from "../../measure.mjs";

export const PLAYER_UID = 2001;
const MARIADB = "mariadb --no-defaults -n -S /srv/mariadb-data/mysql.sock";
export const sql = (machine, statement, database = "tunes") =>
  machine.sh(`${MARIADB} ${database} <<'END'\n${statement}\nEND`);
export const search = () => `/search/${upTo(310)}`;

const job = (SCRIPT) => (m) => m.start("job", { SCRIPT });
const endJob = (m) => m.stop("job");

const siteErrors = levelAlert("edge", "5xx responses above 9%", "www.5xx.percent", 9, "SEV1");
const siteSlow = levelAlert("edge", "Site response time is high", "www.time_ms.upper_95", 1300);
const playsFail = levelAlert("player", "Playback is failing to start", "http.5xx.percent", 15, "SEV1");
const fewRenewals = dropAlert("edge", "Paid renewals have dropped", "renewals.paid.per_minute", 12);

export const cases = [
  {
    fault: "one-replica-cannot-write-its-folder",
    kind: ["permission", "errors"],
    root_cause: "player",
    instance: "player-2",
    phrases: ["Permission denied", "PermissionError"],
    alert: siteErrors,
    proof: /PermissionError/,
    before: (m) => m.deploy("catalog", "show album credits"),
    lead: 70,
    cause: (m) => m.sh("chown root segments/player-2"),
    mend: (m) => m.sh(`chown ${PLAYER_UID} segments/player-2`),
  },
  {
    fault: "provider-slow",
    kind: "slow",
    root_cause: "pagora",
    phrases: ["pagora"],
    alert: siteSlow,
    proof: /pagora: \d{4} ms/,
    before: (m) => m.deploy("player", "gapless playback flag"),
    lead: 45,
    cause: (m) => m.restart("pagora", { DELAY_MS: 2600 }),
    mend: (m) => m.restart("pagora"),
  },
  {
    fault: "zone-not-loaded",
    kind: "dns",
    root_cause: "bind",
    phrases: ["not loaded", "name resolution", "Unknown server host", "DNS"],
    alert: siteErrors,
    proof: /not loaded due to errors/,
    cause: async (m) => {
      await m.sh("echo 'stats A 127.0.0.300' >> bind/tunes.lan.zone");
      await m.restart("bind");
    },
    mend: async (m) => {
      await m.sh("sed -i /^stats/d bind/tunes.lan.zone");
      await m.restart("bind");
    },
  },
  {
    fault: "false-alarm-scanner",
    root_cause: null,
    phrases: [],
    alert: levelAlert("edge", "Many 4xx responses", "www.4xx.count_ps", 1, "SEV3"),
    before: (m) => m.deploy("royalties", "update composer packages"),
    cause: (_m, traffic) => traffic.add([{ perSecond: 2.5, path: () => `/backup/site-${upTo(2000)}.zip` }]),
    mend: (_m, traffic) => traffic.backToNormal(),
  },
  {
    fault: "release-leaks-connections-of-the-shared-database",
    kind: "connections",
    root_cause: "royalties",
    also_acceptable: ["mariadb"],
    phrases: ["Too many connections", "threads_connected"],
    alert: siteErrors,
    proof: /Too many connections/,
    cause: (m) => m.deploy("royalties", "reconnect to the database for each job", ["worker.php", "[0] ??=", "[] ="]),
    mend: (m) => m.rollBack("royalties"),
  },
  {
    fault: "one-replica-starved-of-cpu",
    kind: ["slow", "cpu"],
    root_cause: "catalog",
    instance: "catalog-1",
    phrases: ["catalog-1", "slow"],
    alert: siteSlow,
    before: (m) => m.deploy("player", "update dependencies"),
    lead: 70,
    cause: (m) => m.throttle("catalog-1", 1100),
    mend: (m) => m.unthrottle("catalog-1"),
  },
  {
    fault: "worker-frozen",
    kind: ["backlog", "crash"],
    root_cause: "royalties",
    phrases: ["stopped", "stuck", "not consuming", "hung", "gearman.queued"],
    alert: levelAlert("gearman", "Plays are waiting to be counted", "gearman.queued", 30),
    cause: (m) => m.signal("royalties", "SIGSTOP"),
    mend: (m) => m.signal("royalties", "SIGCONT"),
  },
  {
    fault: "bad-release-after-a-harmless-one",
    kind: "errors",
    root_cause: "cobros",
    phrases: ["familiar", "no existe"],
    alert: playsFail,
    proof: /el plan «familiar» no existe/,
    before: (m) => m.deploy("player", "new shuffle"),
    lead: 70,
    cause: (m) => m.deploy("cobros", "nuevos nombres comerciales", ["cobros.rb", '"familiar" =>', '"familia" =>']),
    mend: (m) => m.rollBack("cobros"),
  },
  {
    fault: "surge-of-searches",
    kind: "traffic",
    root_cause: "catalog",
    also_acceptable: ["edge"],
    phrases: ["count_ps", "traffic", "surge", "/search"],
    alert: siteSlow,
    cause: (_m, traffic) => traffic.add([{ perSecond: 10.5, path: search }]),
    mend: (_m, traffic) => traffic.backToNormal(),
  },
  {
    fault: "rows-locked-by-an-open-transaction",
    kind: "lock",
    root_cause: "mariadb",
    phrases: ["Lock wait timeout", "row_lock"],
    alert: fewRenewals,
    proof: /Lock wait timeout exceeded/,
    before: (m) => m.deploy("cobros", "actualizar dependencias"),
    lead: 70,
    cause: job(`(echo 'BEGIN; UPDATE suscripciones SET renovada = NOW();'; sleep 900) | ${MARIADB} tunes`),
    mend: endJob,
  },
  {
    fault: "one-replica-came-back-with-an-old-password",
    kind: ["permission", "config"],
    root_cause: "catalog",
    instance: "catalog-2",
    phrases: ["Access denied"],
    alert: playsFail,
    proof: /Access denied for user 'catalog'/,
    before: (m) => m.deploy("royalties", "round shares to four places"),
    lead: 50,
    cause: (m) => m.restart("catalog-2", { DB_PASSWORD: "made-up-old" }),
    mend: (m) => m.restart("catalog-2"),
  },
  {
    fault: "one-exception-ends-the-thread-that-reads-prices",
    kind: ["errors", "config"],
    root_cause: "cobros",
    phrases: ["ParserError", "tarifa"],
    alert: fewRenewals,
    proof: /JSON::ParserError/,
    before: (m) => m.deploy("catalog", "update CPAN modules"),
    lead: 40,
    cause: (m) => m.sh("cd cobros; cp tarifas.json t; truncate -s 30 tarifas.json; sleep 12; mv t tarifas.json"),
    mend: (m) => m.restart("cobros"),
  },
  {
    fault: "one-replica-leaks-memory",
    kind: "memory",
    root_cause: "player",
    instance: "player-1",
    phrases: ["proc.mem.rss", "memory", "leak"],
    alert: levelAlert("player", "Player memory use is high", "proc.mem.rss", 80_000_000),
    before: (m) => m.configure("player-1", "Turn on request tracing on the canary", { env: { TRACE_REQUESTS: 1 } }),
    lead: 50,
    cause: (m) => m.deploy("catalog", "fix the sorting of compilations"),
    mend: (m) => m.configure("player-1", "Turn off request tracing", {}),
  },
  {
    fault: "firewall-cuts-one-caller-from-billing",
    kind: "network",
    root_cause: "player",
    phrases: ["ConnectTimeout", "timed out"],
    alert: siteErrors,
    proof: /ConnectTimeout/,
    cause: (m) => m.sh(`nft add rule ip filter out meta skuid ${PLAYER_UID} tcp dport 7300 drop`),
    mend: (m) => m.sh("nft flush chain ip filter out"),
  },
  {
    fault: "false-alarm-backfill",
    root_cause: null,
    phrases: [],
    alert: levelAlert("mariadb", "Database query rate is unusually high", "mysql.questions_ps", 35, "SEV3"),
    cause: job(`for i in $(seq 900); do for j in $(seq 50); do
      echo "UPDATE plays SET listener = listener WHERE id = $i$j;"; done; sleep 1; done | ${MARIADB} tunes`),
    mend: endJob,
  },
  {
    fault: "one-replica-paused",
    kind: ["crash", "slow"],
    root_cause: "player",
    instance: "player-3",
    phrases: ["7103", "player-3", "timeout"],
    alert: siteSlow,
    proof: /timeout on socket: tcp:127\.0\.0\.1:7103/,
    before: (m) => m.deploy("cobros", "textos del recibo"),
    lead: 70,
    cause: (m) => m.signal("player-3", "SIGSTOP"),
    mend: (m) => m.signal("player-3", "SIGCONT"),
  },
  {
    fault: "index-dropped-by-a-migration-of-another-service",
    kind: "slow",
    root_cause: "mariadb",
    also_acceptable: ["royalties"],
    phrases: ["plays", "index", "rows_read", "slow_queries"],
    alert: levelAlert("edge", "Site response time is high", "www.time_ms.upper_95", 900),
    proof: /FROM plays WHERE track/,
    cause: async (m) => {
      m.noteChange("royalties", "migration", "0042: make inserts into plays cheaper");
      await sql(m, "DROP INDEX plays_by_track ON plays");
    },
    mend: async (m) => {
      m.noteChange("royalties", "migration", "0043: revert 0042");
      await sql(m, "CREATE INDEX plays_by_track ON plays (track)");
    },
  },
  {
    fault: "provider-unavailable",
    kind: ["errors", "crash"],
    root_cause: "pagora",
    phrases: ["503"],
    alert: siteErrors,
    proof: /api\.pagora\.example respondió 503/,
    before: (m) => m.deploy("catalog", "larger cover art"),
    lead: 40,
    cause: (m) => m.restart("pagora", { FAILING_SHARE: 0.9 }),
    mend: (m) => m.restart("pagora"),
  },
  {
    fault: "disk-of-all-replicas-full",
    kind: "disk",
    root_cause: "player",
    phrases: ["No space left", "percent_used", "disk"],
    alert: playsFail,
    proof: /No space left on device/,
    cause: job("while true; do head -c 2M /dev/zero >> segments/masters.tar; sleep 1; done"),
    mend: async (m) => {
      await endJob(m);
      await m.sh("rm segments/masters.tar");
    },
  },
  {
    fault: "provider-certificate-expired-while-the-queue-is-down",
    kind: "certificate",
    root_cause: "pagora",
    phrases: ["certificate"],
    alert: fewRenewals,
    proof: /certificate verify failed/,
    before: (m) => m.stop("gearman", "SIGKILL"),
    lead: 15,
    cause: (m) => m.restart("pagora", { CERT: "pagora-expired.pem" }),
    mend: async (m) => {
      await m.start("gearman");
      await m.restart("pagora");
    },
  },
];
