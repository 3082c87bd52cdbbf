import { randomUUID } from "node:crypto";
import type { Config } from "../config/config.js";
import type { Action, AuditEntry, DeclaredAction, Proposal } from "../domain/action.js";
import { Refusal } from "../domain/errors.js";
import type { Run } from "../domain/run.js";
import { minute, quoted } from "../domain/text.js";
import { SECOND, toTimestamp } from "../domain/time.js";
import { actorName, excerpt } from "../safety/redact.js";
import type { Sources } from "../sources/ports.js";
import type { Store } from "../store/port.js";
import { auditBatch } from "../store/records/audit.js";
import { movedTo, type Revision, type RunRecord } from "../store/records/runs.js";
import type { Telemetry } from "../telemetry/telemetry.js";
import { availableActions, describeEffect, type Effect, effectOf, sealOf } from "./effect.js";
import { needFor } from "./need.js";

export interface ActionContext {
  config: Config;
  store: Store;
  sources: Sources;
  telemetry: Telemetry;
}

export interface Decision {
  approve: boolean;
  reason: string;
  by: string;
  /** The action that the person was shown; the decision is refused if the run's is another. */
  action_id?: string;
}

export const MAX_REASON_LENGTH = 2000;

export const withAction = (record: RunRecord, action: Action): RunRecord => ({
  ...record,
  run: { ...record.run, action },
});

/** A revision that is committed together with its audit entry. */
export function audited(record: RunRecord, event: AuditEntry["event"], detail: string, actor = "triage"): Revision {
  const { run_id, incident_id, action } = record.run;
  const subject = action && { id: action.id, name: action.name, service: action.service };
  const at = toTimestamp(Date.now());
  return { record, also: auditBatch({ at, event, actor, run_id, incident_id, action: subject, detail }) };
}

/** The action's last status, and what came of it. */
export const settled = (
  record: RunRecord,
  action: Action,
  status: "expired" | "succeeded" | "failed" | "unknown",
  result: string,
): Revision => audited(withAction(record, { ...action, status, result }), status, result);

export const INTERRUPTED =
  "The worker stopped while this was executing, so it may or may not have taken effect. It will not be repeated: check the service.";

/** Read afresh each time. */
export async function circumstancesOf(context: ActionContext, run: Run, proposal: Proposal): Promise<Circumstances> {
  const { config, sources } = context;
  const need = await needFor(context, run, proposal);
  return {
    declared: await sources.catalog.actions(),
    leftOut: (await sources.catalog.problems()).find(({ name }) => /^actions\b/i.test(name))?.detail,
    needless: "lapsed" in need ? need.lapsed : null,
    writesDisabled: config.AGENT_WRITES_DISABLED,
  };
}

/** The world as it stands now, which may not be as it stood at the proposal. */
interface Circumstances {
  declared: DeclaredAction[];
  /** What is wrong with the file of actions, if anything. */
  leftOut?: string;
  /** Why no incident needs the action, if none does. */
  needless: string | null;
  writesDisabled: boolean;
}

/** Why an action may not run. It has `lapsed` if it never will, whatever the operator changes. */
interface Obstacle {
  reason: string;
  lapsed: boolean;
}

export const hasExpired = (action: Action): boolean => Date.now() >= Date.parse(action.expires_at);

/** Closed before its time, because no incident needed it. */
export const isWithdrawn = ({ status, action }: Run): boolean =>
  action?.status === "expired" && status !== "failed" && !hasExpired(action);

export const expiryReason = (action: Action): string => `The proposal expired at ${minute(action.expires_at)}.`;

/** The effect that was sealed at the proposal, if nothing stands in its way. */
export function checkAction(action: Action, seal: string | null, now: Circumstances): Effect | Obstacle {
  if (hasExpired(action)) return { reason: expiryReason(action), lapsed: true };
  if (now.writesDisabled) return { reason: "AGENT_WRITES_DISABLED is set, so no action runs.", lapsed: false };
  if (now.needless) return { reason: `${now.needless}.`, lapsed: true };
  if (now.leftOut && !availableActions(now.declared).some(({ name }) => name === action.name)) {
    return { reason: `No sound declaration of ${action.name} can be read: ${now.leftOut}.`, lapsed: false };
  }
  try {
    const effect = effectOf(action, now.declared);
    if (sealOf(action.id, effect) === seal) return effect;
    return { reason: `The declaration of ${action.name} has changed since it was proposed.`, lapsed: false };
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    return { reason: error.message, lapsed: false };
  }
}

