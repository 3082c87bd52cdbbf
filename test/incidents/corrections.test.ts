import { describe, expect, it } from "vitest";
import { renderRun } from "../../src/cli/render/run.js";
import { summarize } from "../../src/report/summary.js";
import { alert, allPages, ledgerFolder, openApp, resolved, YES } from "../runs/setup.js";
import { BACK_ENDS } from "../store/back-ends.js";
import { eventually } from "../support/processes.js";
import { allSent, minutesIn, stormApp, stormFolder } from "./storm.js";

const [ANA, BEN] = [{ by: "ana" }, { by: "ben" }];
const COORDINATOR = { AGENT_ENTRYPOINT: "coordinator" };
const inShop = (service, labels = {}) => alert({ service, namespace: "shop", cluster: "eu-1", ...labels });

/** An outage of main-db. The first run has its report and its proposal. */
async function outageOf(services, env = {}, folder = undefined) {
  const app = await stormApp({ ...COORDINATOR, ...env }, folder);
  const runs = [];
  for (const service of services) runs.push(...(await app.fire(service.labels ? service : inShop(service))));
  const ids = runs.map(({ incident_id }) => incident_id);
  return {
    ...app,
    ids,
    first: runs[0],
    fired: runs,
    id: runs[0].outage_id,
    statuses: async () => (await Promise.all(ids.map(app.incidents.get))).map(({ status }) => status),
    waiting: () => allPages(app.runs.list, { status: "awaiting_approval" }),
    told: async (pattern) => allSent(app).then(() => app.slack.filter(({ text }) => pattern.test(text)).length),
  };
}

describe.each(BACK_ENDS.filter(({ missing }) => !missing))("on $name", ({ settings }) => {
  it("resolves an outage as one, and proposes again what a mistaken resolve withdrew", async () => {
    const app = await outageOf(["cart", "till", "shelf"], await settings());
    await app.incidents.correct(app.ids[1], { ...ANA, note: "Rolled back." });
    await app.incidents.resolve(app.ids[2], { ...BEN, note: "Only the cache." });
    await app.outages.resolve(app.id, { ...ANA, cause: "main-db", note: "Freed the disk.", resolved_at: minutesIn(9) });
    const histories = await Promise.all(app.ids.map(app.incidents.history));
    expect(histories.map(({ conclusion, resolved_by }) => [conclusion.cause, conclusion.note, resolved_by])).toEqual([
      ["main-db", "Freed the disk.", "ana"],
      ["main-db", "Freed the disk.", "ana"],
      ["main-db", "Only the cache.", "ben"],
    ]);
    expect(Date.parse(histories[0].incident.resolved_at)).toBe(Date.parse(minutesIn(9)));
    expect((await app.reaches(app.first.run_id, "done")).action.result).toMatch(/withdrawn/);
    expect((await app.incidents.accuracy()).overall).toEqual({ right: 1, of: 1 });

    expect(await app.outages.reopen(app.id, ANA)).toMatchObject({ ended_at: null, incident_count: 3 });
    expect([await app.statuses(), await app.told(/is open again/)]).toEqual([["open", "open", "open"], 1]);
    const again = await eventually(async () => (await app.waiting())[0]);
    expect(again).toMatchObject({ outage_id: app.id, action: { service: "main-db" } });
    await app.outages.resolve(app.id, ANA);
    await eventually(async () => (await app.told(/^INC-1000 is resolved/)) === 2);
    expect(await app.all()).toHaveLength(4);
  });

  it("lets one of two people who resolve at once win, and tells the other", async () => {
    const all = { ...(await settings()), ...ledgerFolder().settings };
    const apps = [await openApp(all), await openApp(all)];
    const said = [
      { ...ANA, cause: "ledger" },
      { ...BEN, cause: "false alarm" },
    ];
    const results = await Promise.allSettled(apps.map(({ incidents }, n) => incidents.resolve("INC-7", said[n])));
    const lost = results.findIndex(({ status }) => status === "rejected");
    expect(results[lost].reason).toMatchObject({
      code: "conflict",
      message: expect.stringContaining(said[1 - lost].by),
    });
    expect((await apps[0].incidents.history("INC-7")).conclusion.by).toBe(said[1 - lost].by);
    await apps[0].incidents.resolve("INC-7", { ...said[lost], overwrite: true });
    expect((await apps[1].incidents.history("INC-7")).conclusion.by).toBe(said[lost].by);
  });
});

