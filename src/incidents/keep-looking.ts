import { isFlapping, RETURNS_WITHIN_MS } from "../domain/flapping.js";
import {
  isFinished,
  isSecondLook,
  LOOK_AGAIN_AFTER_MS,
  needsSecondLook,
  type Run,
  speaksForIncident,
} from "../domain/run.js";
import { MINUTE } from "../domain/time.js";
import type { AppContext } from "../runs/revise.js";
import { enqueue, nextRun } from "../runs/submit.js";
import { forEachRecord } from "../runs/worker.js";
import { type IncidentRecord, incidentBatch, loadIncidents } from "../store/records/incidents.js";
import { type Reminder, reminderRow, remindersDueBy } from "../store/records/reminders.js";
import { loadReview } from "../store/records/reviews.js";
import { mergeBatches } from "../store/records/rows.js";
import { loadLatestRuns, runBatch } from "../store/records/runs.js";
import { afterQuiet, STEADY_AFTER_MS } from "./later-alerts.js";
import { withdrawProposals } from "./proposals.js";

/** What time alone does to an open incident: it is looked at again, or its flapping alert has stayed away and it ends. */

const MAX_SECOND_LOOKS = 3;

const endOf = ({ finished_at, created_at }: Run) => Date.parse(finished_at ?? created_at);

/** When to look again at a diagnosis that is not sure. `runs` are newest first. */
function unsureUntil({ firing_alerts }: IncidentRecord, runs: Run[]): number | null {
  const [latest] = runs;
  const reported = runs.find(speaksForIncident);
  if (!latest || !reported || !needsSecondLook(reported) || firing_alerts <= 0) return null;
  // An outage is looked at through the incident that has its report. A proposal that lapsed would only be made again.
  if (
    (reported.outage_report && !reported.action) ||
    latest.status === "cancelled" ||
    latest.action?.status === "expired"
  )
    return null;
  const looks = runs.findIndex((run) => !isSecondLook(run));
  return looks >= 0 && looks < MAX_SECOND_LOOKS ? endOf(latest) + LOOK_AGAIN_AFTER_MS : null;
}

/** When to triage a flapping alert, whose cause may not be what it was: once it fires steadily, and otherwise hourly. */
function deferredUntil({ deferred, firing_kinds, firings = [] }: IncidentRecord, [latest]: Run[]): number | null {
  if (!deferred) return null;
  if (!latest || Date.now() - endOf(latest) >= RETURNS_WITHIN_MS) return 0;
  // Those that began while it fired wait behind it.
  const behind = firings.filter(
    (each) =>
      isFlapping(each) && each.kind !== deferred.kind && Date.parse(each.last_at) >= Date.parse(deferred.alert.at),
  );
  const starts = [{ kind: deferred.kind, last_at: deferred.heard_at }, ...behind]
    .filter(({ kind }) => firing_kinds.some((each) => each.kind === kind))
    .map(({ last_at }) => Date.parse(last_at));
  return starts.length > 0 ? Math.min(...starts) + STEADY_AFTER_MS : null;
}

async function remind(context: AppContext, { id, removal }: Reminder): Promise<void> {
  const { config, store, queue } = context;
  const [stored] = await loadIncidents(store, [id]);
  if (!stored || stored.record.incident.status === "resolved") return void (await store.commit(removal));

  const { quiet, deferred, ...record } = stored.record;
  if (quiet && record.firing_alerts <= 0 && Date.parse(quiet.until) <= Date.now()) {
    const ending = incidentBatch(stored, afterQuiet(stored.record, quiet.since));
    if (await store.commit(mergeBatches([ending, removal]))) await withdrawProposals(context, [id]);
    return;
  }

  const runs = (await loadLatestRuns(store, id, MAX_SECOND_LOOKS + 1)).map(({ record }) => record.run);
  const isExplained = Boolean((await loadReview(store, record.incident)).record.conclusion?.cause);
  const due = deferredUntil(stored.record, runs) ?? (isExplained ? null : unsureUntil(stored.record, runs));
  if (due === null) return void (await store.commit(removal));

  // An alert that has had no triage at all comes first, be it this incident's or another's.
  const isBusy =
    record.untriaged.length > 0 ||
    runs.some(({ status }) => !isFinished(status)) ||
    (await queue.depth()) >= Math.min(config.AGENT_CONCURRENCY, config.AGENT_MAX_BACKLOG);
  if (isBusy || due > Date.now())
    return void (await store.commit({ ...removal, put: [reminderRow(id, Math.max(due, Date.now() + MINUTE))] }));

  const untriaged = deferred ? [{ alert: deferred.alert, origin: deferred.origin, is_told: false }] : [];
  const { queued, subject } = await nextRun(config, { ...record, quiet, untriaged }, { cause: "intake" });
  queued.run.repeated_at = queued.run.created_at;
  const batch = mergeBatches([runBatch(null, queued), incidentBatch(stored, subject), removal]);
  if (await store.commit(batch)) await enqueue(context, [queued.run]);
}

/** If another writer gets there first, the reminder is still there for the next sweep. */
export const keepLooking = (context: AppContext, signal: AbortSignal): Promise<void> =>
  forEachRecord(remindersDueBy(context.store, Date.now()), signal, (reminder) => remind(context, reminder));
