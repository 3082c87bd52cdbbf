import { z } from "zod";
import { Timestamp } from "./time.js";

/** One alert, whoever sent it. An episode is its sender, fingerprint and start. */
export const Alert = z.strictObject({
  sender: z.enum(["alertmanager", "grafana", "pagerduty"]),
  fingerprint: z.string(),
  status: z.enum(["firing", "resolved"]),
  starts_at: Timestamp,
  ends_at: Timestamp.nullable(),
  labels: z.record(z.string(), z.string()),
  annotations: z.record(z.string(), z.string()),
  generator_url: z.string().nullable(),
});
export type Alert = z.infer<typeof Alert>;
