import type { ObservableResult } from "@opentelemetry/api";
import type { Run } from "../../domain/run.js";
import { SECOND } from "../../domain/time.js";
import type { RunContext } from "../context.js";

export interface RunMetrics {
  /** Call once a run, when its outcome is committed. */
  recordOutcome(run: Run): void;
  close(): void;
}

export function createRunMetrics({ queue, telemetry }: RunContext): RunMetrics {
  const { meter, log } = telemetry;
  const duration = meter.createHistogram("agentops.triage.run_duration", {
    description: "Seconds from a run's submission to its report, the wait in the queue included.",
    unit: "s",
    advice: { explicitBucketBoundaries: [0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 600, 1800] },
  });
  const depth = meter.createObservableGauge("agentops.triage.queue_depth", {
    description: "Runs that are waiting for a worker.",
  });
  // With the queue down there is nothing to observe, and the other metrics must still be served.
  const observeDepth = (result: ObservableResult) => queue.depth().then(result.observe.bind(result), () => {});
  depth.addCallback(observeDepth);

  return {
    recordOutcome(run) {
      const { run_id, incident_id, entrypoint, analyst, degraded_reason, degraded_detail } = run;
      telemetry.countOutcome(run);
      duration.record(Math.max(0, Date.now() - Date.parse(run.created_at)) / SECOND, { entrypoint, analyst });
      if (!run.degraded) return;
      const message = `The triage of ${incident_id} degraded (${degraded_reason}). ${degraded_detail ?? ""}`;
      log.warn({ run_id, incident_id, degraded_reason }, message.trim());
    },
    close: () => depth.removeCallback(observeDepth),
  };
}
