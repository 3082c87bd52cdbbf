import type { Config } from "../config/config.js";
import { DataError, Refusal, Unavailable } from "../domain/errors.js";
import { type IncidentId, newRunId, type RunId } from "../domain/ids.js";
import { serviceNames } from "../domain/names.js";
import { type Entrypoint, isFinished, NO_USAGE, outcomeFields, type Run } from "../domain/run.js";
import { plural } from "../domain/text.js";
import { toTimestamp } from "../domain/time.js";
import { requireIncident } from "../sources/stored.js";
import type { Job } from "../store/port.js";
import { type IncidentRecord, incidentBatch, loadIncidents, newIncidentRecord } from "../store/records/incidents.js";
import { mergeBatches } from "../store/records/rows.js";
import { hasRuns, loadActiveRun, type RunRecord, runBatch } from "../store/records/runs.js";
import { inSpan, traceOf } from "../telemetry/spans.js";
import type { AppContext } from "./revise.js";

export interface RunRequest {
  incident_id: IncidentId;
  entrypoint?: Entrypoint;
}

/** What has been begun is finished first, since a person may have decided on it or be waiting for it. */
const PRIORITY = { begun: 0, SEV1: 1, SEV2: 2, SEV3: 3 } as const;

export const jobFor = (runId: RunId, urgency: keyof typeof PRIORITY): Job => ({ runId, priority: PRIORITY[urgency] });

/** For runs that are already stored. A queue that is down costs only time: a worker's sweep finds a run with no job. */
async function tellQueue({ queue, telemetry }: AppContext, verb: "add" | "promote", jobs: Job[]): Promise<void> {
  if (jobs.length === 0) return;
  try {
    await queue[verb](jobs);
  } catch (error) {
    if (!(error instanceof Unavailable)) throw error;
    telemetry.log.warn({ runs: jobs.length }, "Runs are stored but could not be queued; a worker will find them.");
  }
}

const jobsFor = (runs: Run[], isBegun = false) =>
  runs.map((run) =>
    jobFor(run.run_id, isBegun || run.action ? "begun" : (run.severity_rise?.to ?? run.incident.severity)),
  );

export const enqueue = (context: AppContext, runs: Run[], { isBegun = false } = {}): Promise<void> =>
  tellQueue(context, "add", jobsFor(runs, isBegun));

/** For queued runs whose severity has risen. */
export const moveUp = (context: AppContext, runs: Run[]): Promise<void> => tellQueue(context, "promote", jobsFor(runs));

/** How many more runs may be queued. */
export const backlogRoom = async ({ config, queue }: AppContext): Promise<number> =>
  config.AGENT_MAX_BACKLOG - (await queue.depth());

export const backlogFull = ({ config }: AppContext): Unavailable =>
  new Unavailable(`The backlog is at its limit (AGENT_MAX_BACKLOG=${config.AGENT_MAX_BACKLOG}); try again later.`);

const NOTHING_YET = {
  ...outcomeFields({ kind: "none" }),
  suspects: [],
  fault: null,
  other_faults: [],
  confidence: "low",
  action: null,
  usage: NO_USAGE,
  findings: [],
  dependencies: [],
  steps: [],
  handoffs: [],
  questions: [],
  outage_id: null,
  outage_report: null,
  model_skipped: false,
  shared_action: null,
  similar: [],
  conclusion: null,
  repeated_at: null,
  recovery: null,
  error: null,
  finished_at: null,
} satisfies Partial<Run>;

/** Among a run's sources only if the sender left some out. */
export const ALERTS_SOURCE = "alerts";

export const leftOutAdvice = (count: number): string =>
  `the sender left ${plural(count, "alert")} out of its request, and what they are about is not known; raise max_alerts on its receiver, up to 5000`;

/**
 * A queued run, not yet stored, at the root of a trace of its own. It is about the next alert that awaits a triage,
 * if there is one, and `subject` is the incident's record once that alert has been taken from it.
 */
export async function nextRun(
  config: Config,
  record: IncidentRecord,
  { cause, entrypoint = config.AGENT_ENTRYPOINT }: { cause: "submit" | "intake"; entrypoint?: Entrypoint },
): Promise<{ queued: RunRecord; subject: IncidentRecord }> {
  const { incident, severity_rise, alerts_left_out: leftOut } = record;
  const [next, ...untriaged] = record.untriaged;
  const later = next ? { alert: next.alert, origin: next.origin } : record.leading;
  const leading = later && later.alert.severity <= incident.severity ? later : record.leading;
  const origin = later?.origin ?? record.origin;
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
    trigger: cause === "intake" ? "alert" : "request",
    trace_id: trace.traceId,
    incident,
    severity_rise: severity_rise ?? null,
    later_alert: later?.alert ?? null,
    runbook_url: origin?.runbook_url ?? null,
    sources: leftOut ? [{ name: ALERTS_SOURCE, status: "truncated", detail: leftOutAdvice(leftOut) }] : [],
    service_names: serviceNames(origin ? [{ name: incident.service, raw_name: origin.workload }] : []),
    created_at: toTimestamp(Date.now()),
  };
  const queued = { run, origin, traceparent: trace.traceparent, attempts: 0, crashes: 0, lease: null, seal: null };
  return { queued, subject: next ? { ...record, untriaged, leading } : record };
}

/** Each lost race means that a whole other run began and ended in between, so a few tries are plenty. */
const MAX_TRIES = 10;

/** The incident's active run, or a new one that is stored but not queued. `admit` may throw to refuse a new one. */
export async function ensureRun(
  context: AppContext,
  { incident_id, entrypoint }: RunRequest,
  admit?: () => Promise<void>,
): Promise<Run> {
  const { config, store } = context;
  for (let tries = 0; tries < MAX_TRIES; tries += 1) {
    const [stored = null] = await loadIncidents(store, [incident_id]);
    const record = stored?.record ?? newIncidentRecord(await requireIncident(context.sources, incident_id), null);
    const active = (await loadActiveRun(store, incident_id))?.record.run;
    if (active && !isFinished(active.status)) return active;
    await admit?.();
    const { queued, subject } = await nextRun(config, record, { cause: "submit", entrypoint });
    const isRepeat = subject === record && (await hasRuns(store, incident_id));
    if (isRepeat) queued.run.repeated_at = queued.run.created_at;
    const taken = subject === record ? {} : incidentBatch(stored, subject);
    if (await store.commit(mergeBatches([runBatch(null, queued), taken]))) return queued.run;
  }
  throw new DataError(`The stored row "active-run/${incident_id}" names no active run; delete it.`);
}

export async function submitRun(context: AppContext, request: RunRequest): Promise<Run> {
  const run = await ensureRun(context, request, async () => {
    if ((await backlogRoom(context)) <= 0) throw backlogFull(context);
  });
  if (run.status === "queued") await enqueue(context, [run]);
  return run;
}
