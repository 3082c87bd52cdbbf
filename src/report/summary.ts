import type { Action, ActionStatus, Verification } from "../domain/action.js";
import { type Confidence, isIncomplete, type SourceState } from "../domain/assessment.js";
import type { Entity, Fault } from "../domain/fault.js";
import { causeInWords } from "../domain/handling.js";
import { toSlug } from "../domain/ids.js";
import { type Incident, placeInWords, type SeverityRise } from "../domain/incident.js";
import type { FaultKind } from "../domain/mechanisms.js";
import { plainName, spell } from "../domain/names.js";
import {
  alertedIncident,
  type DegradedReason,
  type Handoff,
  MODEL_SOURCE,
  type Outcome,
  outcomeOf,
  type Report,
  type Run,
  reportOf,
  type SharedAction,
} from "../domain/run.js";
import { clock, listed, minute, plural } from "../domain/text.js";
import { MINUTE } from "../domain/time.js";
import { personsWord } from "./conclusion.js";

/**
 * What is said about a run. The terminal, the console, Slack and A2A only lay it out, so they cannot disagree. Any
 * string in it may hold outside text, which each of them makes safe in its own way, unless it is marked as our own words.
 */

/** A colour's meaning. Words always say the same. */
export type Tone = "neutral" | "busy" | "good" | "warn" | "bad";

export interface Notice {
  tone: Tone;
  /** Our own words, and at most a service's name. */
  heading: string;
  lines: string[];
}

export interface Cause {
  label: "Likely cause" | "Best guess" | "Confirmed cause";
  /** The service, replica, node or host, as its owner spells it, with nothing in it that Slack reads as markup. */
  culprit: string;
  /** How it fails, in a few words of ours. Null if that is not known. */
  trouble: string | null;
  /** The label, the culprit and the trouble, on one line. */
  headline: string;
  /** Our own words for how far to trust it. */
  certainty: string;
  tone: Tone;
  hypothesis: string;
  /** Separate faults, who else is affected, a severity other than the incident's, and who wrote the report. */
  remarks: string[];
  /** The rules analyst's view beneath a model's, or a model's dissent beneath the rules analyst's. */
  otherView: Notice | null;
}

export interface Evidence {
  text: string;
  source: string | null;
  time: string | null;
}

/** What the report says, or the baseline in its place. */
export interface Answer {
  cause: Cause;
  evidence: Evidence[];
  runbook: string | null;
  /** The alert's own link, whether or not a file matches it. Always an HTTP or HTTPS address. */
  runbookUrl: string | null;
  nextSteps: string[];
}

export interface ActionSummary {
  /** Where it stands, in our own words: `label` for a badge, `headline` as a sentence. */
  label: string;
  headline: string;
  tone: Tone;
  /** What is done to which service. */
  name: string;
  /** Null unless a person can decide now. */
  decideBy: string | null;
  effect: string;
  reason: string;
  decision: string | null;
  result: string | null;
  verification: Notice | null;
}

/** A resolved incident that had the same fault. */
export interface Precedent {
  incident_id: string;
  /** When it ended, and the cause that a person confirmed. */
  outcome: string;
  note: string | null;
}

export interface Summary {
  /** With the title of the run's own alert, the severity that the run was for, and its service as its owner spells it. */
  heading: Pick<Incident, "id" | "severity" | "title" | "opened_at"> & { service: string };
  /** How the incident's alerts have moved on, before the run or since. */
  alerts: Notice[];
  /** What a reader must know before the answer, or why there is none. */
  caveats: Notice[];
  /** What the model last said in a degraded run. Nothing has checked it. */
  lastWords: string | null;
  answer: Answer | null;
  /** The model's claims that are not among the evidence. */
  leftOut: Notice | null;
  /** What to keep in mind beside the answer. */
  cautions: Notice[];
  /** Null when no resolved incident had this fault. The heading is our own words. */
  seenBefore: { heading: string; precedents: Precedent[] } | null;
  action: ActionSummary | null;
}

const notice = (tone: Tone, heading: string, ...lines: (string | null)[]): Notice => ({
  tone,
  heading,
  lines: lines.flatMap((line) => line || []),
});

const spelt = (said: Notice, { service_names }: Run): Notice => ({
  ...said,
  heading: spell(said.heading, service_names),
  lines: said.lines.map((line) => spell(line, service_names)),
});

export const riseNotice = ({ from, to, at, alert }: SeverityRise): Notice =>
  notice("warn", `The severity rose from ${from} to ${to} at ${minute(at)}.`, `Raised by ${alert}`);

