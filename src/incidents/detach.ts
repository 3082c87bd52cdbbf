import type { IncidentId } from "../domain/ids.js";
import type { Incident } from "../domain/incident.js";
import { worstOf } from "../domain/outage.js";
import { toldBy } from "../notify/news.js";
import type { AppContext } from "../runs/revise.js";
import { currentIncidents } from "../sources/stored.js";
import type { Batch } from "../store/port.js";
import {
  listMembers,
  loadOutages,
  memberRemoval,
  outageBatch,
  outageIdsOf,
  outageRemoval,
  type StoredOutage,
} from "../store/records/outages.js";
import { mergeBatches } from "../store/records/rows.js";
import { loadLatestRuns } from "../store/records/runs.js";
import { loadTold, toldBatch } from "../store/records/told.js";
import { actorOf, changeIncident } from "./change.js";

/** The outage as it is without the incident. Its report and its proposal stay, whichever incident's run made them. */
async function leaving(context: AppContext, stored: StoredOutage, id: IncidentId): Promise<Batch> {
  const { outage, held_by, told } = stored.record;
  const members = await listMembers(context.store, outage.id);
  const place = members.findIndex(({ incident_id }) => incident_id === id);
  if (place < 0) return {};
  const rest = members.toSpliced(place, 1).map(({ incident_id }) => incident_id);
  const incidents = [...(await currentIncidents(context, rest)).values()].map(({ incident }) => incident);
  const [first] = incidents.sort((a, b) => Date.parse(a.opened_at) - Date.parse(b.opened_at));
  if (!first) return outageRemoval(context.store, stored);

  const after = {
    ...stored.record,
    outage: {
      ...outage,
      incident_count: rest.length,
      severity: worstOf(first.severity, ...incidents.map((each) => each.severity)),
      started_at: Date.parse(first.opened_at) > Date.parse(outage.started_at) ? first.opened_at : outage.started_at,
    },
    held_by: held_by === id ? first.id : held_by,
    told: Object.fromEntries(
      Object.entries(told).map(([name, each]) => [
        name,
        { ...each, updates: each.updates + 1, incidents: each.incidents - Number(place < each.incidents) },
      ]),
    ),
  };
  return mergeBatches([outageBatch(stored, after), memberRemoval(outage.id, members, place)]);
}

/** Those who knew of it only through its outage must now be told of its own end. */
async function standingAlone({ store }: AppContext, incident: Incident, outages: StoredOutage[]): Promise<Batch> {
  const [told, [latest]] = await Promise.all([loadTold(store, incident), loadLatestRuns(store, incident.id, 1)]);
  const names = outages.flatMap(({ record }) => Object.keys(record.told)).filter((name) => !told.record[name]);
  if (!latest || incident.status === "resolved") return {};
  return toldBatch(
    incident,
    told,
    Object.fromEntries(names.map((name) => [name, toldBy(latest.record.run, undefined)])),
  );
}

/** Takes an incident out of its outage, and keeps its later runs out of any. */
export async function detachIncident(context: AppContext, id: IncidentId, { by }: { by: string }) {
  const { store } = context;
  return changeIncident(context, id, actorOf(by), async (incident, review) => {
    if (review.detached) return null;
    const outages = await loadOutages(store, await outageIdsOf(store, id));
    const batches = [
      ...outages.map((stored) => leaving(context, stored, id)),
      standingAlone(context, incident, outages),
    ];
    const left = outages[0]?.record;
    // What was said of the whole outage no longer holds for this incident.
    const [own, shared] = [review.conclusion, left?.handling.conclusion];
    const conclusion = own?.cause === shared?.cause && own?.note === shared?.note ? null : own;
    return {
      review: {
        ...review,
        detached: true,
        outage_id: null,
        conclusion,
      },
      also: mergeBatches(await Promise.all(batches)),
      event: "detached",
      detail: left ? `It is not part of the outage of ${left.outage.cause}.` : "It is part of no outage.",
      heading: "stands alone",
    };
  });
}
