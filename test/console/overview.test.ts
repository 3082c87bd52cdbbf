import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { loadConfig } from "../../src/config/config.js";
import { toSlug } from "../../src/domain/ids.js";
import { MINUTE, toTimestamp } from "../../src/domain/time.js";
import { openStore } from "../../src/store/open.js";
import { incidentBatch, newIncidentRecord } from "../../src/store/records/incidents.js";
import { mergeBatches } from "../../src/store/records/rows.js";
import { alert, alertmanagerBody, heldModel, proposal, runReaches, serveLedger } from "../server/setup.js";
import { scratchFolder } from "../support/scratch.js";

const rowsOf = ({ text }) => [...text.split('id="resolved"')[0].matchAll(/id="row-INC-(\d+)"/g)].map(([, id]) => +id);
const wordsOf = ({ text }) => text.replace(/<[^>]*>/g, " ").replace(/\s+/g, " ");

/** The oldest five are SEV1, the next 30 SEV2 and the rest SEV3. Of every five, the last is resolved. */
async function serveCrowd(count) {
  const env = { AGENT_STATE_DIR: scratchFolder() };
  const store = await openStore(loadConfig(env), console);
  const batches = Array.from({ length: count }, (_, index) => {
    const opened_at = toTimestamp(Date.parse("2026-03-01T00:00:00Z") + index * MINUTE);
    const status = ["open", "investigating", "open", "open", "resolved"][index % 5];
    const incident = {
      id: `INC-${1000 + index}`,
      service: index % 2 ? "cart" : "ledger",
      severity: index < 5 ? "SEV1" : index < 35 ? "SEV2" : "SEV3",
      status,
      title: "Errors",
      summary: "",
      runbook: null,
      opened_at,
      resolved_at: status === "resolved" ? opened_at : null,
    };
    return incidentBatch(null, newIncidentRecord(incident, null));
  });
  await store.commit(mergeBatches(batches));
  await store.close();
  return serveLedger(env, { "incidents.json": [] });
}

test("among 1,500 incidents the oldest come first if they are the worst, and all are counted", async () => {
  const service = await serveCrowd(1500);
  const first = await service.get("/");
  expect(wordsOf(first)).toMatch(/1,200 Unresolved 4 SEV1 24 SEV2 1,172 SEV3.*Page 1 of 48/);
  expect(rowsOf(first).slice(0, 6)).toEqual([1003, 1002, 1001, 1000, 1033, 1032]);
  expect(rowsOf(await service.get("/?page=2")).slice(0, 4)).toEqual([1007, 1006, 1005, 2498]);
  expect(rowsOf(await service.get("/?service=Cart&severity=SEV1"))).toEqual([1003, 1001]);
  expect(rowsOf(await service.get("/incidents?severity=SEV1"))).toEqual([1004, 1003, 1002, 1001, 1000]);

  const newest = await service.get("/incidents?status=unresolved&severity=SEV2");
  expect(rowsOf(newest)).toHaveLength(24);
  const page = await service.get("/incidents?status=unresolved");
  const older = await service.get(/href="\.([^"]+)" rel="next"/.exec(page.text)[1].replaceAll("&amp;", "&"));
  expect([rowsOf(page).at(-1), rowsOf(older)[0]]).toEqual([2468, 2467]);
});

test("a filter that leaves nothing says so, and an unknown address is a page for a browser alone", async () => {
  const service = await serveLedger();
  for (const path of ["/?severity=SEV1", "/?service=!!", "/incidents?service=nobody", "/runs?status=failed"]) {
    expect([path, wordsOf(await service.get(path))]).toEqual([path, expect.stringMatching(/match(es)? this filter/)]);
  }
  const browser = { accept: "text/html,*/*;q=0.8" };
  expect(await service.get("/no/such/page", browser)).toMatchObject({
    status: 404,
    text: expect.stringMatching(/<base href="\.\.\/\.\.\/">.*There is no page at/s),
  });
  for (const reply of [await service.get("/no/such/page"), await service.get("/v1/nothing", browser)]) {
    expect([reply.status, reply.json.error]).toEqual([404, expect.stringContaining("No route")]);
  }
});

test("a row keeps its known cause when a second triage is cancelled", async () => {
  const first = await serveLedger();
  await runReaches(first, (await first.post("/v1/runs", { incident_id: "INC-001" })).json.run_id, "done");
  await first.stop();
  const service = await serveLedger({ ...first.settings, ...(await heldModel()).env });
  const { json } = await service.post("/v1/runs", { incident_id: "INC-001" });
  await service.post(`/v1/runs/${json.run_id}/cancel`, {});
  for (const path of ["/", "/incidents"]) {
    expect(wordsOf(await service.get(path))).toMatch(
      /INC-001 · ledger · opened \S+ ledger (Likely cause|Best guess).{0,30} Cancelled/,
    );
  }
});

test("a run's page and the audit outlast a wrong incidents file", async () => {
  const first = await serveLedger();
  const { run_id } = await proposal(first);
  await first.stop();
  writeFileSync(join(first.settings.AGENT_DATA_DIR, "incidents.json"), '[{"id": 1}]');
  const service = await serveLedger(first.settings);
  for (const path of [`/runs/${run_id}`, "/audit"]) {
    expect(wordsOf(await service.get(path))).toContain("restart_service on ledger");
  }
});

