import { readFileSync } from "node:fs";
import { join } from "node:path";
import MarkdownIt from "markdown-it";
import { describe, expect, it } from "vitest";
import { triageGraph } from "../../graphs/triage.js";
import { alert, allPages, FAULT, ledgerFolder, openApp, resolved, STARTED, YES } from "../runs/setup.js";
import { BACK_ENDS, storeFor } from "../store/back-ends.js";
import { eventually } from "../support/processes.js";
import { scratchFolder } from "../support/scratch.js";

const by = "on-call";
const PROPOSING = { AGENT_ENTRYPOINT: "coordinator" };
const FIRING = alert(
  { service: "ledger" },
  { annotations: { runbook_url: "https://wiki.example/stuck-transactions" } },
);

const events = async ({ runs }) => (await allPages(runs.audit)).map(({ event }) => event).reverse();

describe.each(BACK_ENDS.filter(({ missing }) => !missing))("on $name", ({ settings }) => {
  async function onLedger(more = {}, graph = undefined) {
    const site = ledgerFolder();
    const all = { ...(await settings()), ...site.settings, ...PROPOSING, ...more };
    return { ...site, ...(await openApp(all, graph)), all };
  }

  it("resolves an incident of the data folder once, withdraws its proposal, and writes nothing to the folder", async () => {
    const app = await onLedger();
    const written = () => readFileSync(join(app.folder, "incidents.json"), "utf8");
    const before = written();
    const { run_id } = await app.runs.triage({ incident_id: "INC-7" });
    const said = { cause: "Ledger DB", note: "Set password=hunter22 again.", by };
    const replies = await Promise.all([1, 2, 3].map(() => app.incidents.resolve("INC-7", said)));
    expect(replies).toEqual(Array(3).fill(await (await openApp(app.all)).incidents.get("INC-7")));
    expect(replies[0].status).toBe("resolved");

    await expect(app.runs.decide(run_id, YES)).rejects.toThrow(/withdrawn, because INC-7 is resolved/);
    expect(await app.runs.finish(run_id)).toMatchObject({ status: "done", action: { status: "expired" } });
    expect([await events(app), app.restarts(), written()]).toEqual([["proposed", "resolved", "expired"], [], before]);
    const entry = (await allPages(app.runs.audit)).find(({ event }) => event === "resolved");
    expect(entry).toMatchObject({ actor: by, run_id, detail: "Cause: ledger-db. Set password=[REDACTED] again." });
  });

  it.each([
    ["resolves its last alert", {}, ({ incidents }) => incidents.ingest([resolved(FIRING)])],
    ["falls silent", { AGENT_ALERT_STALE_HOURS: "0.0001" }, () => {}],
  ])("withdraws the proposal when the sender %s", async (_, more, end) => {
    const app = await onLedger(more);
    const { runs, incidents } = await app.incidents.ingest([FIRING]);
    expect((await app.runs.triage({ incident_id: incidents[0] })).status).toBe("awaiting_approval");
    await app.startWorker();
    await end(app);
    expect((await app.reaches(runs[0], "done")).action.result).toMatch(/withdrawn/);
  });

  it("withdraws a proposal whose incident was resolved just before the run began to wait", async () => {
    const resolvingAfterProposal = (deps) => {
      async function propose(...given) {
        const action = await deps.actions.propose(...given);
        await app.incidents.resolve("INC-7", { by });
        return action;
      }
      return triageGraph({ ...deps, actions: { ...deps.actions, propose } });
    };
    const app = await onLedger({}, resolvingAfterProposal);
    const run = await app.runs.triage({ incident_id: "INC-7" });
    expect([run.status, run.action.status]).toEqual(["done", "expired"]);
  });

  it("records the cause after the sender's resolve, keeps what is left out, and takes back what is null", async () => {
    const app = await onLedger();
    const { id } = await app.incidents.openFromAlerts([FIRING]);
    await app.incidents.ingest([resolved(FIRING)]);
    const after = async (said) => {
      expect((await app.incidents.resolve(id, { ...said, by })).resolved_at).toBe("2026-03-04T10:30:00Z");
      return (await app.incidents.history(id)).conclusion;
    };
    expect(await after({})).toBeNull();
    expect(await after({ cause: "ledger" })).toMatchObject({ cause: "ledger", note: null, by });
    expect(await after({ note: "One\nTwo" })).toMatchObject({ cause: "ledger", note: "One\nTwo" });
    expect(await after({ cause: null })).toMatchObject({ cause: null, note: "One\nTwo" });
    const entries = await allPages(app.runs.audit);
    expect(entries).toMatchObject(Array(3).fill({ event: "amended", run_id: expect.stringMatching(/^run-\w{16}$/) }));
  });

  it("is not reopened by the repeats of an alert that still fires", async () => {
    const { incidents } = await onLedger();
    await incidents.ingest([FIRING]);
    await incidents.resolve("INC-1000", { by });
    expect(await incidents.ingest([FIRING])).toEqual({ incidents: ["INC-1000"], runs: [] });
    expect(await incidents.history("INC-1000")).toMatchObject({
      incident: { status: "resolved" },
      alerts: { firing: 1 },
    });
  });

  it("lists an incident's alerts, the firing and the severe first, and keeps those that fired again", async () => {
    const { incidents } = await onLedger();
    const of = (n, severity) => alert({ service: "cart", n, severity, api_key: "hunter22" });
    const [low, high, over, again] = [
      of("low", "info"),
      of("high", "critical"),
      of("over", "critical"),
      of("again", "warning"),
    ];
    const later = "2026-03-04T11:00:00Z";
    for (const body of [[low, high, over, again], [resolved(over)], [{ ...again, starts_at: later }, low]]) {
      await incidents.ingest(body);
    }
    const listed = await allPages((query) => incidents.alerts("INC-1000", query), { limit: 2 });
    expect(listed.map(({ labels, status, starts_at, ends_at }) => [labels.n, status, starts_at, ends_at])).toEqual([
      ["high", "firing", STARTED, null],
      ["again", "firing", later, null],
      ["low", "firing", STARTED, null],
      ["over", "resolved", STARTED, "2026-03-04T10:30:00Z"],
      ["again", "resolved", STARTED, later],
    ]);
    expect(JSON.stringify(listed)).not.toContain("hunter22");
    expect((await incidents.history("INC-1000")).alerts).toMatchObject({ firing: 3, ended: 2 });
    expect(await incidents.alerts("INC-7", { limit: 5 })).toEqual({ firing: 0, items: [], next: null });
    await expect(incidents.alerts("INC-1000", { limit: 5, cursor: "x" })).rejects.toThrow(/^cursor:/);
  });

  it("lets retention remove ended alerts and runs, and keeps the evidence and decisions in the post-mortem", async () => {
    const app = await onLedger();
    const { runs, incidents } = await app.incidents.ingest([FIRING]);
    await app.runs.triage({ incident_id: incidents[0] });
    await app.runs.decideAndFinish(runs[0], YES);
    await app.incidents.ingest([resolved(FIRING)]);
    await (await openApp({ ...app.all, AGENT_RETENTION_DAYS: "0.00001" })).startWorker();
    await eventually(async () => {
      const now = await app.incidents.history(incidents[0]);
      return now.runs.items.length + now.alerts.items.length === 0;
    });
    expect(await app.incidents.postMortem(incidents[0])).toMatch(
      /suspected ledger.*## Evidence.*deadlock.*on-call approved restart on ledger/s,
    );
  });

  it("finds the audit entries that an older release filed only by run", async () => {
    const app = await onLedger();
    await app.runs.triage({ incident_id: "INC-7" });
    const store = await storeFor(app.all);
    await store.commit({
      delete: (await store.list({ prefix: "audit-by-incident/", limit: 9 })).map(({ key }) => key),
    });
    await app.incidents.resolve("INC-7", { by });
    const { audit } = await app.incidents.history("INC-7");
    expect(audit.map(({ event }) => event)).toEqual(["expired", "resolved", "proposed"]);
  });
});

