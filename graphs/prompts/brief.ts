import { type Finding, hasKnownTie, isIncomplete } from "../../src/domain/assessment.js";
import type { Slug } from "../../src/domain/ids.js";
import type { Citation, Handoff } from "../../src/domain/run.js";
import { clip, oneLine, plural } from "../../src/domain/text.js";
import type { Message } from "../../src/models/chat.js";
import { type Citable, citationLine, findCitable, recordOf } from "../../src/report/citations.js";
import { distanceFromOnset } from "../../src/report/near-changes.js";
import { type AgentState, assessmentOf, type Background } from "../../src/runtime/state.js";
import { fence, looksLikeOrders } from "../../src/safety/injection.js";

/** The one page of facts that a model is shown. Everything is ranked before it is cut, and the page says what was cut. */

/** A page shows as much of the background as its graph has. */
export type BriefState = AgentState & Partial<Background>;

const MAX_SUSPECTS = 4;
const MAX_CALLS = 10;
const MAX_GAPS = 4;
/** Findings that keep their place whatever a model chose to read. */
const LEADING_FINDINGS = 4;
const ROOMY_CHARS = 24_000;

/** A window with this much room is taken to belong to a model that can weigh more, and that reads quickly. */
export const isRoomy = (room: number): boolean => room >= ROOMY_CHARS;

/** Those that were gathered, which come before the incident's record, nearest to the onset first. */
function gatheredChanges(state: AgentState): Citable[] {
  const { incident, observations } = state;
  const [record] = recordOf(incident, observations);
  const distance = ({ time }: Citable) =>
    distanceFromOnset(Date.parse(time ?? ""), assessmentOf(state), Date.parse(incident.opened_at));
  return observations
    .slice(0, record ? observations.indexOf(record) : 0)
    .filter(({ kind, time }) => kind === "change" && time !== null)
    .sort((a, b) => distance(a) - distance(b));
}

/**
 * What code found, as the observations that a model can cite. The leading suspects take turns, the first with two at a
 * time, so that a list cut at any length holds more than the case for the first. Changes go by their time and not by
 * their service, since the one that matters may be to a service that code does not suspect.
 */
export function gatheredFindings(state: AgentState): Citable[] {
  const { findings, suspects, fault } = assessmentOf(state);
  const citable = (some: Finding[]) => some.flatMap((finding) => findCitable(state.observations, finding) ?? []);
  const isImplicated = ({ suspect, time }: Finding) => suspect === fault?.service && time === fault.change?.at;
  const signs = findings.filter((finding) => finding.kind !== "change" || isImplicated(finding));
  const [first = [], ...rivals] = suspects
    .slice(0, MAX_SUSPECTS)
    .map(({ service }) => citable(signs.filter(({ suspect }) => suspect === service)));
  const changes = gatheredChanges(state);
  const turns = [0, 1].flatMap((turn) => [
    first[2 * turn],
    changes[turn],
    first[2 * turn + 1],
    ...rivals.map((own) => own[turn]),
  ]);
  return [...new Set([...turns.flatMap((each) => each ?? []), ...citable(signs), ...changes])];
}

/** All but the incident's own record, the most telling first. */
export function rankedObservations(state: AgentState): Citable[] {
  const { observations, focus } = state;
  const gathered = gatheredFindings(state);
  const focused = focus.flatMap((id) => observations.find((observation) => observation.id === id) ?? []);
  const ranked = new Set([...gathered.slice(0, LEADING_FINDINGS), ...focused, ...gathered, ...observations]);
  const [record] = recordOf(state.incident, observations);
  return [...ranked].filter((observation) => observation !== record);
}

export const citableIds = (shown: Citable[]): string[] =>
  shown.filter(({ text }) => !looksLikeOrders(text)).map(({ id }) => id);

export const toolResults = (transcript: Message[]): string[] =>
  transcript.flatMap(({ role, content }) => (role === "tool" ? content : []));

const citables = ({ observations }: AgentState, citations: Citation[]): Citable[] =>
  citations.flatMap((citation) => findCitable(observations, citation) ?? []);

export const citedIn = (state: AgentState, { evidence, test }: Handoff): Citable[] =>
  citables(state, [...evidence, ...(test?.against ?? [])]);

const NO_ANSWER = {
  nothing_to_see: "had nothing to look at",
  no_calls: "was left no model calls",
  cut_off: "was cut off",
  failed: "gave no answer",
};

