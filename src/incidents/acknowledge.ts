import { Refusal } from "../domain/errors.js";
import type { Handling } from "../domain/handling.js";
import type { IncidentId } from "../domain/ids.js";
import { toTimestamp } from "../domain/time.js";
import type { AppContext } from "../runs/revise.js";
import { actorName } from "../safety/redact.js";
import { actorOf, type Changer, changeIncident, changeOutage, reviseOutage } from "./change.js";

export interface Acknowledging {
  by: string;
  /** Who has it from now on, or null for nobody. Left out, it is `by`, unless it has an owner already. */
  owner?: string | null;
}

function acknowledging({ by, owner }: Acknowledging) {
  const actor = actorOf(by);
  const named = owner && actorName(owner);
  if (named === "") throw new Refusal("invalid", "owner: must not be blank");

  const handled = <Held extends Handling>(before: Held): Held => ({
    ...before,
    acknowledged: before.acknowledged ?? { by: actor, at: toTimestamp(Date.now()) },
    owner: named === undefined ? (before.owner ?? actor) : named,
  });
  const changer: Changer = (_, before) => {
    const review = handled(before);
    const detail = `Owner: ${review.owner ?? "nobody"}.`;
    if (!before.acknowledged) return { review, event: "acknowledged", detail, heading: "is acknowledged" };
    if (review.owner === before.owner) return null;
    return { review, event: "assigned", detail, heading: review.owner ? "has a new owner" : "has no owner" };
  };
  return { actor, handled, changer };
}

export async function acknowledgeIncident(context: AppContext, id: IncidentId, given: Acknowledging) {
  const { actor, changer } = acknowledging(given);
  return changeIncident(context, id, actor, changer);
}

export async function acknowledgeOutage(context: AppContext, id: string, given: Acknowledging): Promise<void> {
  const { actor, handled, changer } = acknowledging(given);
  await reviseOutage(context, id, (record) => ({ ...record, handling: handled(record.handling) }));
  await changeOutage(context, id, actor, (incident, review) =>
    incident.status === "resolved" ? null : changer(incident, review),
  );
}
