import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { loadConfig } from "../../../src/config/config.js";
import { fillTemplate } from "../../../src/config/query-template.js";
import { MINUTE, SECOND } from "../../../src/domain/time.js";
import { startLoki } from "./loki-stand-in.js";
import { AT, check, originOf, readLogs, requestFor, sourcesFor, WINDOW } from "./requests.js";

const POD_A = { namespace: "shop", app: "api", pod: "api-a" };
const POD_B = { ...POD_A, pod: "api-b" };
const line = (time, text, labels = POD_A, nanos = 0) => ({
  labels,
  time: BigInt(time) * 1_000_000n + BigInt(nanos),
  text,
});
const many = (count, make) => Array.from({ length: count }, (_, index) => make(index));

async function lokiWith(lines, env = {}, intercept = undefined, metadata = []) {
  const { url, requests } = await startLoki(lines, intercept, metadata);
  const sources = await sourcesFor({ AGENT_LOKI_URL: url, ...env });
  return { sources, requests, read: (name, more) => readLogs(sources.logs[0], requestFor(name, more)) };
}

test("finds a service's lines from the URL alone, and keeps each pod's stack trace whole", async () => {
  const { read, sources } = await lokiWith([
    line(AT, "ERROR payment failed", { ...POD_A, detected_level: "error" }),
    line(AT, "INFO served", POD_B, 1),
    line(AT, "\tat shop.Pay.run(Pay.java:10)", { ...POD_A, detected_level: "unknown" }, 2),
    line(AT, "ERROR elsewhere", { ...POD_A, namespace: "staging" }),
    line(WINDOW.from - 1, "ERROR long ago"),
  ]);
  const { state, entries } = await read("api");
  expect(state).toEqual({ name: "loki/api", status: "ok" });
  expect(entries).toMatchObject([
    { line: 0, time: AT, level: "error", raw: "ERROR payment failed\n\tat shop.Pay.run(Pay.java:10)" },
    { time: AT, level: "info", raw: "INFO served" },
  ]);
  expect((await read("billing")).state).toMatchObject({
    status: "empty",
    detail: 'no lines match "billing" in "shop"',
  });
  expect(await check(sources)).toMatchObject({ ok: true });
});

test.each([
  [{ pod: "api-0", host: "node-1" }, "INFO served", "api-0"],
  [{ k8s_pod_name: "api-1" }, "INFO served", "api-1"],
  [{ host_name: "web-2" }, "INFO served", "web-2"],
  [{ host: "web-3" }, "INFO served", "web-3"],
  [{ host: "shop.example.com" }, '{"host":"shop.example.com","status":200}', undefined],
  [{}, "INFO served", undefined],
])("a line with %j (%s) is of the instance %s", async (labels, text, instance) => {
  const { read } = await lokiWith([line(AT, text, { app: "api", ...labels }), line(AT + 1, "INFO served", POD_B)]);
  expect((await read("api")).entries.map((entry) => entry.instance)).toEqual([instance, "api-b"]);
});

test("a pod's line keeps its node", async () => {
  const { read } = await lokiWith([line(AT, "INFO served", { app: "api", pod: "api-0", node_name: "node-1" })]);
  expect((await read("api")).entries).toMatchObject([{ instance: "api-0", node: "node-1" }]);
});

test("takes the level of an OpenTelemetry record from its metadata", async () => {
  const { read } = await lokiWith([line(AT, "card declined", { service_name: "api", severity_text: "ERROR" })]);
  expect((await read("api")).entries).toMatchObject([{ level: "error", message: "card declined" }]);
});

test.each([
  [{ level: "error" }, "error"],
  [{ level: "50" }, "error"],
  [{ level: "stderr", detected_level: "warn" }, "warn"],
  [{ severity: "CRITICAL" }, "fatal"],
  [{ lvl: "W" }, "warn"],
  [{ detected_level: "error" }, "error"],
  [{ detected_level: "unknown" }, null],
])("a line with no level of its own has that of %j", async (labels, level) => {
  const texts = ["the journal does not balance", '{"msg":"no rows"}', "INFO 0 errors found"];
  const { read } = await lokiWith(texts.map((text, i) => line(AT, text, { ...POD_A, ...labels }, i)));
  expect((await read("api")).entries.map((entry) => entry.level)).toEqual([level, level, "info"]);
});

