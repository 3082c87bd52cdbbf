import { describeProblem } from "../src/domain/errors.js";
import { type OutcomeFields, outcomeFields } from "../src/domain/run.js";
import { clip, parseJson } from "../src/domain/text.js";
import { knownServices } from "../src/gather/gather.js";
import { unfence } from "../src/models/reply-text.js";
import { type Accepted, checkReport, citationLine, type Ground, type Rejected } from "../src/report/citations.js";
import { rulesReport, safeSteps } from "../src/report/rules-analyst.js";
import { standingOf } from "../src/report/verdict.js";
import { assessmentOf, type TriageState } from "../src/runtime/state.js";
import type { NodeContext } from "../src/runtime/typed-node.js";
import { redact } from "../src/safety/redact.js";
import type { Catalog } from "../src/sources/ports.js";
import { failSpan } from "../src/telemetry/spans.js";
import { type BriefState, handoffLine, rankingLines, toolResults } from "./prompts/brief.js";

/** From a run's state to its outcome: an answer checked against what the catalog and the tools really held. */

const MAX_PROSE_CHARS = 8000;

/** All the outside text that a model may have been shown. Its own earlier words are not among it. */
export function shownTo(state: BriefState): string[] {
  const { incident, observations, advice, notes = [], handoffs = [], transcript } = state;
  return [
    `${incident.title} ${incident.summary}`,
    ...rankingLines(state),
    ...observations.map(citationLine),
    ...(advice ? [advice.slug, advice.excerpt] : []),
    ...notes.map(({ text }) => text),
    ...handoffs.map((handoff) => handoffLine(state, handoff)),
    ...toolResults(transcript),
  ];
}

export async function groundOf(catalog: Catalog, state: BriefState): Promise<Ground> {
  const assessment = assessmentOf(state);
  const ranked = [...assessment.affected_services, ...assessment.suspects.map(({ service }) => service)];
  const [services, runbooks] = await Promise.all([knownServices(catalog, state), catalog.runbooks()]);
  return {
    incident: state.incident,
    observations: state.observations,
    services: new Set([...services.map(({ name }) => name), ...ranked]),
    assessment,
    shown: shownTo(state),
    runbooks: new Set([...runbooks.map(({ slug }) => slug), ...(state.advice ? [state.advice.slug] : [])]),
  };
}

export const rulesAnswer = (state: TriageState): string =>
  JSON.stringify(rulesReport({ ...state, assessment: assessmentOf(state) }));

function check(answer: string, ground: Ground): Accepted | Rejected {
  const json = parseJson(unfence(answer));
  if ("value" in json) return checkReport(json.value, ground);
  // The parser's own message quotes the answer, which may quote a log.
  const message = "the answer must be exactly one JSON object with the report's seven fields, and nothing else";
  return { reason: "schema", problems: [{ field: "", message }] };
}

const rulesFault = ({ problems }: Rejected) =>
  new Error(`The rules analyst's report failed its check: ${problems.map(describeProblem).join("; ")}`);

function baselineOf(state: TriageState, ground: Ground): Accepted {
  const baseline = check(rulesAnswer(state), { ...ground, shown: null });
  if (!("report" in baseline)) throw rulesFault(baseline);
  return baseline;
}

function soundEnding(state: TriageState, accepted: Accepted, ground: Ground): Pick<TriageState, "outcome" | "verdict"> {
  const { incident, assessment } = ground;
  const { report, citations, unverified, claim } = accepted;
  const sound = { kind: "sound", unverified, disagreement: null, suspected_injections: state.flagged.length } as const;
  if (state.analyst === "rules") return { outcome: outcomeFields({ ...sound, report, citations }), verdict: null };

  const standing = standingOf(claim, assessment, incident);
  if (standing.is === "dissent") {
    const own = baselineOf(state, ground);
    const dissent = { blames: standing.blames, hypothesis: report.hypothesis, evidence: report.evidence };
    return {
      outcome: outcomeFields({ ...sound, report: own.report, citations: own.citations, dissent }),
      verdict: null,
    };
  }
  const {
    hypothesis,
    affected_services: [ranked = incident.service],
  } = assessment;
  const outcome = outcomeFields({
    ...sound,
    report: { ...report, proposed_actions: safeSteps(report.proposed_actions, claim.blamed, incident, assessment) },
    citations,
    ...(standing.is === "correction"
      ? { disagreement: { service: ranked, hypothesis } }
      : { rules_hypothesis: hypothesis }),
  });
  return { outcome, verdict: standing.is === "agreement" ? null : standing.verdict };
}

/** Judges the state's answer. A rejection shows on the node's span and step, with its attempt and its fields. */
export async function judgeAnswer(catalog: Catalog, state: TriageState, { span, step }: NodeContext) {
  span.setAttribute("triage.attempt", state.rejections.length + 1);
  const ground = await groundOf(catalog, state);
  const checked = check(state.answer ?? "", state.analyst === "rules" ? { ...ground, shown: null } : ground);
  if ("report" in checked) return soundEnding(state, checked, ground);
  if (state.analyst === "rules") throw rulesFault(checked);

  const errors = checked.problems.map(describeProblem);
  const fields = [...new Set(checked.problems.map(({ field }) => field || "(whole answer)"))].join(", ");
  step.errors = errors;
  span.setAttributes({ "triage.check.fields": fields, "triage.check.errors": errors.join("; ") });
  failSpan(span, checked.reason, `The answer failed its check: ${fields}`);
  return { reason: checked.reason, errors };
}

/** The honest ending: no report, but the reason, the model's last words and the rules analyst's baseline. */
export async function degradedOutcome(catalog: Catalog, state: TriageState): Promise<OutcomeFields> {
  const baseline = baselineOf(state, await groundOf(catalog, state));
  const said = [state.answer, ...state.rejections.map(({ answer }) => answer).reverse()].find((text) => text?.trim());
  return outcomeFields({
    kind: "degraded",
    reason: state.failure?.reason ?? null,
    detail: state.failure?.detail ?? null,
    prose: said ? clip(redact(said), MAX_PROSE_CHARS) : null,
    baseline: baseline.report,
    citations: baseline.citations,
    suspected_injections: state.flagged.length,
  });
}
