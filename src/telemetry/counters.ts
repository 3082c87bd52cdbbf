import type { Meter } from "@opentelemetry/api";
import { DegradedReason, type Outcome, type Usage } from "../domain/run.js";

export interface Counters {
  countTokens(usage: Usage): void;
  /** Call once a run, when its outcome is committed. */
  countOutcome(outcome: Pick<Outcome, "degraded_reason" | "suspected_injections">): void;
}

/** Each series starts at 0: one that is never added to is not exported, and its first increase could not alert. */
export function createCounters(meter: Meter): Counters {
  const counter = (name: string, description: string) => meter.createCounter(name, { description });
  const schemaFailures = counter(
    "agentops.triage_report.schema_failures",
    "Runs that degraded because the answer failed its schema after the retry.",
  );
  const tokens = counter("agentops.tokens", "Tokens sent to and received from the model.");
  const degraded = counter("agentops.triage.degraded_runs", "Runs that ended with no report of the model's.");
  const injections = counter("agentops.triage.suspected_injections", "Lines that tried to give the model orders.");

  const counters: Counters = {
    countTokens(usage) {
      tokens.add(usage.input_tokens, { type: "input" });
      tokens.add(usage.output_tokens, { type: "output" });
    },
    countOutcome({ degraded_reason: ending, suspected_injections }) {
      schemaFailures.add(ending === "schema" ? 1 : 0);
      injections.add(suspected_injections);
      for (const reason of DegradedReason.options) degraded.add(reason === ending ? 1 : 0, { reason });
    },
  };
  counters.countTokens({ model_calls: 0, input_tokens: 0, output_tokens: 0 });
  counters.countOutcome({ degraded_reason: null, suspected_injections: 0 });
  return counters;
}
