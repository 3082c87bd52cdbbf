import type { Assessment } from "../../domain/assessment.js";
import { UNKNOWN_SERVICE } from "../../domain/ids.js";
import { type Gathered, sceneOf } from "../scene.js";
import { inReadingOrder, toFinding } from "./findings.js";
import { hypothesisOf } from "./hypothesis.js";
import { verdictOf } from "./verdict.js";
import { weighClues } from "./weigh.js";

const MAX_FINDINGS = 24;
const MAX_SUSPECTS = 10;
const MAX_AFFECTED = 12;

/** Weighs all that was read, and names the likeliest cause. */
export async function assess(gathered: Gathered): Promise<Assessment> {
  const scene = await sceneOf(gathered);
  const alerting = scene.incident.service;
  const clues = await weighClues(scene);
  const verdict = verdictOf(scene, clues);
  const ordered = inReadingOrder(clues, verdict, alerting);

  const suspects = verdict.standings
    .slice(0, MAX_SUSPECTS)
    .map(({ service, score }) => ({ service, score: Number((1 - Math.exp(-score)).toFixed(2)) }));
  const way = (verdict.way ?? [verdict.cause.service]).slice(0, MAX_AFFECTED - 1);
  const affected = [...new Set(alerting === UNKNOWN_SERVICE ? way : [...way, alerting])];
  const shown = new Set([...affected, ...suspects.map(({ service }) => service)]);
  return {
    suspects,
    confidence: verdict.confidence,
    hypothesis: hypothesisOf(scene, verdict, ordered),
    affected_services: affected,
    findings: ordered.slice(0, MAX_FINDINGS).map(toFinding),
    omitted: Math.max(0, ordered.length - MAX_FINDINGS),
    sources: gathered.evidence.flatMap(({ states }) => states),
    dependencies: [...shown].flatMap((caller) =>
      scene.graph.callees(caller).flatMap((callee) => (shown.has(callee) ? { caller, callee } : [])),
    ),
  };
}
