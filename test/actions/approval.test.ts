import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { allPages, incident, ledgerFolder, openApp, YES } from "../runs/setup.js";
import { BACK_ENDS, storeFor } from "../store/back-ends.js";
import { movableClock } from "../support/clock.js";
import { standIn } from "../support/loopback.js";
import { eventually } from "../support/processes.js";
import { scratchFolder } from "../support/scratch.js";

const REQUEST = { incident_id: "INC-7", entrypoint: "coordinator" };
const NO = { ...YES, approve: false };

/** An app with one run that awaits approval. `another` opens a second app on the same store. */
async function proposed({ settings = {}, ...folder } = {}) {
  const site = ledgerFolder(folder);
  const shared = { AGENT_STATE_DIR: scratchFolder(), ...site.settings, ...settings };
  const app = await openApp(shared);
  const run = await app.runs.triage(REQUEST);
  expect(run.status).toBe("awaiting_approval");
  const id = run.run_id;
  const events = async () =>
    (await allPages(app.runs.audit, { run_id: id, limit: 2 })).map(({ event }) => event).reverse();
  return { ...site, app, run, id, shared, events, another: (more = {}) => openApp({ ...shared, ...more }) };
}

const untilExpired = (run) => eventually(() => Date.now() > Date.parse(run.action.expires_at));

describe.each(BACK_ENDS.filter(({ missing }) => !missing))("approval on $name", ({ settings }) => {
  it("acts once for many approvals in several processes, and audits each step", async () => {
    const { app, id, another, restarts, events } = await proposed({ settings: await settings() });
    const apps = [app, await another()];
    await Promise.all(apps.map((each) => each.startWorker()));
    expect(restarts()).toEqual([]);
    const replies = await Promise.allSettled(Array.from({ length: 10 }, (_, i) => apps[i % 2].runs.decide(id, YES)));
    expect(replies.map(({ reason }) => reason?.code ?? "ok").sort()).toEqual([...Array(9).fill("conflict"), "ok"]);

    const { action } = await app.reaches(id, "done");
    expect(action).toMatchObject({ status: "succeeded", decision: { by: "on-call", reason: YES.reason } });
    expect([restarts(), action.verification.symptom]).toEqual([["ledger"], expect.any(String)]);
    expect(await events()).toEqual(["proposed", "approved", "executing", "succeeded"]);
  });

  it("lets a worker expire a proposal and finish its run", async () => {
    const brief = { ...(await settings()), AGENT_APPROVAL_TIMEOUT_S: "0.1" };
    const { app, id, events } = await proposed({ settings: brief });
    await app.startWorker();
    expect((await app.reaches(id, "done")).action.status).toBe("expired");
    await expect(app.runs.decide(id, YES)).rejects.toThrow(/expired at/);
    expect(await events()).toEqual(["proposed", "expired"]);
  });
});

describe("a decision", () => {
  it("is refused with the cause, and the proposal stays", async () => {
    const { app, id, run } = await proposed();
    const { decide } = app.runs;
    await expect(decide("run-0000000000000000", YES)).rejects.toMatchObject({ code: "not_found" });
    await expect(decide(id, { ...YES, reason: " \n" })).rejects.toThrow(/^reason:/);
    await expect(decide(id, { ...YES, by: "" })).rejects.toThrow(/^by:/);
    await expect(decide(id, { ...YES, action_id: "act-other" })).rejects.toThrow(/^action_id:/);
    expect(await app.runs.triage(REQUEST)).toEqual(run);
  });

  it("to reject runs nothing, is final, and has its reason redacted", async () => {
    const { app, id, restarts } = await proposed();
    const run = await app.runs.decideAndFinish(id, { ...NO, reason: "See amqp://app:hunter22@mq" });
    expect([run.status, run.action.status, restarts()]).toEqual(["done", "rejected", []]);
    await expect(app.runs.decide(id, YES)).rejects.toThrow(/already decided: on-call rejected it/);
    expect(JSON.stringify([run, await allPages(app.runs.audit)])).not.toContain("hunter22");
    expect(await app.telemetry.scrape()).toMatch(/^agentops_triage_run_duration\w*_count\{.*\} 1$/m);
  });

  it("on an expired proposal finishes the run, with no worker about", async () => {
    const { app, id, run, restarts } = await proposed({ settings: { AGENT_APPROVAL_TIMEOUT_S: "0.1" } });
    await untilExpired(run);
    await expect(app.runs.decideAndFinish(id, YES)).rejects.toThrow(/expired at/);
    expect([await app.runs.get(id), restarts()]).toMatchObject([{ status: "done", action: { status: "expired" } }, []]);
  });

  it("is not awaited past its expiry by a new triage", async () => {
    const { app, id, run } = await proposed({ settings: { AGENT_APPROVAL_TIMEOUT_S: "0.1" } });
    await untilExpired(run);
    expect((await app.runs.triage(REQUEST)).run_id).not.toBe(id);
    expect((await app.runs.get(id)).status).toBe("done");
  });

  it("to approve is refused and audited under the kill switch, and works once that is off", async () => {
    const { app, id, another, restarts, events } = await proposed();
    const frozen = await another({ AGENT_WRITES_DISABLED: "true" });
    await expect(frozen.runs.decideAndFinish(id, YES)).rejects.toThrow(/AGENT_WRITES_DISABLED/);
    expect([await events(), restarts()]).toEqual([["proposed", "refused"], []]);
    expect((await app.runs.decideAndFinish(id, YES)).action.status).toBe("succeeded");
  });

  it("cannot revive a cancelled run", async () => {
    const { app, id } = await proposed();
    expect((await app.runs.cancel(id, "lead")).action.status).toBe("rejected");
    await expect(app.runs.decide(id, YES)).rejects.toThrow(/was cancelled/);
  });
});

