import { z } from "zod";
import { type Assessment, Observation } from "../domain/assessment.js";
import { type FieldProblem, fieldProblems } from "../domain/errors.js";
import type { Incident } from "../domain/incident.js";
import { type Citation, Report } from "../domain/run.js";
import { oneLine, quoted } from "../domain/text.js";
import { excerpt } from "../safety/redact.js";
import { unobservedClaims } from "./claims.js";
import { blameProblems, type Claim, StatedFault } from "./verdict.js";

/** An observation with the short id by which a model cites it. */
export const Citable = z.strictObject({ id: z.string(), ...Observation.shape });
export type Citable = z.infer<typeof Citable>;

/** An observation is known by its source and its words, wherever it stands in a list. */
export const findCitable = (
  known: Citable[],
  { source, text }: Pick<Observation, "source" | "text">,
): Citable | undefined => known.find((other) => other.text === text && other.source === source);

/** The incident's own record, among other incidents' that a model may have looked up. */
export const recordOf = (incident: Incident, known: Citable[]): Citable[] =>
  known.filter(({ kind, text }) => kind === "incident" && text.startsWith(`${incident.id} `)).slice(0, 1);

/** Gives an observation its id: the one that it has in `known`, or the next. Parallel readers each use their own prefix. */
export function toCitable({ kind, source, time, text }: Observation, known: Citable[], prefix: string): Citable {
  const seen = findCitable(known, { source, text });
  const count = known.filter((other) => other.id.startsWith(prefix)).length;
  return seen ?? { id: `${prefix}${count + 1}`, kind, source, time, text };
}

/** The first observations of a run or a question, each once, as `E1`, `E2` and so on. */
export function numbered(observations: Observation[]): Citable[] {
  const known: Citable[] = [];
  for (const observation of observations) {
    const citable = toCitable(observation, known, "E");
    if (!known.includes(citable)) known.push(citable);
  }
  return known;
}

