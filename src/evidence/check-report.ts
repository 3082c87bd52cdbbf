import type { Incident } from "../domain/incident.js";
import { type FieldProblem, fieldProblems } from "../domain/issues.js";
import { Report } from "../domain/report.js";
import type { Citation } from "../domain/run.js";
import { quoted } from "../domain/text.js";
import { type Citable, resolveCitation } from "./citations.js";
import { excerpt } from "./redact.js";

/** What is true of this run, against which an answer is checked. */
export interface Ground {
  incident: Incident;
  observations: Citable[];
  services: ReadonlySet<string>;
  runbooks: ReadonlySet<string>;
}

export interface Accepted {
  /** Its evidence is the observed text, never the answer's own words. */
  report: Report;
  citations: Citation[];
  unverified: string[];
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

/** The check that every answer goes through, the rules analyst's too: shape first, then grounding. */
export function checkReport(answer: unknown, ground: Ground): Accepted | Rejected {
  const parsed = Report.safeParse(answer);
  if (!parsed.success) return { reason: "schema", problems: fieldProblems(parsed.error) };
  const draft = parsed.data;

  const lines = draft.evidence.map((line) => ({
    line,
    cited: resolveCitation(line, ground.observations, ground.services),
  }));
  const cited = [...new Set(lines.flatMap((each) => each.cited))].slice(0, MAX_CITATIONS);
  const problems = unknownNames(draft, ground);
  if (cited.length === 0) {
    problems.push({ field: "evidence", message: 'none of it was observed; cite observations by id, like "E1"' });
  }
  if (problems.length > 0) return { reason: "ungrounded", problems };

  return {
    report: {
      ...draft,
      affected_services: [...new Set(draft.affected_services)],
      evidence: cited.map((observation) => observation.text),
    },
    citations: cited.map(({ text, source, time }) => ({ text, source, time })),
    unverified: lines.filter((each) => each.cited.length === 0).map((each) => excerpt(each.line, 500)),
  };
}
