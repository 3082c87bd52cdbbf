import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { AS, alert, alertmanagerBody, proposal, runReaches, serveLedger, TOKENS } from "../server/setup.js";
import { REDIS_SERVER, startRedis } from "../support/redis.js";
import { browserTest, expectToFit, newPage, press, shows, signIn, underPrefix } from "./browser.js";
import { formClient, TOKEN } from "./client.js";

const NOTE = "Killed the <b>nightly</b> report job.\nIt held a lock on entries.";

const fromPod = (number, fields = {}) =>
  alert({ fingerprint: `pod-${number}`, labels: { ...alert().labels, pod: `ledger-${number}` }, ...fields });

async function fire(service, ...alerts) {
  return (await service.post("/v1/alerts/alertmanager", alertmanagerBody(...alerts), AS.operator)).json;
}

browserTest("behind a path prefix: resolve an incident, export it, and meet its note in the next", async () => {
  const service = await serveLedger(TOKENS);
  const { run_id } = await proposal(service, "INC-001", AS.operator);
  const root = await underPrefix(service.url);
  const page = await newPage();
  await page.goto(`${root}/runs/${run_id}`);
  await signIn(page, TOKEN.operator);
  await page.getByRole("link", { name: "Resolve…" }).click();
  await shows(page, "#cause", "deadlock detected");
  await shows(page, "#notices", "waiting for approval");
  await expectToFit(page, "incident-open");

  await page.getByLabel("Cause").fill("???");
  await page.getByLabel("Note").fill(NOTE);
  await press(page, "Resolve");
  await shows(page, "[role=alert]", "cause: must be a service's name");
  expect([await page.getByLabel("Cause").inputValue(), await page.getByLabel("Note").inputValue()]).toEqual([
    "???",
    NOTE,
  ]);
  await page.getByLabel("Cause").fill("Ledger DB");
  await press(page, "Resolve");
  await shows(page, "[role=alert]", 'Nothing named "Ledger DB" is known');
  await press(page, "Resolve");
  expect(await shows(page, "#conclusion", "Confirmed cause")).toMatch(
    /ledger-db.*<b>nightly<\/b>.*suspected ledger.*wrong/,
  );
  await shows(page, "#heading", "Resolved");
  await runReaches(service, run_id, "done", AS.reader);
  expect(await shows(page, "#audit", "withdrawn")).toMatch(/resolved on-call/);
  expect(service.restarts).toEqual([]);
  await expectToFit(page, "incident-resolved");

  const [download] = await Promise.all([page.waitForEvent("download"), page.getByText("Export post-mortem").click()]);
  expect(download.suggestedFilename()).toBe("INC-001-post-mortem.md");
  expect(readFileSync(await download.path(), "utf8")).toContain("The cause was **ledger-db**");

  await page.getByRole("link", { name: "How often is it right?" }).click();
  expect(await shows(page, "#accuracy", "all")).toContain("all 0 of 1 too few to tell");
  await expectToFit(page, "accuracy");

  await page.goto(`${root}/`);
  expect(await shows(page, "#row-INC-001", "Resolved")).toContain("ledger-db Confirmed cause");
  await page.goto(`${root}/runs/${run_id}`);
  expect(await shows(page, ".callout", "This incident is resolved")).toContain("The confirmed cause is ledger-db.");
  expect(await page.getByRole("link", { name: "Resolve…" }).count()).toBe(0);

  await page.goto(`${root}/incidents/INC-002`);
  await press(page, "Triage INC-002");
  expect(await shows(page, "#similar", "INC-001")).toMatch(/The cause was ledger-db, not ledger.*<b>nightly<\/b>/);
  await expectToFit(page, "run-seen-before");
  await page.locator("#similar").getByRole("link").click();
  await page.waitForURL(`${root}/incidents/INC-001`);
});

browserTest("what is being typed outlasts the sender's resolve, and a colleague's note", async () => {
  const service = await serveLedger();
  const alerts = Array.from({ length: 12 }, (_, number) => fromPod(number));
  const [id] = (await fire(service, ...alerts)).incidents;
  const page = await newPage();
  await page.goto(`${service.url}/incidents/${id}`);
  expect(await shows(page, "#alerts", "12 alerts firing")).toMatch(/These all have service=ledger.*pod=ledger-/);
  await page.getByRole("link", { name: "All alerts" }).click();
  await shows(page, "h1", "Alerts of");
  expect(await page.locator(".members > li").count()).toBe(alerts.length);
  await expectToFit(page, "all-alerts");
  await page.getByRole("link", { name: id }).click();
  await page.getByLabel("Note").fill("Half a thought");
  await expectToFit(page, "incident-alerts");

  await fire(service, ...alerts.map((each) => ({ ...each, status: "resolved", endsAt: "2026-03-04T10:30:00Z" })));
  await shows(page, "#conclusion", "What was it?");
  expect(await page.getByLabel("Note").inputValue()).toBe("Half a thought");
  await service.post(`/v1/incidents/${id}/resolve`, { cause: "ledger", note: "Theirs." });
  expect(await shows(page, "#conclusion", "Confirmed cause")).toContain("What you typed was not sent");
  expect(await page.locator("#resolve-form textarea").inputValue()).toBe("Half a thought");
});

test("a blank in the resolve form keeps a colleague's words, and one in the form that showed them takes them back", async () => {
  const service = await serveLedger();
  const client = formClient(service.url);
  await client.get("/incidents/INC-001");
  await service.post("/v1/incidents/INC-001/resolve", { note: "Theirs." });
  const card = async (seen) => {
    await client.post("/incidents/INC-001", { intent: "amend", cause: "ledger", note: "", seen });
    return /id="conclusion".*?<\/section>/s.exec((await client.get("/incidents/INC-001")).text)[0];
  };
  expect(await card("")).toContain("Theirs.");
  const { conclusion } = (await service.get("/v1/incidents/INC-001/handling")).json;
  expect(await card(conclusion.at)).not.toContain("Theirs.");
});

test("a note that is too long comes back whole, and a reader is given no form", async () => {
  const service = await serveLedger(TOKENS);
  const [operator, reader] = [formClient(service.url), formClient(service.url)];
  await Promise.all([operator.signIn(TOKEN.operator), reader.signIn(TOKEN.reader)]);
  const form = { intent: "resolve", cause: "ledger", note: "x".repeat(2001) };
  const { status, text } = await operator.post("/incidents/INC-001", form);
  expect([status, text.includes(form.note), text.includes("note: must be at most 2000")]).toEqual([400, true, true]);
  expect((await reader.get("/incidents/INC-001")).text).not.toContain("<textarea");
  expect((await reader.post("/incidents/INC-001", { ...form, note: "" })).status).toBe(403);
  expect((await service.get("/v1/incidents/INC-001", AS.reader)).json.status).toBe("open");
  for (const path of ["INC-404", "nonsense", "INC-404/alerts", "INC-404/post-mortem"]) {
    const missing = await reader.get(`/incidents/${path}`);
    expect([missing.status, missing.text.includes("No incident found")]).toEqual([404, true]);
  }
});

test.skipIf(!REDIS_SERVER)("with the store down, the form comes back as it was typed", async () => {
  const redis = await startRedis();
  const client = formClient((await serveLedger({ AGENT_REDIS_URL: redis.url })).url);
  await client.get("/incidents/INC-001");
  await redis.kill();
  const { status, text } = await client.post("/incidents/INC-001", {
    intent: "resolve",
    cause: "ledger",
    note: "Mine.",
  });
  expect([status, text.includes(">Mine.</textarea>"), text.includes('value="ledger"')]).toEqual([503, true, true]);
});
