import { describe, expect, test } from "vitest";
import { summarize } from "../../src/report/summary.js";
import { answersObviously, reportSchema } from "../support/model.js";
import { FAULT, smallShop, timeAt, triageShop } from "../support/small-shop.js";

const SEAT_MAP = "the seat map has no rows";
const lines = (seconds, text) => seconds.map((second) => `${timeAt(second)} ${text}\n`).join("");
const healthy = lines(
  Array.from({ length: 121 }, (_, step) => step * 30 - 3600),
  "INFO served",
);
const promptOf = (request) => request.messages[1].content;

/** The run with the model's answer changed by `changes`, and the top of its summary. */
async function triage(files, changes, { toolCalls, ...env } = {}) {
  const script = { toolCalls, replies: [answersObviously(changes)] };
  const { run, model } = await triageShop(script, { AGENT_DATA_DIR: smallShop({ files }), ...env });
  return { run, request: model.attempts[0], cause: summarize(run).answer.cause };
}

describe("where the diagnosis is sure", () => {
  const sure = { "logs/tickets.log": healthy + lines([-20], `ERROR ${SEAT_MAP}`) };

  test.each([
    ["blames tickets", { affected_services: ["tickets"], evidence: [SEAT_MAP] }],
    ["finds nothing wrong", { fault: { kind: "none" } }],
  ])("a model that %s is shown beneath it, and its steps are not", async (view, changes) => {
    const said = { hypothesis: "Something else.", proposed_actions: ["Do something else."], ...changes };
    const { run, request, cause } = await triage(sure, said);
    expect(reportSchema(request).properties).not.toHaveProperty("fault");
    expect(run).toMatchObject({ degraded: false, confidence: "high", fault: { name: "booking" }, disagreement: null });
    expect([run.report.affected_services[0], run.citations[0].text]).toEqual([
      "booking",
      expect.stringContaining(FAULT),
    ]);
    expect(JSON.stringify(run.report)).not.toMatch(/something else/i);
    expect(cause.headline).toBe("Likely cause: booking, out of connections");
    expect(cause.otherView.heading).toBe(`The model disagrees, and ${view}.`);
    expect(cause.otherView.lines[0]).toBe("Something else.");
  });

  test("a model cannot change its kind", async () => {
    const { run } = await triage(sure, { fault: { kind: "cpu" } });
    expect([run.fault.kind, run.fault.by, run.overruled]).toEqual(["connections", undefined, undefined]);
  });
});

