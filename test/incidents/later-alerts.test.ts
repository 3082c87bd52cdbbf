import { describe, expect, it } from "vitest";
import { HOUR } from "../../src/domain/time.js";
import { parseAlertPayload } from "../../src/server/webhooks/alertmanager.js";
import { parsePagerDutyPayload } from "../../src/server/webhooks/pagerduty.js";
import { alert, heldModel, openApp, resolved, YES } from "../runs/setup.js";
import { BACK_ENDS } from "../store/back-ends.js";
import { movableClock } from "../support/clock.js";
import { eventually } from "../support/processes.js";
import { allSent, minutesIn, stormApp, stormFolder } from "./storm.js";

const MINOR = "thumbnail is missing";
const FULL = "could not write to file: No space left on device";
const CROWDED = "sorry, too many clients already";
const CALL = "query to main-db failed";

/** Two days of health, with a stray error every hour, and each of `faults` for its minutes. */
function logWith(...faults) {
  const every = (step, from, to, text) =>
    Array.from({ length: (to - from) / step }, (_, index) => `${minutesIn(from + index * step)} ${text}`);
  const lines = [...every(1, -120, 2880, "INFO served a request"), ...every(60, -100, 2840, "ERROR no such coupon")];
  return [...lines, ...faults.flatMap(([error, from, to]) => every(0.125, from, to, `ERROR ${error}`))]
    .sort()
    .join("\n");
}

const ledgerApp = (faults, env = {}) => stormApp(env, stormFolder({ "logs/ledger.log": logWith(...faults) }));
const TWO_FAULTS = [
  [MINOR, -1, 1],
  [FULL, 179, 185],
];

const firing = (alertname, severity, minutes = 0, labels = {}) =>
  alert(
    { alertname, service: "ledger", severity, ...labels },
    { starts_at: minutesIn(minutes), annotations: { summary: `${alertname} in ledger, password=hunter2hunter2` } },
  );

async function heard(app) {
  await allSent(app);
  return app.slack.map((message) => JSON.stringify(message));
}

/** A model that answers nothing until `release`, and from then on has no idea, however often it is asked. */
async function slowModel() {
  let isHeld = true;
  const model = await heldModel((call) => isHeld || call.answer("No idea."));
  function release() {
    isHeld = false;
    for (const call of model.calls) call.answer("No idea.");
  }
  return { ...model, release };
}

const runsEnd = (app, count) =>
  eventually(async () => {
    const runs = await app.all();
    return runs.length === count && runs.every(({ status }) => status === "done") && runs.toReversed();
  });

describe.each(BACK_ENDS.filter(({ missing }) => !missing))("a later alert on $name", ({ settings }) => {
  it("is triaged at its own time, and paged with its own cause", async () => {
    const app = await ledgerApp(TWO_FAULTS, await settings());
    const [first] = await app.fire(firing("Thumbnails", "info"));
    const [second] = await app.fire(firing("WritesFail", "critical", 180));
    expect(second).toMatchObject({
      incident: { id: first.incident_id, opened_at: first.incident.opened_at, severity: "SEV1" },
      later_alert: { at: minutesIn(180), severity: "SEV1" },
      report: { severity: "SEV1", hypothesis: expect.stringContaining(FULL) },
    });
    expect(JSON.stringify(second)).not.toContain("hunter2");
    const messages = await heard(app);
    expect(messages).toEqual([
      expect.stringContaining(MINOR),
      expect.stringMatching(/now SEV1.*WritesFail.*No space left/),
    ]);
    expect(messages[1]).not.toContain(MINOR);

    const again = await app.runs.triage({ incident_id: first.incident_id });
    expect(again.report.hypothesis).toContain(FULL);
    expect((await app.incidents.history(first.incident_id)).first_suspect).not.toBe(null);
  });
});

it("starts no run for more pods with the same alert, nor for a milder form of it", async () => {
  const app = await ledgerApp(TWO_FAULTS);
  await app.fire(firing("Errors", "critical"));
  for (const pod of [1, 2, 3])
    expect(await app.fire(firing("Errors", "critical", 60 * pod, { pod: `ledger-${pod}` }))).toEqual([]);
  expect(await app.fire(firing("Errors", "warning", 200))).toEqual([]);
});

