import { z } from "zod";
import {
  type Assessment,
  causingChange,
  type Finding,
  hasKnownTie,
  isIncomplete,
  TELLING_WEIGHT,
} from "../domain/assessment.js";
import { Slug, UNKNOWN_SERVICE } from "../domain/ids.js";
import type { Incident } from "../domain/incident.js";
import { hasRecovered } from "../domain/recovery.js";
import type { Report } from "../domain/run.js";
import { looksLikeOrders } from "../safety/injection.js";
import { type Citable, findCitable, recordOf } from "./citations.js";
import { namedIn } from "./claims.js";
import { advisesRollback, undoStep } from "./undo.js";

/** What a run keeps of the runbook that code chose. It is advice, and never evidence. */
export const Advice = z.strictObject({
  slug: Slug,
  steps: z.array(z.string()),
  /** The sections that matter, for a prompt. */
  excerpt: z.string(),
});
export type Advice = z.infer<typeof Advice>;

const MAX_EVIDENCE = 6;

const MAX_STEPS = 50;

/**
 * A runbook's or a model's steps without a rollback that would not help: one for a change that is no release, or of a
 * service that is not known to have a part in this. What to do instead comes first.
 */
export function safeSteps(steps: string[], cause: Slug, { service }: Incident, assessment: Assessment): string[] {
  const change = causingChange(assessment, cause);
  const untied = assessment.suspects.map((suspect) => suspect.service).filter((name) => !hasKnownTie(assessment, name));
  const first = (step: string) =>
    [...new Set([step, ...steps.filter((other) => !advisesRollback(other))])].slice(0, MAX_STEPS);
  if (!hasKnownTie(assessment, cause)) {
    const alerting = service === UNKNOWN_SERVICE ? "the alert" : service;
    return first(
      `Find out whether ${alerting} has anything to do with ${cause} before you act on it: it may only be failing too.`,
    );
  }
  if (change && change.kind !== "release" && steps.some(advisesRollback)) return first(undoStep(change.kind, cause));
  return steps.filter((step) => !advisesRollback(step) || namedIn(step, untied).length === 0);
}

function nextSteps(incident: Incident, assessment: Assessment, advice: Advice | null): string[] {
  const [cause = incident.service] = assessment.affected_services;
  if (assessment.recovery?.symptom === "gone")
    return [`Confirm that ${cause} is well, note what mended it, and resolve the incident.`];
  if (hasRecovered(cause, assessment.recovery))
    return [`Leave ${cause} as it is, and find out why the other affected services have not recovered with it.`];
  const changed = causingChange(assessment, cause);
  const isSeen = assessment.findings.some(({ suspect, weight }) => suspect === cause && weight >= TELLING_WEIGHT);
  const fallback = isSeen
    ? `Read the logs of ${cause} from just before the first line of evidence.`
    : `Check by hand that ${cause} is really unwell, and what it depends on.`;
  const checks = assessment.checks.length > 0 ? assessment.checks : [fallback];
  const unread = assessment.sources.filter(isIncomplete);
  // A runbook is written for the alert, but the first check, and any with a command to paste, for the cause.
  const fitting = assessment.checks.filter((check, index) => index === 0 || check.includes("`kubectl "));
  const advised = advice?.steps.length ? [...fitting, ...advice.steps] : checks;
  const undo = changed ? [undoStep(changed.kind, cause)] : [];
  const steps = [
    ...(hasKnownTie(assessment, cause) ? [...undo, ...advised] : [fallback]),
    ...unread.slice(0, 2).map((source) => `Read ${source.name} by hand: it was not seen in full.`),
  ];
  return safeSteps(steps, cause, incident, assessment);
}

/** The report that needs no model. Like a model's answer, it cites by id and has yet to be checked. */
export function rulesReport(input: {
  incident: Incident;
  assessment: Assessment;
  advice: Advice | null;
  observations: Citable[];
}): Report {
  const { incident, assessment, advice, observations } = input;
  const { affected_services: affected } = assessment;
  // A change to a service that only suffered says nothing of the cause, unless that has a fault of its own.
  const supports = ({ kind, suspect }: Finding) =>
    suspect === affected[0] ||
    (affected.includes(suspect) && (kind !== "change" || causingChange(assessment, suspect)));
  const cited = assessment.findings
    .filter((finding) => supports(finding) && !looksLikeOrders(finding.text))
    .flatMap((finding) => findCitable(observations, finding) ?? [])
    .slice(0, MAX_EVIDENCE);
  const record = recordOf(incident, observations);
  return {
    incident_id: incident.id,
    severity: incident.severity,
    affected_services: affected,
    hypothesis: assessment.hypothesis,
    evidence: (cited.length > 0 ? cited : record).map((observation) => observation.id),
    recommended_runbook: advice?.slug ?? null,
    proposed_actions: nextSteps(incident, assessment, advice),
  };
}
