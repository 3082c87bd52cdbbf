import { describe, expect, onTestFinished, test, vi } from "vitest";
import { z } from "zod";
import { triageGraph } from "../../graphs/index.js";
import { defineTool } from "../../src/index.js";
import { replyJson } from "../support/loopback.js";
import {
  answersObviously,
  asks,
  calls,
  completion,
  offeredTools,
  says,
  scriptedModel,
  specialistOf,
} from "../support/model.js";
import { FAULT, shopApp, smallShop, timeAt, triageShop } from "../support/small-shop.js";

const COORDINATOR = { AGENT_ENTRYPOINT: "coordinator" };
const changedShop = () =>
  smallShop({ files: { "changes.json": [{ service: "booking", at: timeAt(-120), summary: "booking 4.2.0" }] } });

/** Has the specialists reply with `reply(request)`. */
const specialists = (reply) => (request, response) =>
  specialistOf(request) && !replyJson(response, completion(reply(request)));

const statuses = ({ handoffs }) =>
  handoffs.map(({ round, specialist, status }) => `${round} ${specialist} ${status}`).sort();
const lastSaid = (request) => request.messages.at(-1).content;

test("first looks are short constrained calls side by side, and none is made with nothing to look at", async () => {
  const waiting = [];
  function intercept(request, response) {
    if (!specialistOf(request)) return false;
    const evidence = request.response_format.json_schema.schema.properties.evidence.items.enum.slice(0, 1);
    const finding = { evidence, mechanism: `Seen in ${specialistOf(request)}.`, suspect: "booking", disproof: "Idle." };
    if (waiting.push(() => replyJson(response, completion(says(JSON.stringify(finding))))) === 2)
      for (const reply of waiting) reply();
    return true;
  }
  const { run, model } = await triageShop({ intercept }, { ...COORDINATOR, AGENT_DATA_DIR: changedShop() });
  expect(statuses(run)).toEqual(["1 changes answered", "1 logs answered", "1 metrics nothing_to_see"]);
  expect(run.handoffs.find(({ specialist }) => specialist === "logs")).toMatchObject({
    suspect: "booking",
    evidence: [{ text: expect.stringContaining(FAULT) }],
    disproof: "Idle.",
  });
  for (const { messages } of model.requests.filter(specialistOf))
    expect(JSON.stringify(messages).length).toBeLessThan(1200);
  expect([model.requests.length, offeredTools(model.attempts[0])]).toEqual([
    3,
    ["ask_specialist", "set_model_response"],
  ]);
  expect(lastSaid(model.attempts[0])).toMatch(/logs specialist suspects booking \(E\d+\): Seen in logs\./);
  expect(lastSaid(model.attempts[0])).toContain("metrics specialist had nothing to look at");
  // Left a free choice, a small model writes "null" as text.
  const { recommended_runbook } = model.attempts[0].tools[1].function.parameters.properties;
  expect(recommended_runbook.enum).toEqual(["pool-exhausted", null]);
});

test("four specialists at work together raise no warning of a leak", async () => {
  const warn = vi.fn();
  process.on("warning", warn);
  onTestFinished(() => void process.off("warning", warn));
  const questions = ["Who?", "What?", "When?", "Where?"].map((question) => ["logs", question]);
  const waiting = [];
  function intercept(request, response) {
    if (!specialistOf(request) || offeredTools(request).length === 0) return false;
    if (waiting.push(() => replyJson(response, completion(says("Nothing more.")))) === questions.length)
      for (const reply of waiting) reply();
    return true;
  }
  const replies = [asks(...questions), answersObviously()];
  const { run } = await triageShop({ intercept, replies }, { ...COORDINATOR, AGENT_MAX_MODEL_CALLS: "30" });
  expect(statuses(run).slice(3)).toEqual(Array(4).fill("2 logs answered"));
  expect(warn).not.toHaveBeenCalled();
});

