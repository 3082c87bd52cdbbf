import { describe, expect, it } from "vitest";
import { MECHANISMS, mechanismOf } from "../../src/domain/mechanisms.js";
import { assessed, causeOf, chatter, jump, line, lines, range, series } from "../support/estate.js";

const WORDINGS = {
  descriptors: ["accept4() failed (24: Too many open files)", "Error: EMFILE, open '/srv/a'"],
  disk: ["write /data/wal: no space left on device", "The table 'visits' is full"],
  "server-memory": [
    "OOM command not allowed when used memory > 'maxmemory'.",
    "memory resource limit alarm set on node",
  ],
  memory: ["java.lang.OutOfMemoryError: Java heap space", "Allowed memory size of 134217728 bytes exhausted"],
  connections: [
    "sorry, too many clients already",
    "ERR max number of clients reached",
    "Error 1040: Too many connections",
  ],
  lock: ["Lock wait timeout exceeded; try restarting transaction", "sqlite3.OperationalError: database is locked"],
  "read-only-disk": ["open /var/spool/a: read-only file system"],
  "file-rights": ["PermissionError: [Errno 13] Permission denied: '/a'"],
  "read-only": ["READONLY You can't write against a read only replica.", "NotWritablePrimary: not primary"],
  schema: ['relation "carts" does not exist', "Unknown column 'zone' in 'field list'", "no such table: users"],
  "client-certificate": ["tls: client certificate has expired"],
  "expired-certificate": ["x509: certificate has expired or is not yet valid", "CertificateExpiredException: NotAfter"],
  certificate: ["x509: certificate signed by unknown authority", "PKIX path building failed"],
  credentials: ["WRONGPASS invalid username-password pair", "Access denied for user 'a'@'b'", "call returned 401"],
  "rate-limit": ["ThrottlingException: Rate exceeded", "upstream responded with 429"],
  "port-in-use": ["listen tcp :8080: bind: address already in use"],
  "name-not-found": ["getaddrinfo ENOTFOUND stock", "dial tcp: lookup stock on 10.0.0.2:53: no such host"],
  refused: ["connect ECONNREFUSED 10.0.0.7:5432", "no healthy upstream"],
  pool: [
    "HikariPool-1 - Connection is not available, request timed out after 30000ms",
    "QueuePool limit of size 5 reached",
  ],
  "slow-query": [
    "LOG:  duration: 2013.114 ms  statement: SELECT 1",
    "# Query_time: 4.1  Lock_time: 0.0",
    "SLOW SQL >= 200ms",
  ],
  timeout: [
    "HTTPConnectionPool(host='a', port=80): Read timed out.",
    "context deadline exceeded",
    "read tcp: i/o timeout",
  ],
  dropped: ["read: connection reset by peer", "MySQL server has gone away", "socket hang up"],
  "server-error": ["Request failed with status code 502", "500 Server Error: Internal Server Error for url"],
  bug: [
    "KeyError: 'coupon'",
    "panic: runtime error: index out of range",
    "undefined method `name' for nil",
    "django.request 550 Internal Server Error: /products/168: AttributeError: 'NoneType' object has no attribute 'title'",
  ],
  exception: ["CheckoutException: the basket was not priced", "Unhandled rejection in the order queue"],
};

describe("the table of mechanisms", () => {
  it("has an example of every row", () => {
    expect(Object.keys(WORDINGS)).toEqual(MECHANISMS.filter(({ wording }) => wording).map(({ name }) => name));
  });

  it.each(Object.entries(WORDINGS))("knows %s", (name, wordings) => {
    expect(wordings.map((text) => mechanismOf(text)?.mechanism.name)).toEqual(wordings.map(() => name));
  });

  it.each([
    "self.step(timeout=timeout)",
    "read timeout: 30",
    "served with 512 ms to spare",
    "pool size is 10",
    "got 503.5 rows",
  ])("finds none in %s", (text) => expect(mechanismOf(text)).toBeNull());
});

const failing = (text, from = -60, to = 300) => lines(from, to, 3, `ERROR ${text}`);
const served = (from, to, status, route = "/carts") =>
  lines(from, to, 3, `10.0.0.7 - - "POST ${route} HTTP/1.1" ${status} 12`);
