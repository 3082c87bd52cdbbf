import { expect } from "vitest";
import { loadConfig } from "../../src/config/config.js";
import { openStore } from "../../src/store/open.js";
import { runBatch } from "../../src/store/records/runs.js";
import { ACTION, INCIDENT, REPORT, sampleRun } from "../notify/sample-run.js";
import { alert, alertmanagerBody, ledger, proposal, runReaches, serveLedger } from "../server/setup.js";
import { standIn } from "../support/loopback.js";
import { answersObviously, says, scriptedModel } from "../support/model.js";
import { startService } from "../support/processes.js";
import { browserTest, expectToFit, isOnScreen, newPage, PHONE, press, shows } from "./browser.js";

const markup = (from) => `</textarea></title>"><img src=x onerror=alert(1)><script>alert(2)</script><b>${from}</b>`;

async function expectOnlyText(page, ...origins) {
  const text = await page.locator("main").textContent();
  for (const origin of origins) expect(text).toContain(markup(origin));
  expect(await page.locator("main :is(img, script, b), [style], a[href^=javascript]").count()).toBe(0);
}

/** The page of a run that was put straight into the store, for states that are slow to reach. */
async function pageOfStored(fields) {
  const { env } = await ledger();
  const run = sampleRun(fields);
  const store = await openStore(loadConfig(env), console);
  const record = { run, origin: null, traceparent: "", attempts: 1, crashes: 0, lease: null, seal: null };
  await store.commit(runBatch(null, record));
  await store.close();
  const page = await newPage();
  await page.goto(`${(await startService(env)).url}/runs/${run.run_id}`);
  return page;
}

browserTest("markup in a log line, an alert, a model's reply, a runbook and a reason shows as text", async () => {
  const model = await scriptedModel({
    replies: [
      answersObviously({
        hypothesis: markup("hypothesis"),
        evidence: ["E1", "E2", `Nobody ever observed ${markup("claim")}`],
        proposed_actions: [`Run \`${markup("step")}\` now.`],
      }),
      says(markup("prose")),
    ],
  });
  const service = await serveLedger(
    { ...model.env, AGENT_MODEL_PROVIDER: "openai-compatible" },
    {
      "logs/ledger.log": `2026-03-04T09:10:00Z INFO served\n2026-03-04T09:59:40Z ERROR ${markup("log")}\n`,
      "runbooks/stuck-transactions.md": `---\naction: restart_service\n---\n# Stuck\n\n${markup("runbook")} [go](javascript:alert(3))\n\n| a |\n|--:|\n| 1 |\n`,
    },
  );
  const firing = alert({ annotations: { summary: markup("alert") } });
  const { json } = await service.post("/v1/alerts/alertmanager", alertmanagerBody(firing));
  const page = await newPage();
  await page.goto(`${service.url}/runs/${json.runs[0]}`);
  await shows(page, "#unverified", "1 claim by the model left out");
  await expectOnlyText(page, "alert", "log", "hypothesis", "claim");
  expect(await page.locator("#steps code").innerText()).toBe(markup("step"));

  await press(page, "Triage again INC-1000");
  await shows(page, "#trouble", "not a valid report");
  await expectOnlyText(page, "alert", "prose");
  expect(await page.locator("#path .errors").count()).toBe(2);
  await shows(page, "#path", "3 model calls, 300 tokens in, 30 out");
  await page.getByText("What the model last said").click();
  await expectToFit(page, "degraded");
  await page.goto(`${service.url}/runs/${json.runs[0]}`);
  await shows(page, ".callout", "triaged again");

  const rules = await startService({
    ...service.settings,
    AGENT_MODEL_PROVIDER: "none",
    AGENT_STATE_DIR: (await ledger()).env.AGENT_STATE_DIR,
    AGENT_WRITES_DISABLED: "true",
  });
  const { json: run } = await rules.post("/v1/runs", { incident_id: "INC-001", entrypoint: "coordinator" });
  await runReaches(rules, run.run_id, "awaiting_approval");
  await page.goto(`${rules.url}/runs/${run.run_id}`);
  await page.getByLabel("Reason").fill(markup("reason"));
  await press(page, "Approve");
  await shows(page, "[role=alert]", "AGENT_WRITES_DISABLED");
  expect(await page.getByLabel("Reason").inputValue()).toBe(markup("reason"));
  await expectToFit(page, "refused");

  for (const [url, origin] of [
    [`${rules.url}/audit`, "reason"],
    [`${service.url}/`, "alert"],
    [`${service.url}/runs`, "alert"],
    [`${service.url}/incidents`, "alert"],
    [`${service.url}/runbooks/stuck-transactions`, "runbook"],
  ]) {
    await page.goto(url);
    await expectOnlyText(page, origin);
  }
});

browserTest("a model that disagrees with the ranking does not borrow its confidence", async () => {
  const page = await pageOfStored({
    disagreement: { service: "payments", hypothesis: "Payments began to fail first." },
    suspects: [
      { service: "payments", score: 0.9 },
      { service: "checkout", score: 0.3 },
    ],
    dependencies: ["payments", "inventory"].map((callee) => ({ caller: "checkout", callee })),
    suspected_injections: 2,
  });
  expect(await shows(page, "#cause h2", "inventory")).toBe("Likely cause inventory the rules analyst disagrees");
  expect(await shows(page, "#cause", "blames payments (high confidence)")).toContain("2 lines in the data tried");
  expect(await page.locator(".graph .blamed title").textContent()).toBe("inventory");
  expect(await page.locator(".graph svg").getAttribute("aria-label")).toMatch(
    /payments 0\.90.*checkout calls inventory/,
  );
  await shows(page, "#timeline", "No change, new log pattern or metric shift");
  await expectToFit(page, "disagreement");
  await page.getByRole("link", { name: "Runs", exact: true }).click();
  expect(await shows(page, ".row", "disagrees")).not.toContain("confidence");
});

