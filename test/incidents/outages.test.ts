import { AsyncResource } from "node:async_hooks";
import { describe, expect, it } from "vitest";
import { triageGraph } from "../../graphs/triage.js";
import { DAY, MINUTE } from "../../src/domain/time.js";
import { noticeText, summarize } from "../../src/report/summary.js";
import { alert, incident, openApp, resolved, YES } from "../runs/setup.js";
import { BACK_ENDS, storeFor } from "../store/back-ends.js";
import { movableClock } from "../support/clock.js";
import { answersObviously, says, scriptedModel } from "../support/model.js";
import { eventually } from "../support/processes.js";
import { APPS, allSent, failingLog, minutesIn, stormApp, stormFolder } from "./storm.js";

const COORDINATOR = { AGENT_ENTRYPOINT: "coordinator" };
const outagesOf = (runs) => [...new Set(runs.map(({ outage_id }) => outage_id))];
const caveats = (run) => summarize(run).caveats.map(noticeText).join(" ");
const headlines = (app) => app.slack.map(({ text }) => text);
const rowsOf = async (app, prefix) => (await storeFor(app.shared)).list({ prefix, limit: 1000 });

/** A sweep offers the worker every queued run, also one that a command was about to carry out itself. */
const RARE_SWEEPS = { AGENT_LEASE_S: "600" };

/** As a command does on the same store, with no Slack set. The app needs `RARE_SWEEPS`. */
async function triageQuietly(app, service, graph) {
  const { AGENT_SLACK_WEBHOOK_URL: _, ...settings } = app.shared;
  const command = await openApp(settings, graph);
  const { id } = await command.incidents.open({ service, title: "High error rate", opened_at: minutesIn(0) });
  return command.runs.triage({ incident_id: id });
}

for (const { name, missing, settings } of BACK_ENDS) {
  describe.skipIf(missing)(`an outage on ${name}`, () => {
    it("has one report and one proposal across two workers, and acts once", async () => {
      const app = await stormApp({ ...(await settings()), ...COORDINATOR });
      await (await openApp(app.shared)).startWorker();
      const runs = await app.fire(...APPS);
      const [proposer, ...more] = runs.filter(({ action }) => action);
      expect([outagesOf(runs), more]).toEqual([[expect.stringMatching(/^out-/)], []]);
      for (const run of runs.filter((run) => run !== proposer)) {
        expect(caveats(run)).toContain(`Run ${proposer.run_id} proposed restart on main-db`);
      }
      await allSent(app);
      expect(headlines(app)).toEqual([expect.stringContaining(`${proposer.incident_id} (An action is waiting`)]);
      expect(new Set(app.hook.map(({ run_id }) => run_id)).size).toBe(APPS.length);

      const outage = await app.outages.get(proposer.outage_id);
      expect(outage).toMatchObject({ cause: "main-db", ended_at: null, report: { run_id: proposer.run_id } });
      expect(outage.incidents.map(({ incident }) => incident.service).sort()).toEqual(APPS.toSorted());
      expect(await app.outages.of(runs[0].incident_id)).toEqual(outage);

      await app.runs.decide(proposer.run_id, YES);
      await app.reaches(proposer.run_id, "done");
      const again = await app.runs.triage({ incident_id: proposer.incident_id });
      expect(again).toMatchObject({ status: "done", action: null, shared_action: { was: "run" } });
      expect(app.restarts()).toEqual(["main-db"]);
      expect((await app.outages.get(again.outage_id)).incident_count).toBe(APPS.length);
    });

    it("tells Slack who else is affected, of a worse severity and of the end, and is then tidied away", async () => {
      const skipAhead = movableClock();
      const app = await stormApp(await settings());
      const alerts = ["cart", "till", "shelf"].map((service) => alert({ service }));
      const worse = ["till", "shelf"].map((service) => alert({ service, alertname: "Down", severity: "critical" }));
      const [{ outage_id }] = await app.fire(alerts[0]);
      await app.fire(alerts[1]);
      await allSent(app);
      expect(app.slack.length).toBe(1);

      skipAhead(MINUTE);
      await eventually(() => app.slack.length === 2);
      await app.fire(alerts[2]);
      await app.fire(...worse);
      await eventually(() => app.slack.length === 3);
      await app.fire(resolved(alerts[0]), resolved(alerts[1]), ...worse.map(resolved));
      await eventually(() => app.slack.length === 4);
      expect((await app.outages.get(outage_id)).ended_at).toBe(null);
      await app.fire(resolved(alerts[2]));
      expect((await app.outages.get(outage_id)).ended_at).toBe("2026-03-04T10:30:00Z");
      await eventually(() => app.slack.length === 5);

      expect(app.slack.slice(1).map((message) => JSON.stringify(message))).toEqual([
        expect.stringMatching(/main-db has 2 incidents.*Affected: cart, till\./),
        expect.stringMatching(/main-db is now SEV1.*from SEV2 to SEV1.*Newly affected: shelf\./),
        expect.stringMatching(/INC-1000 is resolved.*The outage of main-db goes on/),
        expect.stringMatching(/main-db is over.*3 incidents from 2026-03-04 10:00 UTC to 2026-03-04 10:30 UTC/),
      ]);
      expect(app.hook.length).toBe(5);

      await allSent(app);
      await app.close();
      skipAhead(31 * DAY);
      await (await openApp(app.shared)).startWorker();
      const store = await storeFor(app.shared);
      await eventually(async () => (await store.list({ prefix: "outage", limit: 1 })).length === 0);
    });
  });
}