it("tells Slack of the same finding again only with a rise, and the webhook always", async () => {
  const app = await ledgerApp([[FULL, -1, 30]]);
  await app.fire(firing("Errors", "warning"));
  expect(await app.fire(firing("Slow", "warning", 10))).toHaveLength(1);
  expect(await heard(app)).toHaveLength(1);
  const [risen] = await app.fire(firing("Down", "critical", 20));
  expect((await heard(app)).slice(1)).toEqual([expect.stringMatching(new RegExp(`now SEV1.*${risen.run_id}`))]);
  expect(app.hook).toHaveLength(3);
});

it("keeps the finding when a lesser alert shows nothing", async () => {
  const app = await ledgerApp([[FULL, -1, 5]]);
  const [first] = await app.fire(firing("Down", "critical"));
  expect(await app.fire(firing("OldBuild", "info", 600))).toMatchObject([{ confidence: "low" }]);
  expect(await heard(app)).toHaveLength(1);
  expect((await app.incidents.history(first.incident_id)).reported.run_id).toBe(first.run_id);
  expect((await app.runs.triage({ incident_id: first.incident_id })).report.hypothesis).toContain(FULL);
});

it("pages trouble that comes back while a lesser alert has kept its incident open", async () => {
  const app = await ledgerApp([
    [FULL, -1, 5],
    [FULL, 599, 605],
  ]);
  await app.fire(firing("Down", "critical"), firing("OldBuild", "info"));
  await app.fire(resolved(firing("Down", "critical")));
  const [back] = await app.fire(firing("Down", "critical", 600));
  expect(await heard(app)).toEqual([expect.stringContaining(FULL), expect.stringContaining(back.run_id)]);
});

it("waits for the active run, whose report does not pass for the worse alert's", async () => {
  const model = await slowModel();
  const app = await ledgerApp(TWO_FAULTS, model.settings);
  await app.incidents.ingest([firing("Thumbnails", "info")]);
  await model.call(1);
  for (const [name, severity] of [
    ["Slow", "warning"],
    ["WritesFail", "critical"],
    ["ReadsFail", "critical"],
  ]) {
    expect((await app.incidents.ingest([firing(name, severity, 180)])).runs).toEqual([]);
  }
  model.release();
  const [first, second] = await runsEnd(app, 2);
  expect([first.severity_rise.to, second.later_alert.brief]).toEqual(["SEV1", expect.stringMatching(/^WritesFail/)]);
  const [old, fresh] = await heard(app);
  expect(old).toMatch(/SEV3 INC-1000.*A more severe alert came/);
  expect(old).not.toContain("SEV1");
  expect(fresh).toMatch(/SEV1 INC-1000.*No space left/);
});

it("is told to Slack at once when a waiting proposal holds its triage up", async () => {
  const app = await ledgerApp(
    [
      [CROWDED, -1, 1],
      [FULL, 179, 185],
    ],
    { AGENT_ENTRYPOINT: "coordinator" },
  );
  const [waiting] = await app.fire(firing("HighErrorRate", "warning"));
  expect(waiting.status).toBe("awaiting_approval");
  await app.fire(firing("WritesFail", "critical", 180));
  await eventually(() => app.slack.length === 2);
  expect(JSON.stringify(app.slack[1])).toMatch(/SEV1 INC-1000 has a new alert.*WritesFail.*once the proposal/);
  expect(JSON.stringify(app.slack[1])).not.toContain(CROWDED);
  await app.runs.decide(waiting.run_id, { ...YES, approve: false });
  await eventually(() => JSON.stringify(app.slack).includes(FULL));
});

it("is what a command triages, when its saved payload joins an open incident", async () => {
  const app = await openApp(stormFolder({ "logs/ledger.log": logWith(...TWO_FAULTS) }).settings);
  const triage = async (one) => app.runs.triage({ incident_id: (await app.incidents.openFromAlerts([one])).id });
  await triage(firing("Thumbnails", "info"));
  expect((await triage(firing("WritesFail", "critical", 180))).report.hypothesis).toContain(FULL);
});

