import { expect, test } from "vitest";
import { AS, runReaches, serveLedger, TOKENS } from "../server/setup.js";
import { answersObviously, asks, offeredTools, scriptedModel } from "../support/model.js";
import { eventually } from "../support/processes.js";
import { browserTest, expectToFit, isOnScreen, newPage, PHONE, shows } from "./browser.js";
import { formClient, TOKEN } from "./client.js";

test("the page shows who asked whom what, and an operator may ask there or through the API", async () => {
  const toolCalls = ["<b>A deadlock.</b>", "On entries."].map((answer) => [
    "answer_question",
    { answer, evidence: ["E1"] },
  ]);
  const model = await scriptedModel({
    toolCalls,
    replies: [asks(["logs", "Which <i>table</i>?"]), answersObviously()],
  });
  const service = await serveLedger({ ...TOKENS, ...model.env, AGENT_MODEL_PROVIDER: "openai-compatible" });
  const { json } = await service.post("/v1/runs", { incident_id: "INC-001", entrypoint: "coordinator" }, AS.operator);
  await runReaches(service, json.run_id, "done", AS.reader);
  const [page, route] = [`/runs/${json.run_id}`, `/v1/runs/${json.run_id}/questions`];
  const browser = formClient(service.url);
  await browser.signIn(TOKEN.operator);
  await browser.get(page);

  expect((await browser.post(page, { intent: "ask", question: "What broke?" })).status).toBe(303);
  expect((await service.post(route, { question: "Where?" }, AS.reader)).status).toBe(403);
  expect((await service.post(route, { question: "Where?" }, AS.operator)).json).toMatchObject({
    answer: "On entries.",
    asked_by: "on-call",
  });

  const { status, text } = await browser.post(page, { intent: "ask", question: "And why?" });
  expect(status).toBe(503);
  for (const shown of [
    "lead → logs",
    "Which &lt;i&gt;table&lt;/i&gt;?",
    "nothing to look at",
    "&lt;b&gt;A deadlock.&lt;/b&gt;",
    "On entries.",
    "Your question did not go through.",
    "And why?</textarea>",
  ])
    expect(text).toContain(shown);
});

test("with no model, the page and the API answer the usual questions", async () => {
  const service = await serveLedger({ AGENT_MODEL_PROVIDER: "none" });
  const { run_id } = (await service.post("/v1/runs", { incident_id: "INC-001" })).json;
  await runReaches(service, run_id, "done");
  const { json } = await service.post(`/v1/runs/${run_id}/questions`, { question: "Is it still happening?" });
  expect([json.answer, json.citations[0].source]).toEqual([expect.stringMatching(/^It cannot be told/), "logs/ledger"]);
  const client = formClient(service.url);
  expect((await client.get(`/runs/${run_id}`)).text).toContain("</textarea>");
  await client.post(`/runs/${run_id}`, { intent: "ask", question: "Why not ledger?" });
  expect((await client.get(`/runs/${run_id}`)).text).toContain("The diagnosis does blame ledger");
});

const COMMANDS = "kubectl get pods\n  kubectl logs ledger-0";
const ANSWER = `Run these:\n\`\`\`sh\n${COMMANDS}\n\`\`\`\nthen\npsql ledger\n${"It is stuck. ".repeat(80)}`;

/** A finished run, and a model that answers questions on it once `release` is called. */
async function askable() {
  const held = { asked: 0, release: null };
  const released = new Promise((release) => Object.assign(held, { release }));
  const model = await scriptedModel({
    toolCalls: Array(3).fill(["answer_question", { answer: ANSWER, evidence: ["E1"] }]),
    async intercept(request) {
      if (!offeredTools(request).includes("answer_question")) return;
      held.asked += 1;
      await released;
    },
  });
  const service = await serveLedger({ ...model.env, AGENT_MODEL_PROVIDER: "openai-compatible" });
  const { run_id } = (await service.post("/v1/runs", { incident_id: "INC-001" })).json;
  await runReaches(service, run_id, "done");
  const stored = async () => (await service.get(`/v1/runs/${run_id}`)).json.questions.length;
  return { service, held, stored, path: `/runs/${run_id}` };
}

browserTest("on a phone, Ask shows that it is working, and the answer lands on screen with its lines", async () => {
  const { service, held, stored, path } = await askable();
  const page = await newPage({ viewport: PHONE });
  await page.goto(service.url + path);
  await page.getByLabel("Question").fill("What now?");
  // While a page is being left, it can be read only by a script that is already in it.
  const shown = await page.locator("#ask button").evaluate((button) => {
    for (const _ of [1, 2]) button.click();
    return [button.className, button.form.querySelector("[role=status]").textContent];
  });
  expect(shown).toEqual(["working", "Working on it…"]);
  held.release();
  await page.waitForURL("**#answer-1");
  await expect.poll(() => isOnScreen(page, "#answer-1")).toBe(true);
  expect(await page.locator("#answer-1 code.block").innerText()).toBe(COMMANDS);
  expect(await page.locator("#answer-1").innerText()).toContain("then\npsql ledger\nIt is");
  expect([held.asked, await stored()]).toEqual([1, 1]);
  await shows(page, "#ask", "The page loads again");
  await expectToFit(page, "answer");
});

test("one form that is sent again, during its answer or after it, stores its question once", async () => {
  const { service, held, stored, path } = await askable();
  const client = formClient(service.url);
  await client.get(path);
  const ask = (seen) => client.post(path, { intent: "ask", question: "What now?", seen });
  const twins = [ask(0), ask(0)];
  await eventually(() => held.asked > 0);
  held.release();
  const replies = [...(await Promise.all(twins)), await ask(0)];
  expect(replies.map(({ to }) => new URL(to).hash)).toEqual(Array(3).fill("#answer-1"));
  expect([held.asked, await stored()]).toEqual([1, 1]);
  expect(new URL((await ask(1)).to).hash).toBe("#answer-2");
});