/** A report must never pass for that of an alert which came after it. */
function alertNotices({ incident, severity_rise: rise, later_alert: later }: Run): Notice[] {
  const isOvertaken = rise !== null && rise.to < incident.severity;
  const overtaken = `A more severe alert came at ${minute(rise?.at ?? "")}. This run is not about it.`;
  return [
    rise && (isOvertaken ? notice("warn", overtaken, rise.alert) : riseNotice(rise)),
    later &&
      notice(
        "neutral",
        `This triage is of a later alert, ${later.severity} at ${minute(later.at)}.`,
        later.brief === rise?.alert ? null : later.brief,
      ),
  ].flatMap((each) => each ?? []);
}

const DEGRADED: Record<DegradedReason, string> = {
  schema: "the model's answer was not a valid report",
  ungrounded: "the evidence did not bear out the model's answer",
  model_unavailable: "the model was unavailable",
  budget: "the model ran out of calls or tokens",
};

function noReport({ status, steps }: Run): Notice {
  if (status === "cancelled") return notice("neutral", "Cancelled.", "The run was stopped before it had a report.");
  if (status === "queued") return notice("busy", "Queued.", "The run starts as soon as a worker is free.");
  if (status !== "running") return notice("neutral", "The run has no report.");
  const step = steps.findLast(({ duration_ms }) => duration_ms === null);
  return notice("busy", "Running.", step ? `It is at ${step.node}.` : null, "There is no report yet.");
}

/** The report tells of the alert's time, so a repeated triage first says what has changed since, if it can tell. */
function presentOf(run: Run): Notice[] {
  const { recovery } = run;
  if (!recovery) return [];
  const { symptom, detail, recovered } = recovery;
  if (symptom === "gone")
    return [notice("good", "The symptom has gone since the alert, so nothing is proposed.", detail)];
  const some =
    recovered.length > 0 ? `Nothing is proposed for ${listed(recovered)}, whose own symptoms have ended.` : null;
  if (symptom === "remains") return [notice("warn", "There is still trouble.", detail, some)];
  return some ? [notice("neutral", "It cannot be told whether all is well again.", detail, some)] : [];
}

const SHARED_ACTIONS: Record<SharedAction["was"], (what: string, run: string) => string> = {
  open: (what, run) =>
    `Run ${run} proposed ${what}; the decision is made there. If it lapses, triage this incident again for a new proposal.`,
  run: (what, run) =>
    `Run ${run} has already run ${what}, and one outage acts on a service once. See there whether it helped. If it failed, triage this incident again to have it proposed anew.`,
  rejected: (what, run) => `In run ${run}, ${what} was rejected. Triage this incident again to have it proposed anew.`,
};

/** What other runs did in this one's place. */
function sharedWith({ outage_report, model_skipped, shared_action: action }: Run): Notice[] {
  const skipped =
    "The model was not asked again, because the evidence here points to the same cause. Triage the incident again to ask it.";
  const report =
    outage_report &&
    notice(
      "neutral",
      "This is part of a wider outage.",
      `Its report is run ${outage_report}.`,
      model_skipped ? skipped : null,
    );
  const proposal =
    action &&
    notice(
      "neutral",
      `The action on ${action.service} belongs to another run.`,
      SHARED_ACTIONS[action.was](`${action.name} on ${action.service}`, action.run_id),
    );
  return [report, proposal].flatMap((each) => each ?? []);
}

function caveatsOf(run: Run, outcome: Outcome): Notice[] {
  const failure = run.status === "failed" ? [notice("bad", "The run failed.", run.error)] : [];
  if (outcome.kind === "sound") return failure;
  if (outcome.kind === "none") return failure.length > 0 ? failure : [noReport(run)];
  const { reason, detail, baseline } = outcome;
  const heading = reason ? `Degraded (${reason}): ${DEGRADED[reason]}.` : "Degraded.";
  return [...failure, notice("warn", heading, detail, baseline && "What follows is the rules analyst's baseline.")];
}

const CONFIDENCE_TONES: Record<Confidence, Tone> = { high: "good", medium: "warn", low: "bad" };

