import { type Confidence, isIncomplete, type SourceState } from "../../domain/assessment.js";
import { type Slug, UNKNOWN_SERVICE } from "../../domain/ids.js";
import { walk, wayBack } from "../call-graph.js";
import type { Scene } from "../scene.js";
import type { Clue } from "../signals/clue.js";
import { groupBy } from "../statistics.js";
import { scoreOf } from "./scores.js";

interface Standing {
  service: Slug;
  score: number;
}

export interface Verdict {
  /** Best first; never empty. */
  standings: Standing[];
  cause: Standing;
  /** From the cause to the alerting service, by its callers; null if the catalog shows no such way. */
  way: Slug[] | null;
  /** The sources, of services that could be the cause, that were not read whole. */
  gaps: SourceState[];
  confidence: Confidence;
}

/** The alert itself is a little evidence against its service: a fainter clue does not move the blame elsewhere. */
const ALERT_WEIGHT = 0.2;

function confidenceOf(best: number, runnerUp: number, gaps: SourceState[]): Confidence {
  if (best >= 1 && best >= 2 * runnerUp) return gaps.length > 0 ? "medium" : "high";
  return best >= 0.6 && best >= 1.25 * runnerUp && gaps.length === 0 ? "medium" : "low";
}

/** Of the ways by which the cause can reach the alerting service, one on which every service shows something. */
function wayOf(cause: Slug, { incident, graph }: Scene, clues: Clue[]): Slug[] | null {
  const affected = new Set(
    clues.filter(({ weight }) => weight > 0.05).flatMap(({ suspect, witness }) => [suspect, witness]),
  );
  const throughAffected = (service: Slug) => graph.callees(service).filter((callee) => affected.has(callee));
  return wayBack(cause, incident.service, throughAffected) ?? wayBack(cause, incident.service, graph.callees);
}

export function verdictOf(scene: Scene, clues: Clue[]): Verdict {
  const alerting = scene.incident.service;
  const scores = new Map(
    [...groupBy(clues, ({ suspect }) => suspect)].map(([service, own]) => [service, scoreOf(own)]),
  );
  scores.set(alerting, (scores.get(alerting) ?? 0) + ALERT_WEIGHT);
  const standings = [...scores]
    .map(([service, score]) => ({ service, score }))
    .filter(({ score }) => score > 0.02)
    .sort((a, b) => b.score - a.score);
  const [cause = { service: alerting, score: 0 }, runnerUp] = standings;

  const possible = alerting === UNKNOWN_SERVICE ? scene.services.keys() : walk(alerting, scene.graph.callees).keys();
  const gaps = [...new Set([cause.service, alerting, ...possible])]
    .flatMap((service) => scene.services.get(service)?.states ?? [])
    .filter(isIncomplete);
  const confidence = confidenceOf(cause.score, runnerUp?.score ?? 0, gaps);
  return { standings, cause, way: wayOf(cause.service, scene, clues), gaps, confidence };
}
