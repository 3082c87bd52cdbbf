import { z } from "zod";
import { Action } from "./action.js";
import { Confidence, Dependency, Finding, SourceState, Suspect } from "./assessment.js";
import { Entity, Fault, ownerOf } from "./fault.js";
import { Conclusion, FALSE_ALARM } from "./handling.js";
import { IncidentId, RunId, Slug, toSlug } from "./ids.js";
import { Incident, LaterAlert, Severity, SeverityRise } from "./incident.js";
import { ServiceNames } from "./names.js";
import { Recovery } from "./recovery.js";
import { MINUTE, Timestamp } from "./time.js";

export const Sentence = z.string().max(4000).regex(/\S/, "must not be blank");

export const Report = z.strictObject({
  incident_id: IncidentId,
  severity: Severity,
  /** The root cause first. */
  affected_services: z.array(Slug).min(1).max(50),
  hypothesis: Sentence,
  evidence: z.array(Sentence).min(1).max(50),
  recommended_runbook: Slug.nullable(),
  proposed_actions: z.array(Sentence).max(50),
});
export type Report = z.infer<typeof Report>;

export const Entrypoint = z.enum(["agent", "workflow", "coordinator"]);
export type Entrypoint = z.infer<typeof Entrypoint>;

export const RunStatus = z.enum(["queued", "running", "awaiting_approval", "done", "failed", "cancelled"]);
export type RunStatus = z.infer<typeof RunStatus>;

export const Analyst = z.enum(["model", "rules"]);
export type Analyst = z.infer<typeof Analyst>;

/** Among a run's sources, it stands for a default model whose server is not running. Its detail says how to add one. */
export const MODEL_SOURCE = "model";

export const DegradedReason = z.enum(["schema", "ungrounded", "model_unavailable", "budget"]);
export type DegradedReason = z.infer<typeof DegradedReason>;

export const Citation = z.strictObject({ text: z.string(), source: z.string(), time: Timestamp.nullable() });
export type Citation = z.infer<typeof Citation>;

export const Usage = z.strictObject({ model_calls: z.int(), input_tokens: z.int(), output_tokens: z.int() });
export type Usage = z.infer<typeof Usage>;

export const NO_USAGE: Usage = { model_calls: 0, input_tokens: 0, output_tokens: 0 };

export const addUsage = (a: Usage, b: Usage): Usage => ({
  model_calls: a.model_calls + b.model_calls,
  input_tokens: a.input_tokens + b.input_tokens,
  output_tokens: a.output_tokens + b.output_tokens,
});

/** One node's turn on the path through the graph. */
export const Step = z.strictObject({
  node: z.string(),
  started_at: Timestamp,
  /** Null while it runs. */
  duration_ms: z.int().nullable(),
  usage: Usage,
  tools: z.array(z.string()),
  /** What a check or a tool refused, as the model was told it; or why the model did not answer. */
  errors: z.array(z.string()),
});
export type Step = z.infer<typeof Step>;

/** A specialist's test of one rival fault. The handoff's `evidence` speaks for that fault. */
export const RivalTest = z.strictObject({
  suspect: z.string(),
  outcome: z.enum(["stands", "ruled_out", "open"]),
  against: z.array(Citation),
});
export type RivalTest = z.infer<typeof RivalTest>;

/** A question to a specialist, and what came back. The answer is a model's own words. */
export const Handoff = z.strictObject({
  /** Its round and its place in that round, such as `2.1`. */
  id: z.string(),
  /** Round 1 is the specialists' first look. The lead asks the questions of later rounds. */
  round: z.int().positive(),
  specialist: z.string(),
  question: z.string(),
  status: z.enum(["answered", "nothing_to_see", "no_calls", "cut_off", "failed"]),
  /** What went wrong and how; or why there is no answer. */
  answer: z.string(),
  /** A known service. */
  suspect: z.string().nullable(),
  evidence: z.array(Citation),
  /** What would show the answer to be wrong. */
  disproof: z.string().nullable(),
  test: RivalTest.optional(),
});
export type Handoff = z.infer<typeof Handoff>;

export const MAX_QUESTION_CHARS = 2000;

/** A question on a run, and its answer. */
export const FollowUp = z.strictObject({
  question: z.string(),
  answer: z.string(),
  citations: z.array(Citation),
  /** Evidence that the model gave and no source held. */
  unverified: z.array(z.string()),
  asked_by: z.string(),
  asked_at: Timestamp,
  usage: Usage,
});
export type FollowUp = z.infer<typeof FollowUp>;

