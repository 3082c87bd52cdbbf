import { parseSseStream } from "@a2a-js/sdk";
import { expect, test } from "vitest";
import { eventually } from "../support/processes.js";
import { AS, proposal, rawRequest, runReaches, serveLedger, TOKENS, UNKNOWN_RUN, YES } from "./setup.js";

test("a run is submitted, read, and listed in pages", async () => {
  const service = await serveLedger();
  const ids = [];
  for (const incident_id of ["INC-001", "INC-002", "INC-003"]) {
    const { status, json, headers } = await service.post("/v1/runs", { incident_id });
    expect([status, headers.get("location")]).toEqual([202, `/v1/runs/${json.run_id}`]);
    expect((await runReaches(service, json.run_id, "done")).report.incident_id).toBe(incident_id);
    ids.unshift(json.run_id);
  }
  const list = async (query) => (await service.get(`/v1/runs?${query}`)).json;
  const idsOf = (page) => page.runs.map((run) => run.run_id);
  const first = await list("limit=2");
  const second = await list(`limit=2&cursor=${encodeURIComponent(first.next)}`);
  expect([idsOf(first), idsOf(second), second.next]).toEqual([ids.slice(0, 2), ids.slice(2), null]);
  expect(idsOf(await list("incident_id=INC-002"))).toEqual([ids[1]]);
  expect(idsOf(await list("status=failed"))).toEqual([]);
  expect(idsOf(await list("incident_id=&status=&limit=&cursor="))).toEqual(ids);
});

test("incidents and changes take a service as its owner spells it, and the change becomes evidence", async () => {
  const service = await serveLedger();
  const name = "Payments_API.v2";
  const change = await service.post("/v1/changes", { service: name, summary: "Deploy 4.2.0", at: "2026-03-04 09:58" });
  expect([change.status, change.json]).toEqual([
    201,
    { service: "payments-api-v2", at: "2026-03-04T09:58:00Z", summary: "Deploy 4.2.0", kind: null },
  ]);
  const opened = await service.post("/v1/incidents", { service: name, title: "5xx", opened_at: "2026-03-04T11:00+01" });
  expect(opened.status).toBe(201);
  expect(opened.json).toMatchObject({ service: "payments-api-v2", opened_at: "2026-03-04T10:00:00Z" });
  expect((await service.get(opened.headers.get("location"))).json).toEqual(opened.json);
  expect((await service.get(`/v1/incidents?service=${name}`)).json).toEqual({ incidents: [opened.json], next: null });

  const { json } = await service.post("/v1/runs", { incident_id: opened.json.id });
  expect((await runReaches(service, json.run_id, "done")).report.evidence.join()).toContain("Deploy 4.2.0");
});

test("a decision is taken once, and the audit names its token", async () => {
  const service = await serveLedger(TOKENS);
  const { run_id, action } = await proposal(service, "INC-001", AS.operator);
  const decide = (body) => service.post(`/v1/runs/${run_id}/decision`, body, AS.operator);
  expect((await decide({ ...YES, action_id: "another" })).status).toBe(409);
  const replies = await Promise.all([1, 2, 3].map(() => decide({ ...YES, action_id: action.id })));
  expect(replies.map((reply) => reply.status).sort()).toEqual([200, 409, 409]);
  await runReaches(service, run_id, "done", AS.reader);
  expect(service.restarts).toEqual(["/restart/ledger"]);
  const { entries } = (await service.get(`/v1/audit?run_id=${run_id}`, AS.reader)).json;
  expect(entries.filter(({ event }) => event === "approved")).toMatchObject([{ actor: "on-call", detail: YES.reason }]);
});

test("a cancel needs no body, and a finished run refuses it", async () => {
  const service = await serveLedger();
  const { run_id } = await proposal(service);
  const cancelled = await rawRequest(`${service.url}/v1/runs/${run_id}/cancel`, { method: "POST" });
  expect([cancelled.status, cancelled.json.status]).toEqual([200, "cancelled"]);
  const { json } = await service.post("/v1/runs", { incident_id: "INC-002" });
  await runReaches(service, json.run_id, "done");
  expect((await service.post(`/v1/runs/${json.run_id}/cancel`, {})).status).toBe(409);
});

