import { type Proposal, RESOLVE_INCIDENT } from "../domain/action.js";
import { causeInWords } from "../domain/handling.js";
import type { IncidentId } from "../domain/ids.js";
import type { Incident } from "../domain/incident.js";
import { blames, type Run } from "../domain/run.js";
import type { Sources } from "../sources/ports.js";
import { currentIncidents } from "../sources/stored.js";
import type { Store } from "../store/port.js";
import { loadOutage, memberPages } from "../store/records/outages.js";
import { loadReview } from "../store/records/reviews.js";

/** An incident that still needs a proposal, or why none does. */
type Need = { by: IncidentId } | { lapsed: string };

/**
 * A proposal is needed while it serves an incident that is open, and that no person has put down to something else.
 * One that was made in an outage serves all that outage's incidents, whichever of them its run is on.
 */
export async function needFor(
  context: { store: Store; sources: Sources },
  run: Run,
  { name, service }: Proposal,
): Promise<Need> {
  const { store, sources } = context;
  const isOfService = name !== RESOLVE_INCIDENT;

  async function objection(incident: Incident, isInOutage: boolean): Promise<string | null> {
    if (incident.status === "resolved") return `${incident.id} is resolved`;
    const { conclusion, detached } = (await loadReview(store, incident)).record;
    if (detached && isInOutage) return `${incident.id} has left the outage that it was for`;
    if (!isOfService || !conclusion?.cause || conclusion.cause === service || blames(run, conclusion.cause))
      return null;
    return `${conclusion.by} put ${incident.id} down to ${causeInWords(conclusion.cause, run.service_names)}`;
  }

  const outage = isOfService && run.outage_id ? await loadOutage(store, run.outage_id) : null;
  // An incident that has left the data folder is taken as it stood at the submit.
  const lapsed = await objection((await sources.incidents.get(run.incident_id)) ?? run.incident, outage !== null);
  if (!lapsed) return { by: run.incident_id };
  if (!outage) return { lapsed };
  for await (const ids of memberPages(store, outage.record.outage.id)) {
    for (const { incident } of (await currentIncidents(context, ids)).values()) {
      if (!(await objection(incident, true))) return { by: incident.id };
    }
  }
  return { lapsed };
}
