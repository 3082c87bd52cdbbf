import { describe, expect, test } from "vitest";
import { assessed, flat, iso, jump, line, lines, range, series } from "../support/estate.js";

/** A shop with three replicas of most services, in which a few calls fail at all times. Its logs cover eight minutes. */

const [FROM, TO] = [-480, 15];
const [FAILING, SLOW, LATE] = ["Error rate is high", "Latency is high", "The mail queue is growing"];

/** The same numbers for the same seed. */
const dice = (seed) => () => {
  seed = (Math.imul(seed, 1103515245) + 12345) >>> 0;
  return seed / 2 ** 32;
};

const STRAYS = ["TypeError: coupon is undefined", "upload failed: unexpected EOF", "could not parse the date of birth"];

/** One replica's log. `during` says, for a second, how its requests differ from the usual. */
function served(seed, during = () => ({})) {
  const roll = dice(seed);
  const requests = range(FROM, TO, 1).flatMap((second) => {
    const { error, share = 1, ms = 20, perSecond = 1 } = during(second) ?? {};
    return range(1, perSecond, 1).flatMap(() => {
      const failure =
        error && roll() < share ? error : roll() < 0.015 ? "call to rates failed: connection reset by peer" : null;
      const status = failure ? 500 : roll() < 0.05 ? 404 : 200;
      const request = line(
        second,
        `INFO "GET /items HTTP/1.1" ${status} duration_ms=${Math.round(ms * (0.6 + roll()))}`,
      );
      return failure ? [line(second, `ERROR ${failure}`), request] : request;
    });
  });
  return [...requests, ...STRAYS.map((text) => line(FROM + roll() * 400, `ERROR ${text}`))];
}

const from = (onset, how) => (second) => (second >= onset ? how : {});
const replicas = (name, how = () => undefined) =>
  Object.fromEntries([1, 2, 3].map((n) => [`${name}-${n}`, served(n * 97 + name.length, how(n))]));
const sampled = (name, level) => series(name, level, { step: 5, from: FROM, to: TO });

const shop = ({ web, orders, search, ...more } = {}) => ({
  web: { calls: ["orders", "search"], log: served(1), ...web },
  orders: { calls: ["postgres"], replicas: replicas("orders"), ...orders },
  search: { calls: ["postgres"], replicas: replicas("search"), ...search },
  postgres: { log: lines(FROM, TO, 2, "LOG: connection authorized: user=shop") },
  ...more,
});

const webFails = (error = "orders answered HTTP 500") => ({ log: served(1, from(-40, { error, share: 0.3 })) });
const webIsSlow = { metrics: [sampled("latency_p95_ms", jump(30, 900, -40))] };

describe("the background", () => {
  test.each([FAILING, SLOW])("is no cause of a false alarm: %s", async (title) => {
    const { fault, confidence } = await assessed(shop(), { title });
    expect({ fault, confidence }).toEqual({ fault: null, confidence: "low" });
  });

  test("with one more stray line just before the alert is still none", async () => {
    const orders = { replicas: replicas("orders") };
    orders.replicas["orders-2"].push(line(-20, "ERROR KeyError: 'locale'"));
    expect((await assessed(shop({ orders }))).confidence).toBe("low");
  });

  test("is not cited beside a real fault", async () => {
    const orders = { replicas: replicas("orders", () => from(-40, { error: "KeyError: 'price'", share: 0.3 })) };
    const { fault, findings, confidence } = await assessed(shop({ web: webFails(), orders }), { title: FAILING });
    expect(fault).toMatchObject({ entity: "service", name: "orders", kind: "errors" });
    expect(confidence).toBe("high");
    const texts = findings.map(({ text }) => text).join("\n");
    for (const text of [...STRAYS, "reset by peer"]) expect(texts).not.toContain(text);
  });

  test("does not hide one new exception in a service that had none", async () => {
    const ledger = { log: [...lines(FROM, TO, 2, "INFO booked"), line(-41, "ERROR KeyError: 'iban'")] };
    const log = served(1, from(-40, { error: "no answer came", share: 0.6 })).filter(
      (text) => !text.includes("no answer"),
    );
    const run = await assessed(shop({ web: { log, calls: ["orders", "search", "ledger"] }, ledger }));
    expect(run.fault).toMatchObject({ name: "ledger" });
  });
});

