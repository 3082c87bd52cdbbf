import { NO_USAGE, type Step, type Usage } from "../../domain/run.js";
import type { RunRecord } from "../../store/records/runs.js";
import type { Lease } from "./lease.js";

/** A run that is over sooner than this never pays for a commit that nobody could have watched. */
const SAVE_EVERY_MS = 400;

const usageOf = (steps: Step[]): Usage =>
  steps.reduce(
    (sum, { usage }) => ({
      model_calls: sum.model_calls + usage.model_calls,
      input_tokens: sum.input_tokens + usage.input_tokens,
      output_tokens: sum.output_tokens + usage.output_tokens,
    }),
    NO_USAGE,
  );

/** This delivery's steps, after those of earlier ones, saved now and then for whoever watches. */
export class StepLog {
  readonly #lease: Lease;
  readonly #earlier: Step[];
  #steps: Step[] = [];
  #timer: NodeJS.Timeout | null = null;
  #isOpen = true;

  constructor(lease: Lease) {
    this.#lease = lease;
    this.#earlier = lease.record.run.steps.filter((step) => step.duration_ms !== null);
  }

  /** What this delivery has used. */
  get usage(): Usage {
    return usageOf(this.#steps);
  }

  note(steps: Step[]): void {
    if (!this.#isOpen) return;
    this.#steps = steps;
    this.#timer ??= setTimeout(async () => {
      this.#timer = null;
      // A lost lease or a store that is down stops the graph itself, at its next checkpoint.
      await this.#lease.revise((record) => ({ record: this.addTo(record) })).catch(() => {});
    }, SAVE_EVERY_MS);
  }

  addTo(record: RunRecord): RunRecord {
    const steps = [...this.#earlier, ...this.#steps];
    return { ...record, run: { ...record.run, steps, usage: usageOf(steps) } };
  }

  close(): void {
    this.#isOpen = false;
    if (this.#timer) clearTimeout(this.#timer);
  }
}