export function handoffLine(state: AgentState, handoff: Handoff): string {
  const { specialist, status, suspect, answer, evidence, disproof, test } = handoff;
  if (status !== "answered") return `The ${specialist} specialist ${NO_ANSWER[status]}.`;
  const ids = (citations: Citation[]) =>
    citables(state, citations)
      .map(({ id }) => id)
      .join(", ");
  if (test) {
    const sides = `for: ${ids(evidence) || "nothing"}; against: ${ids(test.against) || "nothing"}`;
    return `The ${specialist} specialist tested ${test.suspect}, ${test.outcome.replace("_", " ")} (${sides}): ${answer}`;
  }
  const view = `${suspect ? `suspects ${suspect}` : "says"}${evidence.length > 0 ? ` (${ids(evidence)})` : ""}`;
  return `The ${specialist} specialist ${view}: ${answer}${suspect && disproof ? ` Wrong if: ${disproof}` : ""}`;
}

export function rankingLines(state: AgentState): string[] {
  const { suspects, confidence, dependencies, sources, recovery, ties } = assessmentOf(state);
  const tieOf = (service: Slug) =>
    hasKnownTie({ ties }, service)
      ? ""
      : ties?.guessed.includes(service)
        ? " (tied only by timing)"
        : " (no tie to the alert)";
  const ranking = suspects
    .slice(0, MAX_SUSPECTS)
    .map(({ service, score }) => `${service} ${score.toFixed(2)}${tieOf(service)}`);
  const calls = dependencies.slice(0, MAX_CALLS).map(({ caller, callee }) => `${caller} calls ${callee}`);
  const gaps = sources.filter(isIncomplete);
  const named = gaps.slice(0, MAX_GAPS).map(({ name, status }) => `${name} (${status})`);
  return [
    `Suspects ranked by code, confidence ${confidence}: ${ranking.join(", ")}`,
    calls.length > 0 ? `Dependencies: ${calls.join("; ")}` : "",
    recovery && recovery.symptom !== "unknown"
      ? `Now, the symptom ${recovery.symptom === "gone" ? "has gone, so propose no remedy" : "remains"}: ${recovery.detail}`
      : "",
    gaps.length > 0
      ? `${plural(gaps.length, "source")} not read in full, so faults there may be unseen: ${named.join(", ")}`
      : "",
  ];
}

const MAX_READING_CHARS = 320;

/** The rules analyst's hypothesis opens with the mechanism and the line that shows it. Without it a small model invents one. */
export const codesReading = (state: AgentState): string =>
  `Code's reading, which can be wrong: ${clip(assessmentOf(state).hypothesis, MAX_READING_CHARS)}`;

const NOTE_CHARS_AN_OBSERVATION = 30;
const OBSERVATIONS_A_NOTE = 8;

/** What people said of the same fault before. It has no id, so it cannot be cited, and it shrinks with the page. */
function memoryLines({ similar = [] }: BriefState, amount: number): string[] {
  const lines = similar
    .filter(({ cause, note }) => cause || note)
    .slice(0, Math.ceil(amount / OBSERVATIONS_A_NOTE))
    .map(({ cause, note, resolved_at }) => {
      const said = clip(oneLine(note ?? ""), amount * NOTE_CHARS_AN_OBSERVATION);
      return `- ${resolved_at.slice(0, 10)}: ${cause ? `the cause was ${cause}. ` : ""}${said}`.trim();
    });
  return lines.length > 0 ? ["Past incidents like this (advice, not evidence; do not quote):", ...lines] : [];
}

interface BriefOptions {
  /** The observations to choose from, the most telling first. */
  ranked: Citable[];
  /** How many of them to show. */
  amount: number;
  /** How much of the runbook to show. */
  runbookChars: number;
  /** Further lines, such as the specialists' answers. */
  remarks?: string[];
}

/** The brief's text, and the ids worth citing: the incident's own record only where nothing else was seen. */
export function brief(
  state: BriefState,
  { ranked, amount, runbookChars, remarks = [] }: BriefOptions,
): { text: string; ids: string[] } {
  const record = recordOf(state.incident, state.observations);
  const shown = ranked.slice(0, amount);
  const omitted = ranked.length - shown.length + assessmentOf(state).omitted;
  const { advice, notes = [] } = state;
  const said = notes.filter(({ text }) => text).map(({ id, text }) => `The ${id} specialist says: ${text}`);
  const lines = [
    `Incident, opened ${state.incident.opened_at}:`,
    ...record.map(citationLine),
    ...rankingLines(state),
    shown.length > 0 ? "Observations:" : "No observation stands out.",
    ...shown.map(citationLine),
    omitted > 0 ? `(${plural(omitted, "weaker observation")} left out)` : "",
    ...said,
    ...remarks,
    ...memoryLines(state, amount),
    advice && runbookChars > 0
      ? `Runbook ${advice.slug} (advice, not evidence):\n${clip(advice.excerpt, runbookChars)}`
      : "",
  ];
  const ids = citableIds(shown.length > 0 ? shown : record);
  return { text: fence(lines.filter(Boolean).join("\n")), ids };
}
