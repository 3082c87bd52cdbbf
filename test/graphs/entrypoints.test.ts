import { describe, expect, test } from "vitest";
import { answersObviously, calls, says } from "../support/model.js";
import { NO_MODEL } from "../support/processes.js";
import { FAULT, shopApp, smallShop, timeAt, triageShop } from "../support/small-shop.js";

const AGENT = { AGENT_ENTRYPOINT: "agent" };
const COORDINATOR = { AGENT_ENTRYPOINT: "coordinator" };

const letters = (number) =>
  [...number.toString(26)].map((digit) => "ghjklmnpqrstvwxzaeioubcdfy"[Number.parseInt(digit, 26)]).join("");

/** Hundreds of different errors, each long and full of characters that JSON escapes. */
const noisyShop = () =>
  smallShop({
    extraLines: Array.from({ length: 2000 }, (_, index) => {
      const words = [0, 1, 2].map((salt) => `w${letters((index % 200) * 7919 + salt * 104_729)}`).join(" ");
      return `${timeAt((index % 50) - 50)} ERROR ${words} ${'said "no\\" '.repeat(40)}`;
    }),
  });

describe("agent", () => {
  test("it may cite what a tool returned, by the id that the result gave", async () => {
    const toolCalls = [["search_service_logs", { service: "tickets", query: "served", limit: 1 }]];
    const citeResult = (request) =>
      answersObviously({ evidence: request.messages.at(-1).content.match(/^E\d+/m) })(request);
    const { run } = await triageShop({ toolCalls, replies: [citeResult] }, AGENT);
    expect(run.citations).toMatchObject([{ source: "logs/tickets", text: expect.stringContaining("served in") }]);
    expect(run.steps.flatMap((step) => step.tools)).toEqual(["search_service_logs"]);
  });

  test.each([
    ["a mistyped argument", calls("get_runbook", { slug: 7 }), /slug: expected string/],
    ["broken JSON", calls("get_runbook", '{"slug":"pool-'), /one JSON object/],
    ["an unknown tool", calls("delete_everything"), /No tool is named.*get_incident/],
  ])("%s comes back as a refusal, and the run goes on", async (_fault, call, refusal) => {
    const { run, model } = await triageShop({ replies: [call, answersObviously()] }, AGENT);
    const [turn, result] = model.requests[1].messages.slice(-2);
    expect(result).toMatchObject({
      role: "tool",
      tool_call_id: turn.tool_calls[0].id,
      content: expect.stringMatching(refusal),
    });
    expect(JSON.parse(turn.tool_calls[0].function.arguments)).toBeTypeOf("object");
    expect(run.steps.flatMap((step) => step.errors)).toEqual([expect.stringMatching(refusal)]);
    expect(run.degraded).toBe(false);
  });

  test("a model that repeats one call is asked for its report long before the budget ends", async () => {
    const entries = [
      ["service", "booking"],
      ["limit", 1],
    ];
    const again = () => calls("search_service_logs", Object.fromEntries(entries.reverse()));
    const loop = (request) => (request.tools ? again() : answersObviously()(request));
    const { run, model } = await triageShop({ replies: [loop] }, AGENT);
    expect([run.degraded, model.requests.length]).toEqual([false, 4]);
  });

  test("a model that never stops calling tools runs out of budget", async () => {
    const replies = [() => calls("search_service_logs", { service: "booking", query: crypto.randomUUID() })];
    const { run, model, schemaFailures } = await triageShop({ replies }, { ...AGENT, AGENT_MAX_MODEL_CALLS: "5" });
    expect([run.degraded_reason, schemaFailures]).toEqual(["budget", 0]);
    expect(model.requests.length).toBeLessThanOrEqual(5);
  });
});

describe("coordinator", () => {
  test.each([
    ["a declared action", { action: "restart", service: "Booking", reason: "Stuck." }, "proposed"],
    ["an undeclared action", { action: "drop_tables", service: "booking", reason: "Why not." }, undefined],
    ["a service outside the allow-list", { action: "restart", service: "mailer", reason: "Hunch." }, undefined],
    ["broken arguments", '{"action":', undefined],
  ])("the remediation specialist proposes %s", async (_what, args, status) => {
    const files = { "actions.json": { restart: { command: ["true"], services: ["booking"] } } };
    const { run } = await triageShop(
      { toolCalls: [["propose_action", args]] },
      { ...COORDINATOR, AGENT_DATA_DIR: smallShop({ files }) },
    );
    expect([run.action?.status, run.status]).toEqual([status, status ? "awaiting_approval" : "done"]);
    expect(run.steps.some((step) => step.errors.length > 0)).toBe(!status);
  });
});

describe("the window", () => {
  const toolCalls = ["booking", "tickets"].flatMap((service) => [
    ["ask_specialist", { specialist: "logs", question: `What does ${service} say?` }],
    ["search_service_logs", { service, limit: 100 }],
    ["summarize_service_logs", { service }],
  ]);

  test.each([
    ["workflow", 4096],
    ["agent", 4096],
    ["coordinator", 4096],
    ["workflow", 2048],
    ["agent", 2048],
  ])("every request of %s, with its reply, fits %i tokens, the retry too", async (entrypoint, tokens) => {
    const replies = [says("x".repeat(20_000)), answersObviously()];
    const env = { AGENT_ENTRYPOINT: entrypoint, AGENT_CONTEXT_TOKENS: String(tokens), AGENT_DATA_DIR: noisyShop() };
    const { run, model } = await triageShop({ toolCalls, replies }, env);
    expect(run.degraded).toBe(false);
    for (const request of model.requests) {
      expect(request.max_tokens).toBeGreaterThanOrEqual(512);
      expect(JSON.stringify(request).length / 3 + request.max_tokens).toBeLessThanOrEqual(tokens);
    }
  });

  test("however large it is, workflow asks for its report once, in at most 9,000 characters", async () => {
    const { model } = await triageShop({}, { AGENT_CONTEXT_TOKENS: "100000", AGENT_DATA_DIR: noisyShop() });
    expect(model.attempts).toHaveLength(1);
    expect(JSON.stringify(model.attempts[0]).length).toBeLessThanOrEqual(9000);
  });
});

test.each(["workflow", "coordinator"])("with no model, %s gives the rules analyst's report", async (entrypoint) => {
  const { app } = await shopApp({ ...NO_MODEL, AGENT_ENTRYPOINT: entrypoint });
  const run = await app.runs.triage({ incident_id: "INC-001" });
  expect(run).toMatchObject({ analyst: "rules", degraded: false, usage: { model_calls: 0 } });
  expect(run.report).toMatchObject({
    affected_services: ["booking", "tickets"],
    evidence: expect.arrayContaining([expect.stringContaining(FAULT)]),
    recommended_runbook: "pool-exhausted",
    proposed_actions: [expect.stringContaining("holds the connections of booking"), "End the oldest transactions."],
  });
});