/** What is at fault, if anything, and how far to trust that. */
export const Verdict = z.strictObject({ fault: Fault.nullable(), confidence: Confidence });
export type Verdict = z.infer<typeof Verdict>;

/**
 * An `Outcome` as a run's JSON and the graph's state spell it. Read it with `outcomeOf`, and write it with
 * `outcomeFields`. `citations` belong to the report, or to the baseline when degraded.
 */
export const OutcomeFields = z.strictObject({
  degraded: z.boolean(),
  degraded_reason: DegradedReason.nullable(),
  /** What went wrong, and the cure where there is one. */
  degraded_detail: z.string().nullable(),
  report: Report.nullable(),
  prose: z.string().nullable(),
  baseline: Report.nullable(),
  citations: z.array(Citation),
  unverified: z.array(z.string()),
  /** The rules analyst's view, when the model's report blames something else, or nothing. */
  disagreement: z.strictObject({ service: Slug, hypothesis: z.string() }).nullable(),
  /** The rules analyst's hypothesis, when a model wrote the report and there is no disagreement. */
  rules_hypothesis: z.string().optional(),
  /** A model's answer that could not take the headline, so that the report is the rules analyst's. */
  dissent: z
    .strictObject({ blames: Entity.nullable(), hypothesis: z.string(), evidence: z.array(z.string()) })
    .optional(),
  /** Lines of tool output that tried to give the model orders. */
  suspected_injections: z.int(),
});
export type OutcomeFields = z.infer<typeof OutcomeFields>;

type Shared = Pick<OutcomeFields, "citations" | "suspected_injections">;

/** A report passed its check. */
export interface Sound
  extends Shared,
    Pick<OutcomeFields, "unverified" | "disagreement" | "rules_hypothesis" | "dissent"> {
  kind: "sound";
  report: Report;
}

/** No report passed. The bundled graphs always give a reason, a detail and a baseline; a user's own graph need not. */
export interface Degraded extends Shared, Pick<OutcomeFields, "prose" | "baseline"> {
  kind: "degraded";
  reason: DegradedReason | null;
  detail: string | null;
}

/** How the triage ended, if it has. */
export type Outcome = { kind: "none" } | Sound | Degraded;

export function outcomeOf(fields: OutcomeFields): Outcome {
  const { report, unverified, disagreement, rules_hypothesis, dissent, prose, baseline } = fields;
  const shared = { citations: fields.citations, suspected_injections: fields.suspected_injections };
  if (fields.degraded) {
    const { degraded_reason: reason, degraded_detail: detail } = fields;
    return { kind: "degraded", reason, detail, prose, baseline, ...shared };
  }
  return report
    ? { kind: "sound", report, unverified, disagreement, rules_hypothesis, dissent, ...shared }
    : { kind: "none" };
}

export function outcomeFields(outcome: Outcome): OutcomeFields {
  const blank = {
    degraded: false,
    degraded_reason: null,
    degraded_detail: null,
    report: null,
    prose: null,
    baseline: null,
    citations: [],
    unverified: [],
    disagreement: null,
    suspected_injections: 0,
  };
  if (outcome.kind === "none") return blank;
  if (outcome.kind === "sound") {
    const { kind, ...fields } = outcome;
    return { ...blank, ...fields };
  }
  const { kind, reason, detail, ...fields } = outcome;
  return { ...blank, ...fields, degraded: true, degraded_reason: reason, degraded_detail: detail };
}

/** The report, or the baseline that stands in for it. */
export function reportOf(outcome: Outcome): Report | null {
  if (outcome.kind === "none") return null;
  return outcome.kind === "sound" ? outcome.report : outcome.baseline;
}

/** A resolved incident that had the same fault. It is advice, and never evidence. */
export const SimilarIncident = z.strictObject({
  incident_id: IncidentId,
  /** What a person said that it really was, and what mended it. */
  cause: Slug.nullable(),
  note: z.string().nullable(),
  resolved_at: Timestamp,
});
export type SimilarIncident = z.infer<typeof SimilarIncident>;

/** Another run's proposal, for the target that this run would have proposed an action on. */
const SharedAction = z.strictObject({
  run_id: RunId,
  name: z.string(),
  service: Slug,
  /** Where it stood when this run came to propose. */
  was: z.enum(["open", "run", "rejected"]),
});
export type SharedAction = z.infer<typeof SharedAction>;