describe.each([
  ["labels", []],
  ["structured metadata", ["pod"]],
])("where Loki made service_name of the container's name, and pods are in %s", (_, metadata) => {
  const pods = {
    "cart-7d9f8b6c5d-x2x4q": ["server", "redis"],
    "cart-7d9f8b6c5d-k8p2z": ["server", "redis"],
    "cart-api-66c9f8b6c5-zzzzz": ["server"],
    "mail-5b8d7c9f4-bbbbb": ["mail", "migrate"],
    "redis-0": ["redis"],
    "shop-pay-5b8d7c9f4-ccccc": ["pay"],
  };
  const lines = ["shop", "staging"].flatMap((namespace) =>
    Object.entries(pods).flatMap(([pod, containers]) =>
      containers.map((container) => {
        const labels = { namespace, pod, container, service_name: container, job: `${namespace}/${container}` };
        return line(AT, `INFO ${namespace} ${pod} ${container}`, labels);
      }),
    ),
  );
  const written = (...names) => names.flatMap((pod) => pods[pod].map((container) => `INFO shop ${pod} ${container}`));
  const texts = ({ entries }) => entries.map(({ raw }) => raw).sort();

  test("each workload gets all of its own containers' lines and no other's", async () => {
    const { read } = await lokiWith(lines, {}, undefined, metadata);
    const wanted = {
      cart: written("cart-7d9f8b6c5d-x2x4q", "cart-7d9f8b6c5d-k8p2z"),
      "cart-api": written("cart-api-66c9f8b6c5-zzzzz"),
      mail: written("mail-5b8d7c9f4-bbbbb"),
      redis: written("redis-0"),
      pay: written("shop-pay-5b8d7c9f4-ccccc"),
    };
    // Side by side, so that their first pages come from one query.
    const readings = await Promise.all(Object.keys(wanted).map((name) => read(name)));
    expect(readings.map(texts)).toEqual(Object.values(wanted).map((each) => each.sort()));
    expect(readings.map(({ state }) => state.status)).toEqual(Array(5).fill("ok"));
  });

  test("a container's name alone is read only if the alert's pod says whose it is", async () => {
    const { read } = await lokiWith(lines, {}, undefined, metadata);
    expect(await read("server")).toMatchObject({
      state: { status: "truncated", detail: expect.stringContaining('a container, in "cart" and "cart-api"') },
      entries: [],
    });
    const origin = originOf("server", { labels: { pod: "cart-api-66c9f8b6c5-zzzzz" } });
    expect(texts(await read("server", { origin }))).toEqual(written("cart-api-66c9f8b6c5-zzzzz"));
  });
});

test("reads all the workloads with the service's label, and no sidecar that has its name", async () => {
  const labels = (pod, container, app) => ({ pod, container, service_name: app ?? container, ...(app && { app }) });
  const { read } = await lokiWith([
    line(AT, "INFO stable", labels("redis-0", "redis", "redis")),
    line(AT, "INFO replica", labels("replica-0", "redis", "redis")),
    line(AT, "ERROR sidecar", labels("cart-7d9f8b6c5d-x2x4q", "redis")),
  ]);
  expect((await read("redis")).entries.map(({ raw }) => raw)).toEqual(["INFO stable", "INFO replica"]);
});

test("reads a Loki that will not list its labels", async () => {
  const refuse = ({ url }, response) => url.pathname.endsWith("/labels") && response.writeHead(403).end();
  const { read } = await lokiWith([line(AT, "x", { pod: "api-0" })], {}, refuse);
  expect((await read("api")).state).toEqual({ name: "loki/api", status: "ok" });
});

test("keeps a stack trace whole though a collector gave each of its lines a level", async () => {
  const texts = ["cannot pay", "\tat shop.Pay.run(Pay.java:10)"];
  const { read } = await lokiWith(texts.map((text, i) => line(AT, text, { ...POD_A, severity_text: "ERROR" }, i)));
  expect((await read("api")).entries).toMatchObject([{ level: "error", raw: texts.join("\n") }]);
});

