import fc from "fast-check";
import { expect, test } from "vitest";
import { apiTokens } from "../../src/config/values.js";
import { asPage } from "../../src/server/console/paths.js";
import { checkPass, issuePass, LIFETIMES_MS } from "../../src/server/console/session.js";
import { AS, proposal, runReaches, serveLedger, TOKENS, UNKNOWN_RUN, YES } from "../server/setup.js";
import { startService } from "../support/processes.js";
import { formClient, TOKEN } from "./client.js";

const approval = ({ action }, fields = {}) => ({ intent: "approve", action_id: action.id, reason: "Go.", ...fields });

test("no page gives data to a stranger or a sender, and a reader's bearer header opens each", async () => {
  const service = await serveLedger(TOKENS);
  const { run_id } = await proposal(service, "INC-001", AS.operator);
  for (const path of ["/", "/runs", `/runs/${run_id}`, "/incidents", "/audit", "/runbooks/stuck-transactions"]) {
    const [stranger, sender, reader] = await Promise.all([{}, AS.sender, AS.reader].map((as) => service.get(path, as)));
    expect([path, stranger.status, sender.status, reader.status]).toEqual([path, 401, 403, 200]);
    expect(stranger.text).toContain('name="token"');
    expect(stranger.text + sender.text).not.toMatch(/ledger|Restart it/i);
    expect(reader.text).toMatch(/ledger|Restart it/i);
    for (const { headers } of [stranger, reader]) {
      expect(headers.get("content-security-policy")).toMatch(
        /^default-src 'none';(?!.*unsafe).*frame-ancestors 'none'/,
      );
      expect(headers.get("cache-control")).toBe("no-store");
    }
  }
  expect((await service.get(`/runs/${UNKNOWN_RUN}`)).status).toBe(401);
});

test("a wrong token and a sender's are refused with the cause, and a reader cannot act", async () => {
  const service = await serveLedger(TOKENS);
  const run = await proposal(service, "INC-001", AS.operator);
  const client = formClient(service.url);
  expect(await client.signIn("guess")).toMatchObject({ status: 401, text: expect.stringContaining("not known") });
  expect(await client.signIn(TOKEN.sender)).toMatchObject({
    status: 403,
    text: expect.stringContaining("cannot read"),
  });
  expect(client.cookies.has("triage_session")).toBe(false);

  await client.signIn(` ${TOKEN.reader}\n`);
  const { text } = await client.get(`/runs/${run.run_id}`);
  expect(text).toContain("Only an operator can decide");
  expect(text).not.toContain('value="approve"');
  for (const [path, fields] of [
    [`/runs/${run.run_id}`, approval(run)],
    [`/runs/${run.run_id}`, { intent: "cancel" }],
    ["/runs", { incident_id: "INC-002" }],
    ["/incidents", { service: "ledger", title: "Slow" }],
  ]) {
    expect(await client.post(path, fields)).toMatchObject({
      status: 403,
      text: expect.stringContaining("role operator"),
    });
  }
  expect((await service.get("/v1/runs", AS.reader)).json.runs).toMatchObject([{ status: "awaiting_approval" }]);
});

test("a session holds in another process, follows its token's role, and ends with its token", async () => {
  const first = await serveLedger(TOKENS);
  const client = formClient(first.url);
  const [cookie] = (await client.signIn(TOKEN.operator)).headers.getSetCookie();
  expect(cookie).toMatch(/^triage_session=[^;]+; Max-Age=43200; Path=\/; HttpOnly; SameSite=Lax$/);
  expect(cookie).not.toContain(TOKEN.operator);
  expect((await client.get("/v1/runs")).status).toBe(401);

  async function statusesUnder(AGENT_API_TOKENS) {
    const other = formClient((await startService({ ...first.settings, AGENT_API_TOKENS })).url, client.cookies);
    const read = await other.get("/");
    return [read.status, (await other.post("/runs", { incident_id: "INC-001", csrf: client.key() })).status];
  }
  expect(await statusesUnder(TOKENS.AGENT_API_TOKENS)).toEqual([200, 303]);
  expect(await statusesUnder(`on-call:reader:${TOKEN.operator}`)).toEqual([200, 403]);
  expect(await statusesUnder("on-call:operator:rotated")).toEqual([401, 401]);
});

test("behind https the cookies are Secure and bound to the host", async () => {
  const service = await serveLedger({ ...TOKENS, AGENT_PUBLIC_URL: "https://triage.example" });
  const client = formClient(service.url);
  expect((await client.signIn(TOKEN.reader)).headers.get("set-cookie")).toMatch(/^__Host-triage_session=.*; Secure/);
  expect((await client.get("/")).status).toBe(200);
});

test("a session expires, and no change to it is accepted", () => {
  const tokens = apiTokens(TOKENS.AGENT_API_TOKENS);
  const session = issuePass("session", tokens[1], 0);
  expect(checkPass("session", session, tokens, LIFETIMES_MS.session - 1).holder).toBe(tokens[1]);
  expect(checkPass("session", session, tokens, LIFETIMES_MS.session)).toBeUndefined();
  expect(checkPass("session", issuePass("known", tokens[1], 0), tokens, 0)).toBeUndefined();
  const changes = fc.property(fc.nat(session.length), fc.nat(2), fc.string({ maxLength: 2 }), (at, cut, text) => {
    const changed = session.slice(0, at) + text + session.slice(at + cut);
    return changed === session || checkPass("session", changed, tokens, 0) === undefined;
  });
  fc.assert(changes, { seed: 5, numRuns: 1000 });
});