/** An id opens the line, follows another id, or stands in brackets. One amid prose may be an error code. */
function idsIn(line: string): string[] {
  const leading = /^(?:[\s,;"'[\]()]|and\b|[A-Z]\d{1,4}\b)*/i.exec(line)?.[0] ?? "";
  const bracketed = line.match(/[[(][A-Z]\d{1,4}(?:, ?[A-Z]\d{1,4})*[\])]/gi) ?? [];
  return (
    [leading, ...bracketed]
      .join(" ")
      .toUpperCase()
      .match(/[A-Z]\d+/g) ?? []
  );
}

const comparable = (text: string) => oneLine(text).toLowerCase();

const COMMON_WORDS = new Set(
  "error errors warn warning info debug fatal failed failure exception request requests service the and for from with new since time times".split(
    " ",
  ),
);
const MIN_DISTINCTIVE_LETTERS = 7;

/** A time, a level or a service's name alone would match almost any line. */
function isDistinctive(quote: string, serviceNames: ReadonlySet<string>): boolean {
  const words = quote.match(/\p{L}[\p{L}\p{N}_-]+/gu) ?? [];
  const telling = words.filter((word) => !COMMON_WORDS.has(word) && !serviceNames.has(word) && !/^t\d+$/.test(word));
  return telling.join("").length >= MIN_DISTINCTIVE_LETTERS;
}

/** A finding holds a line's message without the time and level that stood before it. */
const LINE_HEADER = /^\d{4}[-/][\d/:.,+tz -]{8,32} \[?(?:trace|debug|info|warn|warning|error|fatal)\]?:? /;

/** The observations that one line of a model's evidence refers to, by id or by quote; none if it was made up. */
function resolveCitation(line: string, observations: Citable[], serviceNames: ReadonlySet<string>): Citable[] {
  const byId = idsIn(line).flatMap((id) => observations.find((observation) => observation.id === id) ?? []);
  if (byId.length > 0) return byId;
  const quote = comparable(line)
    .replace(/^["'`“… ]+/, "")
    .replace(LINE_HEADER, "")
    .replace(/["'`”…. ]{1,8}$/, "");
  if (!isDistinctive(quote, serviceNames)) return [];
  const quoted = observations.find((observation) => {
    const text = comparable(observation.text);
    return text.includes(quote) || (comparable(line).includes(text) && isDistinctive(text, serviceNames));
  });
  return quoted ? [quoted] : [];
}

export const citationLine = ({ id, source, text }: Citable): string => `${id} (${source}) ${text}`;

/** What is true of this run, against which an answer is checked. */
export interface Ground {
  incident: Incident;
  observations: Citable[];
  services: ReadonlySet<string>;
  runbooks: ReadonlySet<string>;
  assessment: Assessment;
  /** All the text that a model was shown. Null for the rules analyst, whose words code made from the sources. */
  shown: string[] | null;
}

export interface Accepted {
  /** Its evidence is the observed text, never the answer's own words. */
  report: Report;
  citations: Citation[];
  unverified: string[];
  claim: Claim;
}

export interface Rejected {
  reason: "schema" | "ungrounded";
  problems: FieldProblem[];
}

function unknownNames(report: Report, { incident, services, runbooks }: Ground): FieldProblem[] {
  const problems: FieldProblem[] = [];
  if (report.incident_id !== incident.id) {
    problems.push({ field: "incident_id", message: `must be ${incident.id}, not ${report.incident_id}` });
  }
  if (report.severity !== incident.severity) {
    problems.push({
      field: "severity",
      message: `must be the incident's, ${incident.severity}, not ${report.severity}`,
    });
  }
  const strangers = report.affected_services.filter((service) => !services.has(service));
  if (strangers.length > 0) {
    const message = `unknown service ${strangers.slice(0, 5).map(quoted).join(", ")}; name only services from the data`;
    problems.push({ field: "affected_services", message });
  }
  if (report.recommended_runbook !== null && !runbooks.has(report.recommended_runbook)) {
    const message = `unknown runbook ${quoted(report.recommended_runbook)}; name one from the data, or null`;
    problems.push({ field: "recommended_runbook", message });
  }
  return problems;
}

const MAX_CITATIONS = 20;

export const toCitation = ({ text, source, time }: Citable): Citation => ({ text, source, time });

/** The observations that the lines of a model's evidence refer to, and the lines that refer to none. */
export function citedBy(evidence: string[], { observations, services }: Ground) {
  const lines = evidence.map((line) => ({ line, cited: resolveCitation(line, observations, services) }));
  // Specialists that read one line at the same time each gave it an id.
  const cited = lines.flatMap((each) => each.cited).flatMap((each) => findCitable(observations, each) ?? []);
  return {
    cited: [...new Set(cited)].slice(0, MAX_CITATIONS),
    unverified: lines.filter((each) => each.cited.length === 0).map((each) => excerpt(each.line, 500)),
  };
}

export const NOTHING_OBSERVED: FieldProblem = {
  field: "evidence",
  message: 'none of it was observed; cite observations by id, like "E1"',
};

/** What is wrong with the quotations and versions in a model's own words. */
export function inventedClaims(field: string, words: string, { shown }: Ground): FieldProblem[] {
  const claims = shown ? unobservedClaims(words, shown).slice(0, 3) : [];
  if (claims.length === 0) return [];
  const named = claims.map((claim) => quoted(excerpt(claim, 200))).join(", ");
  return [{ field, message: `${named} is not in the data; give only quotations and versions that are` }];
}

const Answer = Report.extend({ fault: StatedFault.nullish() });

/** The check that every answer goes through, the rules analyst's too: shape first, then grounding. */
export function checkReport(answer: unknown, ground: Ground): Accepted | Rejected {
  const parsed = Answer.safeParse(answer);
  if (!parsed.success) return { reason: "schema", problems: fieldProblems(parsed.error) };
  const { fault: stated = null, ...draft } = parsed.data;

  const { cited, unverified } = citedBy(draft.evidence, ground);
  const [blamed = ground.incident.service] = draft.affected_services;
  const claim = { blamed, stated, cited };
  const problems = [
    ...unknownNames(draft, ground),
    ...inventedClaims("hypothesis", draft.hypothesis, ground),
    ...(cited.length === 0 ? [NOTHING_OBSERVED] : []),
    ...(cited.length > 0 && ground.services.has(blamed) ? blameProblems(claim, ground.assessment) : []),
  ];
  if (problems.length > 0) return { reason: "ungrounded", problems };

  return {
    report: {
      ...draft,
      affected_services: [...new Set(draft.affected_services)],
      evidence: cited.map((observation) => observation.text),
    },
    citations: cited.map(toCitation),
    unverified,
    claim,
  };
}
