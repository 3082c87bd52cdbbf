import type { Action } from "../../domain/action.js";
import { Refusal } from "../../domain/errors.js";
import type { RunId } from "../../domain/ids.js";
import type { Run } from "../../domain/run.js";
import { quoted } from "../../domain/text.js";
import { toTimestamp } from "../../domain/time.js";
import { excerpt } from "../../evidence/redact.js";
import { inSpan } from "../../telemetry/spans.js";
import { checkAction, expiryReason } from "../../tools/actions/clearance.js";
import type { Decision } from "../api.js";
import type { RunContext } from "../context.js";
import { movedTo, requireRun, reviseRun } from "../revise.js";
import { audited, MAX_ACTOR_LENGTH, MAX_REASON_LENGTH, withAction } from "./audited.js";
import { circumstancesOf } from "./circumstances.js";
import { expireProposal } from "./expiry.js";

function storable(decision: Decision): Decision {
  const reason = excerpt(decision.reason, MAX_REASON_LENGTH);
  const by = excerpt(decision.by, MAX_ACTOR_LENGTH);
  if (!reason) throw new Refusal("invalid", "reason: a decision needs a reason, which goes into the audit.");
  if (!by) throw new Refusal("invalid", "by: a decision needs the name of whoever makes it.");
  return { ...decision, reason, by };
}

/** The proposal that awaits this decision, or a `Refusal` that says why there is none. */
function pendingAction({ run_id, status, action }: Run, { action_id }: Decision): Action {
  const conflict = (why: string) => new Refusal("conflict", why);
  if (status === "cancelled") throw conflict(`Run ${run_id} was cancelled, so there is nothing to decide.`);
  if (!action) throw conflict(`Run ${run_id} has proposed no action; it is ${status}.`);
  if (action.decision) {
    const verdict = action.status === "rejected" ? "rejected" : "approved";
    throw conflict(`Run ${run_id} is already decided: ${action.decision.by} ${verdict} it at ${action.decision.at}.`);
  }
  if (action.status === "expired" && status !== "failed") {
    throw conflict(`${expiryReason(action)} Triage the incident again for a new one.`);
  }
  if (status !== "awaiting_approval") throw conflict(`Run ${run_id} is not awaiting approval; it is ${status}.`);
  if (action_id !== undefined && action_id !== action.id) {
    throw conflict(`action_id: run ${run_id} proposes ${action.id}, not ${quoted(action_id)}.`);
  }
  return action;
}

async function commitDecision(context: RunContext, id: RunId, decision: Decision): Promise<Run> {
  const { approve, reason, by } = decision;
  let refusal: string | null = null;
  const { record } = await reviseRun(context, id, async (record) => {
    const action = pendingAction(record.run, decision);
    const checked = approve && checkAction(action, record.seal, await circumstancesOf(context, record.run));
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
  context: RunContext,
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
