import { createHmac } from "node:crypto";
import fc from "fast-check";
import { expect, test } from "vitest";
import { Refusal } from "../../src/domain/errors.js";
import { parseGitHubPayload } from "../../src/server/webhooks/github.js";
import { parseArgoCdPayload, parseFluxPayload } from "../../src/server/webhooks/gitops.js";
import { mergeReports } from "../../src/sources/changes.js";
import { triage } from "../support/processes.js";
import { argoCdBody, at, fluxBody, gitHubBody, sha, synced } from "./change-senders.js";
import { AS, alert, alertmanagerBody, runReaches, serveLedger, TOKENS } from "./setup.js";

const SECRETS = { AGENT_GITHUB_WEBHOOK_SECRET: "It's a Secret to Everybody", AGENT_FLUX_WEBHOOK_SECRET: "f-1c9a" };
const sign = (secret, text) => `sha256=${createHmac("sha256", secret).update(text).digest("hex")}`;

async function site(env = {}) {
  const service = await serveLedger(env);
  const send = async (sender, body) => (await service.post(`/v1/changes/${sender}`, body)).json.changes;
  async function runOn(labels) {
    const firing = alert({ labels: { ...alert().labels, ...labels }, fingerprint: JSON.stringify(labels) });
    const { json } = await service.post("/v1/alerts/alertmanager", alertmanagerBody(firing));
    const run = await runReaches(service, json.runs[0], "done");
    return { ...run, changes: run.report.evidence.filter((line) => line.includes("was changed")) };
  }
  const list = async () =>
    (await triage(["tool", "list_changes", `{"service":"ledger","at":"${at("10:00:00")}"}`], service.settings)).json()
      .changes;
  const doctor = async () =>
    (await triage(["doctor", "--json"], service.settings))
      .json()
      .checks.filter(({ name }) => /^changes from/.test(name));
  return { ...service, send, runOn, list, doctor };
}

test("a wrong signature or shape is refused and stores nothing, and doctor tells who has been heard", async () => {
  const { post, list, doctor, output } = await site({ ...SECRETS, ...TOKENS });
  const [github, flux] = [gitHubBody(), fluxBody({ message: "Deployment/shop/till configured" })].map((body) =>
    JSON.stringify(body, null, 1),
  );
  const byGitHub = (text) => ({ "x-hub-signature-256": sign(SECRETS.AGENT_GITHUB_WEBHOOK_SECRET, text) });
  // This is the example in GitHub's manual: the signature holds, and only then is the body found to be no JSON.
  const example = { "x-hub-signature-256": "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17" };
  for (const [sender, body, headers, status, cause] of [
    ["github", github, {}, 401, "X-Hub-Signature-256 is missing"],
    ["github", `${github} `, byGitHub(github), 401, "does not match"],
    ["github", "Hello, World!", example, 400, "cannot be read as JSON"],
    ["github", "a=b", { ...byGitHub("a=b"), "content-type": "application/x-www-form-urlencoded" }, 415, "json"],
    ["github", gitHubBody({ sha: "main" }), AS.sender, 400, "deployment.sha"],
    ["flux", flux, { "x-signature": sign("another", flux) }, 401, "X-Signature does not match"],
    ["flux", fluxBody({ timestamp: "soon" }), AS.sender, 400, "timestamp"],
    ["argocd", argoCdBody(), {}, 401, "token"],
    ["argocd", argoCdBody(), AS.reader, 403, "sender"],
    ["argocd", { app: {} }, AS.sender, 400, "operationState"],
  ]) {
    const reply = await post(`/v1/changes/${sender}`, body, headers);
    expect([reply.status, reply.json.error]).toEqual([status, expect.stringContaining(cause)]);
  }
  expect(output.stderr).toMatch(/changes\/flux.*A webhook was refused/);
  expect(await list()).toEqual([]);
  expect((await doctor()).map(({ name, status }) => `${name}: ${status}`)).toEqual([
    "changes from GitHub: warning",
    "changes from Flux: warning",
  ]);

  const ping = await post("/v1/changes/github", "{}", { ...byGitHub("{}"), "x-github-event": "ping" });
  expect([ping.status, ping.json]).toEqual([202, { changes: [] }]);
  expect((await post("/v1/changes/flux", flux, { "x-signature": sign("f-1c9a", flux) })).status).toBe(202);
  await post("/v1/changes/argocd", argoCdBody(), AS.sender);
  expect(await doctor()).toMatchObject([
    { status: "ok", detail: expect.stringContaining("none has told of a change") },
    { status: "ok", detail: expect.stringContaining("changed ledger") },
    { status: "warning", detail: expect.stringContaining("till, which no source knows") },
  ]);
});