test("the worst approval is shown however many have come since", async () => {
  const service = await serveLedger(
    {},
    {
      "services.json": [...Array(7).keys()].map((index) => ({ name: `shard-${index}` })),
      "logs/ledger.log": "",
      ...Object.fromEntries(
        [...Array(7).keys()].map((index) => [
          `logs/shard-${index}.log`,
          `2026-03-0${index + 1}T09:00:00Z INFO served\n2026-03-0${index + 1}T09:59:40Z ERROR deadlock detected\n`,
        ]),
      ),
    },
  );
  for (const [index, severity] of ["SEV3", "SEV3", "SEV3", "SEV3", "SEV3", "SEV1", "SEV3"].entries()) {
    const opened = { service: `shard-${index}`, title: "Errors", severity, runbook: "stuck-transactions" };
    const { json } = await service.post("/v1/incidents", { ...opened, opened_at: `2026-03-0${index + 1}T10:00:00Z` });
    await proposal(service, json.id);
  }
  const words = wordsOf(await service.get("/"));
  expect(words).toMatch(/\(7\) Approval needed.*All 7 approvals SEV1 restart_service on shard-5/);
});

test("a service is spelt as its owner spells it and a long title is clipped, while the API keeps both", async () => {
  const log = "2026-03-04T09:00:00Z INFO served\n2026-03-04T09:59:40Z ERROR deadlock detected\n";
  const files = {
    "logs/決済ゲート.log": log,
    "logs/ledger.log": "",
    "services.json": [{ name: "Корзина", depends_on: ["決済ゲート"] }],
  };
  const service = await serveLedger({}, files);
  const firing = alert({ labels: { service: "Корзина" }, annotations: { summary: "W".repeat(500) } });
  const { json } = await service.post("/v1/alerts/alertmanager", alertmanagerBody(firing));
  const run = await runReaches(service, json.runs[0], "done");
  expect(run.report.affected_services[0]).toBe("u6c7a-u6e08-u30b1-u30fc-u30c8");
  expect(run.incident.title).toHaveLength(500);
  for (const path of ["/", "/incidents", "/runs", `/runs/${run.run_id}`]) {
    const words = wordsOf(await service.get(path));
    expect([path, words]).toEqual([path, expect.stringContaining("決済ゲート")]);
    expect([path, words.split("Timeline")[0]]).toEqual([path, expect.not.stringMatching(/u6c7a|u41a|u43a/)]);
    expect([path, words]).toEqual([path, expect.stringMatching(/ W{139}… /)]);
  }
  expect(rowsOf(await service.get(`/?service=${encodeURIComponent("Корзина")}`))).toEqual([1000]);
});

test("no page that a link leads to shows a name as code points, or a time of ours as a program reads it", async () => {
  const files = {
    "incidents.json": [],
    "services.json": [{ name: "注文サービス", depends_on: ["決済ゲート", "old"] }],
    "logs/決済ゲート.log": "2026-03-04 09:00:00 INFO served\n2026-03-04 09:59:40 ERROR deadlock detected\n",
    "logs/old.log": "2026-01-01 09:00:00 INFO served\n",
    "runbooks/デッドロック.md": "---\naction: restart_service\n---\n# Deadlock detected\n\nRestart it.\n",
  };
  const service = await serveLedger({ AGENT_ENTRYPOINT: "coordinator", AGENT_APPROVAL_TIMEOUT_S: "0.1" }, files);
  const firing = alert({ labels: { alertname: "デッドロック", service: "注文サービス" } });
  const { json } = await service.post("/v1/alerts/alertmanager", alertmanagerBody(firing));
  expect(await runReaches(service, json.runs[0], "done")).toMatchObject({ action: { status: "expired" } });
  await service.post(`/v1/incidents/${json.incidents[0]}/resolve`, { cause: "注文サービス" });

  const paths = new Set(["/", `/runbooks/${toSlug("デッドロック")}`]);
  for (const path of paths) {
    if (path.endsWith("post-mortem")) continue;
    const page = await service.get(path);
    for (const [, to] of page.text.matchAll(/<a [^>]*href="\.(\/[^"#]*)/g)) paths.add(to.replaceAll("&amp;", "&"));
    // A command is shown as it will run, and a log as it was written.
    const words = wordsOf({ text: page.text.replace(/<code.*?<\/code>|<pre.*?<\/pre>|Effect: \S+ \S+/gs, "") });
    expect
      .soft([path, words.match(/.{0,40}(?:u[0-9a-f]{4}-|\dT\d\d:|ヒス|ケート|テット).{0,40}/g)])
      .toEqual([path, null]);
  }
  expect([...paths].join(" ")).toMatch(/digest.*accuracy.*evidence/);
});

test("a diagnosis gives times as people read them", async () => {
  const service = await serveLedger({}, { "logs/ledger.log": "2020-01-01T00:00:00Z INFO started\n" });
  const { json } = await service.post("/v1/alerts/alertmanager", alertmanagerBody(alert()));
  await runReaches(service, json.runs[0], "done");
  for (const path of [`/incidents/${json.incidents[0]}`, `/runs/${json.runs[0]}`]) {
    expect(wordsOf(await service.get(path))).toMatch(/nothing in logs\/ledger \([^)]*covers 2020-01-01 00:00:00 UTC/);
  }
});
