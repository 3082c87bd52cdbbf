import fc from "fast-check";
import MarkdownIt from "markdown-it";
import { expect, test } from "vitest";
import { configure } from "../../src/configure.js";
import { mattermost } from "../../src/notify/mattermost.js";
import { teams } from "../../src/notify/teams.js";
import { AS, alert, alertmanagerBody, LEDGER_LOG, pagerDutyBody, runReaches, serveLedger } from "../server/setup.js";
import { ALERTMANAGER, startAlertmanager } from "../support/alertmanager.js";
import { replyJson, standIn } from "../support/loopback.js";
import { eventually, triage } from "../support/processes.js";
import { sampleRun } from "./sample-run.js";

const AGENT_PUBLIC_URL = "https://triage.example";

/** PagerDuty's REST API for an account's key, and its Events API, each of whose events opens a page. */
async function pagerDuty() {
  const api = { pages: [], lists: 0, losesReplies: 0 };
  api.open = (id, details) => api.pages.push({ id, first_trigger_log_entry: { channel: { details } }, notes: [] });
  api.notes = () => api.pages.map(({ notes }) => notes.map(({ content }) => content.split("\n")[0]));
  api.url = await standIn(({ method, url, headers, body }, response) => {
    if (url.pathname === "/v2/enqueue") {
      api.open(`Q${api.pages.length}`, JSON.parse(body).payload.custom_details);
      return replyJson(response, {}, 202);
    }
    if (headers.authorization !== "Token token=pd-key") return replyJson(response, {}, 401);
    if (url.pathname === "/users/me") return replyJson(response, {}, 400);
    if (url.pathname === "/users") return replyJson(response, { users: [{ email: "bot@example.com" }] });
    if (url.pathname === "/incidents") {
      api.lists++;
      return replyJson(response, { incidents: api.pages, more: false });
    }
    const { notes } = api.pages.find(({ id }) => url.pathname === `/incidents/${id}/notes`);
    if (method === "GET") return replyJson(response, { notes: notes.toReversed() });
    if (headers.from !== "bot@example.com") return replyJson(response, {}, 400);
    notes.push({ ...JSON.parse(body).note, created_at: `2026-03-04T10:0${notes.length}:00Z` });
    replyJson(response, {}, api.losesReplies-- > 0 ? 502 : 201);
  });
  api.env = {
    AGENT_PAGERDUTY_API_KEY: "pd-key",
    AGENT_PAGERDUTY_FROM: "bot@example.com",
    AGENT_PAGERDUTY_API_URL: api.url,
  };
  return api;
}

const LOCKED = expect.stringMatching(/ledger, .*lock/);

test("a PagerDuty incident gets the cause and a link once, though a reply is lost, and again when the fault changes", async () => {
  const api = await pagerDuty();
  api.open("Q0OTHER");
  api.open("Q1LEDGER");
  api.losesReplies = 1;
  const later = Array.from({ length: 50 }, (_, i) => `2026-03-04T13:${String(i + 10)}:00Z INFO served\n`).join("");
  const full = "2026-03-04T13:59:40Z ERROR write failed: No space left on device\n";
  const service = await serveLedger({ ...api.env, AGENT_PUBLIC_URL }, { "logs/ledger.log": LEDGER_LOG + later + full });
  const send = async (data) =>
    (
      await service.post(
        "/v1/alerts/pagerduty",
        pagerDutyBody("incident.triggered", { service: { summary: "ledger" }, ...data }),
      )
    ).json;

  const { incidents, runs } = await send({ priority: { summary: "P2" } });
  await expect.poll(api.notes).toEqual([[], [LOCKED]]);
  expect(api.pages[1].notes[0].content).toContain(`${AGENT_PUBLIC_URL}/runs/${runs[0]}`);
  const again = await service.post("/v1/runs", { incident_id: incidents[0] });
  await runReaches(service, again.json.run_id, "done");
  await eventually(() => api.lists >= 3);

  api.open("Q2LEDGER");
  await send({ id: "Q2LEDGER", title: "Writes fail", created_at: "2026-03-04T14:00:00Z" });
  const FULL = expect.stringContaining("disk");
  await expect.poll(api.notes).toEqual([[], [LOCKED, FULL], [FULL]]);
});

test.skipIf(!ALERTMANAGER)("an alert from Alertmanager finds the page that the same alert raises later", async () => {
  const api = await pagerDuty();
  const service = await serveLedger(api.env);
  const labels = (namespace) => ({ ...alert().labels, namespace, note: 'a "quoted" value' });
  // Neither of these is of our alert, though they hold all its labels between them.
  const others = [labels("shop-2"), { ...labels("shop"), service: "till" }].map((labels) => ({ labels }));
  api.open("QJSON", { firing: JSON.stringify(others) });
  await service.post("/v1/alerts/alertmanager", alertmanagerBody(alert({ labels: labels("shop") })));
  await eventually(() => api.lists > 0);

  const alertmanager = await startAlertmanager({
    route: { receiver: "pager", group_wait: "0s" },
    receivers: [{ name: "pager", pagerduty_configs: [{ routing_key: "k", url: `${api.url}/v2/enqueue` }] }],
  });
  const body = JSON.stringify([{ labels: labels("shop") }, { labels: labels("bank") }]);
  await fetch(`${alertmanager}/api/v2/alerts`, {
    method: "POST",
    headers: { "content-type": "application/json" },
    body,
  });
  await expect.poll(api.notes).toEqual([[], [LOCKED]]);
  expect(service.output.stderr).not.toContain("not delivered");

  await service.post(
    "/v1/alerts/alertmanager",
    alertmanagerBody(alert({ labels: labels("shop-2"), fingerprint: "2" })),
  );
  await expect.poll(api.notes).toEqual([[LOCKED], [LOCKED]]);
});