test("one rollout from two senders, each sent twice, is one change with its commit, author and difference", async () => {
  const { send, runOn, list, get } = await site();
  await send("argocd", argoCdBody({ time: "05:00:00", result: { revision: sha("9") } }));
  for (const _twice of [1, 2]) {
    await send("github", gitHubBody({ state: "in_progress", time: "09:57:05" }));
    await send("argocd", argoCdBody());
    await send("argocd", argoCdBody({ result: { resources: [synced("Deployment", "shop/ledger", "is healthy")] } }));
    await send("github", gitHubBody());
  }
  expect(await list()).toMatchObject([{ at: at("09:58:00"), sender: "Argo CD, GitHub", namespace: "shop" }]);
  const run = await runOn({ namespace: "shop" });
  expect(run.fault.change).toMatchObject({ kind: "release", at: at("09:58:00") });
  expect(run.changes).toEqual([
    "ledger was changed (deploy) at 09:58:00 UTC: Argo CD configured Deployment shop/ledger: Batch the entries; GitHub deployment of main to production — commit ab3fab3, by Bo Lind, https://github.example/acme/Ledger/compare/9b3f9b3f9b3f...ab3fab3fab3f",
  ]);
  const cited = run.report.evidence.indexOf(run.changes[0]) + 1;
  expect((await get(`/runs/${run.run_id}/evidence/${cited}`)).text).toContain(
    'href="https://github.example/acme/Ledger/',
  );
});

test("a change reaches only the runs of its own namespace, cluster and stage", async () => {
  const { send, runOn, post } = await site();
  await send("flux", fluxBody({ message: "Deployment/bank/ledger configured", metadata: { cluster: "eu-1" } }));
  await send("github", gitHubBody({ environment: "staging" }));
  await send("github?namespace=cafe", gitHubBody({ environment: "production-eu", id: 2 }));
  await post("/v1/changes", { service: "ledger", summary: "by hand", at: at("09:58:00"), namespace: "mill" });
  for (const [labels, seen] of [
    [{ namespace: "shop" }, undefined],
    [{ namespace: "bank" }, "Flux configured Deployment bank/ledger"],
    [{ namespace: "bank", cluster: "us-1" }, undefined],
    [{ namespace: "shop-staging" }, "to staging"],
    [{ namespace: "cafe", env: "prod" }, "to production-eu"],
    [{ namespace: "cafe", env: "production-us" }, undefined],
    [{ namespace: "mill" }, "by hand"],
  ]) {
    const { changes, sources } = await runOn(labels);
    expect(changes, JSON.stringify(labels)).toEqual(seen ? [expect.stringContaining(seen)] : []);
    const { detail } = sources.find(({ name }) => name === "reported-changes/ledger");
    expect(detail).toEqual(seen ? undefined : expect.stringContaining("made elsewhere"));
  }
});

test("going back is a rollback, the same commit is no release, and a failed deployment replaced nothing", async () => {
  const { send, list } = await site();
  const told = [];
  for (const [id, [digit, state]] of [["1"], ["2"], ["3", "failure"], ["4"], ["2"], ["2"], ["4"]].entries()) {
    const fields = { id, sha: sha(digit), created_at: at(`09:1${id}:00`) };
    await send("github", gitHubBody({ ...fields, state: "in_progress", time: `09:1${id}:09` }));
    const [{ kind, url }] = await send("github", gitHubBody({ ...fields, state }));
    told.push(`${kind} ${url.replace(/.*Ledger\//, "").replaceAll(/(\d)b3f\w+/g, "$1")}`);
  }
  expect(told).toEqual([
    "deploy commit/1",
    "deploy compare/1...2",
    "failed deploy compare/2...3",
    "deploy compare/2...4",
    "rollback compare/2...4",
    "sync commit/2",
    "deploy compare/2...4",
  ]);
  expect((await list()).find(({ commit }) => commit === sha("3"))).toMatchObject({
    kind: "failed deploy",
    at: at("09:12:09"),
  });
});