browserTest("an action that ran well and did not help says so, in lists too", async () => {
  const [from, until] = ["2026-07-05T09:10:00Z", "2026-07-05T09:25:00Z"];
  const verification = { symptom: "remains", detail: "It still crashes.", watch: { from, until, ended_at: until } };
  const result = `${"removed a file\n".repeat(200)}fatal: the volume is read-only`;
  const page = await pageOfStored({
    action: { ...ACTION, status: "succeeded", executed_at: from, result, verification },
  });
  expect(await shows(page, "#action", "The symptom remains")).toMatch(/Action succeeded.*….*read-only.*still crashes/);
  await expectToFit(page, "symptom-remains");
  await page.getByRole("link", { name: "Runs", exact: true }).click();
  expect(await shows(page, ".row", "Symptom remains")).not.toContain("succeeded");
});

browserTest(
  "on a phone, Approve stays at the action, and its error is in sight after lines of any length",
  async () => {
    const output = `${`${"waiting for the rollout to finish, ".repeat(5)}\n`.repeat(6)}error: the volume is read-only`;
    const url = await standIn((_, response) => response.writeHead(500).end(output));
    const service = await serveLedger({}, { "actions.json": { restart_service: { http: { method: "POST", url } } } });
    const { run_id } = await proposal(service);
    const page = await newPage({ viewport: PHONE });
    await page.goto(`${service.url}/runs/${run_id}`);
    await page.getByLabel("Reason").fill("Go.");
    await press(page, "Approve");
    await shows(page, "#action", "Action failed");
    expect(await isOnScreen(page, "#action")).toBe(true);
    const result = page.locator("#action dd > pre");
    expect(await result.innerText()).toMatch(/500.*….*read-only$/s);
    expect(await isOnScreen(page, "#action dd > pre", "bottom")).toBe(true);
    await expectToFit(page, "action-failed");
  },
);

browserTest("a failed run says why", async () => {
  const page = await pageOfStored({
    status: "failed",
    report: null,
    citations: [],
    error: "services.yaml: row 2 has no name",
  });
  await shows(page, "#trouble", "The run failed. services.yaml: row 2 has no name");
  await expectToFit(page, "failed");
});

browserTest("long names, 200 sources, cycles of calls and odd charts all fit", async () => {
  const long = `payments-${"reconciliation".repeat(8)}-eu`;
  const services = [
    long,
    "checkout",
    "constructor",
    ...Array.from({ length: 7 }, (_, index) => `ledger-shard-${index}`),
  ];
  const chartOf = (values) => ({ from: "2026-07-05T08:00:00Z", to: "2026-07-05T09:10:00Z", values });
  const charts = [null, ...[[], [5], [0, 0], [null, null], [-4, 1, null, 2, null, 9, 1e300]].map(chartOf)];
  const page = await pageOfStored({
    incident: { ...INCIDENT, title: "W".repeat(200), summary: "It is all going wrong. ".repeat(400) },
    confidence: "low",
    report: { ...REPORT, affected_services: [long, "checkout"], proposed_actions: [`Run \`restart ${long}\`.`] },
    suspects: services.map((service, index) => ({ service, score: 1 / (index + 2) })),
    dependencies: [
      ...services.map((callee) => ({ caller: "checkout", callee })),
      { caller: long, callee: "checkout" },
      { caller: "constructor", callee: long },
    ],
    sources: Array.from({ length: 200 }, (_, index) => ({
      name: `logs/${index % 50 ? "shard" : long}-${index}`,
      ...(index % 25
        ? { status: "ok" }
        : { status: index < 150 ? "truncated" : "failed", detail: "Loki answered 503." }),
    })),
    findings: Array.from({ length: 24 }, (_, index) => ({
      kind: index % 12 < 6 ? "metric" : "log",
      source: `logs/${services[index % 10]}`,
      time: index % 5 ? `2026-07-0${index === 3 ? 4 : 5}T09:0${index % 10}:00Z` : null,
      text: `Finding ${index} on ${services[index % 10]}`,
      suspect: services[index % 10],
      signal: "new-errors",
      weight: 1,
      chart: charts[index % charts.length],
    })),
    action: {
      ...ACTION,
      service: long,
      status: "failed",
      decision: { by: "on-call", reason: "Worth a try.", at: "2026-07-05T09:05:00Z" },
      result: "Exit 1\n".concat("error: timed out waiting for the condition\n".repeat(50)),
      verification: { symptom: "remains", detail: "error_percent is still 100." },
    },
  });
  expect(await shows(page, "#cause", "Best guess")).toMatch(
    /8 sources could not be read in full.*Not drawn: ledger-shard-5/,
  );
  expect(await shows(page, "#sources", "2 failed, 6 truncated, 192 ok")).toMatch(
    /failed.*Loki answered 503.*194 more sources/,
  );
  await shows(page, "#heading", "Action failed");
  await shows(page, "#action", "The symptom remains");
  expect(await page.locator("#timeline .event:not(.alert)").count()).toBe(24);
  await shows(page, "#timeline", "Charts span 08:00:00 to 09:10:00 UTC");
  expect(await page.content()).not.toMatch(/NaN|Infinity|undefined/);
  await expectToFit(page, "crowded");
  for (const fold of await page.locator("summary").all()) await fold.click();
  await expectToFit(page, "crowded-open");
  await page.getByRole("link", { name: "Runs", exact: true }).click();
  await shows(page, ".rows", long);
  await expectToFit(page, "crowded-list");
});