describe("a corrected cause", () => {
  it("withdraws the proposal once no incident needs it, is shown, and is told of", async () => {
    const app = await outageOf(["cart", "till"]);
    await app.incidents.correct(app.ids[0], { ...ANA, cause: "mailer" });
    expect(await app.waiting()).toHaveLength(1);
    await app.outages.correct(app.id, { ...ANA, cause: "mailer" });
    const run = await app.reaches(app.first.run_id, "done");
    expect(run.action.result).toBe("Not run: withdrawn, because ana put INC-1000 down to mailer.");
    expect(summarize(run).answer).toMatchObject({ runbook: null, nextSteps: [expect.stringContaining("left out")] });
    expect(renderRun(run)).toMatch(/Confirmed cause.*mailer.*corrected by ana/s);
    expect([await app.statuses(), await app.told(/put right: ana: Cause: mailer/)]).toEqual([["open", "open"], 2]);
    expect((await app.runs.ask(run.run_id, "What changed?", "ben")).answer).toMatch(/^ana has put this down to mailer/);
    expect((await app.runs.get(app.fired[1].run_id)).shared_action).toBeNull();
    expect(app.hook.at(-1).conclusion).toMatchObject({ cause: "mailer", by: "ana" });

    const [later] = await app.fire(inShop("shelf"));
    expect(later).toMatchObject({ outage_id: app.id, action: null, conclusion: { cause: "mailer" } });
    expect((await app.incidents.accuracy()).misses).toMatchObject([{ suspect: "main-db", cause: "mailer" }]);

    expect((await app.outages.correct(app.id, { ...ANA, cause: null })).cause).toBe("main-db");
    await eventually(async () => (await app.waiting()).length === 1);
  });

  it("leaves the proposal if it is the report's own, and a false alarm lasts until it is reopened", async () => {
    const app = await outageOf(["cart"]);
    await app.incidents.correct(app.ids[0], { ...ANA, cause: "Main DB" });
    expect(summarize((await app.waiting())[0]).answer.cause.certainty).toBe("confirmed by ana");
    await app.incidents.resolve(app.ids[0], { ...ANA, cause: "False alarm" });
    expect(await app.incidents.postMortem(app.ids[0])).toContain("The cause was **a false alarm**");
    await app.incidents.reopen(app.ids[0], BEN);
    expect(await app.incidents.history(app.ids[0])).toMatchObject({ conclusion: null, resolved_by: null });
  });

  it("keeps each part in the name of whoever said it", async () => {
    const { incidents } = await openApp(ledgerFolder().settings);
    await incidents.resolve("INC-7", { ...ANA, cause: "ledger" });
    await incidents.resolve("INC-7", { ...BEN, note: "Killed the job." });
    await expect(incidents.correct("INC-7", { ...BEN, cause: null })).rejects.toThrow(/^ana has already given/);
    await expect(incidents.correct("INC-7", { ...ANA, note: "No." })).rejects.toThrow(/^ben has already written/);
    await expect(incidents.resolve("INC-7", { ...BEN, resolved_at: minutesIn(5) })).rejects.toThrow(/^ana has/);
    await incidents.resolve("INC-7", { ...ANA, resolved_at: minutesIn(5) });
    expect(Date.parse((await incidents.get("INC-7")).resolved_at)).toBe(Date.parse(minutesIn(5)));
  });

  it.each([
    [{ cause: "maindb" }, /Did you mean main-db\?/],
    [{ cause: "falsealarm" }, /Did you mean false alarm\?/],
    [{ resolved_at: minutesIn(-5) }, /^resolved_at: .* before it began/],
    [{ resolved_at: "2999-01-01T00:00:00Z" }, /^resolved_at: .* in the future/],
  ])("refuses %j, and changes nothing", async (said, why) => {
    const { incidents } = await openApp(stormFolder().settings);
    await expect(incidents.resolve("INC-7", { ...ANA, ...said })).rejects.toThrow(why);
    expect((await incidents.get("INC-7")).status).toBe("open");
    await incidents.resolve("INC-7", { ...ANA, cause: said.cause, new_cause: true });
  });
});

