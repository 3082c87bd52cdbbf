import { z } from "zod";
import { AuditEntry } from "../../domain/action.js";
import { Change } from "../../domain/catalog.js";
import { IncidentId, RunId, Slug, toSlug } from "../../domain/ids.js";
import { Incident, IncidentAlert, IncidentStatus, Severity } from "../../domain/incident.js";
import { Outage } from "../../domain/outage.js";
import { Entrypoint, MAX_QUESTION_CHARS, Run, RunStatus } from "../../domain/run.js";
import { MAX_PAGE_SIZE, OutsideTime } from "../parse.js";

const notBlank = (text: z.ZodString) => text.regex(/\S/, "must not be blank");

const ServiceName = z
  .string()
  .max(256)
  .refine((name) => toSlug(name) !== null, "must hold a letter or a digit")
  .describe("As its owner spells it: Payments_API.v2 is the service payments-api-v2.");
const ServiceSlug = ServiceName.transform((name) => Slug.parse(toSlug(name)));

export const RunRequest = z.strictObject({ incident_id: IncidentId, entrypoint: Entrypoint.optional() });

export const DecisionRequest = z.strictObject({
  approve: z.boolean(),
  reason: notBlank(z.string().max(2000)),
  action_id: z.string().max(200).optional().describe("The action that was seen; refused if the run's is another."),
});

export const QuestionRequest = z.strictObject({ question: notBlank(z.string().max(MAX_QUESTION_CHARS)) });

export const IncidentRequest = z.strictObject({
  service: ServiceName,
  namespace: z
    .string()
    .max(253)
    .optional()
    .describe("Left out, it is that of the service's recent alerts, if they agree."),
  cluster: z.string().max(253).optional(),
  title: notBlank(Incident.shape.title),
  summary: Incident.shape.summary.optional(),
  severity: Severity.optional(),
  opened_at: OutsideTime.optional(),
  runbook: Slug.optional(),
});

export const ChangeRequest = z.strictObject({
  service: ServiceSlug,
  summary: notBlank(Change.shape.summary),
  at: OutsideTime.optional(),
  kind: Change.shape.kind.optional(),
  ...Change.pick({ namespace: true, cluster: true, environment: true, commit: true, author: true, url: true }).shape,
});

export const Nothing = z.strictObject({});

const limitError = `must be a whole number from 1 to ${MAX_PAGE_SIZE}`;

/** A query holds only text: digits become a number, and anything else stays as it is, to be refused. */
export const digitsAsNumber = (value: unknown) =>
  typeof value === "string" && /^\d+$/.test(value) ? Number(value) : value;

const page = {
  limit: z.preprocess(digitsAsNumber, z.int(limitError).min(1, limitError).max(MAX_PAGE_SIZE, limitError).default(50)),
  cursor: z.string().max(1000).optional().describe("The `next` of the page before."),
};

export const RunQuery = z.strictObject({ incident_id: IncidentId.optional(), status: RunStatus.optional(), ...page });
const when = z.string().max(64).optional();
const WHEN = "A date, which stands for its whole day in UTC, an ISO 8601 time, or a time ago like 12h or 7d.";

export const IncidentQuery = z.strictObject({
  status: z.enum([...IncidentStatus.options, "unresolved"]).optional(),
  service: ServiceSlug.optional(),
  severity: Severity.optional(),
  q: z
    .string()
    .max(200)
    .optional()
    .describe("An id, or words that must all be in its text, place, cause, note or owner."),
  cause: z
    .string()
    .max(256)
    .optional()
    .describe("The cause that a person gave, or else the one that its report names."),
  outage: Outage.shape.id.optional(),
  from: when.describe(`It opened then or later. ${WHEN}`),
  to: when.describe("It opened then or earlier."),
  ...page,
});
export const DigestQuery = z.strictObject({
  from: when.describe(`${WHEN} Unset: 12 hours before \`to\`.`),
  to: when.describe("Unset: now."),
});
export const AlertQuery = z.strictObject(page);
export const AuditQuery = z.strictObject({ run_id: RunId.optional(), ...page });

const next = z.string().nullable().describe("The next page's cursor; null on the last page.");

export const RunPage = z.strictObject({ runs: z.array(Run), next });
export const IncidentPage = z.strictObject({ incidents: z.array(Incident), next });
export const AlertPage = z.strictObject({
  firing: z.int().describe("How many of its alerts are firing, on all pages."),
  alerts: z.array(IncidentAlert),
  next,
});
export const AuditPage = z.strictObject({ entries: z.array(AuditEntry), next });
export const Intake = z.strictObject({
  incidents: z.array(IncidentId),
  runs: z.array(RunId).describe("Only those that this request started."),
});
export const Changes = z.strictObject({ changes: z.array(Change).describe("None if the event changed no service.") });
export const Health = z.strictObject({ status: z.enum(["alive", "ready"]) });
export const ErrorBody = z.strictObject({ error: z.string() });
export const OpenApiDocument = z.looseObject({ openapi: z.string() });