it.each([
  ["INC-404", {}, /No incident found/],
  ["INC-7", { cause: "?!" }, /^cause: must be a service's name/],
  ["INC-7", { cause: "x".repeat(257) }, /^cause: must be at most 256/],
  ["INC-7", { note: "x".repeat(2001) }, /^note: must be at most 2000/],
  ["INC-7", { by: " " }, /^by:/],
])("refuses to resolve %s with bad input, and changes nothing (%#)", async (id, said, why) => {
  const app = await openApp(ledgerFolder().settings);
  await expect(app.incidents.resolve(id, { by, ...said })).rejects.toThrow(why);
  expect([(await app.incidents.get("INC-7")).status, await events(app)]).toEqual(["open", []]);
});

it("takes the sender's resolve although the incident's run cannot be read", async () => {
  const settings = { AGENT_STATE_DIR: scratchFolder() };
  const { incidents, logged } = await openApp(settings);
  const { runs } = await incidents.ingest([FIRING]);
  await (await storeFor(settings)).commit({ put: [{ key: `run/${runs[0]}`, value: "{" }] });
  await incidents.ingest([resolved(FIRING)]);
  expect((await incidents.get("INC-1000")).status).toBe("resolved");
  expect(JSON.stringify(logged)).toContain("The stored run");
});

describe("the post-mortem", () => {
  it("tells the incident in order, with its cause, evidence and decisions", async () => {
    const { incidents, runs } = await openApp({ ...ledgerFolder().settings, ...PROPOSING });
    const { id } = await incidents.openFromAlerts([FIRING]);
    await runs.decideAndFinish((await runs.triage({ incident_id: id })).run_id, YES);
    await incidents.resolve(id, { cause: "ledger", note: "Killed the job.", by });
    const [, cause, timeline, evidence, decisions] = (await incidents.postMortem(id)).split(
      /^## (?:Cause|Timeline|Evidence|Decisions)/m,
    );
    expect(cause).toMatch(/The cause was \*\*ledger\*\*.*> Killed the job.*and was right/s);
    expect(timeline).toMatch(
      /09:59:40 .*deadlock.*HighErrorRate fired.*opened.*named ledger.*approved.*succeeded.*resolved the/s,
    );
    expect(evidence).toContain(FAULT);
    expect(decisions).toContain(`on-call approved restart on ledger. ${YES.reason}`);
  });

  it("gives times as people read them", async () => {
    const files = { "logs/ledger.log": "2020-01-01T00:00:00Z INFO started\n" };
    const { incidents, runs } = await openApp(ledgerFolder({ files }).settings);
    const { id } = await incidents.openFromAlerts([FIRING]);
    await runs.triage({ incident_id: id });
    const draft = await incidents.postMortem(id);
    expect(draft).toContain("the log covers 2020-01-01 00:00:00 UTC");
    expect(draft).not.toMatch(/\dT\d/);
  });

  it("keeps outside text as text", async () => {
    const links = "https://evil.example/a_b url:http://a.example/~b,https://例.jp `www.c.example` to:@all @team";
    const markup = `<img src=x> [a](b) ![c](d) *e* _f_ \`g\` | h ~~i~~ &amp; ${links} snake_case`;
    const { incidents } = await openApp();
    const { id } = await incidents.openFromAlerts([
      alert({ service: "cart", alertname: markup }, { annotations: { summary: markup, description: `# ${markup}` } }),
    ]);
    await incidents.resolve(id, { note: `- ${markup}\n1. one\n===\n> two`, by: markup });
    const page = new MarkdownIt({ html: true, linkify: true }).render(await incidents.postMortem(id));
    const asText = page
      .replace(/<\/?code>/g, "")
      .replaceAll("&lt;", "<")
      .replaceAll("&gt;", ">")
      .replaceAll("&amp;", "&");
    expect(asText.split(markup).length - 1).toBe(5);
    expect(page).not.toMatch(/<(?:a|img|ol|s)\b|<h1>.*<h1>|<blockquote>.*<blockquote>/s);
    expect(page).toContain("<code>@team</code>");
  });
});