test("a link never holds a remote's credentials, and leads only to the web", async () => {
  const { send } = await site();
  for (const [repoURL, url] of [
    ["https://bot:hunter2@git.example:8443/acme/books.git", `https://git.example:8443/acme/books/commit/${sha("a")}`],
    ["ssh://git@gitlab.example:2222/acme/books", `https://gitlab.example/acme/books/-/commit/${sha("a")}`],
    ["javascript:alert(1)", undefined],
  ]) {
    expect((await send("argocd", argoCdBody({ result: { source: { repoURL } } })))[0].url).toBe(url);
  }
});

const outline = (changes) => changes.map(({ namespace, service, kind }) => `${namespace}/${service} ${kind}`);

test("GitHub's waiting, replaced and preview deployments change nothing", () => {
  const parse = (fields) => parseGitHubPayload("deployment_status", gitHubBody(fields), { namespace: "shop" });
  const idle = [
    { state: "waiting" },
    { state: "inactive" },
    { environment: "Preview" },
    { transient_environment: true },
  ];
  expect(idle.flatMap(parse)).toEqual([]);
  expect(
    outline([{ payload: { service: "Till" } }, { payload: "", task: "deploy:migrations" }].flatMap(parse)),
  ).toEqual(["shop/till deploy", "shop/ledger migration"]);
});

test("a deployment's payload names its place, also as a string or beside an odd field", () => {
  const payloads = ['{"namespace":"bank"}', { namespace: "bank", cluster: { id: 1 }, service: "" }, "deploy it", null];
  const changes = payloads.flatMap((payload) => parseGitHubPayload(undefined, gitHubBody({ payload }), {}));
  expect(changes.map(({ namespace }) => namespace)).toEqual(["bank", "bank", undefined, undefined]);
});

test("what every change of an event repeats has a limit", () => {
  const long = "ab ".repeat(10_000);
  const [{ summary }] = parseArgoCdPayload(argoCdBody({ commit: { Author: "Bo", Message: long } }));
  expect(summary.length).toBeLessThan(600);
  expect(() => parseFluxPayload(fluxBody({ metadata: { repository: long } }))).toThrow(/metadata.repository.*500/);
});

test("Argo CD changes only what differed", () => {
  const resources = [
    synced("Deployment", "shop/ledger", "configured"),
    synced("ConfigMap", "shop/ledger-config", "configured"),
    synced("StatefulSet", "bank/ledger", "created"),
    synced("Deployment", "shop/cart", "unchanged"),
    synced("ConfigMap", "shop/cart-env", "configured"),
    synced("Deployment", "shop/till", "unchanged"),
    synced("Deployment", "shop/mill", "serverside-applied"),
    synced("Deployment", "shop/old", "", { status: "Pruned", message: "pruned" }),
    synced("Deployment", "shop/refused", "", { status: "SyncFailed" }),
    synced("Job", "shop/migrate", "created", { status: undefined, hookType: "PreSync" }),
  ];
  expect(outline(parseArgoCdPayload(argoCdBody({ result: { resources } }))).sort()).toEqual([
    "bank/ledger creation",
    "shop/cart config",
    "shop/ledger deploy",
    "shop/mill sync",
    "shop/old removal",
  ]);
  expect(parseArgoCdPayload(argoCdBody({ operation: { sync: { dryRun: true } } }))).toEqual([]);
  const result = { revisions: ["1.4.0", sha("c")], sources: [{ repoURL: "charts" }, { repoURL: "values" }] };
  const ofChart = { result, commit: undefined, operation: { initiatedBy: { username: "cy" } } };
  expect(parseArgoCdPayload(argoCdBody({ ...ofChart, destination: { name: "staging-1" } }))).toMatchObject([
    { commit: sha("c"), repository: "values", author: "cy", cluster: "staging-1" },
  ]);
});

