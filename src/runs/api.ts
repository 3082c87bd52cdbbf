import type { Alert } from "../domain/alert.js";
import type { AuditEntry } from "../domain/audit.js";
import type { IncidentId, RunId, Slug } from "../domain/ids.js";
import type { Incident, IncidentStatus, Severity } from "../domain/incident.js";
import type { Entrypoint, Run, RunStatus } from "../domain/run.js";
import type { Change } from "../domain/service.js";
import type { Progress } from "../engine/run-scope.js";

/**
 * The one way to run, shared by the command line, the server and the library. Methods throw a `Refusal` for what the
 * caller got wrong (an unknown id, a bad cursor, a decision already made) and `Unavailable` when the store is down.
 */

export interface PageQuery {
  limit: number;
  /** The `next` of the page before. */
  cursor?: string;
}

/** Newest first. */
export interface Page<Item> {
  items: Item[];
  next: string | null;
}

export interface RunRequest {
  incident_id: IncidentId;
  entrypoint?: Entrypoint;
}

export interface Decision {
  approve: boolean;
  reason: string;
  by: string;
  /** The action that the person was shown; the decision is refused if the run's is another. */
  action_id?: string;
}

export interface InProcess {
  onProgress?: (progress: Progress) => void;
}

export interface Runs {
  /** Stores a run and queues it for a worker; gives the active one if the incident has one. */
  submit(request: RunRequest): Promise<Run>;
  /** As `submit`, but carries the run out in this process, until it is finished or awaits approval. */
  triage(request: RunRequest, options?: InProcess): Promise<Run>;
  get(id: RunId): Promise<Run>;
  list(query: PageQuery & { incident_id?: IncidentId; status?: RunStatus }): Promise<Page<Run>>;
  /** The run now and each time that it changes, in whichever process, until it is finished or `signal` fires. */
  watch(id: RunId, signal: AbortSignal): AsyncIterable<Run>;
  /** Commits the decision, and queues the rest of the run for a worker. */
  decide(id: RunId, decision: Decision): Promise<Run>;
  /** As `decide`, but finishes the run in this process. */
  decideAndFinish(id: RunId, decision: Decision, options?: InProcess): Promise<Run>;
  cancel(id: RunId, by: string): Promise<Run>;
  audit(query: PageQuery & { run_id?: RunId }): Promise<Page<AuditEntry>>;
}

export interface NewIncident {
  /** As its owner spells it. */
  service: string;
  title: string;
  summary?: string;
  severity?: Severity;
  opened_at?: string;
  runbook?: Slug;
}

export interface Incidents {
  /** Those in the store, and those of the data folder. */
  get(id: IncidentId): Promise<Incident>;
  list(query: PageQuery & { status?: IncidentStatus; service?: Slug }): Promise<Page<Incident>>;
  /** Opens an incident, and starts no run. */
  open(incident: NewIncident): Promise<Incident>;
  /** Opens an incident for the most severe firing alert, or gives the open one that it joins. Starts no run. */
  openFromAlerts(alerts: Alert[]): Promise<Incident>;
  /**
   * Stores the alerts, and a run for each incident that they open. `deliveryId` is the sender's id for this request,
   * where it has one: a repeat changes nothing. Throws `Unavailable` when the backlog is past its limit.
   */
  ingest(alerts: Alert[], deliveryId?: string): Promise<{ incidents: IncidentId[]; runs: RunId[] }>;
  recordChange(change: Change): Promise<void>;
}

export interface Worker {
  /** Takes no more runs, and gives those in flight the drain timeout to reach a checkpoint. */
  drain(): Promise<void>;
}
