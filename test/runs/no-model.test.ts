import { expect, onTestFinished, test } from "vitest";
import { triageGraph } from "../../graphs/index.js";
import { EvidenceReader } from "../../src/gather/reader.js";
import { createApp, loadConfig } from "../../src/index.js";
import { summarize } from "../../src/report/summary.js";
import { answerByRules } from "../../src/runs/usual-questions.js";
import { RunScope } from "../../src/runtime/typed-node.js";
import { unusedPort } from "../support/loopback.js";
import { scriptedModel } from "../support/model.js";
import { scratchFolder } from "../support/scratch.js";
import { FAULT, shopApp, smallShop, timeAt } from "../support/small-shop.js";

const closedUrl = async () => `http://127.0.0.1:${await unusedPort()}/v1`;

/** The default settings, but for the address, which must be one of the test's own. */
async function defaultApp(OPENAI_BASE_URL) {
  const config = { ...loadConfig({ AGENT_STATE_DIR: scratchFolder(), AGENT_DATA_DIR: smallShop() }), OPENAI_BASE_URL };
  const app = await createApp({ config, graph: triageGraph, logDestination: { write() {} } });
  onTestFinished(app.close);
  return app;
}

test("by default, with no model server, the rules answer, and one line says how to add a model", async () => {
  const { runs } = await defaultApp(await closedUrl());
  const run = await runs.triage({ incident_id: "INC-001" });
  expect(run).toMatchObject({ analyst: "rules", entrypoint: "workflow", degraded: false, fault: { name: "booking" } });
  expect(summarize(run).cautions).toMatchObject([
    { heading: expect.stringMatching(/start Ollama with qwen3/), lines: [] },
  ]);
  expect((await runs.ask(run.run_id, "Why not mailer?", "ada")).answer).toMatch(/^The diagnosis blames booking/);
});

test("by default, a server that is running is used", async () => {
  const { runs } = await defaultApp((await scriptedModel()).env.OPENAI_BASE_URL);
  const run = await runs.triage({ incident_id: "INC-001" });
  expect([run.analyst, run.degraded, summarize(run).cautions]).toEqual(["model", false, []]);
});