describe("what stays apart", () => {
  it("is another cause, another place, and a guess", async () => {
    const app = await stormApp();
    const places = [{ namespace: "staging" }, { cluster: "west" }, { env: "test" }];
    const sure = await app.fire("cart", "mailer", ...places.map((place) => alert({ service: "till", ...place })));
    expect(outagesOf(sure).filter(Boolean).length).toBe(5);
    const [guess] = await app.fire(alert({ service: "shelf" }, { starts_at: minutesIn(-40) }));
    expect(guess).toMatchObject({ confidence: "low", outage_id: null });
  });

  it("is an alert that comes after the end, or long after the others", async () => {
    const app = await stormApp();
    const first = await app.fire("cart");
    await app.fire(resolved(alert({ service: "cart" })));
    const afterEnd = await app.fire(alert({ service: "till" }, { starts_at: minutesIn(31) }));
    const longAfter = await app.fire(alert({ service: "shelf" }, { starts_at: minutesIn(92) }));
    expect(outagesOf([...first, ...afterEnd, ...longAfter]).filter(Boolean).length).toBe(3);
  });

  it("is an alert whose service is not known to depend on the cause, which is then only also failing", async () => {
    const app = await stormApp();
    await app.fire("cart");
    for (const run of await app.fire("kiosk", alert({}))) {
      expect([run.report.hypothesis, run.outage_id]).toEqual([expect.stringMatching(/Also failing.*main-db/), null]);
    }
  });
});

it("reports again when an incident that overlaps an ended outage is still open", async () => {
  const app = await stormApp();
  const [first] = await app.fire("cart");
  await app.fire(resolved(alert({ service: "cart" })));
  const [late] = await app.fire("till");
  expect(late).toMatchObject({ outage_id: first.outage_id, outage_report: null });
  expect(await app.outages.get(late.outage_id)).toMatchObject({ ended_at: null, report: { run_id: late.run_id } });
});

describe("a report that was written with no Slack set", () => {
  it("gives way to the first run that can tell Slack", async () => {
    const app = await stormApp(RARE_SWEEPS);
    const quiet = await triageQuietly(app, "cart");
    const [[first], [second]] = [await app.fire("till"), await app.fire("shelf")];
    expect(first).toMatchObject({ outage_id: quiet.outage_id, outage_report: null, model_skipped: false });
    expect(second.outage_report).toBe(first.run_id);
    await allSent(app);
    expect(headlines(app).map((text) => text.split(":")[0])).toEqual([first.incident_id]);
  });

  it("does so too when it has reopened an outage that Slack knew", async () => {
    const app = await stormApp(RARE_SWEEPS);
    const [ended] = await app.fire("cart");
    await app.fire(resolved(alert({ service: "cart" })));
    await triageQuietly(app, "till");
    const [next] = await app.fire("shelf");
    expect(next).toMatchObject({ outage_id: ended.outage_id, outage_report: null });
  });

  it("is not waited for by a run that shares its proposal", async () => {
    const app = await stormApp({ ...COORDINATOR, ...RARE_SWEEPS });
    let meanwhile = null;
    // From within the command's graph, the worker would take the alert's run for a part of that graph.
    const fire = AsyncResource.bind(app.fire);
    const alertAfterProposal = (deps) => {
      async function propose(id, proposal) {
        const action = await deps.actions.propose(id, proposal);
        [meanwhile] = await fire("till");
        return action;
      }
      return triageGraph({ ...deps, actions: { ...deps.actions, propose } });
    };
    const quiet = await triageQuietly(app, "cart", alertAfterProposal);
    expect(meanwhile).toMatchObject({ shared_action: { run_id: quiet.run_id }, outage_report: null });
    await allSent(app);
    expect(headlines(app).map((text) => text.split(":")[0])).toEqual([meanwhile.incident_id]);
  });
});

