import { type Action, RESOLVE_INCIDENT } from "../domain/action.js";
import type { RunId } from "../domain/ids.js";
import { OUTAGE_GAP_MS } from "../domain/outage.js";
import { isSecondLook, type Run, type SharedAction } from "../domain/run.js";
import { toTimestamp } from "../domain/time.js";
import type { Batch } from "../store/port.js";
import {
  loadOutage,
  loadTarget,
  outageBatch,
  type StoredOutage,
  subjectOf,
  targetBatch,
} from "../store/records/outages.js";
import { mergeBatches } from "../store/records/rows.js";
import { loadRun, type Revision, type RunRecord } from "../store/records/runs.js";
import { type ActionContext, hasExpired } from "./approval.js";
import { needFor } from "./need.js";

/**
 * A target has one open proposal at a time, and is acted on once in an outage, unless that fails. The rows here only name the run that
 * proposed. Where its action stands is read from that run, so nothing that ends a proposal has to release anything.
 */

/** Null for an action that never ran and never will, although nobody said no to it. */
async function stageOf(context: ActionContext, run: Run, action: Action): Promise<SharedAction["was"] | null> {
  if (action.executed_at) return "run";
  if (action.status === "approved") return "open";
  if (action.status === "rejected") return action.decision ? "rejected" : null;
  if (action.status !== "proposed" || hasExpired(action)) return null;
  return "lapsed" in (await needFor(context, run, action)) ? null : "open";
}

/** A run that is in no outage may yet be about the same trouble, if its incident was there with the other's before the action. */
function isSameTrouble(run: Run, other: Run, { executed_at, decision }: Action): boolean {
  if (isSecondLook(run) && run.incident_id === other.incident_id) return true;
  if (run.outage_id && other.outage_id) return run.outage_id === other.outage_id;
  const opened = Date.parse(run.incident.opened_at);
  return (
    run.incident_id !== other.incident_id &&
    Math.abs(opened - Date.parse(other.incident.opened_at)) <= OUTAGE_GAP_MS &&
    opened <= Date.parse(executed_at ?? decision?.at ?? "")
  );
}

/** The other run's action, if it leaves no room for one of `run`'s. */
async function inTheWay(
  context: ActionContext,
  run: Run,
  id: RunId | undefined,
  isOfOutage: boolean,
): Promise<SharedAction | null> {
  const other = id && (await loadRun(context.store, id))?.record.run;
  if (!other?.action) return null;
  const was = await stageOf(context, other, other.action);
  if (!was || (was !== "open" && !isOfOutage && !isSameTrouble(run, other, other.action))) return null;
  // Whoever asks for a triage after a no or a failure wants to be asked again.
  if ((was === "rejected" || other.action.status === "failed") && run.trigger === "request") return null;
  return { run_id: other.run_id, name: other.action.name, service: other.action.service, was };
}

function noteProposal(
  stored: StoredOutage | null,
  { service, run_id }: Pick<SharedAction, "service" | "run_id">,
): Batch {
  if (!stored) return {};
  const others = stored.record.proposals.filter((each) => each.service !== service);
  return outageBatch(stored, { ...stored.record, proposals: [...others, { service, run_id }] });
}

/** `proposed`, committed together with its hold on the target; or else `record`, pointing to the run that has it. */
export async function claimingTarget(context: ActionContext, record: RunRecord, proposed: Revision): Promise<Revision> {
  const { store } = context;
  const { run, origin } = record;
  const { action } = proposed.record.run;
  // Its target is the run's own incident.
  if (!action || action.name === RESOLVE_INCIDENT) return proposed;

  const { service } = action;
  const subject = subjectOf(origin, service);
  const target = await loadTarget(store, subject);
  const outage = run.outage_id ? await loadOutage(store, run.outage_id) : null;
  const ofOutage = outage?.record.proposals.find((each) => each.service === service)?.run_id;
  const shared_action =
    (await inTheWay(context, run, ofOutage, true)) ?? (await inTheWay(context, run, target?.record.run_id, false));
  if (shared_action) {
    const also = shared_action.run_id === ofOutage ? {} : noteProposal(outage, shared_action);
    return { record: { ...record, run: { ...run, shared_action } }, also };
  }
  const { run_id } = run;
  const hold = targetBatch(subject, target, { run_id, at: toTimestamp(Date.now()) });
  return { ...proposed, also: mergeBatches([proposed.also ?? {}, hold, noteProposal(outage, { service, run_id })]) };
}