export const Run = z.strictObject({
  run_id: RunId,
  incident_id: IncidentId,
  entrypoint: Entrypoint,
  status: RunStatus,
  analyst: Analyst,
  ...OutcomeFields.shape,
  suspects: z.array(Suspect),
  fault: Fault.nullable()
    .default(null)
    .describe(
      "What code found, unless that was unsure and a model's answer took its place: see `by` and `overruled`. Null if none was found, and in a run from before this field.",
    ),
  overruled: Verdict.optional().describe("What code found, if `fault` and `confidence` are of a model's answer."),
  other_faults: z.array(Fault).default([]).describe("Separate faults that also bear on this alert."),
  confidence: Confidence,
  sources: z.array(SourceState),
  action: Action.nullable(),
  usage: Usage,
  trace_id: z.string().regex(/^[0-9a-f]{32}$/),
  /** The record as it stood when the run was submitted. */
  incident: Incident,
  findings: z.array(Finding),
  dependencies: z.array(Dependency),
  steps: z.array(Step),
  // The defaults let a program parse a run that it saved before these fields existed.
  handoffs: z.array(Handoff).default([]),
  questions: z.array(FollowUp).default([]),
  /** The same for runs that found the same cause at overlapping times. */
  outage_id: z.string().nullable().default(null),
  /** The other run whose report stands for that outage. */
  outage_report: RunId.nullable().default(null),
  /** The rules analyst wrote the report because that run had explained the outage. */
  model_skipped: z.boolean().default(false),
  shared_action: SharedAction.nullable().default(null),
  /** Whether an alert started the run, or somebody asked for it. */
  trigger: z.enum(["alert", "request"]).default("request"),
  similar: z.array(SimilarIncident).default([]),
  conclusion: Conclusion.nullable()
    .default(null)
    .describe("What a person says that the incident was, as that now stands. It outranks `report` and `fault`."),
  /** Kept up to date, unlike `incident`: an alert may raise the severity long after the report. */
  severity_rise: SeverityRise.nullable().default(null),
  /** The alert that the run is about, if that is not the one that opened the incident. */
  later_alert: LaterAlert.nullable().default(null),
  /** What that alert links to as its runbook. */
  runbook_url: z.string().nullable().default(null),
  service_names: ServiceNames.default({}),
  /** When it was asked for, if the incident had been triaged before. */
  repeated_at: Timestamp.nullable().default(null),
  /** Whether the symptoms were still there at that time. */
  recovery: Recovery.nullable().default(null),
  /** Why a `failed` run failed. */
  error: z.string().nullable(),
  created_at: Timestamp,
  finished_at: Timestamp.nullable(),
});
export type Run = z.infer<typeof Run>;

/** The incident as the run's own alert tells of it, which is what the graph is given to triage. */
export const alertedIncident = ({ incident, later_alert: alert }: Pick<Run, "incident" | "later_alert">): Incident =>
  alert ? { ...incident, opened_at: alert.at, title: alert.title, summary: alert.summary } : incident;

/** Whether its report can speak for the incident: one on a lesser alert does not take the place of that on the worst. */
export const speaksForIncident = (run: Run): boolean =>
  reportOf(outcomeOf(run)) !== null && (run.later_alert?.severity ?? run.incident.severity) <= run.incident.severity;

/** What its report puts the trouble down to. */
export function blamedBy(run: Run): Slug | null {
  const first = reportOf(outcomeOf(run))?.affected_services[0];
  if (run.overruled && !run.fault) return FALSE_ALARM;
  const fault = (!run.disagreement || run.overruled) && (run.fault?.service ?? first) === first ? run.fault : null;
  return fault ? toSlug(ownerOf(fault)) : (first ?? null);
}

export const blames = (run: Run, cause: Slug): boolean => blamedBy(run) === cause;

/** Whether nobody asked for it and no new alert came: the service looked again by itself. */
export const isSecondLook = ({ trigger, repeated_at }: Run): boolean => trigger === "alert" && repeated_at !== null;

/** Whether to look again if its alert goes on firing: it is not sure, or what it found should have been mended by then. */
export const needsSecondLook = ({ confidence, action }: Run): boolean =>
  confidence !== "high" || Boolean(action?.executed_at);

export const LOOK_AGAIN_AFTER_MS = 5 * MINUTE;

/** Whether a person has put its incident down to something else than its report does. */
export const isCorrected = (run: Run): boolean => {
  const cause = run.conclusion?.cause;
  return cause ? !blames(run, cause) : false;
};

export const isFinished = (status: RunStatus): boolean =>
  status === "done" || status === "failed" || status === "cancelled";
