import { expect, test } from "vitest";
import { loadConfig } from "../../src/config/config.js";
import { readFolder } from "../../src/grader/data-folder.js";
import { isInData } from "../../src/grader/evidence.js";
import { callByName } from "../../src/runtime/tool.js";
import { openSources } from "../../src/sources/open.js";
import { readTools } from "../../src/tools/read-tools.js";
import { scratchFolder } from "../support/scratch.js";
import { timeAt } from "../support/small-shop.js";

const every = (step, from, to, line) =>
  Array.from({ length: (to - from) / step }, (_, index) => line(from + index * step, index));

const BEGAN = -60;

/** A request every 2 s, of which 1 in 50 always fails. On `api-2`, all to /pay fail from `BEGAN`, as they did once before. */
const apiLog = (replica) =>
  every(2, -1200, 20, (second, index) => {
    const path = index % 2 === 0 ? `/pay/${index}` : "/items";
    const isBroken = replica === "api-2" && index % 2 === 0 && (second >= BEGAN || (second >= -700 && second < -680));
    const status = isBroken ? 503 : index % 50 === 7 ? 500 : 200;
    const fields = {
      method: "GET",
      path,
      status,
      duration_ms: isBroken ? 900 : 20,
      tenant: index % 4 === 0 ? "acme" : "zeta",
    };
    return JSON.stringify({
      time: timeAt(second),
      level: "info",
      msg: "request",
      ...fields,
      api_key: `k${index % 3}hunter2hunter2`,
    });
  }).join("\n");

const FILES = {
  "services.json": [
    { name: "edge", depends_on: ["api"] },
    { name: "api", depends_on: ["db"] },
    { name: "db", kind: "postgres", addresses: ["db.internal:5432"] },
  ],
  "incidents.json": [
    {
      id: "INC-001",
      service: "api",
      title: "Errors",
      summary: "",
      severity: "SEV2",
      status: "open",
      runbook: null,
      opened_at: timeAt(0),
      resolved_at: null,
    },
  ],
  "changes.json": [
    { service: "api", at: timeAt(-3000), summary: "old deploy" },
    { service: "firewall", at: timeAt(-65), summary: "new rules" },
    { service: "edge", at: timeAt(-2), summary: "late deploy" },
  ],
  ...Object.fromEntries(["api-1", "api-2", "api-3"].map((name) => [`logs/api/${name}.log`, apiLog(name)])),
  "logs/edge.log": every(2, -1200, 20, (second, index) => {
    const [server, status] = [`api/srv${index % 2}`, index % 2 && second >= BEGAN ? 502 : 200];
    return `${timeAt(second)} 10.0.0.9:4000 [x] web ${server} 0/0/0/5/5 ${status} 98 - - ---- 3/3/2/2/0 0/0 "GET /a HTTP/1.1"`;
  }).join("\n"),
  "logs/db.log": every(2, -1200, 20, (second) => `${timeAt(second)} INFO job done duration=688000`).join("\n"),
  "metrics/db.csv": [
    [
      "time,connections",
      ...["a", "b"].flatMap((pod) => [`"errors_per_second{pod=""${pod}""}"`, `"requests_per_second{pod=""${pod}""}"`]),
    ],
    ...every(15, -1200, 30, (second) => [timeAt(second), 7, 0, 10, second > BEGAN ? 3 : 0, 30]),
  ].join("\n"),
};

async function outputOf(name, args, folder = scratchFolder(FILES)) {
  const config = loadConfig({ AGENT_DATA_DIR: folder });
  const tools = readTools(await openSources(config, null), config);
  return callByName(tools, { name, arguments: JSON.stringify(args) }, {});
}
const call = async (name, args) => (await outputOf(name, args)).result;
const groupsOf = async (args) => (await call("split_requests", args)).groups.map(({ text }) => text);

test("all changes come at once, nearest to the present onset first, an unlisted service's too", async () => {
  const { changes, onset } = await call("list_changes", {});
  expect(Date.parse(onset)).toBe(Date.parse(timeAt(BEGAN)));
  expect(changes.map(({ summary }) => summary)).toEqual(["new rules", "late deploy", "old deploy"]);
});

test("all services come with their calls, the alerting one first", async () => {
  expect((await call("get_service_status", {})).services).toEqual([
    { name: "api", depends_on: ["db"] },
    { name: "db", kind: "postgres", addresses: ["db.internal:5432"], depends_on: [] },
    { name: "edge", depends_on: ["api"] },
  ]);
});

test("a service's metrics are listed at the time of a linked incident, and one is read before and after", async () => {
  expect((await call("get_metric_anomalies", { service: "db" })).metrics).toHaveLength(5);
  const { metrics } = await call("get_metric_anomalies", { service: "db", metric: 'errors_per_second{pod="b"' });
  expect(metrics).toMatchObject([{ before: { max: 0 }, since: { median: 3 }, out_of: { since: { median: 30 } } }]);
  expect((await call("get_metric_anomalies", { service: "db", metric: "cpu" })).error).toMatch(/it has connections, /);
});

