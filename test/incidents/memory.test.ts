import { describe, expect, it } from "vitest";
import { renderRun } from "../../src/cli/render/run.js";
import { DAY, SECOND, toTimestamp } from "../../src/domain/time.js";
import { slackMessage } from "../notify/sample-run.js";
import { allPages, heldModel, incident, openApp, STARTED } from "../runs/setup.js";
import { BACK_ENDS, storeFor } from "../store/back-ends.js";
import { eventually } from "../support/processes.js";
import { scratchFolder } from "../support/scratch.js";

const by = "on-call";
const NOTE = "Killed the nightly report job.";
const deadlock = (day) => `deadlock detected on table entries, process ${100 + day}`;
const thrown = (frame) => `TypeError: Cannot read properties of undefined (reading 'id')\n    at ${frame}`;

/** A data folder in which `ledger` logs the nth fault on the nth day, when INC-n opens. */
function daysOf(...faults) {
  const at = (day, seconds = 0) => toTimestamp(Date.parse(STARTED) + day * DAY + seconds * SECOND);
  const lines = faults.flatMap((fault, day) => [
    ...[-3000, -2000, -1000, -100].map((second) => `${at(day, second)} INFO served a request`),
    ...(fault ? [-30, -20, -10].map((second) => `${at(day, second)} ERROR ${fault}`) : []),
  ]);
  const incidents = faults.map((_, day) => incident(`INC-${day}`, { opened_at: at(day), runbook: null }));
  return { AGENT_DATA_DIR: scratchFolder({ "logs/ledger.log": `${lines.join("\n")}\n`, "incidents.json": incidents }) };
}

async function appOn(settings) {
  const app = await openApp(settings);
  const triage = (day) => app.runs.triage({ incident_id: `INC-${day}` });
  async function solve(day, said = { cause: "ledger", note: NOTE }) {
    await triage(day);
    return app.incidents.resolve(`INC-${day}`, { ...said, by });
  }
  const similarTo = async (day) => (await triage(day)).similar.map(({ incident_id }) => incident_id);
  return { ...app, triage, solve, similarTo };
}

describe.each(BACK_ENDS.filter(({ missing }) => !missing))("on $name", ({ settings }) => {
  it("recalls a resolved incident after retention has removed its run, and still counts it", async () => {
    const all = { ...(await settings()), ...daysOf(deadlock(0), deadlock(1)) };
    const app = await appOn(all);
    const { resolved_at } = await app.solve(0);
    const worker = await (await openApp({ ...all, AGENT_RETENTION_DAYS: "0.00001" })).startWorker();
    await eventually(async () => (await allPages(app.runs.list)).length === 0);
    await worker.drain();
    expect((await app.triage(1)).similar).toEqual([{ incident_id: "INC-0", cause: "ledger", note: NOTE, resolved_at }]);
    expect((await app.incidents.accuracy()).overall).toEqual({ right: 1, of: 1 });
  });

  it("lists three at most, the explained first, and only earlier ones", async () => {
    const app = await appOn({ ...(await settings()), ...daysOf(...[0, 1, 2, 3, 4].map(deadlock)) });
    await app.solve(0);
    for (const day of [1, 2, 3]) await app.solve(day, {});
    expect(await app.similarTo(4)).toEqual(["INC-0", "INC-3", "INC-2"]);
    expect(await app.similarTo(2)).toEqual(["INC-0", "INC-1"]);
    expect(await app.similarTo(0)).toEqual([]);
  });

  it("counts each confirmed incident once, under the confidence of its first triage", async () => {
    const app = await appOn({ ...(await settings()), ...daysOf(deadlock(0), deadlock(1), null, deadlock(3)) });
    const { confidence } = await app.triage(0);
    await app.solve(0);
    await app.solve(1);
    await app.incidents.resolve("INC-1", { cause: "postgres", by });
    await app.solve(2);
    await app.solve(3, { note: NOTE });
    const { byConfidence, overall, misses } = await app.incidents.accuracy();
    expect(byConfidence.filter(({ of }) => of > 0)).toEqual([
      { confidence, right: 1, of: 2 },
      { confidence: "low", right: 1, of: 1 },
    ]);
    expect([overall, misses]).toEqual([
      { right: 2, of: 3 },
      [{ id: "INC-1", suspect: "ledger", confidence, cause: "postgres", isRight: false }],
    ]);
  });
});

it.each([
  ["another mechanism", deadlock(0), "certificate has expired", []],
  ["the same mechanism in other words", deadlock(0), "Lock wait timeout exceeded", []],
  [
    "the same exception from other code",
    thrown("post (/app/ledger.js:88:3)"),
    thrown("audit (/app/audit.js:12:3)"),
    [],
  ],
  [
    "the same exception from code that moved",
    thrown("post (/app/ledger.js:88:3)"),
    thrown("post (/app/ledger.js:95:3)"),
    ["INC-0"],
  ],
  ["no fault, twice", null, null, []],
])("tells whether %s is the same fault", async (_, first, second, expected) => {
  const app = await appOn(daysOf(first, second));
  await app.solve(0);
  expect(await app.similarTo(1)).toEqual(expected);
});

