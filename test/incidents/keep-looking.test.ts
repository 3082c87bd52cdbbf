import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { MINUTE } from "../../src/domain/time.js";
import { remindersDueBy } from "../../src/store/records/reminders.js";
import { alert, ledgerFolder, YES } from "../runs/setup.js";
import { BACK_ENDS, storeFor } from "../store/back-ends.js";
import { movableClock } from "../support/clock.js";
import { eventually } from "../support/processes.js";
import { allSent, minutesIn, stormApp } from "./storm.js";

const FULL = "could not write to file: No space left on device";
const RUNBOOK = "---\naction: restart\n---\n# High error rate\n\n1. Restart it.\n";

const lines = (step, from, to, text) =>
  Array.from({ length: (to - from) / step }, (_, index) => `${minutesIn(from + index * step)} ${text}\n`);

/** An app whose clock stands at the first alert, on a ledger that has logged `errors` beside its usual few. */
async function ledgerApp(errors = [], env = {}) {
  const log = [...lines(1, -120, 900, "INFO served a request"), ...lines(2, -119, 899, "ERROR no such coupon")];
  const folder = ledgerFolder({
    files: { "logs/ledger.log": [...log, ...errors].sort().join(""), "runbooks/high-error-rate.md": RUNBOOK },
  });
  const advance = movableClock();
  const goTo = (minutes) => advance(Math.max(0, Date.parse(minutesIn(minutes)) - Date.now()));
  advance(Date.parse(minutesIn(0)) - Date.now());
  const app = await stormApp(env, folder);
  const store = await storeFor(app.shared);
  const isIdle = async () =>
    (await remindersDueBy(store, Date.now()).next()).done &&
    (await app.all()).every(({ status }) => status !== "queued" && status !== "running");
  return {
    ...app,
    goTo,
    write: (more) => appendFileSync(join(folder.folder, "logs/ledger.log"), more.join("")),
    /** Lets the time pass, and gives all runs, oldest first, once what fell due is done. */
    async after(ms) {
      advance(ms);
      await eventually(isIdle);
      await allSent(app);
      return (await app.all()).toReversed();
    },
  };
}

const firing = (minutes, labels = {}) => alert({ service: "ledger", ...labels }, { starts_at: minutesIn(minutes) });
const ended = (fired, minutes) => ({ ...fired, status: "resolved", ends_at: minutesIn(minutes) });

async function flap(app, minutes, labels) {
  app.goTo(minutes);
  const runs = await app.fire(firing(minutes, labels));
  app.goTo(minutes + 1);
  await app.fire(ended(firing(minutes, labels), minutes + 1));
  return runs;
}

describe.each(BACK_ENDS.filter(({ missing }) => !missing))("on $name, with two workers", ({ settings }) => {
  it("an unsure diagnosis is looked at three more times, in silence", async () => {
    const app = await ledgerApp([], await settings());
    await stormApp(app.shared);
    expect(await app.fire(firing(0))).toMatchObject([{ confidence: "low" }]);
    const counts = [];
    for (const minutes of [4, 2, 6, 6, 6]) counts.push((await app.after(minutes * MINUTE)).length);
    expect(counts).toEqual([1, 2, 3, 4, 4]);
    expect(app.slack).toHaveLength(1);
  });
});

describe("a second look", () => {
  it("speaks when it finds the fault, and is the last once that is sure", async () => {
    const app = await ledgerApp();
    await app.fire(firing(0));
    app.write(lines(0.125, -1, 60, `ERROR ${FULL}`));
    expect((await app.after(6 * MINUTE))[1]).toMatchObject({ fault: { kind: "disk" }, confidence: "high" });
    expect(await app.after(6 * MINUTE)).toHaveLength(2);
    expect(app.slack.map((message) => JSON.stringify(message).includes(FULL))).toEqual([false, true]);
  });

  it("follows an action, and leads with the next fault once the first is mended", async () => {
    const errors = [...lines(0.05, -1, 2, `ERROR ${FULL}`), ...lines(0.25, 4, 60, "ERROR certificate has expired")];
    const app = await ledgerApp(errors, { AGENT_ENTRYPOINT: "coordinator" });
    const [first] = await app.fire(firing(0));
    expect(first.fault.kind).toBe("disk");
    app.goTo(2);
    await app.runs.decide(first.run_id, YES);
    await app.reaches(first.run_id, "done");
    expect((await app.after(8 * MINUTE))[1]).toMatchObject({ fault: { kind: "certificate" }, recovery: null });
    expect(app.restarts()).toHaveLength(1);
  });

  it("keeps a fault that goes on ahead of a later one", async () => {
    const app = await ledgerApp([...lines(0.05, -1, 60, `ERROR ${FULL}`), ...lines(0.25, 8, 60, "ERROR no template")]);
    const [{ incident_id }] = await app.fire(firing(0));
    app.goTo(12);
    expect(await app.runs.triage({ incident_id })).toMatchObject({ fault: { kind: "disk" } });
  });

  it("is not taken once the alert has ended, nor for an incident that no alert opened", async () => {
    const app = await ledgerApp();
    await flap(app, 0);
    const { id } = await app.incidents.open({ service: "ledger", title: "Slow" });
    await app.runs.triage({ incident_id: id });
    expect(await app.after(6 * MINUTE)).toHaveLength(2);
  });
});

