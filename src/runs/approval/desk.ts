import { randomUUID } from "node:crypto";
import type { Action, Proposal } from "../../domain/action.js";
import { Refusal } from "../../domain/errors.js";
import type { RunId } from "../../domain/ids.js";
import { SECOND, toTimestamp } from "../../domain/time.js";
import { excerpt } from "../../evidence/redact.js";
import type { RunRecord } from "../../store/records/runs.js";
import type { ActionDesk } from "../../tools/action-desk.js";
import { availableActions, describeEffect, effectOf, sealOf } from "../../tools/actions/effect.js";
import type { RunContext } from "../context.js";
import type { Revision } from "../revise.js";
import type { Lease } from "../worker/lease.js";
import { audited, MAX_REASON_LENGTH, withAction } from "./audited.js";
import { circumstancesOf } from "./circumstances.js";
import { actionOf, executeApproved } from "./execute.js";

async function proposing(context: RunContext, record: RunRecord, proposal: Proposal): Promise<Revision> {
  const { declared, incident } = await circumstancesOf(context, record.run);
  const effect = effectOf(proposal, declared);
  if (incident.status === "resolved") throw new Refusal("conflict", `${incident.id} is resolved; it needs no action.`);
  const action: Action = {
    id: `act-${randomUUID()}`,
    name: proposal.name,
    service: proposal.service,
    reason: excerpt(proposal.reason, MAX_REASON_LENGTH),
    status: "proposed",
    simulated: effect.kind === "simulated",
    effect: describeEffect(effect),
    expires_at: toTimestamp(Date.now() + context.config.AGENT_APPROVAL_TIMEOUT_S * SECOND),
    decision: null,
    executed_at: null,
    result: null,
    verification: null,
  };
  const sealed = { ...withAction(record, action), seal: sealOf(action.id, effect) };
  return audited(sealed, "proposed", `${action.reason} Effect: ${action.effect}`);
}

/** Every write goes through the lease, so a process that has lost a run can neither propose nor act for it. */
export const createActionDesk = (context: RunContext, leaseOf: (runId: RunId) => Lease): ActionDesk => ({
  async available() {
    const actions = availableActions(await context.sources.catalog.actions());
    return actions.map(({ name, description, services }) => ({ name, description, services }));
  },

  async propose(runId, proposal) {
    const lease = leaseOf(runId);
    await lease.revise((record) => (record.run.action ? null : proposing(context, record, proposal)));
    return actionOf(lease.record);
  },

  // Nobody else changes the action while the run is held, so the lease's copy is current.
  find: async (runId) => leaseOf(runId).record.run.action,

  execute: async (runId) => executeApproved(context, leaseOf(runId)),

  async recordVerification(runId, { symptom, detail }) {
    await leaseOf(runId).revise((record) => {
      const action = actionOf(record);
      if (action.verification) return null;
      const verification = { symptom, detail: excerpt(detail, MAX_REASON_LENGTH) };
      return audited(withAction(record, { ...action, verification }), "verified", `${symptom}: ${verification.detail}`);
    });
  },
});