test("a sign-in leads on only to a page of the console", async () => {
  const service = await serveLedger(TOKENS);
  const client = formClient(service.url);
  expect((await client.signIn(TOKEN.reader, "/incidents?status=open")).to).toBe(`${service.url}/incidents?status=open`);
  for (const next of [
    "//elsewhere.example",
    "https://elsewhere.example",
    "/\\elsewhere.example",
    "/\r\nA: b",
    "/v1/runs",
  ]) {
    expect((await client.signIn(TOKEN.reader, next)).to).toBe(`${service.url}/`);
  }
  const piece = fc.constantFrom("/", "\\", "runs", "audit", "..", "?", "#", "@", ":", "%2f", "\n", "\t", "a");
  const staysInside = fc.property(fc.string({ unit: piece, maxLength: 6 }), (rest) => {
    const page = asPage(`/${rest}`);
    return !page || new URL(`.${page}`, "https://ops.example/triage/").href.startsWith("https://ops.example/triage/");
  });
  fc.assert(staysInside, { seed: 5, numRuns: 2000 });
});

test.each([
  ["with tokens", TOKENS, AS.reader],
  ["without tokens", {}, {}],
])("%s, every form needs this browser's key and our origin", async (_, env, reader) => {
  const service = await serveLedger(env);
  const run = await proposal(service, "INC-001", AS.operator);
  const [client, other] = [formClient(service.url), formClient(service.url)];
  for (const browser of [client, other]) {
    if (env.AGENT_API_TOKENS) await browser.signIn(TOKEN.operator);
    await browser.get("/incidents/new");
  }
  for (const [path, fields] of [
    [`/runs/${run.run_id}`, approval(run)],
    [`/runs/${run.run_id}`, { intent: "cancel" }],
    ["/runs", { incident_id: "INC-002" }],
    ["/incidents", { service: "ledger", title: "Slow" }],
    ...(env.AGENT_API_TOKENS ? [["/sign-out", {}]] : [["/sign-in", { token: TOKEN.reader }]]),
  ]) {
    const replies = [
      await client.post(path, { ...fields, csrf: "" }),
      await client.post(path, { ...fields, csrf: other.key() }),
      await client.post(path, fields, { origin: "https://elsewhere.example" }),
    ];
    expect([path, ...replies.map(({ status }) => status)]).toEqual([path, 403, 403, 403]);
  }
  expect((await service.get("/v1/runs", reader)).json.runs).toMatchObject([{ status: "awaiting_approval" }]);

  expect((await client.post(`/runs/${run.run_id}`, approval(run))).to).toBe(`${service.url}/runs/${run.run_id}#action`);
  const { action } = await runReaches(service, run.run_id, "done", reader);
  expect(action.decision.by).toBe(env.AGENT_API_TOKENS ? "on-call" : "local");
});

test("a refused decision shows its cause, and what was typed", async () => {
  const refusalOf = async (service, run, fields) => {
    const client = formClient(service.url);
    await client.get("/incidents/new");
    const { status, text } = await client.post(`/runs/${run.run_id}`, approval(run, fields));
    return `${status} ${/role="alert">(.*?)<\/(div|section)>/s.exec(text)[1]}`;
  };
  const service = await serveLedger();
  const run = await proposal(service);
  expect(await refusalOf(service, run, { reason: " \r\n" })).toMatch(/^400 .*reason: must not be blank/s);
  expect(await refusalOf(service, run, { reason: "x".repeat(2001) })).toMatch(
    /^400 .*reason: must be at most 2000 characters, and has 2001.*x{2001}/s,
  );
  expect(await refusalOf(service, run, { action_id: "act-other" })).toMatch(/^409 .*not &quot;act-other/s);
  expect(await refusalOf(service, { ...run, run_id: UNKNOWN_RUN })).toMatch(/^404 .*No run found/s);
  await service.post(`/v1/runs/${run.run_id}/decision`, { ...YES, approve: false });
  expect(await refusalOf(service, run)).toMatch(
    /^409 .*already decided: local rejected it at [\d-]+ [\d:]+ UTC.*You wrote: Go\./s,
  );

  const stopped = await serveLedger({ AGENT_WRITES_DISABLED: "true" });
  const held = await proposal(stopped);
  expect((await stopped.get(`/runs/${held.run_id}`)).text).toContain("Actions are switched off");
  expect(await refusalOf(stopped, held)).toMatch(/^409 .*AGENT_WRITES_DISABLED/s);

  const hasty = await serveLedger({ AGENT_APPROVAL_TIMEOUT_S: "0.1" });
  const { json } = await hasty.post("/v1/runs", { incident_id: "INC-001", entrypoint: "coordinator" });
  expect(await refusalOf(hasty, await runReaches(hasty, json.run_id, "done"))).toMatch(/^409 .*proposal expired/s);
  expect([service, stopped, hasty].flatMap(({ restarts }) => restarts)).toEqual([]);
});

test("a wrong address or form gets a page that names the cause", async () => {
  const client = formClient((await serveLedger()).url);
  await client.get("/incidents/new");
  for (const [reply, status, cause] of [
    [await client.get("/runs/nonsense"), 404, "No run found"],
    [await client.get("/runbooks/constructor"), 404, "No runbook found"],
    [await client.get("/runs?cursor=nonsense"), 400, "cursor"],
    [await client.get("/incidents?status=gone"), 400, "status: must be one of open, "],
    [await client.get("/audit?utm_source=chat"), 200, "Nothing has been proposed"],
    [await client.post("/runs", { incident_id: "INC-999" }), 404, "No incident found"],
    [await client.post("/incidents", { service: "!!", title: "Slow" }), 400, "service: must hold a letter"],
    [await client.post("/runs", { ...Array(50).fill("x") }), 400, "more than 20 fields"],
  ]) {
    expect([reply.status, reply.headers.get("content-type"), reply.text]).toEqual([
      status,
      expect.stringContaining("text/html"),
      expect.stringContaining(cause),
    ]);
  }
});
