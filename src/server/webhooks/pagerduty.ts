import { z } from "zod";
import { type Alert, PAGE_LABEL } from "../../domain/incident.js";
import { OutsideTime, parseOrRefuse } from "../parse.js";

/** A v3 webhook body. What `data` holds depends on the type. */
export const PagerDutyPayload = z.object({ event: z.object({ event_type: z.string(), data: z.unknown().optional() }) });

const Reference = z.object({ summary: z.string().nullish() }).nullish();

const IncidentPayload = z.object({
  event: z.object({
    occurred_at: OutsideTime,
    data: z.object({
      id: z.string().min(1).max(256),
      created_at: OutsideTime,
      reopened_at: OutsideTime.nullish(),
      status: z.string().nullish(),
      title: z.string().nullish(),
      html_url: z.string().nullish(),
      urgency: z.string().nullish(),
      service: Reference,
      priority: Reference,
    }),
  }),
});

const PRIORITY_UPDATED = "incident.priority_updated";

const STATUS_OF_EVENT = new Map<string, Alert["status"]>([
  ["incident.triggered", "firing"],
  ["incident.reopened", "firing"],
  [PRIORITY_UPDATED, "firing"],
  ["incident.resolved", "resolved"],
]);

/** Words that the severity map does not know, and would all take for SEV2. */
const SEVERITY_OF_WORD = new Map([
  ["high", "critical"],
  ["low", "info"],
  ["P4", "info"],
  ["P5", "info"],
]);

const withoutBlanks = (map: Record<string, string | null | undefined>): Record<string, string> =>
  Object.fromEntries(Object.entries(map).flatMap(([name, value]) => (value ? [[name, value]] : [])));

/** One alert for an incident that is triggered, reopened, given another priority or resolved; none for any other event. */
export function parsePagerDutyPayload(value: unknown): Alert[] {
  const { event_type } = parseOrRefuse(PagerDutyPayload, value, "PagerDuty payload").event;
  const status = STATUS_OF_EVENT.get(event_type);
  if (!status) return [];
  const { occurred_at, data } = parseOrRefuse(IncidentPayload, value, "PagerDuty payload").event;
  const isUpdate = event_type === PRIORITY_UPDATED;
  // People also set priorities afterwards, for their reports.
  if (isUpdate && data.status === "resolved") return [];
  const rank = data.priority?.summary || data.urgency || "";
  return [
    {
      sender: "pagerduty",
      fingerprint: data.id,
      status,
      // From the incident, not the event, so that a resolve names the same episode as its trigger.
      starts_at: data.reopened_at ?? data.created_at,
      ends_at: status === "resolved" ? occurred_at : null,
      labels: withoutBlanks({
        service: data.service?.summary,
        severity: SEVERITY_OF_WORD.get(rank) ?? rank,
        [PAGE_LABEL]: data.id,
      }),
      annotations: withoutBlanks({ summary: data.title }),
      generator_url: data.html_url || null,
      ...(isUpdate && { changed_at: occurred_at }),
    },
  ];
}
