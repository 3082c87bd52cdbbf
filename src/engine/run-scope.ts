import { NO_USAGE, type Step } from "../domain/run.js";
import { toTimestamp } from "../domain/time.js";

export type Progress =
  /** A node began or ended. `steps` holds this delivery's steps so far. */
  { kind: "steps"; steps: Step[] } | { kind: "reading"; source: string; bytesRead: number; bytesInAll: number };

/** What one delivery of a run shares among its nodes, outside the checkpointed state. */
export class RunScope {
  private readonly steps: Step[] = [];

  constructor(readonly onProgress: (progress: Progress) => void = () => {}) {}

  /** Puts a node on the run's path. The node fills in `step`, then calls `end`. */
  beginStep(node: string): { step: Step; end(): void } {
    const startedAt = Date.now();
    const step: Step = {
      node,
      started_at: toTimestamp(startedAt),
      duration_ms: null,
      usage: NO_USAGE,
      tools: [],
      errors: [],
    };
    const publish = () => this.onProgress({ kind: "steps", steps: this.steps.map((each) => ({ ...each })) });
    this.steps.push(step);
    publish();
    return {
      step,
      end() {
        step.duration_ms = Date.now() - startedAt;
        publish();
      },
    };
  }
}