test("a label in another script, or with punctuation, tells two pages apart", async () => {
  const api = await pagerDuty();
  const service = await serveLedger(api.env);
  const labels = (team, route) => ({ ...alert().labels, team, route });
  const pages = [labels("订单", "/a/{id}"), labels("支付", "/b/{id}"), labels("支付", "/a/{id}")];
  for (const [at, labels] of pages.entries()) api.open(`Q${at}`, { firing: JSON.stringify([{ labels }]) });
  await service.post("/v1/alerts/alertmanager", alertmanagerBody(alert({ labels: pages[2] })));
  await expect.poll(api.notes).toEqual([[], [], [LOCKED]]);
});

async function chatRooms() {
  const heard = [];
  const url = await standIn(({ method, url, body }, response) => {
    heard.push({ method, path: url.pathname, body });
    if (url.pathname === "/chat/api/v4/system/ping") replyJson(response, { status: "OK" });
    else response.writeHead(method === "POST" ? 202 : 404).end();
  });
  const env = {
    AGENT_TEAMS_WEBHOOK_URL: `${url}/flow?sig=s3cr3t`,
    AGENT_MATTERMOST_WEBHOOK_URL: `${url}/chat/hooks/s3cr3t`,
  };
  return { heard, url, env };
}

test("Teams and Mattermost get the report, and then that it is over", async () => {
  const { heard, env } = await chatRooms();
  const service = await serveLedger({ ...env, AGENT_PUBLIC_URL });
  const { json } = await service.post("/v1/alerts/alertmanager", alertmanagerBody(alert()));
  await eventually(() => heard.length === 2);
  await service.post(`/v1/incidents/${json.incidents[0]}/resolve`, {}, AS.operator);
  await eventually(() => heard.length === 4);
  for (const room of ["/flow", "/chat/hooks/s3cr3t"]) {
    const [report, end] = heard.filter(({ path }) => path === room).map(({ body }) => body);
    expect(report).toMatch(
      new RegExp(`ledger.*deadlock detected.*Next steps.*${AGENT_PUBLIC_URL}/runs/${json.runs[0]}`),
    );
    expect(end).toContain("is resolved");
  }
});

test("doctor asks each destination, posts to none, and shows no secret", async () => {
  const [rooms, api] = [await chatRooms(), await pagerDuty()];
  async function doctor(env) {
    const { stdout } = await triage(["doctor", "--json"], {
      AGENT_MODEL_PROVIDER: "none",
      AGENT_DATA_DIR: ".",
      ...env,
    });
    expect(stdout).not.toMatch(/s3cr3t|pd-key/);
    const checks = JSON.parse(stdout).checks.filter(({ name }) => ["mattermost", "pagerduty", "teams"].includes(name));
    return checks.map(({ status, detail }) => (status === "ok" ? status : detail));
  }
  expect(await doctor({ ...rooms.env, ...api.env })).toEqual(["ok", "ok", "ok"]);
  const { AGENT_PAGERDUTY_FROM: _, ...withNoWriter } = api.env;
  const wrong = {
    AGENT_TEAMS_WEBHOOK_URL: `${rooms.url}/flow`,
    AGENT_MATTERMOST_WEBHOOK_URL: `${rooms.url}/hooks/s3cr3t`,
  };
  expect((await doctor({ ...wrong, ...withNoWriter })).join()).toMatch(/HTTP 404,.*need a user.*no sig=/);
  expect(await doctor({ ...api.env, AGENT_PAGERDUTY_API_KEY: "old" })).toEqual(["HTTP 401"]);
  expect(rooms.heard.filter(({ method, path }) => method !== "GET" || /flow|hooks/.test(path))).toEqual([]);
});

const sending = { secret: "https://chat.example", config: configure({}), queuedAt: Number.POSITIVE_INFINITY };

test("outside text makes no mention, link or picture in Mattermost, and a command stays as it is", () => {
  const pieces = [
    "@all",
    "`",
    "``",
    "\\",
    "<!channel>",
    "<",
    "|",
    ">",
    "[a](b)",
    "![a]",
    "(b)",
    "https://a.example",
    "&#64;all",
    "&commat;",
    "~town",
    " ",
    "\n",
    "a",
  ];
  const textOf = (...lines) =>
    mattermost.brief({ headline: lines[0], lines, link: { label: "", path: "" } }, sending).body.text;
  const markdown = new MarkdownIt({ html: true });
  const line = fc.array(fc.constantFrom(...pieces), { maxLength: 12 }).map((parts) => `x ${parts.join("")}`);
  const staysText = (first, second) => {
    const text = textOf(first, second);
    const tokens = markdown.parse(text, {}).flatMap((block) => block.children ?? []);
    expect(text).not.toContain("<");
    expect(tokens.filter(({ type }) => !["text", "code_inline", "softbreak"].includes(type))).toEqual([]);
    for (const { type, content } of tokens) if (type === "text") expect(content).not.toMatch(/[@~]\w|:\/\//);
  };
  fc.assert(fc.property(line, line, staysText), { seed: 3, numRuns: 500 });
  expect(textOf("Run `kubectl logs a_b | grep @x`")).toContain("`kubectl logs a_b | grep @x`");
});

test("the longest report fits both, with its next steps", () => {
  const long = Array(40).fill("支付失败 *".repeat(300));
  const run = sampleRun();
  run.report = { ...run.report, hypothesis: long[0], evidence: long, proposed_actions: ["Look.", ...long] };
  for (const [destination, limit] of [
    [teams, 20_000],
    [mattermost, 16_383],
  ]) {
    const body = JSON.stringify(destination.report(run, sending).body);
    expect(Buffer.byteLength(body)).toBeLessThan(limit);
    expect(body).toContain("1. Look.");
  }
});