test("failures and latency are split by replica and route, each with its total, the worst first", async () => {
  const [all, replica, route, ...rest] = await groupsOf({ service: "api" });
  expect(all).toMatch(/in all, from 13:59:00 to 14:00:18 UTC, 23 of 120 requests failed/);
  expect(replica).toMatch(
    /replica api-2, .*UTC, 21 of 40 requests failed, .*p95 900 ms; before that, .*UTC, 17 of 570 /,
  );
  expect(route).toMatch(/route GET \/pay\/\*, .*UTC, 20 of 60 requests failed/);
  expect(rest.join()).toMatch(/replica api-1, .*UTC, 1 of 40 requests failed, 0.5 came a second, median 20 ms/);
});

test("they are split by a proxy's upstream, a field, a metric's label, and over a given time", async () => {
  expect((await groupsOf({ service: "edge", by: "upstream" }))[1]).toMatch(
    /api\/srv1, .*UTC, 20 of 20 requests failed/,
  );
  expect((await groupsOf({ service: "api", by: "tenant" })).join()).toMatch(/tenant acme, .*UTC, 10 of 30 requests/);
  expect((await groupsOf({ service: "db", by: "pod" })).join()).toMatch(/pod="b"} had 0 until .* and 3 since; .* 30/);
  const earlier = await groupsOf({ service: "api", by: "replica", from: timeAt(-700), to: timeAt(-681) });
  expect(earlier[1]).toMatch(/api-2, from 13:48:20 to 13:48:38 UTC, 6 of 10 requests failed/);
});

test("a split invents no unit, shows no secret, and says when it has nothing to split by", async () => {
  const { groups, note } = await call("split_requests", { service: "db", by: "replica_set" });
  expect(groups[0].text).toContain("median 690,000, p95 690,000 (the log gives no unit)");
  expect(note).toMatch(/^Nothing that was read tells/);
  expect((await groupsOf({ service: "api", by: "api_key" })).slice(1)).toEqual([expect.stringContaining("[REDACTED]")]);
  expect((await call("split_requests", { service: "api", by: "(a+)+" })).error).toMatch(/^by must be replica, route/);
});

test("a search keeps to a time, a level and a replica, and names who wrote each line", async () => {
  const search = (args) => call("search_service_logs", { service: "api", ...args });
  expect(await search({ level: "error", from: "13:48:20", to: "13:48:30" })).toMatchObject({
    count: 3,
    replicas: ["api-2", "api-2", "api-2"],
    next: null,
  });
  expect((await search({ replica: "api-3", limit: 2 })).replicas).toEqual(["api-3", "api-3"]);
  expect((await search({ replica: "api-9" })).note).toBe("Its replicas include api-1, api-2, api-3.");
  expect((await search({ from: timeAt(0), to: timeAt(-1) })).error).toBe("from must not be after to.");
});

test("the pages of a search join up, though lines share a time", async () => {
  const search = (args) => call("search_service_logs", { service: "api", from: timeAt(0), ...args });
  const pairs = ({ lines, replicas }) => lines.map((line, index) => replicas[index] + line);
  const paged = [];
  for (let next = {}; next; ) {
    const page = await search({ limit: 7, ...next });
    paged.push(...pairs(page));
    next = page.next;
  }
  expect(paged).toHaveLength(30);
  expect(paged).toEqual(pairs(await search({ limit: 100 })));
});

test("a summary tells an error that came back from one that never stopped", async () => {
  const { patterns } = await call("summarize_service_logs", { service: "api" });
  expect(patterns[0].text).toMatch(/503.*after a pause, 20 times from 13:59:00 to 14:00:16 UTC/);
});

test.each([
  ["made-up replicas", () => scratchFolder(FILES), "api", "db"],
  ["a recording with tracebacks", () => "test/recordings/prints/c09", "storefront", "traefik"],
])("the grader finds all that the tools observe in the data: %s", async (_name, makeFolder, service, measured) => {
  const folder = makeFolder();
  const outputs = await Promise.all(
    [
      ["list_changes", {}],
      ["get_service_status", {}],
      ["summarize_service_logs", { service }],
      ["search_service_logs", { service, level: "error", limit: 4 }],
      ["split_requests", { service }],
      ["get_metric_anomalies", { service: measured, metric: "per_second" }],
    ].map(([name, args]) => outputOf(name, args, folder)),
  );
  const data = readFolder(folder, "INC-001");
  for (const { observations } of outputs) {
    expect(observations).not.toEqual([]);
    for (const { text } of observations) expect.soft(await isInData(data, text), text).toBe(true);
  }
});
