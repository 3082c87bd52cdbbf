import { appendFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { configure } from "../../src/configure.js";
import { DAY, MINUTE } from "../../src/domain/time.js";
import { listUndelivered } from "../../src/notify/outbox.js";
import { APPS, failingLog, minutesIn, stormFolder } from "../incidents/storm.js";
import { alert, openApp, resolved } from "../runs/setup.js";
import { storeFor } from "../store/back-ends.js";
import { movableClock } from "../support/clock.js";
import { eventually, NO_MODEL, triage } from "../support/processes.js";
import { scratchFolder } from "../support/scratch.js";
import { shown, startSlack } from "../support/slack.js";
import { slackApp } from "./setup.js";

const firing = (service, minutes = 0, labels = {}) =>
  alert({ service, namespace: "shop", ...labels }, { starts_at: minutesIn(minutes) });
const ended = (fired, minutes) => ({ ...fired, status: "resolved", ends_at: minutesIn(minutes) });
const isLoud = ({ reply_broadcast }) => reply_broadcast === "true";

describe("a thread", () => {
  it("begins with the workload, the cause, the next steps and the evidence, and has warnings last", async () => {
    const app = await slackApp({}, { folder: stormFolder({ "changes.json": "{" }) });
    await app.fire(firing("cart"));
    const [top] = await app.upToDate();
    expect(shown(top)).toMatch(
      /^SEV2 cart \(namespace shop\): HighErrorRate\n.*Firing.*cause: main-db.*Next steps.*Evidence.*No space left.*could not be read/s,
    );
  });

  it("is one for an outage, follows its severity and its end, and leaves another fault its own", async () => {
    const app = await slackApp();
    await app.fire(firing("cart"));
    const [top] = await app.upToDate();
    const worst = firing("till", 0, { severity: "critical" });
    const rest = [worst, firing("shelf"), firing("label")];
    await app.fire(...rest, firing("mailer"));
    expect(await app.upToDate()).toHaveLength(2);
    expect(shown(top)).toMatch(/^SEV1 outage of main-db \(namespace shop\): 4 incidents/);
    expect(app.slack.replies(top).filter(isLoud).map(shown)).toEqual([expect.stringContaining("from SEV2 to SEV1")]);

    await app.fire(resolved(firing("cart")));
    await app.upToDate();
    expect(shown(top)).toMatch(/Firing.*1 of its 4 incidents is resolved/s);
    await app.fire(...rest.map(resolved));
    await app.upToDate();
    expect(shown(top)).toMatch(/^Resolved: SEV1 outage/);
    expect(shown(top)).not.toMatch(/Next steps|\[Resolve\]/);
    expect(app.thread(top).match(/Resolved/g)).toHaveLength(1);
  });

  it("says whose word ended it or named its cause, and when its alerts only fell silent", async () => {
    const advance = movableClock();
    const app = await slackApp({ AGENT_ALERT_STALE_HOURS: "0.002" });
    // PagerDuty's alerts never go stale.
    const [{ incident_id }] = await app.fire({ ...firing("cart"), sender: "pagerduty" });
    await app.incidents.correct(incident_id, { by: "kim", note: "Do NOT restart." });
    await app.fire({ ...firing("till"), sender: "pagerduty" });
    await app.incidents.resolve(incident_id, { by: "kim", resolved_at: minutesIn(5) });
    const [outage] = await app.upToDate();
    expect(shown(outage)).toMatch(/2 incidents.*Do NOT restart.*said of INC-1000/s);
    await app.fire(resolved({ ...firing("till"), sender: "pagerduty" }));
    await app.says(outage, /Resolved\*.*Its alerts have not ended/s);

    await app.fire(firing("mailer"));
    const [, lone] = await app.upToDate();
    advance(MINUTE);
    await app.says(lone, /Resolved.*may be silenced/s);
  });

  it("follows what people do from a process that knows nothing of Slack", async () => {
    const app = await slackApp();
    const [first, , apart] = await app.fire("cart", "till", "shelf");
    const [top] = await app.upToDate();
    const { AGENT_STATE_DIR, AGENT_DATA_DIR } = app.shared;
    const { incidents, outages } = await openApp({ AGENT_STATE_DIR, AGENT_DATA_DIR });
    const after = (deed) => deed.then(app.upToDate).then(() => shown(top));

    expect(await after(outages.acknowledge(first.outage_id, { by: "kim" }))).toContain("Owner: kim");
    expect(await after(incidents.detach(apart.incident_id, { by: "kim" }))).toContain("2 incidents");
    expect(shown(app.slack.tops()[1])).toMatch(/^SEV2 shelf/);
    const said = { by: "kim", cause: "mailer", note: "Do NOT restart." };
    expect(await after(outages.correct(first.outage_id, said))).toMatch(/Confirmed cause: mailer.*Do NOT restart/s);
    expect(shown(top)).not.toContain("*Next steps*");
    expect(await after(outages.resolve(first.outage_id, { by: "kim" }))).toContain("Resolved by kim");
    expect(await after(outages.reopen(first.outage_id, { by: "lou" }))).toContain("Firing");
    const deeds = app.thread(top).match(/(kim|lou) \w+/g);
    expect(deeds).toEqual(["kim acknowledged", "kim took", "kim corrected", "kim resolved", "lou reopened"]);
  });

  it("of an unsure incident gets the fault that a second look finds, or points to its outage", async () => {
    const quiet = failingLog("").replaceAll("ERROR", "INFO served");
    const services = [{ name: "main-db" }, ...["cart", "till"].map((name) => ({ name, depends_on: ["main-db"] }))];
    const others = Object.fromEntries(
      [...APPS, "main-db", "mailer", "ledger"].map((name) => [`logs/${name}.log`, quiet]),
    );
    const folder = stormFolder({ ...others, "services.json": services });
    const advance = movableClock();
    const app = await slackApp({}, { folder });
    await app.fire("cart", "till");
    const tops = await app.upToDate();
    expect(tops.map(shown)).toEqual([
      expect.stringContaining("low confidence"),
      expect.stringContaining("low confidence"),
    ]);

    const write = (name, error) =>
      appendFileSync(join(folder.folder, `logs/${name}.log`), failingLog(error).replace(/^.* INFO .*\n/gm, ""));
    write("main-db", "could not write to file: No space left on device");
    for (const name of ["cart", "till"]) write(name, "query to main-db failed: connection refused");
    advance(6 * MINUTE);
    const kept = await eventually(() => tops.find((top) => /outage of main-db: 2 incidents/.test(shown(top))));
    expect(await app.upToDate()).toHaveLength(2);
    expect(app.thread(kept)).toMatch(/New finding.*main-db, disk full/);
    const moved = tops.find((top) => top !== kept);
    expect(shown(moved)).toMatch(new RegExp(`wider outage.*/p${kept.ts.replace(".", "")}`, "s"));
    expect(shown(moved)).not.toContain("[Resolve]");
  });

  it.each([[["mailer"]], [["cart", "till"]]])("is one for %s that flap, and says so once", async (services) => {
    const app = await slackApp();
    for (let minutes = 0; minutes < 16; minutes += 2) {
      const fired = services.map((service) => firing(service, minutes));
      await app.fire(...fired);
      await app.upToDate();
      await app.fire(...fired.map((each) => ended(each, minutes + 1)));
      await app.upToDate();
    }
    const [top, ...more] = app.slack.tops();
    expect(more).toEqual([]);
    expect(shown(top)).toMatch(/Quiet for now, and has been flapping.*began 8 times/s);
    expect(app.thread(top).match(/came back|It is flapping/g)).toEqual(["came back", "It is flapping"]);
  });

  it("is a new one if the alert comes back for another fault", async () => {
    const lines = (error, from, to) =>
      failingLog(error)
        .split("\n")
        .filter((line) => line >= minutesIn(from) && line < minutesIn(to));
    const log = [...lines("No space left on device", -60, 5), ...lines("certificate has expired", 19, 60)].join("\n");
    const app = await slackApp({}, { folder: stormFolder({ "logs/mailer.log": log }) });
    await app.fire(firing("mailer"));
    await app.fire(ended(firing("mailer"), 5));
    await app.fire(firing("mailer", 20));
    expect((await app.upToDate()).map(({ text }) => text)).toEqual([
      expect.stringMatching(/^Resolved.*disk full/),
      expect.stringMatching(/^SEV2.*certificate/),
    ]);
  });

  it("is not begun for what was over before the app was set up", async () => {
    const [folder, AGENT_STATE_DIR] = [stormFolder(), scratchFolder()];
    const before = await openApp({ ...folder.settings, AGENT_STATE_DIR });
    const { runs } = await before.incidents.ingest([firing("cart"), firing("mailer")]);
    for (const id of runs) await before.runs.finish(id);
    await before.incidents.ingest([resolved(firing("cart"))]);
    movableClock()(DAY / 2);
    const app = await slackApp({ AGENT_STATE_DIR }, { folder });
    expect((await app.upToDate()).map(({ text }) => text)).toEqual([expect.stringMatching(/^SEV2 mailer/)]);
  });

  it("keeps outside text as text, within Slack's limits", async () => {
    const evil = "<!channel> <http://evil|here> *&* ";
    const app = await slackApp({}, { folder: stormFolder({ "logs/mailer.log": failingLog(evil.repeat(20)) }) });
    const annotations = { summary: evil.repeat(50) };
    const [{ incident_id }] = await app.fire({ ...firing("mailer", 0, { namespace: evil }), annotations });
    await app.upToDate();
    await app.incidents.acknowledge(incident_id, { by: "<!channel>" });
    await app.incidents.resolve(incident_id, { by: "<@U0ANA>", note: evil.repeat(50) });
    const [top] = await app.upToDate();
    expect(shown(top)).toContain("Resolved by");
    expect(JSON.stringify(app.slack.messages)).not.toMatch(/<[!@]|<http:\/\/evil/);
  });
});

describe("routes", () => {
  const AGENT_SLACK_ROUTES = "team=pay*:C0PAY, owner=post office:C0POST, service=till:C0CLOSED";
  const services = [{ name: "main-db" }, { name: "mailer", owner: "Post Office" }];
  const folder = () =>
    stormFolder({ "services.json": [...services, ...APPS.map((name) => ({ name, depends_on: ["main-db"] }))] });
  const routed = () => slackApp({ AGENT_SLACK_ROUTES }, { folder: folder(), channels: ["C0MAIN", "C0PAY", "C0POST"] });

  it("go by label or owner, and each other channel of an outage is pointed to it once", async () => {
    const app = await routed();
    for (const each of [
      firing("cart"),
      firing("mailer"),
      ...["shelf", "label"].map((name) => firing(name, 0, { team: "payments" })),
    ]) {
      await app.fire(each);
      await app.upToDate();
    }
    expect(app.slack.tops().map(({ channel }) => channel)).toEqual(["C0MAIN", "C0POST", "C0PAY"]);
    expect(shown(app.slack.tops()[2])).toMatch(/on shelf.*outage of main-db.*archives\/C0MAIN/s);
  });

  it("that Slack refuses fall back to the main channel, which is told why", async () => {
    const app = await routed();
    await app.fire(firing("till"));
    const [top] = await app.upToDate();
    expect([top.channel, shown(top)]).toEqual(["C0MAIN", expect.stringMatching(/C0CLOSED.*not_in_channel/)]);
  });

  it("are read as they were written, or refused by name", () => {
    const app = { AGENT_SLACK_BOT_TOKEN: "xoxb-1", AGENT_SLACK_CHANNEL: "C1" };
    const [word, value] = [fc.stringMatching(/^\w{1,8}$/), fc.stringMatching(/^[\w:=*]{1,8}$/)];
    const isRead = fc.property(fc.array(fc.record({ label: word, value, channel: word })), (routes) => {
      const AGENT_SLACK_ROUTES = routes.map((each) => `${each.label}=${each.value}:${each.channel}`).join();
      expect(configure({ ...app, AGENT_SLACK_ROUTES }).AGENT_SLACK_ROUTES).toEqual(routes);
    });
    fc.assert(isRead, { seed: 1, numRuns: 30 });
    for (const AGENT_SLACK_ROUTES of ["team", "team=a", "a:b=c", "=a:C1"])
      expect(() => configure({ ...app, AGENT_SLACK_ROUTES })).toThrow(/AGENT_SLACK_ROUTES: each entry/);
    expect(() => configure({ ...app, AGENT_SLACK_DECIDERS: "ana" })).toThrow(/member ids/);
    expect(() => configure({ AGENT_SLACK_APP_TOKEN: "xapp-1" })).toThrow(/also needs AGENT_SLACK_BOT_TOKEN and/);
  });
});

describe("when Slack fails", () => {
  it.each([429, 503, "hang up", "internal_error"])(
    "with %s, what is sent later is how things stand then",
    async (fault) => {
      const app = await slackApp();
      app.slack.fail("chat.postMessage", fault);
      await app.fire(firing("cart"));
      await app.fire(resolved(firing("cart")));
      expect((await app.upToDate()).map(({ text }) => text)).toEqual([expect.stringMatching(/^Resolved/)]);
      const [first, second] = app.slack.calls.filter(({ method }) => method === "chat.postMessage");
      expect(second.at - first.at).toBeGreaterThanOrEqual(1000);
    },
  );

  it("its rate limits are kept by two processes together", async () => {
    const app = await slackApp({}, { isLimited: true });
    await (await openApp(app.shared)).startWorker();
    await app.fire("cart", "mailer");
    expect(await app.upToDate()).toHaveLength(2);
    expect(app.slack.calls.filter(({ fault }) => fault)).toEqual([]);
  });

  it("a message that was deleted is posted anew, and one that it keeps refusing holds up no other", async () => {
    const app = await slackApp();
    const [{ incident_id }] = await app.fire("cart");
    await app.upToDate();
    app.slack.messages.length = 0;
    await app.incidents.acknowledge(incident_id, { by: "kim" });
    expect((await app.upToDate()).map(shown)).toEqual([expect.stringContaining("Owner: kim")]);

    app.slack.fail("chat.update", ...Array(20).fill("invalid_blocks"));
    await app.incidents.resolve(incident_id, { by: "kim" });
    await app.fire("mailer");
    await eventually(() => app.slack.tops().length === 2);
    const store = await storeFor(app.shared);
    await eventually(async () => (await listUndelivered(app.config, store))[0]?.cause === "invalid_blocks");
  });

  it("doctor names the token that it refuses, and does not show it", async () => {
    const { env } = await startSlack();
    const { stdout } = await triage(["doctor"], { ...NO_MODEL, ...env, AGENT_SLACK_APP_TOKEN: "xapp-revoked" });
    expect(stdout).toMatch(/takes AGENT_SLACK_BOT_TOKEN.*AGENT_SLACK_APP_TOKEN does not work: invalid_auth.*DECIDERS/s);
    expect(stdout).not.toContain("xapp-revoked");
  });
});
