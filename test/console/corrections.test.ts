import { expect, test } from "vitest";
import { APPS, stormFolder } from "../incidents/storm.js";
import { AS, alert, alertmanagerBody, runReaches, TOKENS, YES } from "../server/setup.js";
import { eventually, NO_MODEL, spawnService, startService, triage } from "../support/processes.js";
import { REDIS_SERVER, startRedis } from "../support/redis.js";
import { scratchFolder } from "../support/scratch.js";
import { browserTest, expectToFit, newPage, press, shows, signIn } from "./browser.js";
import { TOKEN } from "./client.js";

const BEN = { authorization: "Bearer b-5e07aa" };

const settingsFor = (files) => ({
  ...NO_MODEL,
  ...stormFolder(files).settings,
  AGENT_STATE_DIR: scratchFolder(),
  AGENT_ENTRYPOINT: "coordinator",
  AGENT_API_TOKENS: `${TOKENS.AGENT_API_TOKENS},ben:operator:b-5e07aa`,
});

/** Gives the outage's runs, of which the first has its proposal. */
async function outageOn(service, count = 3) {
  const runs = [];
  for (const name of APPS.slice(0, count)) {
    const labels = { ...alert().labels, service: name, namespace: "shop" };
    const body = alertmanagerBody(alert({ fingerprint: name, labels, annotations: { summary: `Errors in ${name}` } }));
    const [id] = (await service.post("/v1/alerts/alertmanager", body, BEN)).json.runs;
    runs.push(await runReaches(service, id, runs.length === 0 ? "awaiting_approval" : "done", BEN));
  }
  return runs;
}

async function signedIn(url) {
  const page = await newPage();
  await page.goto(url);
  await signIn(page, TOKEN.operator);
  return page;
}

browserTest("an incident is acknowledged, corrected with Enter, and taken out of its outage", async () => {
  const service = await startService(settingsFor());
  const [, apart] = await outageOn(service, 2);
  const page = await signedIn(`${service.url}/incidents/${apart.incident_id}`);
  await press(page, "Acknowledge");
  await shows(page, "#owner", "Owner: on-call");
  await page.getByLabel("Cause").fill("mailr");
  await page.getByLabel("Cause").press("Enter");
  await shows(page, "[role=alert]", "Did you mean mailer?");
  await page.getByLabel("Cause").fill("mailer");
  await page.getByLabel("Cause").press("Enter");
  await shows(page, "#conclusion", "Confirmed cause");
  expect(await shows(page, "#heading", "namespace shop")).toContain("Open");
  await page.getByText("is not part of it").click();
  await expectToFit(page, "incident-corrected");
  await press(page, "Take it out of the outage");
  await shows(page, "#audit", "detached");
  await page.getByRole("link", { name: "Read the report and its evidence" }).click();
  await shows(page, "main", "corrected by on-call");
  await expectToFit(page, "run-corrected");
});

browserTest("an outage is resolved as one, after a question and a colleague's word, and reopened", async () => {
  const service = await startService(settingsFor());
  const [first] = await outageOn(service, 2);
  const page = await signedIn(`${service.url}/incidents/${first.incident_id}`);
  await page.getByRole("link", { name: "resolve them as one" }).click();
  await shows(page, "#members", "Alerts still fire for 2 incidents");
  await expectToFit(page, "outage");
  await page.getByLabel("Cause").fill("main-db");
  await page.getByLabel(/^Ended/).fill("2026-03-04 10:20");
  await press(page, "Resolve");
  await shows(page, "[role=alert]", "Alerts still fire");

  await service.post(`/v1/outages/${first.outage_id}/correct`, { cause: "false alarm", note: "A drill." }, BEN);
  await press(page, "Resolve anyway");
  expect(await shows(page, "[role=alert]", "ben has already given")).toContain("A drill.");
  await expectToFit(page, "outage-overtaken");
  await press(page, "Resolve anyway");
  expect(await shows(page, "#heading", "Resolved")).toContain("until 2026-03-04 10:20:00 UTC");
  expect(await shows(page, "#conclusion", "main-db")).toMatch(/A drill.*on-call, with a note by ben/);
  await press(page, "Reopen");
  await shows(page, "#members", "Open");
});

browserTest("an approval shows its namespace, and a failed action is proposed again", async () => {
  const failing = { restart: { command: [process.execPath, "-e", "process.exit(1)"] } };
  const service = await startService(settingsFor({ "actions.json": failing }));
  const [{ run_id }] = await outageOn(service, 1);
  await service.post(`/v1/runs/${run_id}/decision`, YES, BEN);
  const page = await signedIn(`${service.url}/runs/${run_id}`);
  await shows(page, "#action", "Action failed");
  await expectToFit(page, "action-failed");
  await press(page, "Propose again");
  expect(await shows(page, "#action", "Needs approval")).toContain("restart on main-db in namespace shop");
});

test.skipIf(!REDIS_SERVER)("two processes on Redis, and a command, agree on who resolved an outage", async () => {
  const settings = { ...settingsFor(), AGENT_REDIS_URL: (await startRedis()).url };
  const [one, other] = await Promise.all([startService(settings), spawnService(settings)]);
  const [first] = await outageOn(one);
  const path = `/v1/outages/${first.outage_id}`;
  const replies = await Promise.all([
    one.post(`${path}/resolve`, { cause: "main-db" }, AS.operator),
    other.post(`${path}/resolve`, { cause: "mailer" }, BEN),
  ]);
  expect(replies.map(({ status }) => status).sort()).toEqual([200, 409]);
  const { conclusion } = replies.find(({ status }) => status === 200).json;
  const actorsOf = async (event) =>
    (await other.get("/v1/audit", BEN)).json.entries.flatMap((entry) => (entry.event === event ? entry.actor : []));
  expect(await actorsOf("resolved")).toEqual(Array(3).fill(conclusion.by));
  await runReaches(one, first.run_id, "done", BEN);

  const command = (...words) => triage([...words, first.incident_id, "--outage"], settings);
  expect(await command("correct", "--cause", "")).toMatchObject({ code: 2, stderr: expect.stringMatching(/already/) });
  await command("correct", "--cause", "", "--overwrite");
  await Promise.all([command("reopen"), other.post(`${path}/reopen`, {}, BEN)]);
  expect(await actorsOf("reopened")).toHaveLength(3);
  await eventually(async () => (await one.get("/v1/runs?status=awaiting_approval", BEN)).json.runs.length > 0);
  expect((await command("incident")).stdout).toMatch(/is open.*No cause is recorded.*still waits/s);
  expect(await actorsOf("proposed")).toHaveLength(2);
});
