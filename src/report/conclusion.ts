import { causeInWords, FALSE_ALARM } from "../domain/handling.js";
import { plainName } from "../domain/names.js";
import { isCorrected, type Run } from "../domain/run.js";

/** What a person's word on the cause takes the place of, in a run's cause and in its answer. `report` is the run's own. */
export function personsWord(run: Run, report: { culprit: string; trouble: string | null; hypothesis: string }) {
  const { cause, by } = run.conclusion ?? {};
  if (!cause || !by) return null;
  const isRight = !isCorrected(run);
  const culprit = isRight ? report.culprit : causeInWords(cause, run.service_names);
  const trouble = isRight ? report.trouble : null;
  const stays = run.status === "awaiting_approval" ? "Its proposal stays for the other incidents of the outage. " : "";
  const outdated = `The report had named ${report.culprit}, and the evidence below is for that. ${stays}It said: ${report.hypothesis}`;
  return {
    cause: {
      label: "Confirmed cause",
      culprit,
      trouble,
      headline: cause === FALSE_ALARM ? "A false alarm" : `Confirmed cause: ${culprit}${trouble ? `, ${trouble}` : ""}`,
      certainty: `${isRight ? "confirmed" : "corrected"} by ${plainName(by)}`,
      tone: "good",
      hypothesis: isRight ? report.hypothesis : outdated,
      otherView: null,
    } as const,
    advice: isRight
      ? {}
      : { runbook: null, nextSteps: [`The report's steps were for ${report.culprit}, and are left out.`] },
  };
}

/** An answer is drawn from the run's evidence, which knows nothing of a person's word. */
export function withCorrection(answer: string, run: Run): string {
  const { cause, by } = run.conclusion ?? {};
  if (!cause || !isCorrected(run)) return answer;
  return `${by} has put this down to ${causeInWords(cause, run.service_names)}. What follows goes by the run's own evidence.\n\n${answer}`;
}
