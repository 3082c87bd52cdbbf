import { Confidence } from "../domain/assessment.js";
import { passOver } from "../domain/errors.js";
import { FALSE_ALARM } from "../domain/handling.js";
import type { IncidentId, Slug } from "../domain/ids.js";
import { groupBy } from "../domain/statistics.js";
import type { AppContext } from "../runs/revise.js";
import { confirmedReviews, type Review } from "../store/records/reviews.js";

/** It bounds the read, and lets the figure follow the estate as it is now. */
export const INCIDENTS_COUNTED = 2000;

interface Tally {
  right: number;
  of: number;
}

interface Confirmed {
  id: IncidentId;
  suspect: Slug;
  confidence: Confidence;
  cause: Slug;
  isRight: boolean;
}

/** An outage counts once for each cause that it was given, by the first triage of its first incident. */
export interface Accuracy {
  byConfidence: (Tally & { confidence: Confidence })[];
  overall: Tally;
  /** Newest first. */
  misses: Confirmed[];
}

export const wasRight = ({ service, culprit }: NonNullable<Review["first_suspect"]>, cause: Slug): boolean =>
  cause === service || cause === culprit;

const tally = (counted: Confirmed[]): Tally => ({
  right: counted.filter(({ isRight }) => isRight).length,
  of: counted.length,
});

export async function measureAccuracy({ store, telemetry }: AppContext): Promise<Accuracy> {
  const reviews = await confirmedReviews(store, INCIDENTS_COUNTED, passOver(telemetry.log));
  const outages = groupBy(reviews, ({ id, outage_id, conclusion }) => `${outage_id ?? id} ${conclusion?.cause}`);
  const confirmed = [...outages.values()]
    .flatMap((newestFirst) => newestFirst.slice(-1))
    .flatMap(({ id, first_suspect: first, conclusion }): Confirmed[] => {
      const cause = conclusion?.cause;
      // A triage that was sure of nothing was not misled by a false alarm.
      if (!first || !cause || (cause === FALSE_ALARM && first.confidence === "low")) return [];
      const suspect = first.culprit ?? first.service;
      return [{ id, suspect, confidence: first.confidence, cause, isRight: wasRight(first, cause) }];
    });
  return {
    byConfidence: Confidence.options.map((confidence) => ({
      confidence,
      ...tally(confirmed.filter((each) => each.confidence === confidence)),
    })),
    overall: tally(confirmed),
    misses: confirmed.filter(({ isRight }) => !isRight),
  };
}