test("the lead asks several questions at once, over rounds, and may cite what a specialist read", async () => {
  const intercept = specialists((request) => {
    const service = /Search (\w+)/.exec(request.messages[1].content)?.[1];
    if (!service) return says("Nothing more.");
    if (request.messages.length === 2) return calls("search_service_logs", { service, query: "served", limit: 1 });
    return calls("give_finding", { mechanism: `${service} served.`, evidence: lastSaid(request).match(/^[A-Z]\d+/m) });
  });
  const replies = [
    asks(["logs", "Search booking."], ["logs", "Search tickets."]),
    asks(["changes", "Any change?"]),
    answersObviously({ evidence: ["A1", "B1"] }),
  ];
  const { run, model } = await triageShop({ intercept, replies }, COORDINATOR);
  expect(statuses(run).slice(3)).toEqual(["2 logs answered", "2 logs answered", "3 changes answered"]);
  expect(model.attempts[1].messages.slice(-2).map(({ content }) => content)).toEqual([
    expect.stringContaining("booking served."),
    expect.stringContaining("tickets served."),
  ]);
  expect(run.citations.map(({ source }) => source)).toEqual(["logs/booking", "logs/tickets"]);
  expect(run.usage.model_calls).toBe(model.requests.length);
});

test("a wrong or repeated question is refused, and a lead that keeps at it is asked for the report", async () => {
  const replies = [asks(["logs", "Why?"], ["network", "Why?"]), asks(["logs", "Why?"]), answersObviously()];
  const { run, model } = await triageShop({ replies }, COORDINATOR);
  expect(run.steps.flatMap(({ errors }) => errors)).toEqual([
    expect.stringContaining("ask logs, metrics, changes"),
    expect.stringContaining("asked already"),
  ]);
  expect([run.degraded, offeredTools(model.attempts[2])]).toEqual([false, []]);
});

test.each([
  ["failed", "gave no answer", (request, response) => specialistOf(request) && !replyJson(response, {}, 503)],
  ["cut_off", "was cut off", specialists(() => ({ content: '{"mechanism":"The po', finish_reason: "length" }))],
  ["failed", "gave no answer", specialists(() => says('{"mechanism":"The pool."} {"mechanism":"The disk."}'))],
])("a specialist that ends as %s costs only its finding, and is shown as such", async (status, words, intercept) => {
  const { run, model } = await triageShop({ intercept }, COORDINATOR);
  expect([run.degraded, statuses(run)[1]]).toEqual([false, `1 logs ${status}`]);
  expect(lastSaid(model.attempts[0])).toContain(`The logs specialist ${words}.`);
});

test.each([
  ["runs on to the token limit", { content: "It is the pool. It is the pool. It is", finish_reason: "length" }],
  ["writes several findings", says('{"mechanism":"The pool."} {"mechanism":"The disk."}')],
  ["writes JSON that is no finding", says('[{"service":"booking"}]')],
  ["wraps its finding in tags", says('<give_finding>{"mechanism": "The pool."}</give_finding>')],
  ["says nothing", says("")],
])("a specialist that %s among its tools is asked for the finding alone", async (_, ramble) => {
  const intercept = specialists((request) => (request.tools ? ramble : says('{"mechanism":"The pool is full."}')));
  const replies = [asks(["logs", "Why?"]), answersObviously()];
  const { run } = await triageShop({ intercept, replies }, COORDINATOR);
  expect(run.handoffs.at(-1)).toMatchObject({ round: 2, status: "answered", answer: "The pool is full." });
});

test("a specialist's invented quotation does not reach the lead", async () => {
  const intercept = specialists(() => says(`E1 says "${FAULT}" and "the disk is full".`));
  const { model } = await triageShop({ intercept }, COORDINATOR);
  expect(lastSaid(model.attempts[0])).toContain(`E1 says "${FAULT}" and "…".`);
});

test.each([3, 6, 12])("a greedy team leaves the report its retry within %i calls", async (budget) => {
  const intercept = specialists(() => calls("search_service_logs", { service: crypto.randomUUID() }));
  function reply(request) {
    if (request.tools) return asks(...[1, 2, 3, 4].map(() => ["logs", crypto.randomUUID()]));
    return request.messages.length === 2 ? says("Hm.") : answersObviously()(request);
  }
  const replies = [reply];
  const { run, model } = await triageShop(
    { intercept, replies },
    { ...COORDINATOR, AGENT_MAX_MODEL_CALLS: `${budget}` },
  );
  expect([run.degraded, model.requests.length]).toEqual([false, budget - 1]);
  expect(statuses(run).some((status) => status.endsWith("no_calls"))).toBe(budget < 12);
});