describe("an alert that flaps", () => {
  it("is three incidents, of which the last says so and ends an hour after the last firing", async () => {
    const app = await ledgerApp(lines(0.125, -1, 60, `ERROR ${FULL}`));
    const runs = [];
    for (let minutes = 0; minutes < 60; minutes += 2) runs.push(...(await flap(app, minutes)));
    expect(runs.map(({ incident }) => incident.title.endsWith("(flapping)"))).toEqual([false, false, true]);
    const status = () => app.incidents.get(runs[2].incident_id);
    await app.after(50 * MINUTE);
    expect(await status()).toMatchObject({ status: "open" });
    await app.after(10 * MINUTE);
    expect(await status()).toMatchObject({ status: "resolved", resolved_at: minutesIn(59) });
    expect(await flap(app, 200)).toMatchObject([{ incident: { title: "HighErrorRate" } }]);
  });

  it("is triaged once an hour, in silence, beside an alert that keeps firing", async () => {
    const app = await ledgerApp(lines(0.125, -1, 200, `ERROR ${FULL}`));
    expect(await app.fire(firing(0, { alertname: "DiskFull" }))).toMatchObject([{ confidence: "high" }]);
    for (const minutes of [1, 3, 5]) await flap(app, minutes);
    expect(await app.after(20 * MINUTE)).toHaveLength(3);
    await flap(app, 60);
    expect(await app.after(10 * MINUTE)).toHaveLength(4);
    expect(app.slack).toHaveLength(1);
  });

  it("hides neither a new cause of its own, nor another alert", async () => {
    const app = await ledgerApp(lines(0.125, 39, 60, `ERROR ${FULL}`));
    for (const minutes of [0, 2, 4, 6]) await flap(app, minutes);
    await app.after(33 * MINUTE);
    expect(await app.fire(firing(40))).toEqual([]);
    expect((await app.after(11 * MINUTE)).at(-1).fault).toMatchObject({ kind: "disk" });
    expect(JSON.stringify(app.slack.at(-1))).toContain(FULL);
    expect(await app.fire(firing(52, { alertname: "Down", severity: "critical" }))).toHaveLength(1);
  });

  it("does not take in another alert while it is quiet, nor call that one flapping", async () => {
    const app = await ledgerApp();
    for (const minutes of [0, 1.25, 2.5]) await flap(app, minutes, { severity: "critical" });
    const [{ incident_id: held }] = await app.all();
    await app.after(0);
    const told = app.slack.length;
    const [{ incident_id: other }] = await flap(app, 4, { alertname: "Slow" });
    await app.after(0);
    expect(await app.incidents.get(held)).toMatchObject({ status: "resolved", resolved_at: minutesIn(3.5) });
    expect(await app.incidents.history(other)).toMatchObject({ incident: { status: "resolved" }, flapping: null });
    expect(JSON.stringify(app.slack.slice(told))).toContain("Slow");
  });

  it("is not quiet while alerts that were left out may fire", async () => {
    const app = await ledgerApp();
    for (const minutes of [0, 2, 4]) await flap(app, minutes);
    const { incidents } = await app.incidents.ingest([{ ...ended(firing(4), 5), group: { key: "all", left_out: 3 } }]);
    expect(await app.incidents.history(incidents[0])).toMatchObject({ alerts: { firing: 1 }, quiet: null });
  });

  it("is one incident in the end with another that takes turns with it", async () => {
    const app = await ledgerApp();
    for (let turn = 0; turn < 10; turn++) await flap(app, 2 * turn, turn % 2 ? { alertname: "Slow" } : {});
    expect(new Set((await app.all()).map(({ incident_id }) => incident_id)).size).toBe(5);
  });

  it("is triaged at once, and told of, when it raises the severity", async () => {
    const app = await ledgerApp();
    for (const minutes of [0, 2]) await flap(app, minutes, { severity: "critical" });
    await app.fire(firing(3, { alertname: "Slow" }));
    app.goTo(4);
    const [run] = await app.fire(firing(4, { severity: "critical" }));
    await app.after(0);
    expect(run.incident.severity).toBe("SEV1");
    expect(JSON.stringify(app.slack)).toContain(run.run_id);
  });

  it.each([
    ["first", "HighErrorRate", "Slow"],
    ["second", "Slow", "HighErrorRate"],
  ])("is triaged when it lasts, as the %s of two that flap", async (_, ...names) => {
    const app = await ledgerApp(lines(0.125, -1, 60, `ERROR ${FULL}`));
    await app.fire(firing(0, { alertname: "DiskFull" }));
    for (const [index, alertname] of [...names, ...names].entries()) await flap(app, index + 1, { alertname });
    const before = (await app.after(MINUTE)).length;
    for (const alertname of names) await app.fire(firing(6, { alertname }));
    await app.fire(ended(firing(6, { alertname: "Slow" }), 6));
    expect(await app.after(11 * MINUTE)).toHaveLength(before + 1);
  });

  it("keeps its proposal between firings, and does not make it again once it is rejected", async () => {
    const app = await ledgerApp(lines(0.125, -1, 60, `ERROR ${FULL}`), { AGENT_ENTRYPOINT: "coordinator" });
    for (const minutes of [0, 2]) await flap(app, minutes);
    const [{ run_id }] = await flap(app, 4);
    await app.runs.decide(run_id, { ...YES, approve: false });
    await app.reaches(run_id, "done");
    await app.fire(firing(6));
    expect((await app.after(17 * MINUTE)).slice(3)).toMatchObject([{ action: null, status: "done" }]);
  });
});
