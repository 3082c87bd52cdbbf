import { z } from "zod";
import { IncidentId, Slug } from "./ids.js";
import { Severity } from "./incident.js";

const Sentence = z.string().max(4000).regex(/\S/, "must not be blank");

export const Report = z.strictObject({
  incident_id: IncidentId,
  severity: Severity,
  /** The root cause first. */
  affected_services: z.array(Slug).min(1).max(50),
  hypothesis: Sentence,
  evidence: z.array(Sentence).min(1).max(50),
  recommended_runbook: Slug.nullable(),
  proposed_actions: z.array(Sentence).max(50),
});
export type Report = z.infer<typeof Report>;