test("events follow a run through its approval to the end", async () => {
  const service = await serveLedger();
  const { run_id } = await proposal(service);
  const response = await fetch(`${service.url}/v1/runs/${run_id}/events`);
  expect(response.headers.get("content-type")).toBe("text/event-stream");
  const seen = [];
  for await (const { type, data } of parseSseStream(response)) {
    seen.push(`${type} ${JSON.parse(data).status}`);
    if (seen.length === 1) await service.post(`/v1/runs/${run_id}/decision`, YES);
  }
  expect([seen[0], ...seen.slice(-2)]).toEqual(["run awaiting_approval", "run done", "end done"]);
});

test("open streams are limited, and one that is dropped frees its place", async () => {
  const service = await serveLedger();
  const url = `${service.url}/v1/runs/${(await proposal(service)).run_id}/events`;
  expect((await fetch(url, { method: "HEAD" })).status).toBe(200);
  const open = [];
  while (open.length < 256) open.push(await fetch(url));
  expect(open.every((response) => response.ok)).toBe(true);
  expect((await fetch(url)).status).toBe(503);
  await open[0].body.cancel();
  await eventually(async () => (await fetch(url)).ok);
  await Promise.all(open.slice(1).map((response) => response.body.cancel()));
});

test("a bad request gets a 4xx that names its cause", async () => {
  const service = await serveLedger();
  const decision = `/v1/runs/${UNKNOWN_RUN}/decision`;
  for (const [path, body, status, cause] of [
    ["/v1/runs", "{", 400, "JSON"],
    ["/v1/runs", "null", 400, "expected object"],
    ["/v1/runs", { incident_id: 2 }, 400, "incident_id"],
    ["/v1/runs", { incident_id: "inc-001" }, 400, "incident_id"],
    ["/v1/runs", { incident_id: "INC-001", extra: 1 }, 400, "extra"],
    ["/v1/runs", '{"incident_id":"INC-001","__proto__":{}}', 400, "__proto__"],
    ["/v1/runs", { incident_id: "INC-001", entrypoint: "agent" }, 400, "agent"],
    ["/v1/runs?wait=1", { incident_id: "INC-001" }, 400, "wait"],
    ["/v1/runs", { incident_id: "INC-999" }, 404, "INC-999"],
    [decision, { approve: "true", reason: "Fine." }, 400, "approve"],
    [decision, { approve: true, reason: " " }, 400, "reason"],
    [decision, { ...YES, by: "someone else" }, 400, "by"],
    [decision, YES, 404, UNKNOWN_RUN],
    ["/v1/runs/nonsense/decision", YES, 404, "nonsense"],
    ["/v1/incidents", { service: "--", title: "Down" }, 400, "service"],
    ["/v1/incidents", { service: "ledger", title: "Down", severity: "high" }, 400, "severity"],
    ["/v1/changes", { service: "", summary: "Deploy" }, 400, "service"],
    ["/v1/changes", { service: "ledger", summary: "Deploy", at: "yesterday" }, 400, "at:"],
    ["/v1/runs?limit=201", undefined, 400, "limit"],
    ["/v1/runs?limit=1e1", undefined, 400, "limit"],
    ["/v1/runs?limit=1&limit=2", undefined, 400, "limit"],
    ["/v1/runs?state=done", undefined, 400, "state"],
    ["/v1/runs?cursor=%00", undefined, 400, "cursor"],
    ["/v1/incidents?status=closed", undefined, 400, "status"],
    ["/v1/incidents/INC-999", undefined, 404, "INC-999"],
    ["/v1/runs/%E0%A4%A", undefined, 404, "No run"],
    [`/v1/runs/${UNKNOWN_RUN}/events`, undefined, 404, UNKNOWN_RUN],
    ["/v1/nothing", undefined, 404, "/v1/nothing"],
    ["/v1/changes", undefined, 405, "POST"],
  ]) {
    const reply = await (body === undefined ? service.get(path) : service.post(path, body));
    expect([path, reply.status, reply.json]).toEqual([path, status, { error: expect.stringContaining(cause) }]);
  }
  expect((await service.get("/v1/runs")).json.runs).toEqual([]);
});
