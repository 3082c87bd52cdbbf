import {
  audited,
  checkAction,
  circumstancesOf,
  type Decision,
  expiryReason,
  hasExpired,
  pendingAction,
  settled,
  storable,
  withAction,
} from "../actions/approval.js";
import { needFor } from "../actions/need.js";
import { Refusal } from "../domain/errors.js";
import type { RunId } from "../domain/ids.js";
import type { Run } from "../domain/run.js";
import { toTimestamp } from "../domain/time.js";
import { movedTo } from "../store/records/runs.js";
import { inSpan } from "../telemetry/spans.js";
import { type AppContext, requireRun, reviseRun } from "./revise.js";

/** The three ways in which a proposal ends: it expires, it is withdrawn, or a person decides it. */

/** If the run awaits a proposal that has expired, records that and gives the run, now `queued` to be finished. */
export async function expireProposal(context: AppContext, id: RunId): Promise<Run | null> {
  const { record, changed } = await reviseRun(context, id, (record) => {
    const { status, action } = record.run;
    if (status !== "awaiting_approval" || !action || !hasExpired(action)) return null;
    return settled(movedTo("queued", record), action, "expired", `Not run: ${expiryReason(action)}`);
  });
  return changed ? record.run : null;
}

/**
 * If the run awaits a decision on what no incident needs, closes the proposal and gives the run, now `queued` to be finished.
 * It is called after a change to an incident is committed and after a wait is, so whichever comes second sees both.
 */
export async function withdrawProposal(context: AppContext, { run_id, status }: Run): Promise<Run | null> {
  if (status !== "awaiting_approval") return null;
  const { record, changed } = await reviseRun(context, run_id, async (record) => {
    const { status, action } = record.run;
    if (status !== "awaiting_approval" || !action) return null;
    const need = await needFor(context, record.run, action);
    if ("by" in need) return null;
    return settled(movedTo("queued", record), action, "expired", `Not run: withdrawn, because ${need.lapsed}.`);
  });
  return changed ? record.run : null;
}

async function commitDecision(context: AppContext, id: RunId, decision: Decision): Promise<Run> {
  const { approve, reason, by } = decision;
  let refusal: string | null = null;
  const { record } = await reviseRun(context, id, async (record) => {
    const action = pendingAction(record.run, decision);
    const checked = approve && checkAction(action, record.seal, await circumstancesOf(context, record.run, action));
    refusal = checked && "reason" in checked ? `The approval is refused. ${checked.reason}` : null;
    if (refusal) return audited(record, "refused", `${refusal} The reason given: ${reason}`, by);

    const status = approve ? "approved" : "rejected";
    const decided = withAction(record, { ...action, status, decision: { by, reason, at: toTimestamp(Date.now()) } });
    return audited(movedTo("queued", decided), status, reason, by);
  });
  if (refusal) throw new Refusal("conflict", refusal);
  return record.run;
}

/** Commits the decision, in the run's trace, and hands the run, now `queued`, to `resume`. */
export async function decideRun(
  context: AppContext,
  id: RunId,
  given: Decision,
  resume: (run: Run) => Promise<Run>,
): Promise<Run> {
  const { run, traceparent } = (await requireRun(context, id)).record;
  const decision = storable(given);
  const expired = await expireProposal(context, id);
  if (expired) await resume(expired);

  const attributes = {
    "incident.id": run.incident_id,
    "triage.run_id": id,
    "triage.decision": decision.approve ? "approve" : "reject",
    "triage.decided_by": decision.by,
  };
  const commit = () => commitDecision(context, id, decision);
  return resume(await inSpan("triage.decision", { parent: traceparent, attributes }, commit));
}
