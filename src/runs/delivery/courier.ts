import type { Logger } from "pino";
import { messageOf } from "../../domain/errors.js";
import type { RunId } from "../../domain/ids.js";
import { HOUR } from "../../domain/time.js";
import type { Codec } from "../../store/codec.js";
import type { Batch, Row, Store } from "../../store/port.js";
import { scan } from "../../store/scan.js";
import type { Destination } from "./destinations.js";
import { type Letter, letterCodec, outboxPrefix } from "./outbox.js";
import { type Attempt, post } from "./post.js";
import { claimed, GIVE_UP_AFTER_MS, gateAfter, gateCodec, gateKey, letterAfter, OPEN_GATE } from "./schedule.js";

/** Sends one destination's part of the outbox, a message at a time, taking turns with other processes. */
export class Courier {
  readonly #destination: Destination;
  readonly #store: Store;
  readonly #log: Logger;
  readonly #unreadable = new Set<string>();
  /** The result of a request, kept until the store has taken it, so that an outage does not cause a second copy. */
  #unrecorded: Batch | null = null;

  constructor(destination: Destination, store: Store, log: Logger) {
    this.#destination = destination;
    this.#store = store;
    this.#log = log.child({ destination: destination.name });
  }

  /** Sends at most one message, and gives the milliseconds until there could be another. */
  async sendNext(stopped: AbortSignal): Promise<number> {
    await this.#record();
    const key = gateKey(this.#destination);
    const gateRow = await this.#store.get(key);
    const gate = (gateRow && this.#read(gateCodec, gateRow)) ?? OPEN_GATE;
    if (gate.closed_until > Date.now()) return gate.closed_until - Date.now();

    const due = await this.#choose(gate.failures > 1, stopped);
    if (!due) return Number.POSITIVE_INFINITY;
    const { row, letter } = due;
    const version = gateRow?.version ?? 0;
    const won = await this.#store.commit({
      expect: [
        { key, version },
        { key: row.key, version: row.version },
      ],
      put: [{ key, value: gateCodec.encode(claimed(gate, Date.now())) }],
    });
    if (!won) return 0;

    const attempt = await post(this.#destination, letter.run, stopped);
    const nextGate = gateAfter(attempt, gate, this.#destination.spacingMs, Date.now());
    const kept = letterAfter(attempt, letter, Date.now());
    this.#report(attempt, letter);

    const put = [{ key, value: gateCodec.encode(nextGate) }];
    if (kept) put.push({ key: row.key, value: letterCodec.encode(kept) });
    this.#unrecorded = { expect: [{ key, version: version + 1 }], put, delete: kept ? [] : [row.key] };
    await this.#record();
    return nextGate.closed_until - Date.now();
  }

  async #record(): Promise<void> {
    const batch = this.#unrecorded;
    if (!batch) return;
    // If the claim ran out and another process has the gate, a message that arrived must still leave the outbox.
    if (!(await this.#store.commit(batch))) await this.#store.commit({ delete: batch.delete });
    this.#unrecorded = null;
  }

  /**
   * The oldest message that may go now; a run's later message never overtakes its earlier one. Repeated failures may be
   * the fault of the messages, so `preferUntried` keeps any number of those from blocking the rest.
   */
  async #choose(preferUntried: boolean, stopped: AbortSignal): Promise<{ row: Row; letter: Letter } | null> {
    let oldestDue: { row: Row; letter: Letter } | null = null;
    let passedOver: RunId | null = null;
    for await (const row of scan(this.#store, outboxPrefix(this.#destination), { pageSize: 4 })) {
      if (stopped.aborted) return null;
      const letter = this.#read(letterCodec, row);
      if (!letter) continue;
      if (Date.now() - letter.queued_at > GIVE_UP_AFTER_MS) {
        await this.#giveUp(row, letter);
        continue;
      }
      if (letter.not_before <= Date.now() && letter.run.run_id !== passedOver) {
        if (!preferUntried || letter.failures === 0) return { row, letter };
        oldestDue ??= { row, letter };
      }
      passedOver = letter.run.run_id;
    }
    return oldestDue;
  }

  async #giveUp({ key, version }: Row, { run }: Letter): Promise<void> {
    if (!(await this.#store.commit({ expect: [{ key, version }], delete: [key] }))) return;
    this.#log.warn(
      { run_id: run.run_id, incident_id: run.incident_id },
      `Gave up on a report that could not be delivered in ${GIVE_UP_AFTER_MS / HOUR} hours; check ${this.#destination.setting}`,
    );
  }

  /** A row that cannot be read is left where it is: a newer release may have written it, and will send it. */
  #read<Value>(codec: Codec<Value>, row: Row): Value | null {
    try {
      return codec.decode(row);
    } catch (error) {
      if (!this.#unreadable.has(row.key)) this.#log.warn({ cause: messageOf(error) }, "Skipped a row of the outbox");
      this.#unreadable.add(row.key);
      return null;
    }
  }

  #report(attempt: Attempt, { run }: Letter): void {
    const fields = { run_id: run.run_id, incident_id: run.incident_id, ...attempt };
    if (attempt.outcome === "delivered") this.#log.debug(fields, "Delivered a report");
    else if (attempt.outcome !== "refused")
      this.#log.warn(fields, "A report was not delivered, and will be sent again");
    else this.#log.warn(fields, `Gave up on a report that was refused; check ${this.#destination.setting}`);
  }
}
