import { passOver } from "../domain/errors.js";
import type { IncidentId } from "../domain/ids.js";
import { isCorrected, type Run, type SimilarIncident } from "../domain/run.js";
import { precedentOf } from "../gather/memory.js";
import type { Sources } from "../sources/ports.js";
import { currentIncidents } from "../sources/stored.js";
import type { Store } from "../store/port.js";
import { loadReviews, type Review } from "../store/records/reviews.js";

type Context = { store: Store; sources: Sources };

/** Null for one that has been reopened. One that is no longer on record is left out. */
async function precedentsNow(context: Context, runs: Run[]): Promise<Map<IncidentId, SimilarIncident | null>> {
  const ids = new Set(runs.flatMap(({ similar }) => similar.map(({ incident_id }) => incident_id)));
  const incidents = [...(await currentIncidents(context, [...ids])).values()].map(({ incident }) => incident);
  const reviews = await loadReviews(context.store, incidents);
  return new Map(
    incidents.flatMap((incident, index) => {
      const stored = reviews[index];
      return stored?.version ? [[incident.id, precedentOf(incident, stored.record)]] : [];
    }),
  );
}

function corrected(stored: Run, review: Review | undefined, now: Map<IncidentId, SimilarIncident | null>): Run {
  const run = {
    ...stored,
    conclusion: review?.conclusion ?? null,
    similar: stored.similar.flatMap((past) => (now.has(past.incident_id) ? (now.get(past.incident_id) ?? []) : past)),
    ...(review?.detached && { outage_id: null, outage_report: null }),
  };
  return isCorrected(run) ? { ...run, shared_action: null } : run;
}

/**
 * Stored runs as people must see them: with what has since been said of their incidents, and of those that they recall.
 * A row that cannot be read leaves them as they were stored.
 */
export async function withCorrections(context: Context, runs: Run[]): Promise<Run[]> {
  const incidents = runs.map(({ incident }) => incident);
  const read = await Promise.all([loadReviews(context.store, incidents), precedentsNow(context, runs)]).catch(
    passOver(),
  );
  return read ? runs.map((run, index) => corrected(run, read[0][index]?.record, read[1])) : runs;
}

export const correctedRun = async (context: Context, run: Run): Promise<Run> =>
  (await withCorrections(context, [run]))[0] ?? run;