it("tells recorded faults of one server apart, and knows the one that came back", async () => {
  const AGENT_STATE_DIR = scratchFolder();
  async function solveCase(name) {
    const { runs, incidents, close } = await openApp({
      AGENT_STATE_DIR,
      AGENT_DATA_DIR: `test/recordings/tickets/${name}`,
    });
    const { service, title, opened_at } = await incidents.get("INC-001");
    const { id } = await incidents.open({ service, title, opened_at });
    const { similar } = await runs.triage({ incident_id: id });
    await incidents.resolve(id, { note: name, by }).finally(close);
    return similar.map(({ note }) => note);
  }
  // The database is locked, then read-only; the cache freezes, and does so again beside another fault.
  for (const name of ["c05", "c13", "c03"]) expect(await solveCase(name)).toEqual([]);
  expect(await solveCase("c17")).toEqual(["c03"]);
});

it("triages past a damaged memory, and says so in the log", async () => {
  const all = { AGENT_STATE_DIR: scratchFolder(), ...daysOf(deadlock(0), deadlock(1)) };
  const app = await appOn(all);
  await app.solve(0);
  const store = await storeFor(all);
  await store.commit({
    put: (await store.list({ prefix: "review/", limit: 1 })).map(({ key }) => ({ key, value: "{" })),
  });
  for (const day of [1, 0]) expect(await app.triage(day)).toMatchObject({ status: "done", similar: [] });
  expect(JSON.stringify(app.logged)).toContain("The stored review");
});

it("shows the same words in the terminal and in Slack", async () => {
  const app = await appOn(daysOf(deadlock(0), deadlock(1)));
  const { resolved_at } = await app.solve(0, { cause: "postgres", note: "Told <!channel>." });
  const run = await app.triage(1);
  const said = `INC-0, resolved on ${resolved_at.slice(0, 10)}. The cause was postgres, not ledger. Note: Told `;
  expect(renderRun(run, null).replace(/\s+/g, " ")).toContain(`${said}<!channel>.`);
  expect(JSON.stringify(slackMessage(app.config, run))).toContain(`${said}&lt;!channel&gt;.`);
});

it("gives a model the note inside the fence, only when there is one, and refuses it as evidence", async () => {
  const shared = { AGENT_STATE_DIR: scratchFolder(), ...daysOf(deadlock(0), deadlock(1)) };
  const report = { severity: "SEV2", affected_services: ["ledger"], hypothesis: "A deadlock.", evidence: [NOTE] };
  const model = await heldModel(({ body, answer }) =>
    answer(
      JSON.stringify({
        ...report,
        incident_id: /INC-\d/.exec(body)[0],
        recommended_runbook: null,
        proposed_actions: [],
      }),
    ),
  );
  const app = await appOn({ ...shared, ...model.settings });
  await app.solve(0);
  const briefs = () => model.calls.splice(0).map(({ body }) => JSON.parse(body).messages[1].content);
  expect(briefs().join()).not.toContain("Past incidents");
  const run = await app.triage(1);
  expect(briefs()[0]).toMatch(
    /<data>.*Past incidents like this \(advice.*\n- [\d-]+: the cause was ledger. Killed the.*<\/data>/s,
  );
  expect([run.degraded_reason, run.similar.length]).toEqual(["ungrounded", 1]);
});

it("recalls an outage once, by the incident whose note says most, and shows that note as it now stands", async () => {
  const app = await appOn(daysOf(deadlock(0), deadlock(1), deadlock(2)));
  const others = [];
  for (const note of ["See INC-0.", undefined, undefined]) {
    const { id } = await app.incidents.open({ service: "ledger", title: "Errors", opened_at: STARTED });
    await app.runs.triage({ incident_id: id });
    others.push([id, note]);
  }
  await app.solve(0, { note: "Rolled back to 1.4, which mended it." });
  for (const [id, note] of others) await app.incidents.resolve(id, { cause: "ledger", note, by });
  await app.solve(1, { cause: "ledger" });
  const { run_id, similar } = await app.triage(2);
  expect(similar.map(({ incident_id }) => incident_id)).toEqual(["INC-0", "INC-1"]);

  await app.incidents.correct("INC-0", { note: "Do NOT roll back.", by });
  await app.incidents.reopen("INC-1", { by });
  expect((await app.runs.get(run_id)).similar).toMatchObject([{ note: "Do NOT roll back." }]);
  for (const id of ["INC-0", "INC-2"]) {
    expect((await app.incidents.postMortem(id)).match(/Do NOT roll back|Rolled back/g)).toEqual(["Do NOT roll back"]);
  }
});
