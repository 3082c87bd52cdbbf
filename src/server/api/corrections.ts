import { z } from "zod";
import type { App } from "../../app.js";
import { Handling } from "../../domain/handling.js";
import { Incident, Origin } from "../../domain/incident.js";
import { OutageDetail } from "../../incidents/outages.js";
import { MAX_CAUSE_LENGTH, MAX_NOTE_LENGTH } from "../../incidents/resolve.js";
import { INCIDENT_ID, OUTAGE_ID } from "../http/input.js";
import { OutsideTime } from "../parse.js";
import { type Route, route } from "./route.js";
import { Nothing } from "./schemas.js";

/** What people do to an incident, or to all those of an outage at once. Each is audited, and safe to repeat. */

const KEEPS = "A field that is left out keeps what was said before, and null takes that back.";

const CorrectRequest = z
  .strictObject({
    cause: z.string().max(MAX_CAUSE_LENGTH).nullish().describe('What was really at fault, or "false alarm".'),
    note: z.string().max(MAX_NOTE_LENGTH).nullish().describe("What it was, and what mended it."),
    new_cause: z.boolean().optional().describe("Without it, a cause that is nearly a known name is refused."),
    overwrite: z.boolean().optional().describe("Without it, replacing what somebody else has said is a conflict."),
  })
  .describe(KEEPS);

const ResolveRequest = CorrectRequest.extend({ resolved_at: OutsideTime.optional() }).describe(KEEPS);

const AcknowledgeRequest = z.strictObject({
  owner: z.string().max(200).nullish().describe("Null is nobody. Left out, it is the caller, unless it has an owner."),
});

const IncidentHandling = z.strictObject({
  ...Handling.shape,
  resolved_by: z.string().nullable().describe("Null while it is open, and if its alerts ended it."),
  outage_id: z.string().nullable(),
  ...Origin.pick({ namespace: true, cluster: true }).shape,
});

export const correctionRoutes = ({ incidents, outages }: App): Route[] => [
  route("getHandling", "get", "/v1/incidents/{id}/handling", {
    summary: "Read an incident's owner, confirmed cause and note, and its place and outage.",
    id: INCIDENT_ID,
    reply: IncidentHandling,
    async handle({ id }) {
      const [history, outage] = await Promise.all([incidents.history(id), outages.of(id)]);
      const { conclusion, acknowledged, owner, resolved_by, origin } = history;
      const { namespace = null, cluster = null } = origin ?? {};
      return { conclusion, acknowledged, owner, resolved_by, outage_id: outage?.id ?? null, namespace, cluster };
    },
  }),
  route("acknowledgeIncident", "post", "/v1/incidents/{id}/acknowledge", {
    summary: "Say that an incident has been seen, and who has it.",
    id: INCIDENT_ID,
    body: AcknowledgeRequest,
    reply: Incident,
    handle: ({ id, body, caller }) => incidents.acknowledge(id, { ...body, by: caller.name }),
  }),
  route("correctIncident", "post", "/v1/incidents/{id}/correct", {
    summary: "Record an incident's cause and note without ending it. A proposal that the cause rules out is withdrawn.",
    id: INCIDENT_ID,
    body: CorrectRequest,
    conflicts: true,
    reply: Incident,
    handle: ({ id, body, caller }) => incidents.correct(id, { ...body, by: caller.name }),
  }),
  route("resolveIncident", "post", "/v1/incidents/{id}/resolve", {
    summary:
      "End an incident, and withdraw a proposal that no other needs. On one that has ended, put the record right.",
    id: INCIDENT_ID,
    body: ResolveRequest,
    conflicts: true,
    reply: Incident,
    handle: ({ id, body, caller }) => incidents.resolve(id, { ...body, by: caller.name }),
  }),
  route("reopenIncident", "post", "/v1/incidents/{id}/reopen", {
    summary: "Open a resolved incident again. If its end withdrew a proposal, it is triaged again.",
    id: INCIDENT_ID,
    body: Nothing,
    reply: Incident,
    handle: ({ id, caller }) => incidents.reopen(id, { by: caller.name }),
  }),
  route("detachIncident", "post", "/v1/incidents/{id}/detach", {
    summary: "Take an incident out of its outage, for good.",
    id: INCIDENT_ID,
    body: Nothing,
    reply: Incident,
    handle: ({ id, caller }) => incidents.detach(id, { by: caller.name }),
  }),
  route("getOutage", "get", "/v1/outages/{id}", {
    summary: "Read an outage, with its incidents.",
    id: OUTAGE_ID,
    reply: OutageDetail,
    handle: ({ id }) => outages.describe(id),
  }),
  route("acknowledgeOutage", "post", "/v1/outages/{id}/acknowledge", {
    summary: "Acknowledge an outage's open incidents, and those that join it later.",
    id: OUTAGE_ID,
    body: AcknowledgeRequest,
    reply: OutageDetail,
    handle: ({ id, body, caller }) => outages.acknowledge(id, { ...body, by: caller.name }),
  }),
  route("correctOutage", "post", "/v1/outages/{id}/correct", {
    summary: "Record the cause and the note of all an outage's incidents, without ending them.",
    id: OUTAGE_ID,
    body: CorrectRequest,
    conflicts: true,
    reply: OutageDetail,
    handle: ({ id, body, caller }) => outages.correct(id, { ...body, by: caller.name }),
  }),
  route("resolveOutage", "post", "/v1/outages/{id}/resolve", {
    summary: "End all an outage's incidents. One incident's own cause is kept, and so is a colleague's note on it.",
    id: OUTAGE_ID,
    body: ResolveRequest,
    conflicts: true,
    reply: OutageDetail,
    handle: ({ id, body, caller }) => outages.resolve(id, { ...body, by: caller.name }),
  }),
  route("reopenOutage", "post", "/v1/outages/{id}/reopen", {
    summary: "Open again those of an outage's incidents that a person resolved.",
    id: OUTAGE_ID,
    body: Nothing,
    conflicts: true,
    reply: OutageDetail,
    handle: ({ id, caller }) => outages.reopen(id, { by: caller.name }),
  }),
];
