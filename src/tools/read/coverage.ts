import type { SourceState } from "../../domain/assessment.js";

/** What a model must know of a read besides its findings: a source that failed or was cut never reads as "nothing there". */
export function coverageRemarks(states: SourceState[], found: number, nothingFound: string): string {
  if (states.length === 0) return "No source of this kind covers the service, so nothing is known either way.";
  const gaps = states.filter(({ status }) => status !== "ok");
  const notes = gaps.map(({ name, status, detail }) => `${name}: ${status}${detail ? ` (${detail})` : ""}.`);
  const sawAll = gaps.every(({ status }) => status === "empty");
  return [...(found === 0 && sawAll ? [nothingFound] : []), ...notes].join(" ");
}