test("keeps a record's exception, its stack and its other metadata", async () => {
  const stack =
    "shop.PayError: declined\n\tat shop.Pay.run(Pay.java:10)\nCaused by: java.net.ConnectException: refused";
  const labels = {
    service_name: "api",
    severity_number: "17",
    exception_type: "shop.PayError",
    exception_message: "declined",
    exception_stacktrace: stack,
    server_address: "bank",
    telemetry_sdk_name: "opentelemetry",
  };
  const { read } = await lokiWith([
    line(AT, "INFO before", { service_name: "api" }),
    line(AT + 1, "cannot pay", labels),
  ]);
  expect((await read("api")).entries).toMatchObject([
    { level: "info", raw: "INFO before" },
    {
      level: "error",
      message: "cannot pay: shop.PayError: declined: java.net.ConnectException: refused",
      raw: `cannot pay server_address=bank\n${stack}`,
    },
  ]);
});

test.each([
  [{ namespace: "prod" }, "k8s_namespace_name", "prod"],
  [{ namespace: "prod" }, "kubernetes_namespace_name", "prod"],
  [{ namespace: "prod" }, "kubernetes_pod_namespace", "prod"],
  [{ namespace: null, labels: { env: "prod" } }, "namespace", "shop"],
  [{ cluster: "eu-1" }, "cluster_name", "eu-1"],
  [{ namespace: "prod" }, "service_namespace", "prod"],
  [{ namespace: "prod" }, "deployment_environment", "production"],
  [{ namespace: "shop-prod" }, "deployment_environment", "live"],
  [{ cluster: "stag.ng" }, "k8s_cluster_name", "stag.ng"],
  [{ labels: { env: "prod" } }, "deployment_environment_name", "Production"],
  [{ labels: { service_namespace: "retail" } }, "service_namespace", "retail"],
])("an alert from %j reads no line whose %s is staging", async (place, label, value) => {
  const lines = [value, "staging"].map((each) => line(AT, each, { service_name: "api", [label]: each }));
  for (const metadata of [[], [label]]) {
    const { read } = await lokiWith(lines, {}, undefined, metadata);
    expect((await read("api", { origin: originOf("api", place) })).entries).toMatchObject([{ raw: value }]);
  }
});

test("reads the alert's namespace though service.namespace names a team", async () => {
  const labels = (k8s_namespace_name) => ({ service_name: "api", service_namespace: "retail", k8s_namespace_name });
  const { read } = await lokiWith(["shop", "staging"].map((name) => line(AT, name, labels(name))));
  expect((await read("api")).entries).toMatchObject([{ raw: "shop" }]);
});

test("says so when an alert names no environment and the lines come from several", async () => {
  const lines = ["prod", "staging"].map((name) => line(AT, "x", { service_name: "api", deployment_environment: name }));
  expect((await (await lokiWith(lines)).read("api")).state.detail).toBe(
    'the lines mix the environments "prod" and "staging"',
  );
});

test("pages with no line lost or repeated, though many share one nanosecond", async () => {
  const lines = many(6000, (i) =>
    line(AT - SECOND + Math.floor(i / 70) * 20, `INFO request ${i}`, i % 2 ? POD_A : POD_B, 1),
  );
  const { state, entries } = await (await lokiWith(lines)).read("api");
  expect(state.status).toBe("ok");
  expect(entries.map(({ raw }) => raw).sort()).toEqual(lines.map(({ text }) => text).sort());
});

test("says so when more lines share one time than a page holds, and reads on", async () => {
  const { read } = await lokiWith([...many(700, (i) => line(AT, `INFO batch ${i}`)), line(AT + 1, "ERROR after")]);
  const { state, entries } = await read("api");
  expect(state).toMatchObject({ status: "truncated", detail: "250 lines or more share one time" });
  expect(entries.at(-1).raw).toBe("ERROR after");
});

