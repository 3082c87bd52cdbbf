import type { Action, Proposal, Verification } from "../domain/action.js";
import type { RunId, Slug } from "../domain/ids.js";

/** What a graph may do about actions. The store is the truth: each call is safe to repeat after a crash. */
export interface ActionDesk {
  /** What may be proposed: the declared actions and, if there are any, `resolve_incident`. */
  available(): Promise<{ name: string; description: string | null; services: Slug[] | null }[]>;
  /** Records the run's one proposal, or gives the one that it has. Throws a `Refusal` for one that is not allowed. */
  propose(runId: RunId, proposal: Proposal): Promise<Action>;
  find(runId: RunId): Promise<Action | null>;
  /** Runs an approved action, at most once, and gives the record as it then stands. Any other is left as it is. */
  execute(runId: RunId): Promise<Action>;
  recordVerification(runId: RunId, verification: Verification): Promise<void>;
}