describe("a second fault of the service that an outage blames", () => {
  it.each([
    ["after the first has ended", 5],
    ["while the first goes on", 40],
  ])("is an outage of its own, %s", async (_, until) => {
    const callers = ["cart", "till", "shelf"].map((name, index) => [
      `logs/${name}.log`,
      logWith([CALL, index ? 29 : -1, index ? 40 : until]),
    ]);
    const files = { "logs/main-db.log": logWith([FULL, -1, until], [CROWDED, 29, 40]), ...Object.fromEntries(callers) };
    const app = await stormApp({}, stormFolder(files));
    const fire = async (service, minutes) => (await app.fire(alert({ service }, { starts_at: minutesIn(minutes) })))[0];
    const [first, second, third] = [await fire("cart", 0), await fire("till", 30), await fire("shelf", 31)];
    expect(second.outage_id, second.report.hypothesis).not.toBe(first.outage_id);
    expect(third).toMatchObject({ outage_id: second.outage_id, outage_report: second.run_id });
    expect(await heard(app)).toEqual([expect.stringContaining(FULL), expect.stringContaining(CROWDED)]);
  });
});

describe("an incident's end", () => {
  it("is told once, and only if the incident was", async () => {
    const app = await stormApp();
    const [cart, till] = ["cart", "till"].map((service) => alert({ service }));
    await app.fire(cart);
    await app.fire(till);
    await app.fire(resolved(cart));
    await eventually(() => app.slack.length === 2);
    expect(JSON.stringify(app.slack[1])).toMatch(
      /INC-1000 is resolved.*10:00 UTC to 2026-03-04 10:30 UTC.*main-db goes on/,
    );
    await app.incidents.resolve("INC-1000", { note: "Freed the disk.", by: "on-call" });
    await app.incidents.resolve("INC-1001", { by: "on-call" });
    await eventually(() => app.slack.length === 4);
    expect((await heard(app)).slice(2)).toEqual([
      expect.stringContaining("INC-1000 has been put right"),
      expect.stringContaining("The outage of main-db is over"),
    ]);
  });

  it("is told by a command with no worker, with what the person said", async () => {
    const { shared, slack, close } = await stormApp();
    await close();
    const app = await openApp(shared);
    await app.runs.triage({ incident_id: "INC-7" });
    await app.incidents.resolve("INC-7", { cause: "ledger", note: "<!channel> Killed the job.", by: "ann" });
    await eventually(() => slack.length === 2);
    expect(JSON.stringify(slack[1])).toMatch(/INC-7 is resolved.*cause was ledger, says ann.*&lt;!channel&gt; Killed/);
  });

  it("comes after a report that was still being written", async () => {
    const model = await slowModel();
    const app = await ledgerApp(TWO_FAULTS, model.settings);
    await app.incidents.ingest([firing("Thumbnails", "info")]);
    await model.call(1);
    await app.incidents.resolve("INC-1000", { by: "on-call" });
    model.release();
    await eventually(() => app.slack.length === 2);
    expect(await heard(app)).toEqual([
      expect.stringContaining(MINOR),
      expect.stringMatching(/is resolved.*still fired/),
    ]);
  });
});

