import { z } from "zod";
import { IncidentId, RunId } from "./ids.js";
import { Timestamp } from "./time.js";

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