it("ends an outage whose incidents no alert keeps alive, and begins another for a later run", async () => {
  const skipAhead = movableClock();
  const { settings } = stormFolder({ "incidents.json": [incident("INC-7", { service: "cart" })] });
  const app = await openApp(settings);
  const first = await app.runs.triage({ incident_id: "INC-7" });
  skipAhead(DAY);
  expect(await app.outages.get(first.outage_id)).toMatchObject({ stale: true, ended_at: expect.any(String) });
  expect(outagesOf([first, await app.runs.triage({ incident_id: "INC-7" })]).length).toBe(2);
});

describe("a second fault", () => {
  const both = ["till", "shelf"].map((name) => ({ name, depends_on: ["main-db", "cache"] }));
  const files = {
    "services.json": [{ name: "main-db" }, { name: "cache" }, { name: "cart", depends_on: ["main-db"] }, ...both],
    "logs/cache.log": failingLog("OOM command not allowed when used memory > 'maxmemory'"),
  };

  it("is reported by the first run that sees it, and only by that one", async () => {
    const app = await stormApp({}, stormFolder(files));
    const runs = [...(await app.fire("cart")), ...(await app.fire("till")), ...(await app.fire("shelf"))];
    expect(runs[1].report.affected_services.slice(0, 2)).toEqual(["main-db", "cache"]);
    expect(outagesOf(runs).length).toBe(1);
    expect(runs.map(({ outage_report }) => outage_report)).toEqual([null, null, runs[0].run_id]);
  });

  it.each(["before", "after"])("reaches Slack though a command saw it %s the outage's report", async (when) => {
    const app = await stormApp(RARE_SWEEPS, stormFolder(files));
    if (when === "before") await triageQuietly(app, "till");
    const [{ outage_id }] = await app.fire("cart");
    if (when === "after") await triageQuietly(app, "till");
    expect(await app.fire("shelf")).toMatchObject([{ outage_id, outage_report: null }]);
  });
});

it("keeps a run's report when its outage cannot be read", async () => {
  const app = await stormApp();
  const [{ outage_id }] = await app.fire("cart");
  await (await storeFor(app.shared)).commit({ put: [{ key: `outage/${outage_id}`, value: "{" }] });
  expect(await app.fire("till")).toMatchObject([{ status: "done", outage_id: null, confidence: "high" }]);
  expect(JSON.stringify(app.logged)).toContain(`outage/${outage_id}`);
});

describe("with a model", () => {
  async function modelApp(replies, folder) {
    const model = await scriptedModel({ replies });
    const env = { ...model.env, AGENT_MODEL_PROVIDER: "openai-compatible", AGENT_ENTRYPOINT: "agent", ...RARE_SWEEPS };
    return { model, app: await stormApp(env, folder) };
  }

  it("a run that joins an explained outage skips it and says so, unless a person asked for the run", async () => {
    const { model, app } = await modelApp([answersObviously()]);
    const [first] = await app.fire("cart");
    const [joined] = await app.fire("till");
    expect(joined).toMatchObject({ analyst: "rules", model_skipped: true, outage_id: first.outage_id });
    expect(caveats(joined)).toMatch(new RegExp(`${first.run_id}.*The model was not asked again`));
    expect(model.requests.length).toBe(1);

    const asked = await app.runs.triage({ incident_id: joined.incident_id });
    expect(asked).toMatchObject({ analyst: "model", model_skipped: false, outage_report: first.run_id });
    await allSent(app);
    expect(headlines(app).map((text) => text.split(":")[0])).toEqual([first.incident_id, asked.incident_id]);
  });

  it("a run does not skip it for a report that Slack never got", async () => {
    const { app } = await modelApp([answersObviously(), answersObviously()]);
    const quiet = await triageQuietly(app, "cart");
    const [joined] = await app.fire("till");
    expect(joined).toMatchObject({ outage_id: quiet.outage_id, outage_report: null, model_skipped: false });
  });

  it("Slack gets a sound report after a degraded one, though a command wrote one in between", async () => {
    const { app } = await modelApp([says("No idea."), says("No idea."), answersObviously(), answersObviously()]);
    const [degraded] = await app.fire("cart");
    expect(await triageQuietly(app, "till")).toMatchObject({ degraded: false, outage_report: null });
    const [sound] = await app.fire("shelf");
    expect(sound).toMatchObject({ outage_id: degraded.outage_id, degraded: false, outage_report: null });
    await allSent(app);
    expect(headlines(app).at(-1)).toContain(sound.incident_id);
  });

  it("a run joins its outage though the model dissents from a sure diagnosis", async () => {
    const ownFault = "the price list has no rows";
    const log = `${failingLog("query to main-db failed: connection refused")}${minutesIn(0)} ERROR ${ownFault}\n`;
    const blamesCart = answersObviously({ affected_services: ["cart", "main-db"], evidence: [ownFault] });
    const { app } = await modelApp([blamesCart], stormFolder({ "logs/cart.log": log }));
    expect(await app.fire("cart")).toMatchObject([
      { dissent: { blames: { name: "cart" } }, outage_id: expect.any(String) },
    ]);
  });

  it("degraded runs share one report, which the first sound one replaces", async () => {
    const { app } = await modelApp([...Array(4).fill(says("No idea.")), answersObviously()]);
    const runs = [...(await app.fire("cart")), ...(await app.fire("till")), ...(await app.fire("shelf"))];
    expect(outagesOf(runs)).toEqual([expect.any(String)]);
    expect(runs).toMatchObject([
      { degraded: true, outage_report: null },
      { degraded: true, outage_report: runs[0].run_id },
      { degraded: false, analyst: "model", outage_report: null },
    ]);
  });
});