describe("PagerDuty", () => {
  const event = (event_type, priority, minutes, data = {}) =>
    parsePagerDutyPayload({
      event: {
        event_type,
        occurred_at: minutesIn(minutes),
        data: {
          id: "Q1",
          created_at: minutesIn(0),
          service: { summary: "ledger" },
          priority: { summary: priority },
          ...data,
        },
      },
    });

  it("keeps its incident open when an alert that is not repeated goes quiet", async () => {
    const skipAhead = movableClock();
    const app = await ledgerApp(TWO_FAULTS);
    await app.fire(...event("incident.triggered", "P3", 0), alert({ service: "mailer" }));
    await allSent(app);
    await app.close();
    skipAhead(25 * HOUR);
    const later = await openApp(app.shared);
    await later.startWorker();
    await eventually(() => JSON.stringify(app.slack).includes("has gone quiet"));
    const { items } = await later.incidents.list({ status: "open", limit: 9 });
    expect(items.filter(({ id }) => id !== "INC-7").map(({ service }) => service)).toEqual(["ledger"]);
  });

  it("changes the severity with the priority, whatever is retried, and has a rise triaged", async () => {
    const app = await ledgerApp(TWO_FAULTS);
    const severityAfter = async (...args) => {
      await app.fire(...event(...args));
      return (await app.incidents.get("INC-1000")).severity;
    };
    expect(await severityAfter("incident.triggered", "P2", 0)).toBe("SEV2");
    expect(await severityAfter("incident.priority_updated", "P1", 180)).toBe("SEV1");
    expect((await runsEnd(app, 2))[1].report.hypothesis).toContain(FULL);
    expect(await severityAfter("incident.priority_updated", "P3", 190)).toBe("SEV3");
    expect(await severityAfter("incident.priority_updated", "P1", 180)).toBe("SEV3");
    expect(await severityAfter("incident.triggered", "P2", 0)).toBe("SEV3");
    expect(event("incident.priority_updated", "P1", 300, { status: "resolved" })).toEqual([]);
  });

  it("has each of a service's incidents triaged", async () => {
    const app = await ledgerApp(TWO_FAULTS);
    await app.fire(...event("incident.triggered", "P2", 0));
    await app.fire(...event("incident.triggered", "P2", 180, { id: "Q2", created_at: minutesIn(180) }));
    expect(await heard(app)).toEqual([expect.stringContaining(MINOR), expect.stringContaining(FULL)]);
  });
});

it("says that alerts were left out, and stays open until their group comes whole", async () => {
  const app = await ledgerApp(TWO_FAULTS);
  const body = (status, truncatedAlerts, pod) => {
    const labels = { alertname: "Errors", service: "ledger", pod };
    return parseAlertPayload({
      groupKey: "{}:{}",
      truncatedAlerts,
      alerts: [{ status, labels, startsAt: minutesIn(0) }],
    });
  };
  const [run] = await app.fire(...body("firing", 497, "ledger-0"));
  expect(run.sources).toContainEqual({
    name: "alerts",
    status: "truncated",
    detail: expect.stringContaining("497 alerts"),
  });
  expect(await app.fire(...body("resolved", 497, "ledger-0"))).toEqual([]);
  expect((await app.incidents.get("INC-1000")).status).toBe("open");
  expect((await heard(app)).filter((message) => message.includes("came with alerts left out"))).toHaveLength(1);
  await app.fire(...body("resolved", 0, "ledger-1"));
  expect((await app.incidents.get("INC-1000")).status).toBe("resolved");
});

it("keeps the faults, changes and evidence of every run in the post-mortem, past retention", async () => {
  const changes = [{ service: "ledger", at: minutesIn(-2), summary: "ledger 4.2" }];
  const { settings } = stormFolder({ "logs/ledger.log": logWith(...TWO_FAULTS), "changes.json": changes });
  const app = await stormApp({}, { settings });
  await app.fire(firing("Thumbnails", "info"));
  await app.fire(firing("WritesFail", "critical", 180));
  await app.incidents.resolve("INC-1000", { by: "on-call" });
  const told = (draft) => draft.split(/^## /m).filter((section) => /^(Cause|Evidence)/.test(section));
  const before = await app.incidents.postMortem("INC-1000");
  for (const section of told(before)) expect(section).toMatch(/thumbnail is missing.*No space left/s);

  await (await openApp({ ...app.shared, AGENT_RETENTION_DAYS: "0.00001" })).startWorker();
  await runsEnd(app, 0);
  const after = await app.incidents.postMortem("INC-1000");
  expect(told(after)).toEqual(told(before));
  expect(after).toMatch(/\| 2026-03-04 09:58:00 \| .*ledger 4\.2/);
});