/** A kind that is not listed is called by its name. */
const TROUBLES: Partial<Record<FaultKind, string>> = {
  crash: "down or crashing",
  errors: "failing with errors",
  memory: "short of memory",
  cpu: "short of CPU",
  disk: "disk full or failing",
  connections: "out of connections",
  lock: "waiting on a lock",
  backlog: "work piling up",
  rate_limit: "at a rate limit",
  traffic: "unusual traffic",
  dns: "names do not resolve",
  certificate: "certificate refused",
  network: "network delay or loss",
  routing: "traffic does not reach it",
  permission: "access refused",
  config: "wrong or missing setting",
  image: "image cannot be pulled",
  probe: "failing its health probe",
  scheduling: "cannot be scheduled",
  quota: "held back by a quota",
  volume: "volume cannot be used",
  node: "failing its pods",
};

function culpritOf({ entity, name, service }: Entity): string {
  if (entity === "instance") return `replica ${plainName(name)}${service ? ` of ${service}` : ""}`;
  return entity === "node" ? `node ${plainName(name)}` : (service ?? plainName(name));
}

const troubleOf = ({ kind }: Fault): string => TROUBLES[kind] ?? kind.replaceAll("_", " ");

const MAX_DISSENT_LINES = 2;

const blameIn = (blamed: Entity | null) => (blamed ? `blames ${culpritOf(blamed)}` : "finds nothing wrong");

/** The view that does not have the headline. */
function otherViewOf(run: Run, outcome: Outcome): Notice | null {
  if (outcome.kind !== "sound") return null;
  const { dissent, disagreement, rules_hypothesis } = outcome;
  if (dissent) {
    const cited = dissent.evidence.slice(0, MAX_DISSENT_LINES).map((line) => `It cites: ${line}`);
    return notice("warn", `The model disagrees, and ${blameIn(dissent.blames)}.`, dissent.hypothesis, ...cited);
  }
  const { fault, confidence } = run.overruled ?? run;
  if (disagreement) {
    const view = fault ? blameIn(fault) : run.overruled ? "found no fault" : `blames ${disagreement.service}`;
    return notice("warn", `The rules analyst ${view} (${confidence} confidence).`, disagreement.hypothesis);
  }
  // A model can name the right service and tell the wrong story, which the ranking's confidence does not vouch for.
  return rules_hypothesis ? notice("neutral", "The rules analyst puts it this way.", rules_hypothesis) : null;
}

function causeOf(run: Run, outcome: Outcome, { affected_services, hypothesis, severity }: Report): Cause {
  const say = (text: string) => spell(text, run.service_names);
  const [first = ""] = affected_services;
  const isDisputed = outcome.kind === "sound" && outcome.disagreement !== null;
  // In a run of an earlier release the fault and the confidence are code's, even if the report blames something else.
  const isUnrated = isDisputed && !run.overruled;
  const isAllClear = run.overruled !== undefined && !run.fault;
  const fault = !isUnrated && (run.fault?.service ?? first) === first ? run.fault : null;
  const culprit = isAllClear ? "no fault" : say(fault ? culpritOf(fault) : first);
  const trouble = fault && fault.kind !== "unknown" ? troubleOf(fault) : null;
  const label = !isUnrated && run.confidence === "low" ? "Best guess" : "Likely cause";
  const others = isAllClear ? [] : affected_services.filter((service) => service !== (fault ? fault.service : first));
  const byModel = run.analyst === "model" && outcome.kind === "sound" && !outcome.dissent;
  const remarks = [
    ...(isDisputed
      ? []
      : run.other_faults.map((other) => `A separate fault: ${say(culpritOf(other))}, ${troubleOf(other)}.`)),
    ...(others.length > 0
      ? [`${fault?.service === null ? "Affected" : "Also affected"}: ${say(others.join(", "))}.`]
      : []),
    ...(severity === run.incident.severity ? [] : [`The report rates this ${severity}.`]),
    `Written by ${byModel ? "the model" : `the rules analyst${run.dissent || fault?.by ? "" : ", with no model"}`}.`,
  ];
  const headline = `${label}: ${culprit}${trouble ? `, ${trouble}` : ""}`;
  const whose = run.overruled ? "the model's answer, " : fault?.by ? "by the model's reading of an error, " : "";
  const otherView = otherViewOf(run, outcome);
  return {
    label,
    culprit,
    trouble,
    headline,
    hypothesis: say(hypothesis),
    remarks,
    certainty: isUnrated ? "the rules analyst disagrees" : `${whose}${run.confidence} confidence`,
    tone: isUnrated ? "warn" : CONFIDENCE_TONES[run.confidence],
    otherView: otherView && spelt(otherView, run),
  };
}

