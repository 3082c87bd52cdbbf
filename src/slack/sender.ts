import { messageOf, passOver, Refusal, Unavailable } from "../domain/errors.js";
import { MINUTE, SECOND } from "../domain/time.js";
import { pause, withDeadline } from "../io/timing.js";
import {
  backoff,
  claimed,
  GIVE_UP_AFTER_MS,
  outboxPrefix,
  SEND_NOW,
  SLACK_APP,
  scheduleAfter,
  scheduleCodec,
  scheduleKey,
  undeliveredKey,
  undeliveredRow,
} from "../notify/outbox.js";
import { type PostResult, REQUEST_TIMEOUT_MS } from "../notify/post.js";
import type { AppContext } from "../runs/revise.js";
import type { Batch } from "../store/port.js";
import { changedIncidents } from "../store/records/changed.js";
import { mergeBatches, type Stored } from "../store/records/rows.js";
import { loadThread, type Thread, threadBatch, threadsDueBy } from "../store/records/threads.js";
import { clientOptions, failureOf, slackClient } from "./api.js";
import { fileIncident } from "./filing.js";
import { updateThread } from "./update.js";

/** Keeps Slack up to date. Processes take turns through one row, as for the outbox, and only the one in turn writes threads. */

/** Slack allows 50 edits a minute, and a message a second in each channel. */
export const PACE = { spacingMs: 1200, pollMs: SECOND };

/** With the calls that follow, this fits in the time that a turn is claimed for. */
const FILING_MS = 2 * SECOND;
const STOP_GRACE_MS = 2 * SECOND;

async function fileChanged(context: AppContext): Promise<void> {
  const until = performance.now() + FILING_MS;
  for await (const { id, unmark } of changedIncidents(context.store)) {
    const batch = await fileIncident(context, id).catch((error) => passOver(context.telemetry.log)(error) ?? {});
    if (batch) await context.store.commit(mergeBatches([batch, unmark]));
    if (performance.now() > until) return;
  }
}

async function nextDue({ store, telemetry }: AppContext): Promise<Stored<Thread> | null> {
  for await (const id of threadsDueBy(store, Date.now())) {
    const stored = await loadThread(store, id).catch(passOver());
    if (stored) return stored;
    telemetry.log.debug({ thread: id }, "Skipped a Slack thread that cannot be read");
  }
  return null;
}

interface Outcome {
  batch: Batch;
  /** As it bears on the next call, for whichever thread. Null if none was made. */
  result: PostResult | null;
}

function failed({ telemetry }: AppContext, stored: Stored<Thread>, error: unknown): Outcome {
  if (error instanceof Unavailable) throw error;
  const ours = { outcome: "failed", cause: messageOf(error), retryAfterMs: 0, isGeneral: false } as const;
  const { isGeneral, ...failure } = failureOf(error) ?? ours;
  const { id, incident_id, due } = stored.record;
  if (failure.outcome === "throttled") return { batch: {}, result: failure };

  telemetry.countDeliveryFailure(SLACK_APP.name);
  const key = outboxPrefix(SLACK_APP) + id;
  const result = isGeneral ? failure : ({ outcome: "delivered" } as const);
  // A refusal here means that the incident has left the data folder.
  if (!due || error instanceof Refusal || Date.now() - due.since > GIVE_UP_AFTER_MS) {
    telemetry.log.warn({ incident_id, cause: failure.cause }, "Gave up on a Slack thread");
    return {
      batch: mergeBatches([threadBatch(stored, { ...stored.record, due: null }), { delete: [undeliveredKey(key)] }]),
      result,
    };
  }
  telemetry.log.warn({ incident_id, cause: failure.cause }, "Slack did not take a message, which will be sent again");
  // A message that keeps failing waits longer than Slack does, so that others get past it.
  const failures = due.failures + (failure.outcome === "failed" ? 1 : 0);
  const not_before = failures > due.failures ? Date.now() + backoff(failures, 10 * MINUTE) : due.not_before;
  const put = [undeliveredRow(key, { incident_id, queued_at: due.since }, failure.cause)];
  return {
    batch: mergeBatches([threadBatch(stored, { ...stored.record, due: { ...due, failures, not_before } }), { put }]),
    result,
  };
}

async function attempt(context: AppContext, stored: Stored<Thread>, cutOff: AbortSignal): Promise<Outcome> {
  const deadline = { seconds: REQUEST_TIMEOUT_MS / SECOND, late: () => new Error("no answer"), signal: cutOff };
  try {
    const thread = await withDeadline(deadline, (signal) =>
      updateThread(context, slackClient(context.config, clientOptions(context.config, signal)), stored.record),
    );
    // It goes to the back, so that a thread which never stops changing holds up no other.
    const due = thread.due && { since: Date.now(), not_before: Date.now(), failures: 0 };
    const delivered = { delete: [undeliveredKey(outboxPrefix(SLACK_APP) + thread.id)] };
    return {
      batch: mergeBatches([threadBatch(stored, { ...thread, due }), delivered]),
      result: due && { outcome: "delivered" },
    };
  } catch (error) {
    return failed(context, stored, error);
  }
}

/** Runs until `stopped` fires, and never rejects. A call that is then in flight gets two seconds. */
export async function keepSlackTrue(context: AppContext, stopped: AbortSignal): Promise<void> {
  const { store, telemetry } = context;
  const key = scheduleKey(SLACK_APP);
  const cutOff = new AbortController();
  stopped.addEventListener("abort", () => setTimeout(() => cutOff.abort(), STOP_GRACE_MS).unref());
  /** What a call did, kept until the store has taken it, so that the store's outage causes no second message. */
  const unrecorded: Batch[] = [];

  async function record(): Promise<void> {
    for (; unrecorded[0]; unrecorded.shift()) await store.commit(unrecorded[0]);
  }

  /** Gives the milliseconds until there could be more to do. */
  async function takeTurn(): Promise<number> {
    await record();
    const row = await store.get(key);
    const schedule = row ? scheduleCodec.decode(row) : SEND_NOW;
    if (schedule.closed_until > Date.now()) return schedule.closed_until - Date.now();
    if ((await changedIncidents(store).next()).done && !(await nextDue(context))) return PACE.pollMs;
    const version = row?.version ?? 0;
    const scheduling = (from: number, value: typeof schedule) => ({
      expect: [{ key, version: from }],
      put: [{ key, value: scheduleCodec.encode(value) }],
    });
    if (!(await store.commit(scheduling(version, claimed(schedule, Date.now()))))) return PACE.pollMs;

    let next = schedule;
    try {
      await fileChanged(context);
      const stored = await nextDue(context);
      if (!stored) return PACE.pollMs;
      const { batch, result } = await attempt(context, stored, cutOff.signal);
      unrecorded.push(batch);
      if (result) next = scheduleAfter(result, schedule, PACE.spacingMs, Date.now());
      return 0;
    } finally {
      unrecorded.push(scheduling(version + 1, next));
      await record();
    }
  }

  telemetry.countDeliveryFailure(SLACK_APP.name, 0);
  for (let lastFault = ""; !stopped.aborted; ) {
    const waitMs = await takeTurn().catch((error) => {
      const fault = messageOf(error);
      if (!(error instanceof Unavailable) && fault !== lastFault) telemetry.log.error(`Slack is not kept up: ${fault}`);
      lastFault = fault;
      return PACE.pollMs;
    });
    await pause(Math.min(waitMs, PACE.pollMs), stopped);
  }
}
