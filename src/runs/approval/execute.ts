import { secretValues } from "../../config/config.js";
import type { Action } from "../../domain/action.js";
import { SECOND, toTimestamp } from "../../domain/time.js";
import type { RunRecord } from "../../store/records/runs.js";
import { failSpan, inSpan } from "../../telemetry/spans.js";
import { Clearance } from "../../tools/actions/clearance.js";
import { executeAction } from "../../tools/actions/executor.js";
import type { RunContext } from "../context.js";
import { resolveIncident } from "../incidents.js";
import type { Lease } from "../worker/lease.js";
import { audited, INTERRUPTED, settled, withAction } from "./audited.js";
import { circumstancesOf } from "./circumstances.js";

export function actionOf({ run }: RunRecord): Action {
  if (!run.action) throw new Error(`Run ${run.run_id} has proposed no action.`);
  return run.action;
}

/** Commits `executing` if the action may run. Only the caller whose commit that is gets a clearance. */
async function takeTurn(context: RunContext, lease: Lease): Promise<Clearance | null> {
  let clearance: Clearance | null = null;
  await lease.revise(async (record) => {
    clearance = null;
    const action = actionOf(record);
    if (action.status === "executing") return settled(record, action, "unknown", INTERRUPTED);
    if (action.status !== "approved") return null;

    const granted = Clearance.grant(action, record.seal, await circumstancesOf(context, record.run));
    if (granted instanceof Clearance) {
      clearance = granted;
      const executing = withAction(record, { ...action, status: "executing", executed_at: toTimestamp(Date.now()) });
      return audited(executing, "executing", action.effect);
    }
    const result = `Not run: ${granted.reason}`;
    if (granted.lapsed) return settled(record, action, "expired", result);
    return audited(withAction(record, { ...action, status: "failed", result }), "refused", result);
  });
  return clearance;
}

function act(context: RunContext, lease: Lease, clearance: Clearance) {
  const { config } = context;
  const { id, name, service } = actionOf(lease.record);
  const attributes = { "triage.action.id": id, "triage.action.name": name, "triage.action.service": service };
  return inSpan(`triage.action ${name}`, { attributes }, async (span) => {
    const outcome = await executeAction(clearance, {
      timeoutMs: config.AGENT_TOOL_TIMEOUT_S * SECOND,
      signal: lease.signal,
      secrets: secretValues(config),
      resolveIncident: () => resolveIncident(context, lease.record.run.incident),
    });
    span.setAttribute("triage.action.status", outcome.status);
    if (outcome.status !== "succeeded") failSpan(span, outcome.status, `The action ended as ${outcome.status}.`);
    return outcome;
  });
}

/** At most once: `executing` is in the store before anything happens, and whoever finds it there does not act. */
export async function executeApproved(context: RunContext, lease: Lease): Promise<Action> {
  const clearance = await takeTurn(context, lease);
  if (clearance) {
    const { status, result } = await act(context, lease, clearance);
    await lease.revise((record) => settled(record, actionOf(record), status, result));
  }
  const action = actionOf(lease.record);
  if (action.status === "unknown") {
    const { run_id, incident_id } = lease.record.run;
    const message = `Whether ${action.name} took effect on ${action.service} is not known; check it.`;
    context.telemetry.log.warn({ run_id, incident_id }, message);
  }
  return action;
}