function answerOf(run: Run, outcome: Outcome): Answer | null {
  const report = reportOf(outcome);
  if (!report) return null;
  const say = (text: string) => spell(text, run.service_names);
  const link = URL.parse(run.runbook_url ?? "");
  const evidence: Evidence[] =
    run.citations.length > 0 ? run.citations : report.evidence.map((text) => ({ text, source: null, time: null }));
  const reported = causeOf(run, outcome, report);
  const said = personsWord(run, reported);
  return {
    cause: { ...reported, ...said?.cause },
    evidence: evidence.map(({ text, source, time }) => ({
      text: say(text),
      source: source && say(source),
      // A citation's time is when its trouble began. Beside a line that gives its own times, it would read as one of them.
      time: /\d\d:\d\d:\d\d UTC/.test(text) ? null : time,
    })),
    runbook: report.recommended_runbook,
    runbookUrl: link && /^https?:$/.test(link.protocol) && !link.username && !link.password ? link.href : null,
    nextSteps: report.proposed_actions.map(say),
    ...said?.advice,
  };
}

/** For the evidence that a model gave, in a report or an answer, and no source held. */
export function leftOutOf(claims: string[]): Notice | null {
  if (claims.length === 0) return null;
  const them = claims.length === 1 ? "it" : "them";
  const heading = `${plural(claims.length, "claim")} by the model left out: no source bears ${them} out.`;
  return { tone: "warn", heading, lines: claims };
}

const MAX_SOURCE_LINES = 6;

/** One line for the sources that fell short in the same way, such as every service's when a server is down. */
function sourceLines(sources: SourceState[]): string[] {
  const namesByTrouble = new Map<string, string[]>();
  for (const { name, status, detail } of sources) {
    const trouble = detail ? `${status} (${detail})` : status;
    const names = namesByTrouble.get(trouble) ?? [];
    names.push(name);
    namesByTrouble.set(trouble, names);
  }
  const lines = [...namesByTrouble].map(([trouble, names]) => `${listed(names, 2)}: ${trouble}`);
  if (lines.length <= MAX_SOURCE_LINES) return lines;
  return [...lines.slice(0, MAX_SOURCE_LINES), "There are more; the run's sources list them all."];
}

const TEST_OUTCOMES = { stands: "it stands", ruled_out: "ruled out", open: "still open" };

/** What comes before a specialist's own words: whom it suspects, or how a rival fared in its test. */
export function handoffView({ suspect, test }: Handoff): string | null {
  return test ? `Tested ${test.suspect}: ${TEST_OUTCOMES[test.outcome]}.` : suspect && `Suspects ${suspect}.`;
}

export const HANDOFF_STATUS: Record<Handoff["status"], [label: string, tone: Tone]> = {
  answered: ["answered", "good"],
  nothing_to_see: ["nothing to look at", "neutral"],
  no_calls: ["no calls left", "warn"],
  cut_off: ["cut off", "warn"],
  failed: ["no answer", "bad"],
};

function cautionsOf({ sources, handoffs, suspected_injections: injections }: Run): Notice[] {
  const gaps = sources.filter(isIncomplete);
  const empty = sources.filter(({ name, status, detail }) => status === "empty" && detail && name !== MODEL_SOURCE);
  const absence = sources.find(({ name }) => name === MODEL_SOURCE);
  const cautions = absence?.detail ? [notice("neutral", absence.detail)] : [];
  if (gaps.length > 0) {
    const heading = `${plural(gaps.length, "source")} could not be read in full. The cause may lie in what is missing.`;
    cautions.push(notice("warn", heading, ...sourceLines(gaps)));
  }
  if (empty.length > 0) {
    cautions.push(notice("neutral", `${plural(empty.length, "source")} gave nothing.`, ...sourceLines(empty)));
  }
  const warned = sources.filter(({ status, detail }) => status === "ok" && detail);
  if (warned.length > 0)
    cautions.push(notice("warn", `${plural(warned.length, "source")} gave a warning.`, ...sourceLines(warned)));
  const unanswered = handoffs.filter(({ status }) => status !== "answered" && status !== "nothing_to_see");
  if (unanswered.length > 0) {
    const lines = unanswered.map(({ specialist, status }) => `${specialist}: ${HANDOFF_STATUS[status][0]}`);
    const heading = `${plural(unanswered.length, "question")} to the specialists went unanswered.`;
    cautions.push(notice("warn", heading, ...new Set(lines)));
  }
  if (injections > 0) {
    const heading = `${plural(injections, "line")} in the data tried to give the model orders.`;
    cautions.push(notice("warn", heading, "Check the next steps before you follow them."));
  }
  return cautions;
}