test("Flux changes what it applied or released, and its other events nothing", () => {
  const helm = (reason, message) => fluxBody({ kind: "HelmRelease", reason, message, metadata: { revision: "6.5.0" } });
  const events = [
    fluxBody({ message: "Reconciliation finished in 1.2s, next run in 10m0s" }),
    fluxBody({ kind: "GitRepository", reason: "NewArtifact" }),
    fluxBody({
      message: "Deployment/shop/cart dry-run failed: bad\nNamespace/bank created\nDaemonSet/bank/till created\n",
    }),
    helm("UpgradeSucceeded", "Helm upgrade succeeded for release shop/ledger.v3 with chart ledger@6.5.0"),
    helm("RollbackSucceeded", "Helm rollback to previous release bank/ledger.v2 with chart ledger@6.4.0 succeeded"),
    helm("TestSucceeded", "Helm test succeeded for release shop/ledger.v3"),
  ];
  expect(outline(events.flatMap(parseFluxPayload))).toEqual([
    "bank/till creation",
    "shop/ledger deploy",
    "bank/ledger rollback",
  ]);
});

test("whatever a field holds, a parser gives changes or a refusal", () => {
  const senders = [
    [gitHubBody, (body) => parseGitHubPayload(undefined, body, {})],
    [argoCdBody, parseArgoCdPayload],
    [fluxBody, parseFluxPayload],
  ];
  const holders = (value) =>
    value && typeof value === "object" ? [value, ...Object.values(value).flatMap(holders)] : [];
  const holds = ([make, parse], index, value) => {
    const body = make();
    const fields = holders(body).flatMap((holder) => Object.keys(holder).map((key) => [holder, key]));
    const [holder, key] = fields[index % fields.length];
    holder[key] = value;
    try {
      return parse(body).every(({ service, summary }) => service && summary);
    } catch (error) {
      return error instanceof Refusal;
    }
  };
  fc.assert(fc.property(fc.constantFrom(...senders), fc.nat(), fc.jsonValue(), holds), { seed: 7, numRuns: 600 });
});

test("the cluster's own rollout takes the commit of the report that is of it, and of no other", () => {
  const change = (time, fields) => ({ service: "ledger", at: at(time), kind: "deploy", summary: "sent", ...fields });
  const seen = (time, summary) => ({ source: "kubernetes-rollouts/ledger", item: change(time, { summary }) });
  const sent = (time, sender, digit, repository, fields) => ({
    source: "reported-changes/ledger",
    item: change(time, { sender, commit: sha(digit), url: `https://git.example/${repository}/commit/1`, ...fields }),
  });
  const merged = (...reports) =>
    mergeReports(reports).map(({ item }) => `${item.at.slice(11, 16)} ${item.commit?.[0]}`);
  const flux = (time, fields) => sent(time, "Flux", "f", "fleet", { namespace: "shop", ...fields });

  expect(merged(seen("09:00:00", "env"), seen("09:03:00", "image"), flux("09:02:58"))).toEqual([
    "09:00 undefined",
    "09:03 f",
  ]);
  // The code's commit says more than that of the manifests.
  expect(merged(seen("09:03:00", "image"), flux("09:02:58"), sent("09:00:00", "GitHub", "c", "code"))).toEqual([
    "09:03 c",
  ]);
  expect(merged(seen("09:20:00", "image app:cb3fcb3, was app:1"), sent("09:00:00", "GitHub", "c", "code"))).toEqual([
    "09:20 c",
  ]);
  for (const two of [
    [seen("09:20:00", "image app:1, was app:cb3fcb3"), sent("09:00:00", "GitHub", "c", "code")],
    [flux("09:00:00"), sent("09:00:30", "GitHub", "c", "fleet")],
    [flux("09:00:00"), flux("09:01:00")],
    [flux("09:00:00"), sent("09:00:00", "Argo CD", "f", "fleet", { namespace: "bank" })],
    [seen("09:01:00", "restarted"), flux("09:00:00", { kind: "config" })],
  ]) {
    expect(merged(...two)).toHaveLength(2);
  }
});
