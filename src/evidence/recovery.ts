import type { Verification } from "../domain/action.js";
import type { Incident } from "../domain/incident.js";
import type { TimeWindow } from "../domain/time.js";
import type { ServiceEvidence } from "./collect.js";
import { metricShifts } from "./metrics/shifts.js";

/** Whether the incident's symptoms outlived an action, from evidence that was read again after it. */
export function checkRecovery(input: {
  incident: Incident;
  window: TimeWindow;
  actedAt: number;
  evidence: ServiceEvidence[];
}): Verification {
  const series = input.evidence.flatMap(({ metrics }) => metrics.map((metric) => metric.series));
  const lasting = metricShifts(series, input.window).find(
    (shift) => shift.ended === null && (shift.points.at(-1)?.time ?? 0) > input.actedAt,
  );
  return lasting
    ? { symptom: "remains", detail: `${lasting.text}, and has not come back.` }
    : { symptom: "unknown", detail: "Too little has been recorded since the action." };
}