it("takes an incident out of its outage for good, and leaves the outage its proposal and its count", async () => {
  const app = await outageOf([inShop("cart", { severity: "critical" }), "till", "shelf"]);
  await Promise.all([ANA, BEN].map((who) => app.incidents.detach(app.ids[0], who)));
  const [later] = await app.fire(inShop("label"));
  const outage = await app.outages.get(app.id);
  expect(outage.incidents.map(({ incident }) => incident.id)).toEqual([...app.ids.slice(1), later.incident_id]);
  expect([outage.incident_count, outage.severity, await app.told(/stands alone/)]).toEqual([3, "SEV2", 1]);
  expect(await app.runs.get(app.first.run_id)).toMatchObject({ outage_id: null, status: "awaiting_approval" });

  await app.outages.resolve(app.id, ANA);
  expect(await app.statuses()).toEqual(["open", "resolved", "resolved"]);
  expect((await app.reaches(app.first.run_id, "done")).action.result).toMatch(/has left the outage/);
  await app.runs.triage({ incident_id: app.ids[0] });
  expect(await app.outages.of(app.ids[0])).toBeNull();
});

it("tells of the end of an incident that people knew only through the outage that it left", async () => {
  const app = await outageOf(["cart", "till"]);
  await app.incidents.detach(app.ids[1], ANA);
  await app.fire(resolved(inShop("till")));
  await eventually(() => app.told(/^INC-1001 is resolved/));
});

it("keeps the first acknowledgement, hands over, and gives an outage's owner to those that join it", async () => {
  const app = await outageOf(["cart", "till"]);
  await app.incidents.acknowledge(app.ids[1], BEN);
  for (const who of [ANA, ANA, BEN]) await app.outages.acknowledge(app.id, who);
  const [later] = await app.fire(inShop("shelf"));
  const owners = () =>
    Promise.all([...app.ids, later.incident_id].map(async (id) => (await app.incidents.history(id)).owner));
  expect(await owners()).toEqual(["ana", "ben", "ana"]);
  await app.outages.acknowledge(app.id, { ...ANA, owner: "Chloé" });
  expect(await owners()).toEqual(Array(3).fill("Chloé"));
  expect([await app.told(/is acknowledged/), await app.told(/has a new owner/)]).toEqual([2, 1]);
  expect(Object.keys(await app.incidents.get(app.ids[0]))).toHaveLength(9);
});

it("has a change told of although the command that made it knows no destination", async () => {
  const app = await outageOf(["cart"]);
  const { AGENT_SLACK_WEBHOOK_URL, AGENT_REPORT_WEBHOOK_URL, ...bare } = app.shared;
  await (await openApp(bare)).incidents.acknowledge(app.ids[0], ANA);
  expect(await app.told(/is acknowledged: ana/)).toBe(1);
});

it.each([
  ["a service that has alerted", { service: "cart" }, "shop"],
  ["a namespace", { service: "shelf", namespace: "shop" }, "shop"],
  ["no place at all", { service: "shelf" }, null],
])("joins to its outage an incident opened by hand with %s", async (_, given, namespace) => {
  const app = await outageOf(["cart"]);
  expect(summarize(app.first).action.name).toBe("restart on main-db in namespace shop, cluster eu-1");
  const { id } = await app.incidents.open({
    ...given,
    title: "By hand",
    runbook: "high-error-rate",
    opened_at: minutesIn(5),
  });
  const run = await app.runs.triage({ incident_id: id });
  expect(run).toMatchObject({ outage_id: app.id, action: null, shared_action: { run_id: app.first.run_id } });
  expect((await app.incidents.history(id)).origin.namespace).toBe(namespace);
});

it("does not guess between two namespaces for an incident opened by hand", async () => {
  const app = await outageOf(["cart", inShop("cart", { namespace: "staging" })]);
  const opened = (given) =>
    app.incidents.open({ service: "cart", title: "By hand", opened_at: minutesIn(5), ...given });
  const outageFor = async (given) => (await app.runs.triage({ incident_id: (await opened(given)).id })).outage_id;
  expect(await outageFor({ namespace: "staging" })).toBe(app.fired[1].outage_id);
  expect(app.fired.map(({ outage_id }) => outage_id)).not.toContain(await outageFor({}));
});

it("proposes a failed action again when a person asks, and not for a further alert", async () => {
  const failing = { restart: { command: [process.execPath, "-e", "process.exit(1)"] } };
  const app = await outageOf(["cart"], {}, stormFolder({ "actions.json": failing }));
  expect((await app.runs.decideAndFinish(app.first.run_id, YES)).action.status).toBe("failed");
  expect((await app.fire(inShop("till")))[0].action).toBeNull();
  expect((await app.runs.triage({ incident_id: app.ids[0] })).action.status).toBe("proposed");
});
