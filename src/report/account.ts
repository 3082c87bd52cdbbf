import type { Account } from "../domain/account.js";
import { spell } from "../domain/names.js";
import { outcomeOf, type Run, reportOf } from "../domain/run.js";
import { noticeText, summarize } from "./summary.js";

const MAX_SIGNS = 8;

export function accountOf(run: Run): Account {
  const { run_id, created_at, status, findings, service_names } = run;
  const { answer, alerts, caveats, cautions } = summarize({ ...run, conclusion: null });
  const cause = answer?.cause;
  const affected = reportOf(outcomeOf(run))?.affected_services ?? [];
  // The other findings count against the rivals of what the report names.
  const signs = findings.filter(({ kind, suspect }) => kind !== "change" && affected.includes(suspect));
  const told = [...findings.filter(({ kind }) => kind === "change"), ...signs.slice(0, MAX_SIGNS)];
  const notices = [...alerts, ...caveats, ...(cause?.otherView ? [cause.otherView] : []), ...cautions];
  return {
    run_id,
    created_at,
    status,
    cause: cause ? { service: cause.culprit, certainty: cause.certainty, hypothesis: cause.hypothesis } : null,
    remarks: [...(cause?.remarks ?? []), ...notices.map(noticeText)],
    evidence: answer?.evidence.map(({ text, source }) => ({ text, source })) ?? [],
    moments: told.flatMap(({ time, text }) => (time ? { at: time, text: spell(text, service_names) } : [])),
  };
}