describe("the symptom that alerted", () => {
  test("slowness is laid at a step in a metric that is half a minute old, not at new errors that delay nothing", async () => {
    const orders = { metrics: [sampled("latency_p95_ms", jump(20, 850, -10))] };
    const search = { replicas: replicas("search", () => from(-100, { error: "ValueError: bad facet", share: 0.05 })) };
    const web = { metrics: [sampled("latency_p95_ms", jump(30, 900, -10))] };
    expect((await assessed(shop({ web, orders, search }), { title: SLOW })).fault).toMatchObject({
      name: "orders",
      kind: "slow",
    });
  });

  test("a gauge that goes from 0 to 1 is not cited", async () => {
    const postgres = {
      metrics: [series("locks_waiting", jump(0, 1, -40), { step: 5, from: FROM, to: TO, exact: true })],
    };
    const { findings } = await assessed(shop({ web: webIsSlow, postgres }), { title: SLOW });
    expect(findings.filter(({ suspect }) => suspect === "postgres")).toEqual([]);
  });

  test("a surge of traffic is a fault of its own kind, and the release before it is left alone", async () => {
    const surge = from(-45, { perSecond: 6, ms: 900 });
    const search = { replicas: replicas("search", () => surge), changes: [[-130, "search 2.1"]] };
    const { fault, checks } = await assessed(shop({ web: { ...webIsSlow, log: served(1, surge) }, search }), {
      title: SLOW,
    });
    expect(fault).toMatchObject({ entity: "service", name: "search", kind: "traffic", change: null });
    expect(checks[0]).toMatch(/extra requests/);
  });

  test("a surge that harms nobody is not a likely cause", async () => {
    const surge = from(-45, { perSecond: 6 });
    const search = { replicas: replicas("search", () => surge), metrics: [sampled("cpu_cores", jump(0.1, 0.6, -45))] };
    const run = await assessed(shop({ web: { log: served(1, surge) }, search }), { title: "Traffic is high" });
    expect(run.confidence).toBe("low");
  });

  const heartbeat = lines(FROM, TO, 15, "INFO heartbeat");
  test.each([
    ["its log", { log: [...heartbeat, ...lines(FROM, -60, 2, "INFO mail sent")] }],
    ["a rate", { log: heartbeat, metrics: [sampled("mails_per_second", jump(0.5, 0, -60))] }],
  ])("a consumer that stopped without a word is found by %s", async (_, shows) => {
    const growing = sampled("mails_waiting", (second) => Math.max(0, second + 60) / 2);
    const web = { calls: ["orders", "redis"], metrics: [growing] };
    const run = await assessed(shop({ web, redis: {}, mailer: { calls: ["redis"], ...shows } }), { title: LATE });
    expect(run.fault).toMatchObject({ name: "mailer", kind: "backlog" });
  });

  test("a queue that fills points at its worker, though that shows nothing", async () => {
    const redis = { metrics: [sampled("queue_length", (second) => Math.max(0, second + 60))] };
    const run = await assessed(
      { redis, web: { calls: ["redis"], log: served(1) }, mailer: { calls: ["redis"] } },
      { title: LATE },
    );
    expect([run.fault.name, run.fault.kind, run.confidence]).toEqual(["mailer", "backlog", "medium"]);
  });

  test("a slowdown is seen though a worse one came and went a few minutes before", async () => {
    const twice = (second) => (second >= -300 && second < -200 ? 3000 : second >= -40 ? 850 : 20);
    const run = await assessed(shop({ web: webIsSlow, orders: { metrics: [sampled("latency_p95_ms", twice)] } }), {
      title: SLOW,
    });
    expect(run.fault).toMatchObject({ name: "orders", began_at: iso(-40).replace(".000", "") });
  });

  test("a query that became slow is the database's", async () => {
    const postgres = {
      log: lines(-40, TO, 1, "LOG: duration: 812.114 ms  statement: SELECT * FROM items WHERE sku = 7"),
    };
    const orders = { replicas: replicas("orders", () => from(-40, { ms: 850 })) };
    const { fault, checks } = await assessed(shop({ web: webIsSlow, orders, postgres }), { title: SLOW });
    expect(fault).toMatchObject({ name: "postgres", kind: "slow" });
    expect(checks[0]).toMatch(/index/);
  });
});

