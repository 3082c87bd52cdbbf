import type { Logger } from "pino";
import type { Config } from "../config/config.js";
import { messageOf } from "../domain/errors.js";
import { Severity } from "../domain/incident.js";
import { DAY, SECOND } from "../domain/time.js";
import { pause } from "../io/timing.js";
import type { Codec } from "../store/codec.js";
import { type Batch, type Row, type Store, scan } from "../store/port.js";
import type { Telemetry } from "../telemetry/telemetry.js";
import { type Configured, DESTINATIONS, destinationsOf } from "./destinations.js";
import { incidentOf, messageCodec, type OutboxMessage } from "./message.js";
import {
  claimed,
  GIVE_UP_AFTER_MS,
  lanePrefix,
  messageAfter,
  outboxPrefix,
  SEND_NOW,
  scheduleAfter,
  scheduleCodec,
  scheduleKey,
  undeliveredKey,
  undeliveredRow,
} from "./outbox.js";
import { type PostResult, post } from "./post.js";

interface Parts {
  config: Config;
  store: Store;
  telemetry: Pick<Telemetry, "log" | "countDeliveryFailure">;
}

interface Waiting {
  row: Row;
  message: OutboxMessage;
}

/** Sends one destination's part of the outbox, a message at a time, taking turns with other processes. */
class Sender {
  readonly #destination: Configured;
  readonly #config: Config;
  readonly #store: Store;
  readonly #log: Logger;
  readonly #countFailure: () => void;
  readonly #unreadable = new Set<string>();
  /** The result of a request, kept until the store has taken it, so that an outage does not cause a second copy. */
  #unrecorded: Batch | null = null;

  constructor(destination: Configured, { config, store, telemetry }: Parts) {
    this.#destination = destination;
    this.#config = config;
    this.#store = store;
    this.#log = telemetry.log.child({ destination: destination.name });
    this.#countFailure = () => telemetry.countDeliveryFailure(destination.name);
  }

