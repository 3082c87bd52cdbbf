import { changes } from "../detect/changes.js";
import type { Evidence } from "../detect/evidence.js";
import type { Assessment, Observation } from "../domain/assessment.js";
import { MINUTE, toTimestamp } from "../domain/time.js";
import { describe } from "./anomalies.js";
import type { Sampled } from "./samples.js";

const MAX_CHANGES = 3;
const NEAR_MS = 30 * MINUTE;
/** The onset is known only roughly, but a change after it is more often a remedy than a cause. */
const AFTER_COSTS = 4;

/** How far a change is from when the trouble began. With no fault, that is the alert's time. */
export function distanceFromOnset(at: number, { fault }: Assessment, alertedAt: number): number {
  const onset = fault?.began_at ? Math.min(Date.parse(fault.began_at), alertedAt) : alertedAt;
  return at <= onset ? onset - at : AFTER_COSTS * (at - onset);
}

/** The changes nearest to the onset, to whichever service. The findings hold only those to the diagnosis's own suspects. */
export function changesNearOnset(evidence: Evidence, assessment: Assessment): (Observation & Sampled)[] {
  return changes(evidence)
    .map((change) => ({ change, distance: distanceFromOnset(change.began, assessment, evidence.window.at) }))
    .filter(({ distance }) => distance <= NEAR_MS)
    .sort((a, b) => a.distance - b.distance)
    .slice(0, MAX_CHANGES)
    .map(({ change }) => {
      const { kind, text, sample } = describe(change);
      return { kind, source: change.source, time: toTimestamp(change.began), text, sample };
    });
}