describe("peers", () => {
  const onlySecond = (how) => (n) => (n === 2 ? how : undefined);
  const byReplica = (name, level) => [1, 2, 3].map((n) => sampled(`${name}{instance="orders-${n}"}`, level(n)));
  const changes = [[-100, "orders 4.2"]];

  test.each([
    ["errors", webFails(), { replicas: replicas("orders", onlySecond(from(-40, { error: "KeyError: 'price'" }))) }],
    [
      "more of the errors that all have",
      webFails(),
      {
        replicas: replicas(
          "orders",
          onlySecond(from(-40, { error: "call to rates failed: connection reset by peer" })),
        ),
      },
    ],
    [
      "calls that only it cannot make",
      webFails(),
      { replicas: replicas("orders", onlySecond(from(-40, { error: "postgres:5432: connection refused" }))) },
    ],
    ["its logged times", webIsSlow, { replicas: replicas("orders", onlySecond(from(-40, { ms: 900 }))) }],
    ["a metric", webIsSlow, { metrics: byReplica("latency_p95_ms", (n) => (n === 2 ? jump(20, 900, -40) : flat(20))) }],
    [
      "its silence",
      webFails("call to orders timed out"),
      { replicas: replicas("orders", onlySecond(from(-40, { perSecond: 0 }))) },
    ],
  ])("one replica is singled out by %s, and is drained and not rolled back", async (_, web, orders) => {
    const { fault, checks } = await assessed(shop({ web, orders: { ...orders, changes } }), { title: "Users suffer" });
    expect(fault).toMatchObject({ entity: "instance", name: "orders-2", service: "orders", change: null });
    expect(checks[0]).toMatch(/^Take orders-2 out of service/);
  });

  test("one that logs nothing is singled out by its balancer's log", async () => {
    const log = range(FROM, TO, 0.5).map((second, index) => {
      const ms = index % 2 === 1 && second >= -40 ? 900 : 20 + (index % 7);
      return line(second, `INFO "GET /items HTTP/1.1" 200 duration_ms=${ms} upstream_addr=10.0.0.${index % 2}:7200`);
    });
    const estate = { web: { calls: ["orders"], log }, orders: { addresses: ["orders.internal:7200"] } };
    const { fault, findings } = await assessed(estate, { title: SLOW });
    expect(fault).toMatchObject({ entity: "instance", name: "10.0.0.1:7200", service: "orders", kind: "slow" });
    expect(findings[0]).toMatchObject({ source: "logs/web", text: expect.stringContaining("took about 900 ms") });
  });

  test("starts of different replicas are no crash loop, and three of one are", async () => {
    const started = (...seconds) => seconds.map((second) => line(second, "INFO Server listening on port 8080"));
    const withStarts = (starts) =>
      Object.fromEntries(
        Object.entries(replicas("orders")).map(([name, log], index) => [name, [log, started(...starts(index))]]),
      );
    const runWith = (starts) => assessed(shop({ orders: { replicas: withStarts(starts) } }));
    expect((await runWith((index) => [-50 + 20 * index])).hypothesis).not.toContain("crashing");
    const looping = await runWith((index) => (index === 1 ? [-50, -30, -10] : []));
    expect(looping.hypothesis).toContain("orders-2, alone among the replicas of orders, is crashing");
  });

  test("if all became slow, it is the service", async () => {
    const orders = { metrics: byReplica("latency_p95_ms", (n) => jump(20, 500 + 200 * n, -40)) };
    const { fault } = await assessed(shop({ web: webIsSlow, orders }), { title: SLOW });
    expect(fault).toMatchObject({ entity: "service", name: "orders" });
  });

  test("a new replica is judged by the past of the others", async () => {
    const young = series('latency_p95_ms{instance="orders-9"}', flat(900), { step: 5, from: -40, to: TO });
    const orders = { metrics: [...byReplica("latency_p95_ms", () => flat(20)), young] };
    const { fault, findings } = await assessed(shop({ web: webIsSlow, orders }), { title: SLOW });
    expect(fault).toMatchObject({ entity: "instance", name: "orders-9" });
    expect(findings[0].text).not.toContain("rose from");
  });

  test("a replica that is replaced has not fallen silent", async () => {
    const all = replicas("orders", onlySecond(from(-60, { perSecond: 0 })));
    all["orders-4"] = served(5, (second) => ({ perSecond: Number(second >= -70) })).filter((text) => text >= iso(-70));
    expect((await assessed(shop({ orders: { replicas: all } }))).fault).toBeNull();
  });

  test("replicas of two services that are slow on one node are the node's fault", async () => {
    const on = (name) =>
      [1, 2, 3].map((n) =>
        sampled(`latency_p95_ms{pod="${name}-${n}",node="node-${n}"}`, n === 2 ? jump(20, 900, -40) : flat(20)),
      );
    const run = await assessed(
      shop({ web: webIsSlow, orders: { metrics: on("orders") }, search: { metrics: on("search") } }),
      { title: SLOW },
    );
    expect(run.fault).toMatchObject({ entity: "node", name: "node-2" });
  });
});

