import { z } from "zod";
import type { Config } from "../config/config.js";
import { hasVerdict } from "../domain/action.js";
import { IncidentId, newRunId, type RunId } from "../domain/ids.js";
import type { Severity } from "../domain/incident.js";
import type { OutageUpdate } from "../domain/outage.js";
import type { Run, RunStatus } from "../domain/run.js";
import { minute } from "../domain/text.js";
import { DAY, MINUTE, SECOND, Timestamp, toTimestamp } from "../domain/time.js";
import type { IncidentNotice } from "../report/brief.js";
import { recordCodec } from "../store/codec.js";
import type { Store } from "../store/port.js";
import { type Put, readable } from "../store/records/rows.js";
import type { Destination } from "./destination.js";
import { destinationsOf } from "./destinations.js";
import { incidentOf, messageCodec, type OutboxMessage } from "./message.js";
import { type PostResult, REQUEST_TIMEOUT_MS } from "./post.js";

const ANNOUNCED: RunStatus[] = ["awaiting_approval", "done", "failed"];

export const isAnnounced = ({ status }: Run): boolean => ANNOUNCED.includes(status);

export const outboxPrefix = ({ name }: Pick<Destination, "name">): string => `outbox/${name}/`;

/** Keys sort by severity and then by incident. What follows this prefix sorts by the run's age, and then in the order of its life. */
export const lanePrefix = (destination: Pick<Destination, "name">, severity: Severity, incident: IncidentId): string =>
  `${outboxPrefix(destination)}${severity}/${incident.padStart(22, "0")}/`;

function rows(
  destinations: Destination[],
  content: { run: Run } | { update: OutageUpdate } | { notice: IncidentNotice },
  severity: Severity,
  name: string,
): Put[] {
  if (destinations.length === 0) return [];
  const message = { ...content, queued_at: Date.now(), failures: 0, not_before: 0 };
  const value = messageCodec.encode(message);
  return destinations.map((each) => ({ key: lanePrefix(each, severity, incidentOf(message)) + name, value }));
}

/** The rows to add to the very commit that moves `run` to awaiting_approval, done or failed, or ends its watch; none for another status. */
export function runRows(to: Destination[], run: Run): Put[] {
  if (!isAnnounced(run)) return [];
  const stage = hasVerdict(run.action)
    ? `${ANNOUNCED.length}-verified`
    : `${ANNOUNCED.indexOf(run.status)}-${run.status}`;
  return rows(to, { run }, run.incident.severity, `${run.run_id}/${stage}`);
}

/** Its key sorts after the messages of the outage's report, so that it cannot overtake them. */
export const updateRows = (to: Destination[], update: OutageUpdate, number: number): Put[] =>
  rows(
    to,
    { update },
    update.outage.severity,
    `${update.outage.report.run_id}/update-${String(number).padStart(6, "0")}`,
  );

/** It follows the messages of the run `after`, or else those of all runs so far. */
export function noticeRows(to: Destination[], after: RunId | null, notice: IncidentNotice): Put[] {
  const stamp = newRunId();
  return rows(to, { notice }, notice.incident.severity, `${after ?? stamp}/notice-${stamp}`);
}

/** Why a message that waits was not delivered the last time. It is kept beside the message, for whoever looks. */
const Undelivered = z.strictObject({ incident_id: IncidentId, queued_at: Timestamp, cause: z.string() });
type Undelivered = z.infer<typeof Undelivered> & { setting: string };

const undeliveredCodec = recordCodec("failed delivery", Undelivered);
export const undeliveredKey = (messageKey: string): string => `undelivered/${messageKey}`;

export function undeliveredRow(
  messageKey: string,
  message: { incident_id: IncidentId; queued_at: number },
  cause: string,
): Put {
  const value = { incident_id: message.incident_id, queued_at: toTimestamp(message.queued_at), cause };
  return { key: undeliveredKey(messageKey), value: undeliveredCodec.encode(value) };
}

/** It has no messages in the outbox, but takes turns and tells of its failures as a destination does. */
export const SLACK_APP = { name: "slack-app", setting: { name: "the Slack app" } };

/** For each destination that is failing, the most urgent message that it has not taken. */
export async function listUndelivered(config: Config, store: Store): Promise<Undelivered[]> {
  const all = [...destinationsOf(config), ...(config.AGENT_SLACK_BOT_TOKEN ? [SLACK_APP] : [])];
  const lists = all.map(async (destination) => {
    const first = await store.list({ prefix: undeliveredKey(outboxPrefix(destination)), limit: 1 });
    return readable(first, undeliveredCodec, () => {}).map((each) => ({ ...each, setting: destination.setting.name }));
  });
  return (await Promise.all(lists)).flat();
}

export const undeliveredText = ({ incident_id, queued_at, cause, setting }: Undelivered): string =>
  `A message on ${incident_id} has waited since ${minute(queued_at)}, because ${setting} does not take it: ${cause}.`;

/** Long enough for a webhook that broke before a holiday to be mended after it. */
export const GIVE_UP_AFTER_MS = 7 * DAY;
const CLAIM_MS = REQUEST_TIMEOUT_MS + 5 * SECOND;
const MAX_DESTINATION_BACKOFF_MS = MINUTE;
const MAX_MESSAGE_BACKOFF_MS = 10 * MINUTE;

/**
 * One row a destination, shared by every process: nothing is sent there before `closed_until`. A sender's claim, the
 * spacing of messages, backoff and Retry-After are all that one time.
 */
const SendSchedule = z.strictObject({ closed_until: z.int(), failures: z.int() });
type SendSchedule = z.infer<typeof SendSchedule>;

export const SEND_NOW: SendSchedule = { closed_until: 0, failures: 0 };
export const scheduleCodec = recordCodec("sending schedule", SendSchedule);
export const scheduleKey = (destination: Pick<Destination, "name">): string => `outbox-gate/${destination.name}`;

/** Closed for longer than a request can take; if its sender dies, it opens by itself. */
export const claimed = (schedule: SendSchedule, now: number): SendSchedule => ({
  ...schedule,
  closed_until: now + CLAIM_MS,
});

export const backoff = (failures: number, maxMs: number): number => Math.min(SECOND * 2 ** (failures - 1), maxMs);

export function scheduleAfter(
  result: PostResult,
  schedule: SendSchedule,
  spacingMs: number,
  now: number,
): SendSchedule {
  if (!("retryAfterMs" in result)) return { closed_until: now + spacingMs, failures: 0 };
  const failures = schedule.failures + 1;
  const waitMs = result.retryAfterMs || backoff(failures, MAX_DESTINATION_BACKOFF_MS);
  return { closed_until: now + Math.max(waitMs, spacingMs), failures };
}

/**
 * Null when it is finished with. A message that keeps failing waits longer than its destination does, so that others
 * get past it; being throttled or turned away is not the message's fault, and it keeps its place.
 */
export function messageAfter(result: PostResult, message: OutboxMessage, now: number): OutboxMessage | null {
  if (result.outcome === "delivered") return null;
  // Ever more rarely, since most of what is put off is never wanted.
  if (result.outcome === "put off")
    return { ...message, not_before: now + Math.max(SECOND, (now - message.queued_at) / 2) };
  if (result.outcome !== "failed") return message;
  const failures = message.failures + 1;
  const waitMs = failures === 1 ? 0 : backoff(failures + 1, MAX_MESSAGE_BACKOFF_MS);
  return { ...message, failures, not_before: now + waitMs };
}