describe("an outage's one proposal", () => {
  it("is not made again after a no, until a person asks", async () => {
    const app = await stormApp(COORDINATOR);
    const [first] = await app.fire("cart");
    await app.runs.decideAndFinish(first.run_id, { ...YES, approve: false });
    const [next] = await app.fire("till");
    expect(next).toMatchObject({ action: null, shared_action: { run_id: first.run_id, was: "rejected" } });
    expect((await app.runs.triage({ incident_id: next.incident_id })).action.status).toBe("proposed");
  });

  const lapses = {
    "has expired": (_app, _run, skipAhead) => skipAhead(61 * MINUTE),
    "was cancelled": (app, run) => app.runs.cancel(run.run_id, "on-call"),
  };
  it.each(Object.keys(lapses))("passes to the next run when it %s, and Slack is told", async (how) => {
    const skipAhead = movableClock();
    const app = await stormApp(COORDINATOR);
    const [first] = await app.fire("cart");
    await app.fire("till");
    await lapses[how](app, first, skipAhead);
    const [next] = await app.fire("shelf");
    expect(next).toMatchObject({ status: "awaiting_approval", outage_report: first.run_id });
    await expect(app.runs.decide(first.run_id, YES)).rejects.toThrow();
    await eventually(() => headlines(app).some((text) => text.startsWith(`${next.incident_id} (An action is waiting`)));
  });

  it("outlasts its own incident while the outage goes on, and is withdrawn with the last", async () => {
    const app = await stormApp(COORDINATOR);
    const [[first], [other]] = [await app.fire("cart"), await app.fire("till")];
    await app.fire(resolved(alert({ service: "cart" })));
    expect((await app.runs.get(first.run_id)).status).toBe("awaiting_approval");
    expect((await app.runs.triage({ incident_id: other.incident_id })).shared_action.run_id).toBe(first.run_id);
    await app.incidents.resolve(other.incident_id, { by: "on-call" });
    expect((await app.reaches(first.run_id, "done")).action.result).toMatch(/withdrawn/);
    await eventually(() => headlines(app).includes("The outage of main-db is over"));
  });

  it("is also the one for a run that is in no outage, and its hold is tidied away", async () => {
    const skipAhead = movableClock();
    const app = await stormApp(COORDINATOR);
    const [first] = await app.fire("cart");
    const [guess] = await app.fire(alert({ service: "main-db" }, { starts_at: minutesIn(-40) }));
    expect(guess).toMatchObject({ outage_id: null, action: null, shared_action: { run_id: first.run_id } });

    expect((await rowsOf(app, "action-target/")).length).toBe(1);
    await app.close();
    skipAhead(31 * DAY);
    await (await openApp(app.shared)).startWorker();
    const store = await storeFor(app.shared);
    await eventually(async () => (await store.list({ prefix: "action-target/", limit: 1 })).length === 0);
  });
});