describe("an approved action", () => {
  const rewrite = (name, value) => (site) => writeFileSync(join(site.folder, name), JSON.stringify(value));
  const over = incident("INC-7", { status: "resolved", resolved_at: "2026-03-04T11:00:00Z" });

  it.each([
    ["its declaration is edited", rewrite("actions.json", { restart: { command: ["true"] } }), {}, /has changed/],
    ["its incident is resolved", rewrite("incidents.json", [over]), {}, /INC-7 is resolved/],
    ["the worker has the kill switch on", () => {}, { AGENT_WRITES_DISABLED: "true" }, /AGENT_WRITES_DISABLED/],
  ])("does not run if, before its turn, %s", async (_, change, settings, why) => {
    const site = await proposed();
    await site.app.runs.decide(site.id, YES);
    change(site);
    const { status, action } = await (await site.another(settings)).runs.triage(REQUEST);
    expect([status, action.executed_at, site.restarts()]).toEqual(["done", null, []]);
    expect(action.result).toMatch(why);
  });

  it("does not run once it has expired in the queue", async () => {
    const skipAhead = movableClock();
    const { app, id, run, restarts } = await proposed();
    await app.runs.decide(id, YES);
    skipAhead(Date.parse(run.action.expires_at) - Date.now() + 1);
    expect([(await app.runs.triage(REQUEST)).action.status, restarts()]).toEqual(["expired", []]);
  });

  it("cannot be cancelled in mid-flight, and is not repeated after a drain that cut it short", async () => {
    const settings = { AGENT_DRAIN_TIMEOUT_S: "0" };
    const { app, id, another, restarts } = await proposed({ settings, lingerMs: 60_000 });
    const worker = await app.startWorker();
    await app.runs.decide(id, YES);
    await eventually(() => restarts().length);
    await expect(app.runs.cancel(id, "lead")).rejects.toThrow(/is executing restart/);
    await worker.drain();
    const { action } = await (await another()).runs.triage(REQUEST);
    expect([action.status, restarts()]).toEqual(["unknown", ["ledger"]]);
  });

  it("resolves an incident of the data folder without writing to it", async () => {
    const files = { "runbooks/stuck-transactions.md": "---\naction: resolve_incident\n---\n# Stuck transactions\n" };
    const { app, id, another } = await proposed({ files });
    await app.runs.decideAndFinish(id, YES);
    const { incidents, runs } = await another();
    expect(await allPages(incidents.list)).toMatchObject([{ status: "resolved", resolved_at: expect.any(String) }]);
    expect(await runs.triage(REQUEST)).toMatchObject({ status: "done", action: null });
    expect((await (await another({ AGENT_STATE_DIR: scratchFolder() })).incidents.get("INC-7")).status).toBe("open");
  });

  it("leaves its URL's credentials nowhere in the store or the log", async () => {
    const url = await standIn((request, response) => response.end(request.url.search));
    const http = { method: "POST", url: `${url.replace("//", "//bot:hunter22@")}/{service}?key=hunter33` };
    const { app, id, shared } = await proposed({ files: { "actions.json": { restart: { http } } } });
    const store = await storeFor(shared);
    const waiting = await store.list({ prefix: "", limit: 1000 });
    expect((await app.runs.decideAndFinish(id, YES)).action.status).toBe("succeeded");
    expect(JSON.stringify([waiting, await store.list({ prefix: "", limit: 1000 }), app.logged])).not.toContain(
      "hunter",
    );
  });
});

it.each([
  ["none is declared", {}],
  ["the runbook's is not declared", { scale: { command: ["true"] } }],
  ["the service is not allowed", { restart: { command: ["true"], services: ["cart"] } }],
])("proposes no action when %s", async (_, actions) => {
  const { runs } = await openApp(ledgerFolder({ files: { "actions.json": actions } }).settings);
  expect(await runs.triage(REQUEST)).toMatchObject({ status: "done", action: null });
});