test("a log too busy to read is thinned over the whole window, and is whole around the alert", async () => {
  const lines = many(39_000, (i) => line(WINDOW.from + i * 200, `INFO request ${i}`));
  const { state, entries } = await (await lokiWith(lines)).read("api", { origin: originOf("checkout") });
  expect(state).toMatchObject({ status: "truncated", detail: expect.stringContaining("a busy log") });
  expect(entries.length).toBeLessThanOrEqual(8000);
  const times = entries.map(({ time }) => time);
  const gaps = times.map((time, index) => time - (times[index - 1] ?? WINDOW.from));
  expect(Math.min(...gaps.slice(1))).toBe(200);
  expect(Math.max(...gaps)).toBeLessThan(10 * MINUTE);
  expect(times.filter((time) => time >= AT - 45 * SECOND && time < AT + 45 * SECOND)).toHaveLength(450);
  // No more is read there than elsewhere, which would look like a surge.
  expect(times.filter((time) => Math.abs(time - AT) < 4 * MINUTE).length).toBeLessThanOrEqual(500);
});

test("keeps the pages that came before a failure", async () => {
  const lines = many(3000, (i) => line(AT - 1500 + i, `INFO request ${i}`));
  const overload = (_, response, count) => count > 3 && response.writeHead(429).end("too many outstanding requests");
  const { state, entries } = await (await lokiWith(lines, { AGENT_LOKI_SELECTOR: '{app="{service}"}' }, overload)).read(
    "api",
  );
  expect(state).toMatchObject({ status: "truncated", detail: "HTTP 429: too many outstanding requests" });
  expect(entries.length).toBeGreaterThan(400);
});

test("sends the configured selector and tenant, and never an end in the future", async () => {
  const { read, requests } = await lokiWith([], {
    AGENT_LOKI_SELECTOR: '{ns="{namespace}",unit="{service}.service"} != "GET /healthz"',
    AGENT_LOKI_TENANT: "a|b",
  });
  await read("Pay_API");
  await read("Pay_API", { origin: null });
  expect(requests.map(({ url }) => url.searchParams.get("query"))).toEqual([
    '{ns="shop",unit="Pay_API.service"} != "GET /healthz"',
    '{ns=~".*",unit="Pay_API.service"} != "GET /healthz"',
  ]);
  expect(requests[0].headers["x-scope-orgid"]).toBe("a|b");
  expect(Number(requests[0].url.searchParams.get("end")) / 1e6).toBeLessThanOrEqual(Date.now() + 2);
});

test.each([
  [[], {}, "AGENT_LOKI_TENANT"],
  [[line(AT, "x", { unit: "api" })], {}, '"unit"'],
  [[line(AT, "x")], { AGENT_LOKI_SELECTOR: 'app="{service}"' }, "AGENT_LOKI_SELECTOR"],
])("the probe names the cure for a Loki that would give nothing (%#)", async (lines, env, cure) => {
  const { sources } = await lokiWith(lines, env);
  expect(await check(sources)).toMatchObject({ ok: false, cure: expect.stringContaining(cure) });
});

test.each(['{app="api"}', "{app={service}}", "{app=`{service}`}", '{app="{service}"} | line_format "{namespace}"'])(
  "the selector %s is refused",
  (selector) => expect(() => loadConfig({ AGENT_LOKI_SELECTOR: selector })).toThrow("AGENT_LOKI_SELECTOR: "),
);

test("any name stays inside its string, and matches only itself", () => {
  const names = fc.string({ minLength: 1, unit: fc.constantFrom(...'a"\\\n{}.*|$&`é', "{namespace}") });
  const staysText = (service) => {
    const query = fillTemplate('{a="{service}",b=~"{service}"}', { service, namespace: null, cluster: null });
    const [, exact, pattern] = /^\{a=("(?:[^"\\]|\\.)*"),b=~("(?:[^"\\]|\\.)*")\}$/.exec(query);
    const whole = new RegExp(`^(?:${JSON.parse(pattern)})$`);
    return JSON.parse(exact) === service && whole.test(service) && !whole.test(`${service}a`);
  };
  fc.assert(fc.property(names, staysText), { seed: 1, numRuns: 500 });
});
