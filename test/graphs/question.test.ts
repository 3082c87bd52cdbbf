import { expect, test } from "vitest";
import { replyJson } from "../support/loopback.js";
import { calls, completion, offeredTools, says, scriptedModel } from "../support/model.js";
import { NO_MODEL } from "../support/processes.js";
import { FAULT, shopApp, smallShop, timeAt } from "../support/small-shop.js";

const VACUUM = "vacuum of table seats began";
const answersWith = (answer, ...evidence) => calls("answer_question", { answer, evidence });

/** A finished run, and a model that gives `replies` in turn to whatever it is asked from then on. */
async function finishedRun(replies, env = {}) {
  const asked = [];
  let isTriaged = false;
  const intercept = (request, response) =>
    isTriaged && !replyJson(response, completion(replies[asked.push(request) - 1] ?? replies.at(-1)));
  const model = await scriptedModel({ intercept });
  const AGENT_DATA_DIR = smallShop({ extraLines: [`${timeAt(-2000)} INFO ${VACUUM}`] });
  const { app } = await shopApp({ AGENT_ENTRYPOINT: "workflow", AGENT_DATA_DIR, ...model.env, ...env });
  const { run_id } = await app.runs.triage({ incident_id: "INC-001" });
  isTriaged = true;
  const kept = async () => (await app.runs.get(run_id)).questions;
  return { asked, kept, ask: (question = "Did a vacuum run?") => app.runs.ask(run_id, question, "ada") };
}

test("a question starts from the run, may read, keeps only observed evidence, and is kept for the next", async () => {
  const { ask, asked, kept } = await finishedRun([
    calls("search_service_logs", { service: "booking", query: "vacuum" }),
    answersWith("A vacuum ran.", VACUUM, "the disk is full"),
  ]);
  const followUp = await ask();
  expect(followUp).toMatchObject({
    answer: "A vacuum ran.",
    citations: [{ source: "logs/booking", text: expect.stringContaining(VACUUM) }],
    unverified: ["the disk is full"],
    asked_by: "ada",
    usage: { model_calls: 2 },
  });
  expect(asked[0].messages[1].content).toContain(FAULT);
  expect(offeredTools(asked[0]).filter((name) => !/^(get|list|search|summarize)_/.test(name))).toEqual([
    "answer_question",
  ]);

  const second = await ask("On which table?");
  expect(asked[2].messages[1].content).toContain("Asked before: Did a vacuum run? Answered: A vacuum ran.");
  expect(await kept()).toEqual([followUp, second]);
});

test.each([
  ["prose", says("It is the pool."), "expected object"],
  ["invented evidence", answersWith("Yes.", "the disk is full"), "none of it was observed"],
  ["an invented quotation", answersWith('It logged "the disk is full".', "E1"), "is not in the data"],
])("%s gets one retry that is told why, and no second", async (_fault, bad, why) => {
  const { ask, asked, kept } = await finishedRun([bad, says('{"answer":"No.","evidence":["E1"]}'), bad]);
  expect((await ask()).answer).toBe("No.");
  expect(asked[1].messages.at(-1).content).toContain(why);
  await expect(ask()).rejects.toThrow(/failed its check twice/);
  expect([asked.length, (await kept()).length]).toEqual([4, 1]);
});

test("questions count against the hourly cap, answered or not", async () => {
  const { ask } = await finishedRun([says("Hm.")], { AGENT_HOURLY_TOKEN_CAP: "200" });
  await expect(ask()).rejects.toThrow(/failed its check/);
  await expect(ask()).rejects.toThrow(/AGENT_HOURLY_TOKEN_CAP/);
});

test("a blank or long question and a run with no report are each refused with the way out", async () => {
  const { app } = await shopApp({ ...NO_MODEL, AGENT_ENTRYPOINT: "workflow" });
  const { run_id } = await app.runs.submit({ incident_id: "INC-001" });
  for (const question of [" \n", "x".repeat(2001)])
    await expect(app.runs.ask(run_id, question, "ada")).rejects.toThrow(/1 to 2000 characters/);
  await expect(app.runs.ask(run_id, "Why?", "ada")).rejects.toThrow(/is queued, and has no report/);
});