test("a user's specialist looks first with its own tool, and the lead may ask it", async () => {
  const observations = [{ kind: "state", source: "database", time: null, text: "session 41 holds a lock" }];
  const locks = defineTool({
    name: "list_locks",
    description: "Lists locks.",
    args: { table: z.string() },
    run: async () => ({ result: {}, observations }),
  });
  const database = { name: "database", question: "Is a lock held?", tools: [locks] };
  const toolCalls = [
    ["list_locks", { table: "seats" }],
    ["ask_specialist", { specialist: "database", question: "For how long?" }],
  ];
  const model = await scriptedModel({ toolCalls, replies: [answersObviously({ evidence: ["holds a lock"] })] });
  const { app } = await shopApp({ ...COORDINATOR, ...model.env }, (deps) =>
    triageGraph(deps, { specialists: [database] }),
  );
  const run = await app.runs.triage({ incident_id: "INC-001" });
  expect(statuses(run)).toEqual(expect.arrayContaining(["1 database answered", "2 database answered"]));
  expect(run.report.evidence).toEqual(["session 41 holds a lock"]);
});

test("with a source of traces, a specialist looks at a failing span and has the tool for more", async () => {
  const nanos = (seconds) => `${Date.parse(timeAt(seconds))}000000`;
  const spans = [-1800, -1700, -1600, -50, -40, -30, -20, -10].map((second, index) => ({
    traceId: `${index + 1}`.padStart(32, "0"),
    spanId: `${index + 1}`.padStart(16, "0"),
    name: "POST /seats",
    kind: 2,
    startTimeUnixNano: nanos(second),
    endTimeUnixNano: nanos(second + 1),
    status: second > -60 ? { code: 2, message: "no seat map is loaded" } : {},
  }));
  const resource = { attributes: [{ key: "service.name", value: { stringValue: "booking" } }] };
  const files = {
    "traces/all.jsonl": `${JSON.stringify({ resourceSpans: [{ resource, scopeSpans: [{ spans }] }] })}\n`,
  };
  const replies = [asks(["traces", "Is it slow too?"]), answersObviously()];
  const { model } = await triageShop({ replies }, { ...COORDINATOR, AGENT_DATA_DIR: smallShop({ files }) });
  const [look, asked] = model.requests.filter((request) => specialistOf(request) === "traces");
  expect(lastSaid(look)).toContain("no seat map is loaded");
  expect(offeredTools(asked)).toEqual(["summarize_traces", "give_finding"]);
});

describe("rival faults", () => {
  const log = (text) => [-50, -40, -30, -20, -10].map((second) => `${timeAt(second)} ERROR ${text}\n`).join("");
  const files = { "logs/tickets.log": log("KeyError: 'row'"), "logs/booking.log": log("TypeError: seat is null") };
  const tests = (...suspects) => ({
    tool_calls: suspects.flatMap(
      (suspect) => calls("ask_specialist", { specialist: "logs", suspect, question: "Which came first?" }).tool_calls,
    ),
  });

  /** The lead has both rivals tested, and each specialist gives the finding for its suspect. */
  function triageWith(findings) {
    const intercept = specialists((request) => {
      const suspect = /Test whether (\S+) is the cause/.exec(request.messages[1].content)?.[1];
      return says(JSON.stringify({ mechanism: "It threw.", ...findings[suspect] }));
    });
    const replies = [tests("booking", "tickets"), answersObviously()];
    return triageShop({ intercept, replies }, { ...COORDINATOR, AGENT_DATA_DIR: smallShop({ files }) });
  }
  const stands = { outcome: "stands", evidence: ["seat is null"] };

  test("each is tested for and against, and the questions stop when one stands", async () => {
    const tickets = { outcome: "ruled_out", evidence: ["KeyError"], against: ["seat is null"] };
    const { run, model } = await triageWith({ booking: stands, tickets });
    expect(lastSaid(model.attempts[0])).toMatch(/Rival faults: \w+ \(untested\), \w+ \(untested\)/);
    expect(run.handoffs.flatMap(({ test }) => test ?? [])).toMatchObject([
      { suspect: "booking", outcome: "stands", against: [] },
      { suspect: "tickets", outcome: "ruled_out", against: [{ source: "logs/booking" }] },
    ]);
    expect(offeredTools(model.attempts[1])).toEqual([]);
    expect(lastSaid(model.attempts[1])).toContain("booking (stands)");
  });

  test.each([
    ["stands too", { outcome: "stands", evidence: ["KeyError"] }, "stands"],
    ["is ruled out on no evidence", { outcome: "ruled_out", against: ["made up entirely"] }, "open"],
  ])("the lead may go on if the other %s", async (_, tickets, outcome) => {
    const { model } = await triageWith({ booking: stands, tickets });
    expect(offeredTools(model.attempts[1])).toContain("ask_specialist");
    expect(lastSaid(model.attempts[1])).toContain(`tickets (${outcome})`);
  });
});
