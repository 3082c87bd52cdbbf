import { randomUUID } from "node:crypto";
import { RunControl } from "@langchain/langgraph";
import pLimit from "p-limit";
import type { Run } from "../../domain/run.js";
import { toTimestamp } from "../../domain/time.js";
import { FenceLost } from "../../store/checkpointer.js";
import type { Expectation } from "../../store/port.js";
import { fenceOf } from "../../store/records/leases.js";
import type { RunRecord, StoredRun } from "../../store/records/runs.js";
import type { RunContext } from "../context.js";
import { type Revise, reviseRun } from "../revise.js";
import { chooseAnalyst } from "./token-cap.js";

/** One process's hold on one running run. It ends when the run leaves `running`, whoever moves it. */
export class Lease {
  /** Stops the graph at its next step. */
  readonly control = new RunControl();
  readonly fence: Expectation;
  readonly #context: RunContext;
  readonly #token: string;
  readonly #halt = new AbortController();
  readonly #inTurn = pLimit(1);
  #stored: StoredRun;

  private constructor(context: RunContext, stored: StoredRun, token: string) {
    this.#context = context;
    this.#stored = stored;
    this.#token = token;
    this.fence = fenceOf(stored.record.run.run_id, token);
  }

  /** Null if the run is no longer queued. */
  static async claim(context: RunContext, known: StoredRun): Promise<Lease | null> {
    const token = randomUUID();
    const claiming: Revise = async (record) => {
      if (record.run.status !== "queued") return null;
      const analysis = record.deliveries === 0 ? await chooseAnalyst(context, record.run) : {};
      const run: Run = { ...record.run, ...analysis, status: "running" };
      const lease = { token, claimed_at: toTimestamp(Date.now()) };
      return { record: { ...record, run, lease, deliveries: record.deliveries + 1 } };
    };
    const stored = await reviseRun(context, known.record.run.run_id, claiming, known);
    return stored.record.lease?.token === token ? new Lease(context, stored, token) : null;
  }

  /** As this process last read or wrote it. */
  get record(): RunRecord {
    return this.#stored.record;
  }

  /** Fires when work on the run must stop at once. */
  get signal(): AbortSignal {
    return this.#halt.signal;
  }

  halt(): void {
    this.#halt.abort();
  }

  /** Throws `FenceLost` if the run has been cancelled or taken over. */
  revise(revise: Revise): Promise<void> {
    const id = this.record.run.run_id;
    const whileHeld: Revise = (record) => {
      if (record.lease?.token !== this.#token) throw new FenceLost(id);
      return revise(record);
    };
    return this.#inTurn(async () => {
      this.#stored = await reviseRun(this.#context, id, whileHeld, this.#stored);
    });
  }
}
