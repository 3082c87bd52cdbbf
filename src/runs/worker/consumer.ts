import pLimit from "p-limit";
import { DataError, messageOf, Unavailable } from "../../domain/errors.js";
import type { RunId } from "../../domain/ids.js";
import { loadRun } from "../../store/records/runs.js";
import type { RunContext } from "../context.js";
import type { Lease } from "./lease.js";
import type { Runner } from "./runner.js";

/**
 * Runs that have been in this many dead processes take turns. If one of them is the killer, the others that died with
 * it then finish, rather than being failed along with it.
 */
const SUSPECT_AFTER_CRASHES = 2;

/** Turns a worker's jobs into deliveries, and knows which are in flight. */
export class Consumer {
  /** Runs that this release cannot read. They stay queued for one that can. */
  readonly unreadable = new Set<RunId>();
  readonly #context: RunContext;
  readonly #runner: Runner;
  readonly #jobs = new Set<Promise<void>>();
  readonly #leases = new Map<RunId, Lease>();
  readonly #suspectsInTurn = pLimit(1);
  #stop: ((lease: Lease) => void) | null = null;

  constructor(context: RunContext, runner: Runner) {
    this.#context = context;
    this.#runner = runner;
  }

  /** Never rejects: whatever happens to the job, the store still holds the run, and a sweep finds it. */
  handle(id: RunId): Promise<void> {
    const job = this.#take(id)
      .catch((error) => {
        if (error instanceof DataError) this.unreadable.add(id);
        if (!(error instanceof Unavailable)) this.#context.telemetry.log.error({ run_id: id }, messageOf(error));
      })
      .finally(() => this.#jobs.delete(job));
    this.#jobs.add(job);
    return job;
  }

  /** Applies `stop` to every run in flight, starts no more, and resolves when all have ended. */
  async stopEach(stop: (lease: Lease) => void): Promise<void> {
    this.#stop = stop;
    for (const lease of this.#leases.values()) stop(lease);
    await Promise.all(this.#jobs);
  }

  async #take(id: RunId): Promise<void> {
    const stored = await loadRun(this.#context.store, id);
    if (stored?.record.run.status !== "queued") return;
    const onClaim = (lease: Lease) => {
      this.#leases.set(id, lease);
      this.#stop?.(lease);
    };
    const carryOut = async () => {
      if (!this.#stop) await this.#runner.carryOut(stored, { onClaim }).finally(() => this.#leases.delete(id));
    };
    await (stored.record.crashes >= SUSPECT_AFTER_CRASHES ? this.#suspectsInTurn(carryOut) : carryOut());
  }
}