test("a model that was asked for and is down degrades the run, and leaves the usual questions answered", async () => {
  const { app } = await shopApp({ OPENAI_BASE_URL: await closedUrl(), AGENT_MAX_RETRIES: "0" });
  const { run_id, degraded_reason } = await app.runs.triage({ incident_id: "INC-001" });
  expect(degraded_reason).toBe("model_unavailable");
  expect((await app.runs.ask(run_id, "What changed?", "ada")).answer).toMatch(/this one is the rules analyst's\.$/);
  await expect(app.runs.ask(run_id, "Which table?", "ada")).rejects.toThrow(/was not answered/);
});

const lines = (from, to, step, text) =>
  Array.from({ length: (to - from) / step }, (_, index) => `${timeAt(from + index * step)} ${text}`);

/** `kiosk` fails with `booking` too, `mailer` fails by itself, `search` is well, and nothing is known of `sms`. */
async function triaged(extraLines = []) {
  const log = (...errors) => [...lines(-3600, 0, 10, "INFO served"), ...errors.flat()].sort().join("\n");
  const files = {
    "services.json": [
      { name: "tickets", depends_on: ["booking", "search"] },
      { name: "kiosk", depends_on: ["booking"] },
      ...["booking", "mailer", "search", "search-db", "sms"].map((name) => ({ name })),
    ],
    "changes.json": [
      { service: "search", at: timeAt(-3000), summary: "search 2.0", kind: "deploy" },
      { service: "booking", at: timeAt(-60), summary: "smaller pool, password=hunter2hunter2", kind: "config" },
    ],
    "logs/kiosk.log": log(lines(-45, 0, 5, "ERROR call to booking failed: HTTP 503")),
    "logs/mailer.log": log(lines(-300, 0, 5, "ERROR template is missing")),
    "logs/search.log": log(lines(-3600, 0, 300, "ERROR bad query")),
  };
  const { app } = await shopApp({ AGENT_MODEL_PROVIDER: "none", AGENT_DATA_DIR: smallShop({ files, extraLines }) });
  const { run_id } = await app.runs.triage({ incident_id: "INC-001" });
  return { app, run_id, ask: (question) => app.runs.ask(run_id, question, "ada") };
}
const cited = ({ citations }) => citations.map(({ text }) => text).join("\n");

test("what changed: every service's changes, the nearest first, redacted, with their records behind them", async () => {
  const { app, run_id, ask } = await triaged();
  const all = await ask("What changed?");
  expect(all.answer).toMatch(/^2 changes are recorded .* The nearest was to booking, 10 s before the trouble began/);
  expect(cited(all)).toMatch(/^booking changed .*\[REDACTED\]\nsearch changed/);
  expect((await app.runs.evidence(run_id, "q1")).sample.record).toMatchObject({ kind: "config" });
  expect((await ask("Was mailer deployed?")).answer).toMatch(/^No change is recorded to mailer/);
});

test("who else is hit: those behind the cause, apart from other trouble, good health and the unseen", async () => {
  const followUp = await (await triaged()).ask("Who else is affected?");
  expect(followUp.answer).toMatch(
    /report: kiosk\..*another reason: mailer\. No sign of new trouble: search\..*search-db and sms\.$/,
  );
  expect(cited(followUp)).toMatch(/^kiosk logged .*HTTP 503.*\nmailer logged/);
});

test("why not X: what counts for and against it, and never an all-clear for what was not seen", async () => {
  const { ask } = await triaged();
  const kiosk = await ask("Why not kiosk?");
  expect(kiosk.answer).toMatch(/rather than kiosk\..*did show trouble.*It depends on booking/);
  expect(cited(kiosk)).toContain(FAULT);
  expect((await ask("could it be search?")).answer).toContain("What was read of search shows no new error");
  expect((await ask("Is search-db to blame?")).answer).toMatch(
    /^[^\n]*No logs or metrics of search-db could be read[^\n]*$/,
  );
  expect((await ask("Why not booking?")).answer).toMatch(/^The diagnosis does blame booking/);
});

test("is it still happening: no yes or no, only of what was asked, and no verdict from a log that has ended", async () => {
  const now = Math.floor((Date.now() - Date.parse(timeAt(0))) / 1000);
  const { ask } = await triaged(lines(now - 300, now, 5, `ERROR ${FAULT}`));
  const going = await ask("Is it still happening?");
  expect(going.answer).toMatch(/^The symptoms of the incident are still there\. booking logged/);
  expect((await ask("Is it fixed?")).answer).toMatch(/^The symptoms of the incident are still there/);
  expect((await ask("Is booking still failing?")).answer).toMatch(/^The symptoms of booking are still there/);
  expect((await ask("Is search still down?")).answer).toMatch(/^It cannot be told how things stand with search/);
  expect(going.citations).toContainEqual(
    expect.objectContaining({ source: "logs/booking", time: timeAt(now - 5).replace(".000", "") }),
  );
  expect((await (await triaged()).ask("has it recovered?")).answer).toMatch(
    /^It cannot be told.*ends at 2026-05-11 13:59/,
  );
});

test("any other question gets the list, and a repeat that is under way is one question", async () => {
  const { app, run_id, ask } = await triaged();
  const advice = ["Should we stop search?", "Is it safe to restart booking?", "Should we undo the deploy?"];
  for (const question of ["How do I fix it?", "Why not DNS?", "Is the disk of booking full?", ...advice])
    expect(await ask(question)).toMatchObject({ answer: expect.stringContaining("“Who else is hit?”"), citations: [] });
  await Promise.all([ask("What changed?"), ask("What changed?")]);
  expect((await app.runs.get(run_id)).questions).toHaveLength(7);
});

test("an answer does not deny what the run found, and says when that was a model's word", async () => {
  const { app, run_id } = await triaged();
  const found = await app.runs.get(run_id);
  const change = { kind: "release", at: timeAt(-3000), summary: "search 2.0" };
  const run = {
    ...found,
    fault: { ...found.fault, change: null, by: "model" },
    overruled: { fault: null, confidence: "low" },
    other_faults: [{ ...found.fault, name: "search", service: "search", change }],
  };
  const reader = new EvidenceReader(app.sources, 60);
  const scope = new RunScope(
    () => {},
    async () => {},
  );
  const ask = async (question) =>
    (await answerByRules(reader, { run, origin: null, question }, { signal: new AbortController().signal, scope }))
      .answer;
  expect(await ask("What changed?")).toContain("ties a separate fault to the change to search at 13:10:00");
  expect(await ask("Who else is hit?")).toMatch(/on other evidence: search\. Not known/);
  expect(await ask("Why not kiosk?")).toMatch(/^The model's answer blames booking/);
});