const shop = (log, more = {}) => ({
  shop: { calls: ["db", "tax"], log: [chatter(), ...log] },
  db: { kind: "postgres" },
  tax: { log: [chatter()] },
  ...more,
});
const python = (error) =>
  `Exception on /carts\nTraceback (most recent call last):\n  File "/srv/shop/cart.py", line 36, in add\n    db.save(cart)\n  File "/usr/lib/python3/dist-packages/x.py", line 9, in y\n${error}`;

describe("whose fault an error is", () => {
  it("leaves an exception with its writer, and gives its place, its impact and the owner", async () => {
    const estate = shop([
      served(-600, -63, 200),
      served(-60, 27, 500),
      served(-60, 27, 200, "/home"),
      failing(python("KeyError: 'coupon'")),
    ]);
    const { hypothesis, confidence, checks } = await assessed({
      ...estate,
      shop: { ...estate.shop, owner: "team-carts" },
    });
    expect(hypothesis).toMatch(
      /^The evidence says that shop is throwing an exception: .*KeyError: 'coupon'” at shop\/cart.py:36\./,
    );
    expect(hypothesis).toContain(
      "shop answered 30 of 60 logged requests (50%) with a 5xx, on POST /carts. The owner of shop is team-carts.",
    );
    expect([confidence, hypothesis.includes("db"), checks[0]]).toEqual([
      "high",
      false,
      expect.stringContaining("stack trace"),
    ]);
  });

  it("lays a client library's error at its server, and says that this is inferred", async () => {
    const { hypothesis, findings } = await assessed(
      shop([failing(python("psycopg.OperationalError: Connection refused"))]),
    );
    expect(hypothesis).toMatch(
      /db is not accepting connections: .* taken to be a call to db, going by the client library/,
    );
    expect(findings[0].text).not.toContain("db");
  });

  it("finds a callee by its address in the catalog", async () => {
    const tax = { addresses: ["10.0.0.9:7001"], log: [chatter(-3600, -70)] };
    expect(await causeOf(shop([failing("dial tcp 10.0.0.9:7001: i/o timeout")], { tax }))).toBe("tax");
  });

  it("keeps a limit of the caller's own with the caller", async () => {
    expect(await causeOf(shop([failing("dial tax:7001: socket: too many open files")]))).toBe("shop");
  });

  it("blames refused credentials on whoever sent them, and takes one for no outage", async () => {
    const refusal = (user) => `FATAL:  password authentication failed for user "${user}"`;
    const db = (log) => ({ db: { kind: "postgres", log: [chatter(), log] } });
    expect(await causeOf(shop([], db(lines(-60, 300, 3, refusal("shop")))))).toBe("shop");
    expect(await assessed(shop([], db(line(299, refusal("reports")))))).toMatchObject({
      confidence: "low",
      affected_services: ["shop"],
    });
  });

  it("is not sure whose credentials are stale when no change is known on either side", async () => {
    const { confidence, suspects } = await assessed(shop([failing("POST http://tax:7001/rates returned 401")]));
    expect([confidence, suspects.map(({ service }) => service)]).toEqual(["medium", ["shop", "tax"]]);
  });

  it("takes a full disk that a client library reports to be the server's", async () => {
    const relayed = failing(python("psycopg.errors.DiskFull: could not extend file: No space left on device"));
    expect(await causeOf(shop([relayed]))).toBe("db");
    expect(await causeOf(shop([failing("open /var/cache/a: no space left on device")]))).toBe("shop");
  });

  it("is not sure of an exception in unknown words, which may wrap a failed call", async () => {
    const { confidence, affected_services } = await assessed(shop([failing("CheckoutException: not priced")]));
    expect([affected_services[0], confidence]).toEqual(["shop", "medium"]);
  });

  it("gives a schema error to the side that was changed", async () => {
    const estate = (name) => {
      const all = shop([failing('pq: column "zone" does not exist')]);
      return { ...all, [name]: { ...all[name], changes: [[-70, "release"]] } };
    };
    expect([await causeOf(estate("shop")), await causeOf(estate("db"))]).toEqual(["shop", "db"]);
  });

  it("counts trouble at a routine level, with the detail that follows it", async () => {
    const waits = lines(
      -60,
      300,
      5,
      "INFO process 7 still waiting for ShareLock\n  DETAIL:  Process holding the lock: 2009.",
    );
    const { hypothesis } = await assessed(
      shop([served(-60, 300, 500)], { db: { kind: "postgres", log: [chatter(), waits] } }),
    );
    expect(hypothesis).toMatch(/db has queries waiting on a lock: .*adding “Process holding the lock: 2009.”/);
  });

  it("takes no notice of 4xx, or of a helper that starts and stops", async () => {
    const tax = {
      log: [
        chatter(-3600, -40),
        line(-30, "INFO helper daemon starting"),
        line(-20, "INFO worker exiting"),
        chatter(-10),
      ],
    };
    expect((await assessed(shop([served(-60, 300, 404)], { tax }))).hypothesis).toMatch(/^Nothing is wrong/);
  });

  it("names an outside provider as one, and does not advise looking inside it", async () => {
    const { hypothesis, checks } = await assessed(
      shop([failing("POST https://tax:443/v1 returned 503")], { tax: { external: true } }),
    );
    expect([hypothesis, checks[0]]).toEqual([
      expect.stringContaining("tax, an outside provider,"),
      expect.stringContaining("status page"),
    ]);
  });

  it("sends the reader to the caller of a public host that is no known service, and names the host", async () => {
    const { hypothesis, affected_services, confidence } = await assessed(
      shop([failing('Post "https://api.sms.example/v2/send": i/o timeout')]),
    );
    expect([affected_services, confidence]).toEqual([["shop"], "medium"]);
    expect(hypothesis).toContain(
      "shop calls api.sms.example, which seems to be an outside provider and is not answering",
    );
  });

  it("names two faults of different kinds", async () => {
    const tax = { log: [chatter(), failing("write failed: No space left on device")] };
    const { hypothesis, affected_services, confidence } = await assessed(
      shop([failing("pq: sorry, too many clients already")], { tax }),
    );
    expect([affected_services.toSorted(), confidence]).toEqual([["db", "shop", "tax"], "medium"]);
    expect(hypothesis).toMatch(/^There seem to be two separate faults/);
  });

  it.each(["cart.lua:19", "cart.erl:19", "Cart.swift:19"])("takes %s for no address", async (place) => {
    const estate = { shop: { calls: ["tax"], log: [chatter(), failing(`${place}: rates returned 429`)] }, tax: {} };
    expect(await causeOf(estate)).toBe("tax");
  });

  it("is not sure of a service whose call to something unknown is turned away", async () => {
    const { hypothesis, confidence } = await assessed({ shop: { log: [chatter(), failing("rates returned 429")] } });
    expect([confidence, hypothesis]).toEqual([
      "medium",
      expect.stringContaining("shop calls something that is turning"),
    ]);
  });

  it("knows a start by its banner, which does not make a later exception a failure to start", async () => {
    const tax = { log: [chatter(), line(-90, "INFO listening on port 7001")] };
    const after = (banner) => assessed(shop([line(-62, `INFO ${banner}`), failing(python("KeyError: 'a'"))], { tax }));
    expect((await after("*** Starting uWSGI 2.0.21 (64bit) ***")).hypothesis).toContain(
      "shop is throwing an exception",
    );
    expect((await after("Starting sync 10.0.0.12")).hypothesis).toContain("tax has changed");
  });

  it("takes uWSGI's access log for the writer's own answers", async () => {
    const answer = "[pid: 7|app: 0|req: 1/4] POST /carts => generated 145 bytes in 74 msecs (HTTP/1.1 500) 5 headers";
    expect(await causeOf({ shop: { calls: ["tax"], log: [chatter(), failing(answer)] }, tax: {} })).toBe("shop");
  });

  it("does not call a resource short that has only risen", async () => {
    const said = async (name, to) => (await assessed({ shop: { metrics: [series(name, jump(20, to))] } })).hypothesis;
    expect(await said("memory_mb", 400)).toContain("shop is using more memory than before");
    expect(await said("memory_percent", 97)).toContain("shop is short of memory");
  });

  it("blames the client that fell silent as a queue in a cache began to fill", async () => {
    const { hypothesis } = await assessed({
      cache: { kind: "redis", metrics: [series("queue_length", jump(2, 900, -60))] },
      shop: { calls: ["cache"], log: [chatter()] },
      mailer: { calls: ["cache"], log: [chatter(-3600, -3000), lines(-600, -70, 5, "INFO mail sent")] },
    });
    expect(hypothesis).toMatch(/^It looks as if mailer has stopped taking work from cache/);
  });

  it("looks at a broker's consumers when its queue grows", async () => {
    const mailer = { calls: ["jobs"], log: [chatter(), failing("NoMethodError: undefined method `to' for nil")] };
    expect(
      await causeOf({ jobs: { kind: "rabbitmq", metrics: [series("queue_depth", jump(2, 900, 0))] }, mailer }),
    ).toBe("mailer");
  });
});

