import type { Config } from "../config/config.js";
import { Refusal } from "../domain/errors.js";
import { newRunId } from "../domain/ids.js";
import type { Incident, Origin } from "../domain/incident.js";
import { type Entrypoint, NO_USAGE, type Run } from "../domain/run.js";
import { toTimestamp } from "../domain/time.js";
import type { RunRecord } from "../store/records/runs.js";
import { inSpan, traceOf } from "../telemetry/spans.js";

const NOTHING_YET = {
  degraded: false,
  degraded_reason: null,
  degraded_detail: null,
  report: null,
  prose: null,
  baseline: null,
  citations: [],
  unverified: [],
  disagreement: null,
  suspected_injections: 0,
  suspects: [],
  confidence: "low",
  sources: [],
  action: null,
  usage: NO_USAGE,
  findings: [],
  dependencies: [],
  steps: [],
  error: null,
  finished_at: null,
} satisfies Partial<Run>;

/** A queued run, not yet stored, at the root of a trace of its own. */
export async function newRun(
  config: Config,
  { incident, origin }: { incident: Incident; origin: Origin | null },
  { cause, entrypoint = config.AGENT_ENTRYPOINT }: { cause: "submit" | "intake"; entrypoint?: Entrypoint },
): Promise<RunRecord> {
  const analyst = config.AGENT_MODEL_PROVIDER === "none" ? "rules" : "model";
  if (analyst === "rules" && entrypoint === "agent") {
    throw new Refusal(
      "invalid",
      "entrypoint: agent needs a model, and none is configured; use workflow or coordinator.",
    );
  }
  const id = newRunId();
  const attributes = { "incident.id": incident.id, "incident.service": incident.service, "triage.run_id": id };
  const trace = await inSpan(`triage.${cause}`, { parent: "root", attributes }, async (span) => traceOf(span));
  const run: Run = {
    run_id: id,
    incident_id: incident.id,
    entrypoint,
    status: "queued",
    analyst,
    ...NOTHING_YET,
    trace_id: trace.traceId,
    incident,
    created_at: toTimestamp(Date.now()),
  };
  return { run, origin, traceparent: trace.traceparent, deliveries: 0, crashes: 0, lease: null, seal: null };
}
