import { type Assessment, hasKnownTie, isIncomplete } from "../../src/domain/assessment.js";
import { FaultKind } from "../../src/domain/mechanisms.js";
import { clip } from "../../src/domain/text.js";
import type { ChatRequest, Message, ToolSpec } from "../../src/models/chat.js";
import { fullestThatFits } from "../../src/models/window.js";
import type { Ground } from "../../src/report/citations.js";
import { namedIn } from "../../src/report/claims.js";
import { StatedFault } from "../../src/report/verdict.js";
import {
  type AgentState,
  type AnswerState,
  assessmentOf,
  type Background,
  type TriageState,
} from "../../src/runtime/state.js";
import { FENCE_RULE } from "../../src/safety/injection.js";
import { standings, standingsLine } from "../rivals.js";
import {
  brief,
  citedIn,
  codesReading,
  gatheredFindings,
  handoffLine,
  isRoomy,
  rankedObservations,
  toolResults,
} from "./brief.js";
import { list, objectOf, sentence, text } from "./schema.js";

export const ANSWER_TOOL = "set_model_response";
export const ASK_TOOL = "ask_specialist";

/** What the prompt showed. Listing it in the schema keeps a server that constrains its output from naming anything else. */
interface Choices {
  services?: string[];
  evidence?: string[];
  runbooks?: string[];
}

const isSure = (state: AgentState): boolean => assessmentOf(state).confidence === "high";

const FAULT = objectOf({
  kind: text(StatedFault.shape.kind.options),
  entity: text(StatedFault.shape.entity.unwrap().options),
  name: text(),
});

/**
 * The report as a model is asked for it. It is narrower than the check, which is the only judge. The services come after
 * the hypothesis, so that a model has explained its evidence before it names one. Only where the diagnosis is unsure is
 * it asked for the fault.
 */
function answerSpec(state: AgentState, { services, evidence, runbooks }: Choices = {}): ToolSpec {
  const { incident } = state;
  const runbook = runbooks?.length ? { enum: [...runbooks, null] } : {};
  const properties = {
    incident_id: text([incident.id]),
    severity: text([incident.severity]),
    evidence: list(text(evidence), 1, 4),
    hypothesis: sentence(500),
    affected_services: list(text(services), 1, 5),
    ...(!isSure(state) && { fault: FAULT }),
    recommended_runbook: runbooks?.length === 0 ? { type: "null" } : { type: ["string", "null"], ...runbook },
    proposed_actions: list(sentence(300), 1, 3),
  };
  return {
    name: ANSWER_TOOL,
    description: "Give the final triage report.",
    parameters: objectOf(properties),
  };
}

/** Leaves room for the reply and the retry in a window of 4,096 tokens. */
const MAX_REQUEST_CHARS = 9000;
/** How many observations each is shown at most, in a small window and in a large one. */
const OBSERVATIONS = { report: [10, 20], agent: [5, 16], lead: [6, 24] } as const;
const mostFor = (reader: keyof typeof OBSERVATIONS, room: number) => OBSERVATIONS[reader][isRoomy(room) ? 1 : 0];
const RUNBOOK_CHARS_AN_OBSERVATION = 150;

const FIELDS = `- affected_services: the root cause first, then the services that it hurt. A service that only reports errors from one that it calls is not the cause.
- hypothesis: one or two sentences on what broke and why. Quote only what the data says. Say so if the evidence is thin.
- evidence: the ids of the few observations that show the cause, like "E1". Leave out changes to other services.
- recommended_runbook: the runbook's name, or null if none fits.
- proposed_actions: up to three next steps, the fix first. Take them from the runbook where it fits, each with its command.
${FENCE_RULE}`;

const REPORT_SYSTEM = `You triage an incident for the engineer on call. Reply with the report as one JSON object: incident_id, severity, and
${FIELDS}`;

const AGENT_SYSTEM = `You triage an incident for the engineer on call. Use a few tool calls to find what broke first and why, never the same call twice. Then call ${ANSWER_TOOL} with
${FIELDS}`;

const LEAD_SYSTEM = `You lead the triage of an incident for the engineer on call. Your specialists have had a first look, and can be wrong. Have them test rival faults, for and against: call ${ASK_TOOL} with a suspect and a narrow question, for several at once. When one stands, call ${ANSWER_TOOL} with
${FIELDS}`;

/** Why the diagnosis is not "high", as far as a model can do something about it. */
function doubtsOf(assessment: Assessment): string {
  const {
    fault,
    suspects,
    sources,
    affected_services: [cause],
  } = assessment;
  if (!fault) return "it found no fault that explains the alert";
  const lead = suspects.find(({ service }) => service === cause)?.score ?? 0;
  const rival = suspects.find(({ service, score }) => service !== cause && score >= lead / 2);
  const doubts = [
    rival && `${rival.service} has nearly as much against it as ${cause}`,
    (fault.kind === "errors" || fault.kind === "slow") && `it sees that ${cause} is unwell, but not why`,
    fault.by === "model_reading" && "it rests on an error in unfamiliar words",
    !hasKnownTie(assessment, cause) && `only the timing ties ${cause} to the alert`,
    sources.some(isIncomplete) && "some sources were not read in full",
  ].filter(Boolean);
  return doubts.join("; ") || `the evidence against ${cause} is slight or indirect`;
}

