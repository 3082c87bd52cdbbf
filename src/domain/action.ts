import { z } from "zod";
import { IncidentId, RunId, Slug } from "./ids.js";
import { Timestamp } from "./time.js";

export const ActionName = z.string().regex(/^[A-Za-z][A-Za-z0-9_-]{0,63}$/, "must be a name like restart_service");

/** Needs no declaration: it changes only our own record. */
export const RESOLVE_INCIDENT = "resolve_incident";

/** What an operator allows to be run. `{service}` in an argument or a URL stands for the target. */
export interface DeclaredAction {
  name: string;
  description: string | null;
  /** Null allows every service. */
  services: Slug[] | null;
  effect: { kind: "command"; argv: string[] } | { kind: "http"; method: string; url: string } | { kind: "simulated" };
}

export const Proposal = z.strictObject({ name: ActionName, service: Slug, reason: z.string() });
export type Proposal = z.infer<typeof Proposal>;

export const ActionStatus = z.enum([
  "proposed",
  "approved",
  "rejected",
  "expired",
  "executing",
  "succeeded",
  "failed",
  "unknown",
]);
export type ActionStatus = z.infer<typeof ActionStatus>;

/** The time in which the evidence is looked at again and again. It ends early when a look can tell. */
const Watch = z.strictObject({ from: Timestamp, until: Timestamp, ended_at: Timestamp.nullable() });
export type Watch = z.infer<typeof Watch>;

/** What the evidence says after an action. Until the watch has ended, `symptom` is `unknown` and `detail` is the last look's. */
export const Verification = z.strictObject({
  symptom: z.enum(["gone", "remains", "unknown"]),
  detail: z.string(),
  /** Null where there was nothing to watch. */
  watch: Watch.nullable().default(null),
});
export type Verification = z.infer<typeof Verification>;

export const Action = z.strictObject({
  ...Proposal.shape,
  id: z.string(),
  status: ActionStatus,
  /** Where the service is, as far as the catalog or the incident says. */
  place: z.strictObject({ namespace: z.string().nullable(), cluster: z.string().nullable() }).optional(),
  simulated: z.boolean(),
  /** Exactly what will run, as the approver sees it. */
  effect: z.string(),
  expires_at: Timestamp,
  decision: z.strictObject({ by: z.string(), reason: z.string(), at: Timestamp }).nullable(),
  executed_at: Timestamp.nullable(),
  /** Its output, or why it did not run. */
  result: z.string().nullable(),
  verification: Verification.nullable(),
});
export type Action = z.infer<typeof Action>;

/** Every audit entry names a run. That of an incident with no run names this one, which never exists. */
export const NO_RUN = RunId.parse("run-0000000000000000");

export function openWatch(action: Action | null): Watch | null {
  const watch = action?.verification?.watch;
  return watch && !watch.ended_at ? watch : null;
}

/** Whether a watch on the action has ended, which is news of its own after the run's end. */
export const hasVerdict = (action: Action | null): boolean => Boolean(action?.verification?.watch?.ended_at);

export const AuditEntry = z.strictObject({
  at: Timestamp,
  event: z.enum([
    "proposed",
    "approved",
    "rejected",
    "refused",
    "expired",
    "executing",
    "succeeded",
    "failed",
    "unknown",
    "verified",
    "cancelled",
    "resolved",
    "amended",
    "reopened",
    "detached",
    "acknowledged",
    "assigned",
  ]),
  /** A token's name, a user's login, or `triage` for the service itself. */
  actor: z.string(),
  run_id: RunId,
  incident_id: IncidentId,
  action: z.strictObject({ id: z.string(), name: z.string(), service: z.string() }).nullable(),
  /** The reason given, or what came of it. */
  detail: z.string(),
});
export type AuditEntry = z.infer<typeof AuditEntry>;
