import type { Action, DeclaredAction } from "../../domain/action.js";
import { Refusal } from "../../domain/errors.js";
import type { Incident } from "../../domain/incident.js";
import { type Effect, effectOf, sealOf } from "./effect.js";

/** The world as it stands now, which may not be as it stood at the proposal. */
export interface Circumstances {
  declared: DeclaredAction[];
  incident: Incident;
  writesDisabled: boolean;
}

/** Why an action may not run. It has `lapsed` if it never will, whatever the operator changes. */
interface Obstacle {
  reason: string;
  lapsed: boolean;
}

export const hasExpired = (action: Action): boolean => Date.now() >= Date.parse(action.expires_at);

export const expiryReason = (action: Action): string => `The proposal expired at ${action.expires_at}.`;

/** The effect that was sealed at the proposal, if nothing stands in its way. */
export function checkAction(action: Action, seal: string | null, now: Circumstances): Effect | Obstacle {
  if (hasExpired(action)) return { reason: expiryReason(action), lapsed: true };
  if (now.writesDisabled) return { reason: "AGENT_WRITES_DISABLED is set, so no action runs.", lapsed: false };
  if (now.incident.status === "resolved") return { reason: `${now.incident.id} is already resolved.`, lapsed: true };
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
