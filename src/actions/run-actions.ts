import { secretValues } from "../config/config.js";
import type { Action, Proposal } from "../domain/action.js";
import { Refusal, Unavailable } from "../domain/errors.js";
import type { RunId } from "../domain/ids.js";
import type { Symptoms } from "../domain/recovery.js";
import type { Run } from "../domain/run.js";
import { SECOND, toTimestamp } from "../domain/time.js";
import { endOfIncident, resolutionBatch } from "../store/records/incidents.js";
import { commitRetrying } from "../store/records/rows.js";
import type { Revise, Revision, RunRecord } from "../store/records/runs.js";
import { failSpan, inSpan } from "../telemetry/spans.js";
import {
  type ActionContext,
  audited,
  Clearance,
  circumstancesOf,
  INTERRUPTED,
  proposing,
  settled,
  withAction,
} from "./approval.js";
import type { OfferedAction } from "./choice.js";
import { availableActions } from "./effect.js";
import { executeAction } from "./executor.js";
import { claimingTarget } from "./targets.js";
import { watching } from "./watch.js";

/** What a graph may do about actions. The store is the truth: each call is safe to repeat after a crash. */
export interface RunActions {
  /** What may be proposed: the declared actions and, if there are any, `resolve_incident`. */
  available(): Promise<OfferedAction[]>;
  /** Records the run's one proposal, or gives the one that it has. Throws a `Refusal` for one that is not allowed, or whose target another run has. */
  propose(runId: RunId, proposal: Proposal): Promise<Action>;
  find(runId: RunId): Promise<Action | null>;
  /** Runs an approved action, at most once, and gives the record as it then stands. Any other is left as it is. */
  execute(runId: RunId): Promise<Action>;
  /** Has workers look, after the run has ended, whether an action that was tried has ended these symptoms. */
  watch(runId: RunId, symptoms: Symptoms[] | null): Promise<void>;
}

/** A run that this process holds. A revision throws once another has taken it. */
interface LeasedRun {
  record: RunRecord;
  signal: AbortSignal;
  revise(revise: Revise): Promise<void>;
}

function actionOf({ run }: RunRecord): Action {
  if (!run.action) throw new Error(`Run ${run.run_id} has proposed no action.`);
  return run.action;
}

/** An approved action that was stopped before it began. */
const refused = (record: RunRecord, result: string): Revision =>
  audited(withAction(record, { ...actionOf(record), status: "failed", executed_at: null, result }), "refused", result);

interface Turn {
  clearance: Clearance;
  /** Rows that only the commit of `executing` wrote. */
  keys: string[];
}

/** Commits `executing` if the action may run. Only the caller whose commit that is gets a turn. */
async function takeTurn(context: ActionContext, leased: LeasedRun): Promise<Turn | null> {
  let turn: Turn | null = null;
  await leased.revise(async (record) => {
    turn = null;
    const action = actionOf(record);
    if (action.status === "executing") return settled(record, action, "unknown", INTERRUPTED);
    if (action.status !== "approved") return null;

    const granted = Clearance.grant(action, record.seal, await circumstancesOf(context, record.run, action));
    if (granted instanceof Clearance) {
      const executing = withAction(record, { ...action, status: "executing", executed_at: toTimestamp(Date.now()) });
      const revision = audited(executing, "executing", action.effect);
      turn = { clearance: granted, keys: revision.also?.put?.map(({ key }) => key) ?? [] };
      return revision;
    }
    const result = `Not run: ${granted.reason}`;
    return granted.lapsed ? settled(record, action, "expired", result) : refused(record, result);
  });
  return turn;
}

/** Time enough for a replica to reconnect and catch up. */
const REPLICA_PATIENCE_S = 10;