describe("where it is unsure", () => {
  const RELEASE = "release 4.2.0, compact layouts";
  const CLUE = "seat map v9 loaded on booking-2 at node-7 with 0 rows";
  const unsure = {
    "logs/tickets.log": healthy + lines([-50, -40, -30, -20, -10], "ERROR no seat could be offered"),
    "logs/booking.log": healthy + lines([-55], `INFO ${CLUE}`),
    "changes.json": [
      { service: "tickets", at: timeAt(-1700), summary: "new footer" },
      { service: "booking", at: timeAt(-700), summary: RELEASE },
    ],
  };
  const agent = {
    AGENT_ENTRYPOINT: "agent",
    toolCalls: [["search_service_logs", { service: "booking", query: "map" }]],
  };
  const blamesBooking = { affected_services: ["booking", "tickets"], evidence: [CLUE] };
  const quiet = { ...unsure, "changes.json": [] };

  test.each(["workflow", "agent", "coordinator"])("%s is told why, and shown the nearest change", async (name) => {
    const changes = [...unsure["changes.json"].slice(0, 1), { service: "mailer", at: timeAt(-52), summary: "flag on" }];
    const { run, request } = await triage({ ...unsure, "changes.json": changes }, {}, { AGENT_ENTRYPOINT: name });
    expect(promptOf(request)).toMatch(/Code is unsure: .*tickets is unwell, but not why/);
    expect(promptOf(request)).not.toMatch(/put \w+ first/i);
    expect(/^E\d+ .*was changed.*/m.exec(promptOf(request))[0]).toContain("flag on");
    expect([run.fault.name, run.fault.by, run.overruled]).toEqual(["tickets", undefined, undefined]);
  });

  test("seven plain fields on one line make a guess of the model's, which joins no outage", async () => {
    const { run, cause } = await triage(quiet, blamesBooking, agent);
    expect(run).toMatchObject({
      fault: { entity: "service", name: "booking", by: "model", began_at: timeAt(-55).replace(".000", "") },
      confidence: "low",
      overruled: { fault: { name: "tickets" } },
      outage_id: null,
    });
    expect([cause.label, cause.culprit, cause.certainty]).toEqual([
      "Best guess",
      "booking",
      "the model's answer, low confidence",
    ]);
    expect(cause.otherView.heading).toMatch(/^The rules analyst blames tickets/);
  });

  test("two sources make it likely, and the report keeps its seven fields", async () => {
    const changes = { ...blamesBooking, evidence: [CLUE, RELEASE], fault: { kind: "config" } };
    const { run } = await triage(unsure, changes, agent);
    expect(run).toMatchObject({ fault: { name: "booking", kind: "config", by: "model" }, confidence: "medium" });
    expect(Object.keys(run.report)).toHaveLength(7);
  });

  test.each([
    [{ entity: "instance", name: "booking-2" }, "replica booking-2 of booking"],
    [{ entity: "node", name: "node-7" }, "node node-7"],
    [{ entity: "instance", name: "booking" }, "booking"],
    [{ entity: "external", name: "seat" }, "booking"],
  ])("%j is shown as %s", async (named, culprit) => {
    const { cause } = await triage(quiet, { ...blamesBooking, fault: { ...named, kind: "config" } }, agent);
    expect(cause.headline).toBe(`Best guess: ${culprit}, wrong or missing setting`);
  });

  test.each([
    [{ entity: "instance", name: "booking-22", kind: "config" }, "ungrounded"],
    [{ kind: "gremlins" }, "schema"],
  ])("%j fails the check as %s, and the diagnosis stays", async (fault, reason) => {
    const { run } = await triage(quiet, { ...blamesBooking, fault }, agent);
    expect([run.degraded_reason, run.fault.name, run.overruled]).toEqual([reason, "tickets", undefined]);
  });

  test("another kind of fault in the same service is marked, and still shares the diagnosis's outage", async () => {
    const { run } = await triage(quiet, { fault: { kind: "config" } });
    expect(run).toMatchObject({ fault: { name: "tickets", kind: "config", by: "model" }, disagreement: null });
    expect(run.outage_id === null).toBe(run.overruled.confidence === "low");
  });

  const actions = { "actions.json": { restart: { command: ["true"] } } };
  const proposing = (service) => ({
    AGENT_ENTRYPOINT: "coordinator",
    toolCalls: [["propose_action", { action: "restart", service, reason: "It may help." }]],
  });

  test("nothing is wrong: no cause is named, and nothing is proposed", async () => {
    const { run, cause } = await triage({ ...quiet, ...actions }, { fault: { kind: "none" } }, proposing("tickets"));
    expect(run).toMatchObject({ fault: null, confidence: "low", action: null, outage_id: null });
    expect([cause.headline, cause.remarks]).toEqual(["Best guess: no fault", ["Written by the model."]]);
    expect(cause.otherView.heading).toMatch(/^The rules analyst blames tickets/);
  });

  test("with a source unread, that nothing is wrong is only a dissent", async () => {
    const { run } = await triage({ ...quiet, "logs/booking.log.gz": "\x1f\x8bbroken" }, { fault: { kind: "none" } });
    expect([run.fault?.name, run.dissent?.blames]).toEqual(["tickets", null]);
  });

  test("against an error that says what is wrong, so it is too", async () => {
    const log = healthy + lines([-40, -30], "ERROR cannot open /srv/rates.json: Permission denied");
    const { run } = await triage({ ...quiet, "logs/tickets.log": log }, { fault: { kind: "none" } });
    expect([run.confidence === "high", run.fault?.name, run.dissent?.blames]).toEqual([false, "tickets", null]);
  });

  test("nothing is proposed on a model's guess", async () => {
    const files = {
      ...quiet,
      ...actions,
      "changes.json": [{ service: "booking", at: timeAt(-700), summary: RELEASE }],
    };
    const { run } = await triage(files, { ...blamesBooking, evidence: [RELEASE] }, proposing("booking"));
    expect([run.fault.by, run.confidence, run.action]).toEqual(["model", "low", null]);
  });
});