describe("only the present trouble counts", () => {
  const outage = failing("pq: connection refused", -900, -700);

  it("mentions an outage that ended as history", async () => {
    const { affected_services, hypothesis, findings } = await assessed(shop([outage, failing("KeyError: 'coupon'")]));
    expect(affected_services).toEqual(["shop"]);
    expect(hypothesis).toContain("Earlier trouble with db had ended by 09:48:18 UTC");
    expect(JSON.stringify(findings)).not.toContain("refused");
  });

  it("says that nothing is wrong now when that outage is all there is", async () => {
    expect(await assessed(shop([outage]))).toMatchObject({
      confidence: "low",
      checks: [],
      hypothesis: expect.stringMatching(/^Nothing looks wrong now/),
    });
  });

  it("counts only the present episode of an error that came before too", async () => {
    const { findings, confidence } = await assessed(shop([outage, failing("pq: connection refused")]));
    expect([findings[0].text, confidence]).toEqual([
      expect.stringContaining("121 lines like it from 09:59:00 to 10:05:00 UTC, 67 before that"),
      "high",
    ]);
  });

  it("takes errors that come every so often for a habit", async () => {
    const habit = range(-3300, -50, 650).map((start) => failing("KeyError: 'coupon'", start, start + 30));
    expect((await assessed(shop(habit))).confidence).toBe("low");
  });

  it("does not take a deploy's own restart for a symptom", async () => {
    const tax = { log: [chatter(), line(-22, "INFO listening on port 7001")], changes: [[-30, "tax 2"]] };
    expect((await assessed(shop([failing("tax:7001 connection refused", -29, -23)], { tax }))).confidence).toBe("low");
  });

  it("nor the few calls that each of several releases refused", async () => {
    const releases = [-400, -250, -100];
    const tax = { log: [chatter()], changes: releases.map((second) => [second, "tax 2"]) };
    const refusals = releases.map((second) => failing("tax:7001 connection refused", second + 1, second + 2));
    expect((await assessed(shop(refusals, { tax }))).fault).toBeNull();
  });

  it("suspects a healthy callee that was changed just before its caller began to complain", async () => {
    const tax = { log: [chatter()], changes: [[-70, "tax 2"]] };
    expect(await assessed(shop([failing("KeyError: 'rate'")], { tax }))).toMatchObject({
      affected_services: ["tax", "shop"],
      confidence: "medium",
    });
  });
});

describe("a shift must account for the alert", () => {
  it("passes over a loud one in a dependency that few requests reach", async () => {
    const measured = (requests, latency) => ({
      metrics: [series("requests", () => requests, { step: 300 }), series("latency_avg", latency, { step: 300 })],
    });
    expect(
      await causeOf({
        web: { calls: ["search", "reports"], ...measured(900, jump(0.1, 0.15, -300)) },
        search: measured(900, jump(0.05, 0.1, -300)),
        reports: measured(3, jump(0.3, 3, -1200)),
      }),
    ).toBe("search");
  });

  it("makes no subject of an alert's PromQL", async () => {
    const { hypothesis } = await assessed({
      web: { metrics: [series('HighErrors: sum(rate(http_total{code="500"}[5m]))', jump(0, 9))] },
    });
    expect(hypothesis).toContain(": the measure behind HighErrors rose");
    expect(hypothesis).not.toContain("rate(");
  });
});