/** Leave to act. The executor takes nothing else, and only `grant` can make one. */
export class Clearance {
  readonly #effect: Effect;

  private constructor(
    readonly actionId: string,
    effect: Effect,
  ) {
    this.#effect = effect;
  }

  static grant(action: Action, seal: string | null, now: Circumstances): Clearance | Obstacle {
    if (action.status !== "approved" || !action.decision) return { reason: "Nobody has approved it.", lapsed: false };
    const checked = checkAction(action, seal, now);
    return "reason" in checked ? checked : new Clearance(action.id, checked);
  }

  get effect(): Effect {
    return this.#effect;
  }
}

export async function proposing(context: ActionContext, record: RunRecord, proposal: Proposal): Promise<Revision> {
  // It must be of use to the run's own incident, whomever else it then serves.
  const { declared, needless } = await circumstancesOf(context, { ...record.run, outage_id: null }, proposal);
  const effect = effectOf(proposal, declared);
  if (needless) throw new Refusal("conflict", `${needless}; it needs no such action.`);
  const listed = (await context.sources.catalog.services()).find(({ name }) => name === proposal.service);
  const { namespace = null, cluster = null } = record.origin ?? {};
  const action: Action = {
    id: `act-${randomUUID()}`,
    name: proposal.name,
    service: proposal.service,
    reason: excerpt(proposal.reason, MAX_REASON_LENGTH),
    status: "proposed",
    place: { namespace: listed?.namespace ?? namespace, cluster },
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

export function storable(decision: Decision): Decision {
  const reason = excerpt(decision.reason, MAX_REASON_LENGTH);
  const by = actorName(decision.by);
  if (!reason) throw new Refusal("invalid", "reason: a decision needs a reason, which goes into the audit.");
  if (!by) throw new Refusal("invalid", "by: a decision needs the name of whoever makes it.");
  return { ...decision, reason, by };
}

/** The proposal that awaits this decision, or a `Refusal` that says why there is none. */
export function pendingAction({ run_id, status, action }: Run, { action_id }: Decision): Action {
  const conflict = (why: string) => new Refusal("conflict", why);
  if (status === "cancelled") throw conflict(`Run ${run_id} was cancelled, so there is nothing to decide.`);
  if (!action) throw conflict(`Run ${run_id} has proposed no action; it is ${status}.`);
  if (action.decision) {
    const verdict = action.status === "rejected" ? "rejected" : "approved";
    throw conflict(
      `Run ${run_id} is already decided: ${action.decision.by} ${verdict} it at ${minute(action.decision.at)}.`,
    );
  }
  if (action.status === "expired" && status !== "failed") {
    if (!hasExpired(action)) throw conflict(`The proposal of ${run_id} is closed. ${action.result}`);
    throw conflict(`${expiryReason(action)} Triage the incident again for a new one.`);
  }
  if (status !== "awaiting_approval") throw conflict(`Run ${run_id} is not awaiting approval; it is ${status}.`);
  if (action_id !== undefined && action_id !== action.id) {
    throw conflict(`action_id: run ${run_id} proposes ${action.id}, not ${quoted(action_id)}.`);
  }
  return action;
}

const MAX_ERROR_LENGTH = 2000;

/** Ends the run as `failed`, and leaves no action of its own looking as if it might still run. */
export function failure(record: RunRecord, message: string): Revision {
  const { action } = record.run;
  const failed = movedTo("failed", { ...record, run: { ...record.run, error: excerpt(message, MAX_ERROR_LENGTH) } });
  if (action?.status === "executing") return settled(failed, action, "unknown", INTERRUPTED);
  if (action?.status !== "proposed" && action?.status !== "approved") return { record: failed };
  return settled(failed, action, "expired", "Not run: the run failed.");
}