/** Whether `executing` would outlive a failover. If not, the action ends here. */
async function isSafeToAct(context: ActionContext, leased: LeasedRun, { keys }: Turn): Promise<boolean> {
  const { store, config, telemetry } = context;
  const seconds = Math.min(REPLICA_PATIENCE_S, config.AGENT_TOOL_TIMEOUT_S);
  try {
    await store.confirm(keys, { seconds, signal: leased.signal });
    return true;
  } catch (error) {
    if (!(error instanceof Unavailable)) throw error;
    // This refusal is no safer than the record was: a promoted replica may know only of the approval.
    const result = `Not run: the record of its start is not safe, so it could have run twice (${error.message}). A failover may yet bring the approval back and run it once, so look at this run again before you act by hand. Otherwise triage again when Redis is sound.`;
    await leased.revise((record) => refused(record, result));
    const { run_id, incident_id } = leased.record.run;
    telemetry.log.warn({ run_id, incident_id }, result);
    return false;
  }
}

const resolveIncident = ({ store, sources }: ActionContext, { incident_id }: Run) =>
  commitRetrying(store, async () => {
    const incident = await sources.incidents.get(incident_id);
    return incident && incident.status !== "resolved"
      ? resolutionBatch(store, incident, endOfIncident(incident))
      : null;
  });

function act(context: ActionContext, leased: LeasedRun, clearance: Clearance) {
  const { config } = context;
  const { id, name, service } = actionOf(leased.record);
  const attributes = { "triage.action.id": id, "triage.action.name": name, "triage.action.service": service };
  return inSpan(`triage.action ${name}`, { attributes }, async (span) => {
    const outcome = await executeAction(clearance, {
      timeoutMs: config.AGENT_TOOL_TIMEOUT_S * SECOND,
      signal: leased.signal,
      secrets: secretValues(config),
      resolveIncident: () => resolveIncident(context, leased.record.run),
    });
    span.setAttribute("triage.action.status", outcome.status);
    if (outcome.status !== "succeeded") failSpan(span, outcome.status, `The action ended as ${outcome.status}.`);
    return outcome;
  });
}

/** At most once: `executing` is in the store and its replicas before anything happens, and whoever finds it there does not act. */
async function executeApproved(context: ActionContext, leased: LeasedRun): Promise<Action> {
  const turn = await takeTurn(context, leased);
  if (turn && (await isSafeToAct(context, leased, turn))) {
    const { status, result } = await act(context, leased, turn.clearance);
    await leased.revise((record) => settled(record, actionOf(record), status, result));
  }
  const action = actionOf(leased.record);
  if (action.status === "unknown") {
    const { run_id, incident_id } = leased.record.run;
    const message = `Whether ${action.name} took effect on ${action.service} is not known; check it.`;
    context.telemetry.log.warn({ run_id, incident_id }, message);
  }
  return action;
}

/** Every write goes through the run's lease, so a process that has lost a run can neither propose nor act for it. */
export const createRunActions = (context: ActionContext, leasedRun: (runId: RunId) => LeasedRun): RunActions => ({
  async available() {
    const actions = availableActions(await context.sources.catalog.actions());
    return actions.map(({ name, description, services }) => ({ name, description, services }));
  },

  async propose(runId, proposal) {
    const leased = leasedRun(runId);
    await leased.revise(async (record) => {
      if (record.run.action || record.run.shared_action) return null;
      // Whatever killed earlier holders, the run has got past it, and one more death must not cost its report.
      const reported = { ...record, crashes: 0 };
      return claimingTarget(context, reported, await proposing(context, reported, proposal));
    });
    const shared = leased.record.run.shared_action;
    if (shared)
      throw new Refusal("conflict", `Run ${shared.run_id} has already proposed ${shared.name} on ${shared.service}.`);
    return actionOf(leased.record);
  },

  // Nobody else changes the action while the run is held, so the lease's copy is current.
  find: async (runId) => leasedRun(runId).record.run.action,

  execute: async (runId) => executeApproved(context, leasedRun(runId)),

  watch: (runId, symptoms) => leasedRun(runId).revise((record) => watching(context.config, record, symptoms)),
});