  /** Sends at most one message, and gives the milliseconds until there could be another. */
  async sendNext(stopped: AbortSignal): Promise<number> {
    await this.#record();
    const key = scheduleKey(this.#destination);
    const scheduleRow = await this.#store.get(key);
    const schedule = (scheduleRow && this.#read(scheduleCodec, scheduleRow)) ?? SEND_NOW;
    if (schedule.closed_until > Date.now()) return schedule.closed_until - Date.now();

    const due = await this.#choose(schedule.failures > 1, stopped);
    if (!due) return Number.POSITIVE_INFINITY;
    const { row, message } = await this.#earliestOfIncident(due);
    const version = scheduleRow?.version ?? 0;
    const won = await this.#store.commit({
      expect: [
        { key, version },
        { key: row.key, version: row.version },
      ],
      put: [{ key, value: scheduleCodec.encode(claimed(schedule, Date.now())) }],
    });
    if (!won) return 0;

    const result = await post(this.#destination, { config: this.#config, store: this.#store }, message, stopped);
    const nextSchedule = scheduleAfter(result, schedule, this.#destination.spacingMs, Date.now());
    const kept = messageAfter(result, message, Date.now());
    this.#report(result, message);

    const put = [{ key, value: scheduleCodec.encode(nextSchedule) }];
    if (kept) put.push({ key: row.key, value: messageCodec.encode(kept) });
    if (result.outcome === "failed" || result.outcome === "turned away")
      put.push(undeliveredRow(row.key, { ...message, incident_id: incidentOf(message) }, result.cause));
    const done = kept ? [] : [row.key, undeliveredKey(row.key)];
    this.#unrecorded = { expect: [{ key, version: version + 1 }], put, delete: done };
    await this.#record();
    return nextSchedule.closed_until - Date.now();
  }

  async #record(): Promise<void> {
    const batch = this.#unrecorded;
    if (!batch) return;
    // If the claim ran out and another process has the schedule, a message that arrived must still leave the outbox.
    if (!(await this.#store.commit(batch))) await this.#store.commit({ delete: batch.delete });
    this.#unrecorded = null;
  }

  /**
   * The oldest of the most severe messages that may go now; a run's later message never overtakes its earlier one. Repeated failures may be
   * the fault of the messages, so `preferUntried` keeps any number of those from blocking the rest.
   */
  async #choose(preferUntried: boolean, stopped: AbortSignal): Promise<Waiting | null> {
    let oldestDue: Waiting | null = null;
    let passedOver: string | null = null;
    for await (const row of scan(this.#store, outboxPrefix(this.#destination), { pageSize: 4 })) {
      if (stopped.aborted) return null;
      const message = this.#read(messageCodec, row);
      if (!message) continue;
      if (Date.now() - message.queued_at > GIVE_UP_AFTER_MS) {
        await this.#giveUp(row, message);
        continue;
      }
      const run = row.key.slice(0, row.key.lastIndexOf("/"));
      if (message.not_before <= Date.now() && run !== passedOver) {
        if (!preferUntried || message.failures === 0) return { row, message };
        oldestDue ??= { row, message };
      }
      passedOver = run;
    }
    return oldestDue;
  }

  /** What an incident's severity has carried ahead takes its earlier messages along, or they would come as its latest. */
  async #earliestOfIncident(chosen: Waiting): Promise<Waiting> {
    const nameOf = ({ key }: Row) => key.split("/").slice(-2).join("/");
    const lanes = Severity.options.map((severity) =>
      lanePrefix(this.#destination, severity, incidentOf(chosen.message)),
    );
    let earliest = chosen;
    for (const prefix of lanes.filter((lane) => !chosen.row.key.startsWith(lane))) {
      const [row] = await this.#store.list({ prefix, limit: 1 });
      const message = row && nameOf(row) < nameOf(earliest.row) && this.#read(messageCodec, row);
      if (message && message.failures === 0) earliest = { row, message };
    }
    return earliest;
  }

  async #giveUp({ key, version }: Row, message: OutboxMessage): Promise<void> {
    if (!(await this.#store.commit({ expect: [{ key, version }], delete: [key, undeliveredKey(key)] }))) return;
    this.#countFailure();
    this.#log.warn(
      { incident_id: incidentOf(message) },
      `Gave up on a report that could not be delivered in ${GIVE_UP_AFTER_MS / DAY} days; check ${this.#destination.setting.name}`,
    );
  }

  /** A row that cannot be read is left where it is, for a person to look at. */
  #read<Value>(codec: Codec<Value>, row: Row): Value | null {
    try {
      return codec.decode(row);
    } catch (error) {
      if (!this.#unreadable.has(row.key)) this.#log.warn({ cause: messageOf(error) }, "Skipped a row of the outbox");
      this.#unreadable.add(row.key);
      return null;
    }
  }

  #report(result: PostResult, message: OutboxMessage): void {
    const fields = {
      incident_id: incidentOf(message),
      run_id: "run" in message ? message.run.run_id : undefined,
      ...result,
    };
    if (result.outcome === "put off") return;
    if (result.outcome === "delivered") {
      this.#log.debug(fields, "Delivered a report");
      return;
    }
    // Being told to slow down is part of sending.
    if (result.outcome !== "throttled") this.#countFailure();
    this.#log.warn(fields, `A report was not delivered to ${this.#destination.setting.name}, and will be sent again`);
  }
}

/** How soon rows that another process added are noticed. */
const POLL_MS = SECOND;
const STOP_GRACE_MS = 2 * SECOND;

export interface Notifier {
  /** Looks at the outbox now. Call it after a commit that added rows. */
  wake(): void;
  /** Gives the request in flight, or the one just asked for by `wake`, two seconds. The rest stays in the outbox. */
  stop(): Promise<void>;
}

/** Sends one destination's messages from the first `wake` until `stop`, and again after a later `wake`. */
function keepSending(sender: Sender, log: Logger): Notifier {
  let running: Promise<void> | null = null;
  let [cutOff, resting] = [new AbortController(), new AbortController()];
  let [woken, stopping] = [false, false];

  async function loop(): Promise<void> {
    let failing = false;
    do {
      [woken, resting] = [false, new AbortController()];
      let waitMs = POLL_MS;
      try {
        waitMs = Math.min(await sender.sendNext(cutOff.signal), POLL_MS);
        failing = false;
      } catch (error) {
        if (!failing) log.warn({ cause: messageOf(error) }, "The outbox is waiting for the store");
        failing = true;
      }
      if (!stopping && waitMs > 0) await pause(waitMs, resting.signal);
    } while (!stopping || woken);
  }

  return {
    wake() {
      if (stopping) return;
      woken = true;
      resting.abort();
      running ??= loop();
    },
    async stop() {
      stopping = true;
      resting.abort();
      const timer = setTimeout(() => cutOff.abort(), STOP_GRACE_MS);
      await running;
      clearTimeout(timer);
      [running, stopping, cutOff] = [null, false, new AbortController()];
    },
  };
}

/**
 * Each destination has a loop of its own, so one never holds up another. They start at the first `wake`, so that
 * `triage run` posts its report while a command that only reads sends nothing.
 */
export function createNotifier(parts: Parts): Notifier {
  // A counter that is not exported until it rises shows no increase.
  for (const { name } of DESTINATIONS) parts.telemetry.countDeliveryFailure(name, 0);
  const loops = destinationsOf(parts.config).map((each) => keepSending(new Sender(each, parts), parts.telemetry.log));
  return {
    wake() {
      for (const loop of loops) loop.wake();
    },
    stop: async () => void (await Promise.all(loops.map((loop) => loop.stop()))),
  };
}
