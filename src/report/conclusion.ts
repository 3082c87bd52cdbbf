import { causeInWords, FALSE_ALARM } from "../domain/handling.js";
import { plainName } from "../domain/names.js";
import { blames, type Run } from "../domain/run.js";

/** How a person's word on the cause stands to a run's report. */

/** Null if nobody has given a cause. `report` is what the report itself named, and its reasoning. */
export function confirmedCause(run: Run, report: { culprit: string; trouble: string | null; hypothesis: string }) {
  const { cause, by } = run.conclusion ?? {};
  if (!cause || !by) return null;
  const isRight = blames(run, cause);
  const culprit = isRight ? report.culprit : causeInWords(cause, run.service_names);
  const trouble = isRight ? report.trouble : null;
  const outdated = `The report had named ${report.culprit}, and its evidence and next steps are for that. It said: ${report.hypothesis}`;
  return {
    label: "Confirmed cause",
    culprit,
    trouble,
    headline: cause === FALSE_ALARM ? "A false alarm" : `Confirmed cause: ${culprit}${trouble ? `, ${trouble}` : ""}`,
    certainty: `${isRight ? "confirmed" : "corrected"} by ${plainName(by)}`,
    tone: "good",
    hypothesis: isRight ? report.hypothesis : outdated,
    rulesView: null,
  } as const;
}
