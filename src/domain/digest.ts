import { z } from "zod";
import { IncidentId, Slug } from "./ids.js";
import { Severity } from "./incident.js";
import { Timestamp } from "./time.js";

/** What one shift hands to the next. An outage is one entry, however many incidents it opened. */

const Entry = z.strictObject({
  incident_id: IncidentId.describe("For an outage, the incident that stands for it."),
  outage_id: z.string().nullable(),
  incidents: z.int(),
  unresolved: z.int(),
  severity: Severity,
  title: z.string(),
  place: z.string().nullable().describe("Its cluster and namespace."),
  opened_at: Timestamp,
  resolved_at: Timestamp.nullable(),
  fired: z.boolean().describe("An incident of it opened within the span."),
  cause: z.strictObject({ slug: Slug, text: z.string(), certainty: z.string() }).nullable(),
  note: z.string().nullable(),
  owners: z.array(z.string()),
  acknowledged_by: z.string().nullable(),
  action: z.string().nullable().describe("Where its latest action stands."),
  flapping: z.string().nullable(),
});
export type DigestEntry = z.infer<typeof Entry>;

const Recurrence = z.strictObject({
  what: z.string(),
  place: z.string().nullable(),
  cause: Slug.nullable().describe("Null if it is an alert that comes back, with no one cause."),
  times: z.int(),
  last_at: Timestamp,
  incident_ids: z.array(IncidentId).describe("The latest few, newest first."),
  flapping: z.string().nullable(),
});
export type Recurrence = z.infer<typeof Recurrence>;

export const Digest = z.strictObject({
  from: Timestamp,
  to: Timestamp,
  totals: z.strictObject({
    fired: z.int(),
    outages: z.int().describe("Of those that fired."),
    incidents: z.int().describe("Those that opened, each by itself."),
    open: z.int(),
    resolved: z.int(),
  }),
  open: z.array(Entry).describe("Still unresolved, whenever they began. Worst first."),
  resolved: z.array(Entry).describe("They began or ended within the span. Worst first."),
  recurring: z.array(Recurrence),
  recurring_since: Timestamp,
  caveats: z.array(z.string()).describe("What there was too much of to list or to count."),
});
export type Digest = z.infer<typeof Digest>;