describe("health", () => {
  test("a callee that serves others is not down because one caller cannot reach it", async () => {
    const orders = { replicas: replicas("orders", () => from(-40, { error: "postgres:5432: no route to host" })) };
    const { fault } = await assessed(shop({ web: webFails(), orders }), { title: FAILING });
    expect(fault).toMatchObject({ name: "orders", kind: "network" });
  });

  test("an outside host is no suspect for timeouts that a slow dependency claims", async () => {
    const web = { ...webIsSlow, ...webFails("request timed out"), calls: ["orders", "cards"] };
    const orders = { metrics: [sampled("latency_p95_ms", jump(20, 5000, -40))] };
    const { suspects } = await assessed(shop({ web, orders, cards: { external: true } }), { title: FAILING });
    expect(suspects.map(({ service }) => service)).not.toContain("cards");
    expect(suspects[0].service).toBe("orders");
  });

  test("an outside host that only a metric of calls names is the fault", async () => {
    const calls = sampled('http_client_duration_ms{host="api.cards.example"}', jump(80, 900, -40));
    const { fault } = await assessed(shop({ web: { metrics: [...webIsSlow.metrics, calls] } }), { title: SLOW });
    expect(fault).toMatchObject({ entity: "external", name: "api.cards.example", kind: "slow" });
  });

  test("look-ups that fail in several services are the resolver's, though no error says which name", async () => {
    const lookUps = () => from(-40, { error: "[Errno -3] Temporary failure in name resolution" });
    const [orders, search] = ["orders", "search"].map((name) => ({ replicas: replicas(name, lookUps) }));
    const { fault } = await assessed(shop({ web: webFails(), orders, search, unbound: {} }), { title: FAILING });
    expect(fault).toMatchObject({ name: "unbound", kind: "dns" });
  });
});

describe("time", () => {
  test("one line that states a cause outweighs the errors that follow it", async () => {
    const postgres = { log: [line(-41, "PANIC: could not write to file: No space left on device")] };
    const orders = { replicas: replicas("orders", () => from(-40, { error: "SaveError: the order was not stored" })) };
    const { fault, hypothesis } = await assessed(shop({ web: webFails(), orders, postgres }), { title: FAILING });
    expect(fault).toMatchObject({ name: "postgres", kind: "disk", began_at: iso(-41).replace(".000", "") });
    expect(hypothesis).toContain("began at 09:59:19");
  });

  test.each([
    [-45, "orders 4.2"],
    [-300, undefined],
  ])("a release at %i s is implicated in slowness from -40 s only if it did not run well", async (second, summary) => {
    const orders = { replicas: replicas("orders", () => from(-40, { ms: 850 })), changes: [[second, "orders 4.2"]] };
    const { fault } = await assessed(shop({ web: webIsSlow, orders }), { title: SLOW });
    expect([fault.name, fault.change?.summary]).toEqual(["orders", summary]);
  });

  test("the stop of a release is no fault, though the program does not say that it is back", async () => {
    const search = {
      replicas: undefined,
      log: [line(-200, "INFO Received QUIT, shutting down")],
      changes: [[-200, "search 2.1"]],
    };
    expect((await assessed(shop({ search }))).fault).toBeNull();
  });

  test("a flood that has ended is not kept alive by the strays after it", async () => {
    const error = "call to rates failed: connection reset by peer";
    const earlier = (second) => (second >= -200 && second < -130 ? { error, share: 0.5 } : {});
    const orders = { replicas: replicas("orders", () => from(-40, { error: "KeyError: 'price'", share: 0.2 })) };
    const run = await assessed(
      shop({ web: webFails(), orders, search: { replicas: replicas("search", () => earlier) } }),
      { title: FAILING },
    );
    expect([run.fault.name, run.other_faults, run.confidence]).toEqual(["orders", [], "high"]);
  });

  test("in logs with no times, what comes only at the end of one replica's is its fault", async () => {
    const untimed = (n) => [
      range(1, 100, 1).map((order) => `INFO order ${order} is stored`),
      n === 2 ? range(1, 9, 1).map(() => "TypeError: ERROR price is undefined") : [],
    ];
    const orders = { replicas: Object.fromEntries([1, 2].map((n) => [`orders-${n}`, untimed(n)])) };
    const { fault, confidence } = await assessed(shop({ web: webFails(), orders }), { title: FAILING });
    expect(fault).toMatchObject({ name: "orders-2" });
    expect(confidence).not.toBe("high");
  });

  test("a service that suffers from the cause is among those affected, though it is not on the way to the alert", async () => {
    const fails = () => from(-40, { error: "postgres: FATAL: sorry, too many clients already" });
    const reports = { calls: ["postgres"], log: served(9, fails()) };
    const run = await assessed(shop({ web: webFails(), orders: { replicas: replicas("orders", fails) }, reports }), {
      title: FAILING,
    });
    expect(run.affected_services).toEqual(["postgres", "orders", "web", "reports"]);
  });
});