/** Small models heed what comes last, and explain best when they begin with the error's own words. */
function closingLine(state: AgentState): string {
  const assessment = assessmentOf(state);
  const [cause] = assessment.affected_services;
  const quote =
    "Begin the hypothesis with the exact words of the error or metric that shows the cause, then say what they mean.";
  if (isSure(state))
    return `Code has direct evidence against ${cause}, and your task is to explain it. ${quote} Put ${cause} first in affected_services, unless an observation disproves it.`;
  // A server that constrains its output does not show the model the schema.
  const fault = `In fault, give its kind: ${FaultKind.options.join(", ")}; or "none" for a false alarm. Its entity is "service", unless a line that you cite names the one replica ("instance"), node or outside host at fault.`;
  return `Code is unsure: ${doubtsOf(assessment)}. Decide from the evidence. ${assessment.findings.length > 0 ? `${quote} ` : ""}${fault}`;
}

/** The rejected answer and its errors, word for word. */
export function retryTurn({ rejections }: AnswerState, answerChars: number): Message[] {
  const rejected = rejections.at(-1);
  if (!rejected) return [];
  const errors = rejected.errors.map((error) => `- ${error}`).join("\n");
  return [
    { role: "assistant", content: clip(rejected.answer, answerChars) || "(no answer)", calls: [] },
    { role: "user", content: `That answer was rejected:\n${errors}\nGive the whole answer again, corrected.` },
  ];
}

const MAX_RUNBOOKS = 10;

/** Asks for the report and nothing else, in one request of bounded size. It may name whatever it is shown. */
export function reportRequest(state: TriageState, known: Ground, room: number): ChatRequest {
  const ranked = rankedObservations(state);
  const { affected_services, suspects } = assessmentOf(state);
  const suspected = [...affected_services, ...suspects.map(({ service }) => service), state.incident.service];
  const read = namedIn(toolResults(state.transcript).join("\n"), known.runbooks).slice(0, MAX_RUNBOOKS);
  const runbooks = [...new Set([...(state.advice ? [state.advice.slug] : []), ...read])];
  const reminder = read.length > 0 ? `Runbooks that you came across: ${read.join(", ")}.\n` : "";
  const answered = state.handoffs.filter(({ status }) => status === "answered").map((each) => handoffLine(state, each));
  const tested = state.handoffs.some(({ test }) => test) ? standingsLine(standings(state)) : "";
  const limit = state.rejections.length || answered.length ? room : Math.min(room, MAX_REQUEST_CHARS);
  return fullestThatFits(limit, mostFor("report", room), (amount) => {
    const runbookChars = amount * RUNBOOK_CHARS_AN_OBSERVATION;
    const remarks = [...answered.slice(-amount), tested, codesReading(state)];
    const { text, ids } = brief(state, { ranked, amount, runbookChars, remarks });
    const services = [...new Set([...suspected, ...namedIn(text, known.services)])];
    return {
      messages: [
        { role: "system", content: REPORT_SYSTEM },
        { role: "user", content: `${text}\n${reminder}Write the report. ${closingLine(state)}` },
        ...retryTurn(state, amount * 100),
      ],
      tools: [],
      answer: { ...answerSpec(state, { services, evidence: ids, runbooks }), schemaName: "triage_report" },
    };
  });
}

/** The lead's opening: the first looks, and the lines that they cite. Later answers reach it as results of its calls. */
export function leadRequest(
  state: AgentState & Background,
  specialists: { name: string; tools: ToolSpec[] }[],
  room: number,
): ChatRequest {
  const handoffs = state.handoffs.filter(({ round }) => round === 1);
  const rivals = standingsLine(standings({ ...state, handoffs }));
  const remarks = [...handoffs.map((handoff) => handoffLine(state, handoff)), rivals, codesReading(state)];
  const gathered = gatheredFindings(state);
  const cited = handoffs.flatMap((handoff) => citedIn(state, handoff));
  const ranked = [...new Set([...gathered.slice(0, 2), ...cited, ...gathered])];
  const skills = specialists.map(({ name, tools }) => ` ${name} has ${tools.map((tool) => tool.name).join(", ")}.`);
  const ask: ToolSpec = {
    name: ASK_TOOL,
    description: `Have a specialist look further.${isRoomy(room) ? skills.join("") : ""}`,
    parameters: {
      ...objectOf({
        specialist: text(specialists.map(({ name }) => name)),
        suspect: { ...text(), description: "The service whose fault is to be tested." },
        question: text(),
      }),
      required: ["specialist", "question"],
    },
  };
  return fullestThatFits(room, mostFor("lead", room), (amount) => {
    const page = brief(state, { ranked, amount, runbookChars: amount * RUNBOOK_CHARS_AN_OBSERVATION, remarks });
    return {
      messages: [
        { role: "system", content: LEAD_SYSTEM },
        { role: "user", content: `${page.text}\n${closingLine(state)}` },
      ],
      tools: [ask, answerSpec(state, { runbooks: state.advice ? [state.advice.slug] : [] })],
    };
  });
}

/** The agent's opening. It is the same at every turn, so that a server can reuse what it has computed. */
export function agentRequest(state: TriageState, tools: ToolSpec[], room: number): ChatRequest {
  const ranked = gatheredFindings(state);
  const runbook = state.advice ? `\nThe runbook that seems to fit is ${state.advice.slug}.` : "";
  return fullestThatFits(room, mostFor("agent", room), (amount) => ({
    messages: [
      { role: "system", content: AGENT_SYSTEM },
      {
        role: "user",
        content: `${brief(state, { ranked, amount, runbookChars: 0 }).text}${runbook}\n${closingLine(state)}`,
      },
    ],
    tools: [...tools, answerSpec(state)],
  }));
}