function seenBefore({ similar, fault, suspects: [first], service_names }: Run): Summary["seenBefore"] {
  const blamed = fault ? (fault.service ?? fault.name) : (first?.service ?? "");
  const precedents = similar.map(({ incident_id, cause, note, resolved_at }) => {
    const found = cause
      ? `The cause was ${causeInWords(cause)}${cause === toSlug(blamed) ? "" : `, not ${blamed}`}.`
      : "";
    const outcome = `resolved on ${resolved_at.slice(0, 10)}. ${cause || note ? found : "Nobody recorded what it was."}`;
    return { incident_id, outcome: spell(outcome.trim(), service_names), note };
  });
  return precedents.length > 0 ? { heading: "Seen before (advice, not evidence)", precedents } : null;
}

export const precedentText = ({ incident_id, outcome, note }: Precedent): string =>
  `${incident_id}, ${outcome}${note ? ` Note: ${note}` : ""}`;

export const ACTION_STATUS: Record<ActionStatus, [label: string, tone: Tone]> = {
  proposed: ["Action proposed", "warn"],
  approved: ["Action approved", "busy"],
  executing: ["Action executing", "busy"],
  succeeded: ["Action succeeded", "good"],
  failed: ["Action failed", "bad"],
  unknown: ["Action's outcome unknown", "bad"],
  rejected: ["Action rejected", "neutral"],
  expired: ["Action expired", "neutral"],
};

const ACTION_HEADLINES: Record<ActionStatus, string> = {
  proposed: "An action is waiting for approval",
  approved: "The action was approved",
  executing: "The action was started; check whether it took effect",
  succeeded: "The action succeeded",
  failed: "The action failed",
  unknown: "The action was interrupted; check whether it took effect",
  rejected: "The action was rejected",
  expired: "The action expired and did not run",
};

const SYMPTOMS: Record<Verification["symptom"], [tone: Tone, heading: string]> = {
  gone: ["good", "The symptom has gone."],
  remains: ["bad", "The symptom remains."],
  unknown: ["neutral", "It cannot be told whether this helped."],
};

function verificationOf({ symptom, detail, watch }: Verification): Notice {
  if (!watch || watch.ended_at) return notice(...SYMPTOMS[symptom], detail);
  if (Date.now() > Date.parse(watch.until) + 2 * MINUTE)
    return notice(
      "warn",
      "No worker has finished looking whether this helped.",
      "Start one, or run triage verify on this run.",
    );
  return notice("busy", `Watching whether this helped, until ${clock(Date.parse(watch.until))} at the latest.`, detail);
}

function actionOf(run: Run, action: Action): ActionSummary {
  const { status, effect, reason, decision, result, verification } = action;
  const [label, tone] = ACTION_STATUS[status];
  const place = placeInWords(action.place);
  return {
    label,
    headline: ACTION_HEADLINES[status],
    tone,
    name: `${action.name} on ${spell(action.service, run.service_names)}${place && ` in ${place}`}${action.simulated ? " (simulated)" : ""}`,
    decideBy: run.status === "awaiting_approval" && status === "proposed" ? action.expires_at : null,
    effect,
    reason: spell(reason, run.service_names),
    decision: decision && `Decided by ${decision.by}: ${decision.reason}`,
    result,
    verification: verification && spelt(verificationOf(verification), run),
  };
}

export function summarize(run: Run): Summary {
  const outcome = outcomeOf(run);
  const { incident, service_names } = run;
  return {
    heading: {
      ...incident,
      title: spell(alertedIncident(run).title, service_names),
      service: spell(incident.service, service_names),
    },
    alerts: alertNotices(run),
    caveats: [...caveatsOf(run, outcome), ...[...presentOf(run), ...sharedWith(run)].map((said) => spelt(said, run))],
    lastWords: outcome.kind === "degraded" ? outcome.prose : null,
    answer: answerOf(run, outcome),
    leftOut: leftOutOf(outcome.kind === "sound" ? outcome.unverified : []),
    cautions: cautionsOf(run).map((caution) => spelt(caution, run)),
    seenBefore: seenBefore(run),
    action: run.action && actionOf(run, run.action),
  };
}

/** For a place that has no headings. */
export const noticeText = ({ heading, lines }: Notice): string => [heading, ...lines].join(" ");
