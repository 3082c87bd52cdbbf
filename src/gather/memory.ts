import type { Assessment } from "../domain/assessment.js";
import { passOver } from "../domain/errors.js";
import { isBeyondServices } from "../domain/fault.js";
import type { Incident } from "../domain/incident.js";
import type { SimilarIncident } from "../domain/run.js";
import { groupBy } from "../domain/statistics.js";
import type { Sources } from "../sources/ports.js";
import type { Store } from "../store/port.js";
import {
  fingerprintsOf,
  firstSuspectOf,
  loadReview,
  type Review,
  reviewBatch,
  reviewsWithFault,
} from "../store/records/reviews.js";
import type { Telemetry } from "../telemetry/telemetry.js";

/** What one incident leaves for the next. Both calls are safe to repeat, and a damaged row costs only itself. */
export interface Memory {
  /** Keeps the first suspect and the fault with the incident. */
  remember(incident: Incident, assessment: Assessment): Promise<void>;
  /** Earlier incidents that had this fault and are resolved, one for each outage: the most telling first, then the newest. */
  recall(incident: Incident, assessment: Assessment): Promise<SimilarIncident[]>;
}

const MAX_SIMILAR = 3;
/** One outage may have hundreds of incidents, and must not hide the note on the one before. */
const EXPLAINED_READ = 500;
/** Some of the newest may still be open. */
const BARE_READ = 10;

/** Null unless it is resolved. */
export function precedentOf(incident: Incident, { conclusion }: Review): SimilarIncident | null {
  const { cause = null, note = null, at = incident.opened_at } = conclusion ?? {};
  if (incident.status !== "resolved") return null;
  return { incident_id: incident.id, cause, note, resolved_at: incident.resolved_at ?? at };
}

const worthOf = ({ conclusion }: Review) => (conclusion?.note ? 2 : Number(conclusion !== null));

/** Of an outage's notes, the longest is taken to say what mended it, since the others tend only to point there. */
const byWorth = (a: Review, b: Review) =>
  worthOf(b) - worthOf(a) || (b.conclusion?.note?.length ?? 0) - (a.conclusion?.note?.length ?? 0);

function withAssessment(review: Review, assessment: Assessment): Review {
  const { fault } = assessment;
  const first_suspect = review.first_suspect ?? firstSuspectOf(assessment);
  // A note is about the fault that its writer saw, whatever a later triage finds.
  const isSettled = review.conclusion !== null && review.fingerprints.length > 0;
  return { ...review, first_suspect, fingerprints: fault && !isSettled ? fingerprintsOf(fault) : review.fingerprints };
}

/** A release that knew only services filed the fault of a node or an outside host under the service that it hit. */
function searchedFor({ fault, affected_services: [hit] }: Assessment): string[] {
  if (!fault) return [];
  const asService = isBeyondServices(fault)
    ? [{ ...fault, entity: "service", service: fault.service ?? hit ?? null } as const]
    : [];
  return [fault, ...asService].flatMap((each) => fingerprintsOf(each).slice(0, 1));
}

export function createMemory(context: { store: Store; sources: Sources; telemetry: Telemetry }): Memory {
  const { store, sources, telemetry } = context;
  const skip = passOver(telemetry.log);

  async function firstResolved(reviews: Review[]): Promise<SimilarIncident[]> {
    for (const review of reviews.slice(0, BARE_READ)) {
      const past = await sources.incidents.get(review.id).catch(skip);
      const precedent = past?.opened_at === review.opened_at && precedentOf(past, review);
      if (precedent) return [precedent];
    }
    return [];
  }

  return {
    async remember(triaged, assessment) {
      // A run on a later alert has that alert's time in place of the incident's own.
      const incident = (await sources.incidents.get(triaged.id).catch(skip)) ?? triaged;
      for (;;) {
        const stored = await loadReview(store, incident).catch(skip);
        if (!stored || (await store.commit(reviewBatch(stored, withAssessment(stored.record, assessment))))) return;
      }
    },

    async recall(incident, assessment) {
      const lists = searchedFor(assessment).flatMap((fingerprint) => [
        reviewsWithFault(store, { fingerprint, before: incident, isExplained: true, limit: EXPLAINED_READ }, skip),
        reviewsWithFault(store, { fingerprint, before: incident, isExplained: false, limit: BARE_READ }, skip),
      ]);
      const earlier = (await Promise.all(lists)).flat().filter(({ id }) => id !== incident.id);
      const outages = [...groupBy(earlier, ({ id, outage_id }) => outage_id ?? id).values()]
        .map((reviews) => reviews.sort(byWorth))
        .sort(([a], [b]) => (a && b ? worthOf(b) - worthOf(a) : 0));
      const similar: SimilarIncident[] = [];
      for (const reviews of outages) {
        if (similar.length < MAX_SIMILAR) similar.push(...(await firstResolved(reviews)));
      }
      return similar;
    },
  };
}
