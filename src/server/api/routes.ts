import type { SSEMessage } from "hono/streaming";
import type { App } from "../../app.js";
import { Change } from "../../domain/catalog.js";
import { Digest } from "../../domain/digest.js";
import { Unavailable } from "../../domain/errors.js";
import { CheckedEvidence, EvidenceRef } from "../../domain/evidence.js";
import { Incident } from "../../domain/incident.js";
import { FollowUp, isFinished, Run } from "../../domain/run.js";
import { toTimestamp } from "../../domain/time.js";
import { failureOf } from "../http/errors.js";
import { INCIDENT_ID, RUN_ID } from "../http/input.js";
import type { Streams } from "../http/streams.js";
import { type Route, route } from "./route.js";
import * as schemas from "./schemas.js";

const event = (name: string, data: unknown): SSEMessage => ({ event: name, data: JSON.stringify(data) });

/** `end` tells an EventSource not to reconnect. A stream that closes without it was cut short. */
async function* runEvents(states: AsyncIterable<Run>): AsyncGenerator<SSEMessage, void> {
  for await (const run of states) {
    yield event("run", run);
    if (isFinished(run.status)) yield event("end", { status: run.status });
  }
}

export const runRoutes = ({ runs, telemetry }: App, streams: Streams): Route[] => [
  route("submitRun", "post", "/v1/runs", {
    summary: "Triage an incident. Gives its active run, if it has one.",
    body: schemas.RunRequest,
    status: 202,
    reply: Run,
    async handle({ c, body }) {
      const run = await runs.submit(body);
      c.header("Location", `/v1/runs/${run.run_id}`);
      return run;
    },
  }),
  route("listRuns", "get", "/v1/runs", {
    summary: "List runs, newest first.",
    query: schemas.RunQuery,
    reply: schemas.RunPage,
    handle: ({ query }) => runs.list(query).then(({ items, next }) => ({ runs: items, next })),
  }),
  route("getRun", "get", "/v1/runs/{id}", {
    summary: "Read a run.",
    id: RUN_ID,
    reply: Run,
    handle: ({ id }) => runs.get(id),
  }),
  route("watchRun", "get", "/v1/runs/{id}/events", {
    summary: "Follow a run: a `run` event now and at each change, then `end`.",
    id: RUN_ID,
    reply: "text/event-stream",
    handle: ({ c, id }) =>
      streams.send(
        c,
        (signal) => runEvents(runs.watch(id, signal)),
        (error) => event("error", { error: failureOf(error, telemetry.log).message }),
      ),
  }),
  route("getEvidence", "get", "/v1/runs/{id}/evidence/{n}", {
    summary: "Read the redacted lines, values, spans or record behind a run's nth citation, from 1.",
    id: RUN_ID,
    n: EvidenceRef,
    reply: CheckedEvidence,
    handle: ({ c, id }) => runs.evidence(id, c.req.param("n") ?? ""),
  }),
  route("decideRun", "post", "/v1/runs/{id}/decision", {
    summary: "Approve or reject a run's proposed action, once.",
    id: RUN_ID,
    body: schemas.DecisionRequest,
    conflicts: true,
    reply: Run,
    handle: ({ id, body, caller }) => runs.decide(id, { ...body, by: caller.name }),
  }),
  route("cancelRun", "post", "/v1/runs/{id}/cancel", {
    summary: "Cancel a run that has not finished.",
    id: RUN_ID,
    body: schemas.Nothing,
    conflicts: true,
    reply: Run,
    handle: ({ id, caller }) => runs.cancel(id, caller.name),
  }),
  route("askQuestion", "post", "/v1/runs/{id}/questions", {
    summary: "Ask a question on a run that has a report, and wait for the answer. It is kept with the run.",
    id: RUN_ID,
    body: schemas.QuestionRequest,
    conflicts: true,
    reply: FollowUp,
    handle: ({ id, body, caller }) => runs.ask(id, body.question, caller.name),
  }),
  route("listAudit", "get", "/v1/audit", {
    summary: "List audit entries, newest first.",
    query: schemas.AuditQuery,
    reply: schemas.AuditPage,
    handle: ({ query }) => runs.audit(query).then(({ items, next }) => ({ entries: items, next })),
  }),
];

export const incidentRoutes = ({ incidents }: App): Route[] => [
  route("openIncident", "post", "/v1/incidents", {
    summary: "Open an incident. Starts no run.",
    body: schemas.IncidentRequest,
    status: 201,
    reply: Incident,
    async handle({ c, body }) {
      const incident = await incidents.open(body);
      c.header("Location", `/v1/incidents/${incident.id}`);
      return incident;
    },
  }),
  route("listIncidents", "get", "/v1/incidents", {
    summary: "List or search incidents, newest first. A search's page may be short and still have a `next`.",
    query: schemas.IncidentQuery,
    reply: schemas.IncidentPage,
    handle: ({ query }) => incidents.list(query).then(({ items, next }) => ({ incidents: items, next })),
  }),
  route("getDigest", "get", "/v1/digest", {
    summary: "Sum up a shift: what fired, what it was, what is open and what keeps coming back.",
    query: schemas.DigestQuery,
    reply: Digest,
    handle: ({ query }) => incidents.digest(query),
  }),
  route("getIncident", "get", "/v1/incidents/{id}", {
    summary: "Read an incident's record.",
    id: INCIDENT_ID,
    reply: Incident,
    handle: ({ id }) => incidents.get(id),
  }),
  route("listIncidentAlerts", "get", "/v1/incidents/{id}/alerts", {
    summary: "List an incident's alerts: the firing first, then the most severe, then the earliest.",
    id: INCIDENT_ID,
    query: schemas.AlertQuery,
    reply: schemas.AlertPage,
    handle: ({ id, query }) =>
      incidents.alerts(id, query).then(({ firing, items, next }) => ({ firing, alerts: items, next })),
  }),
  route("draftPostMortem", "get", "/v1/incidents/{id}/post-mortem", {
    summary: "Draft a post-mortem in Markdown: timeline, cause, evidence and decisions.",
    id: INCIDENT_ID,
    reply: "text/markdown",
    handle: ({ id }) => incidents.postMortem(id),
  }),
  route("recordChange", "post", "/v1/changes", {
    summary: "Record a deploy, flag or migration as evidence. `at` defaults to now.",
    access: "sender",
    body: schemas.ChangeRequest,
    status: 201,
    reply: Change,
    async handle({ body: { at = toTimestamp(Date.now()), kind = null, ...rest } }) {
      const change = { ...rest, at, kind };
      await incidents.recordChange(change);
      return change;
    },
  }),
];

export type Phase = "starting" | "ready" | "draining";

export const healthRoutes = (app: App, phase: () => Phase): Route[] => [
  route("checkAlive", "get", "/healthz", {
    summary: "200 while the process answers, whatever the state of the store.",
    access: "anyone",
    reply: schemas.Health,
    handle: async () => ({ status: "alive" as const }),
  }),
  route("checkReady", "get", "/readyz", {
    summary: "200 while the store can be read and written, and the process is neither starting nor draining.",
    access: "anyone",
    reply: schemas.Health,
    async handle() {
      if (phase() !== "ready") throw new Unavailable(`The service is ${phase()}.`);
      await app.checkReady();
      return { status: "ready" as const };
    },
  }),
  route("scrapeMetrics", "get", "/metrics", {
    summary: "This process's metrics, in Prometheus's text format.",
    access: "anyone",
    reply: "text/plain; version=0.0.4",
    handle: () => app.telemetry.scrape(),
  }),
];
