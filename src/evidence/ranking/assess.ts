import type { Assessment, Finding } from "../../domain/assessment.js";
import type { Incident } from "../../domain/incident.js";
import { type TimeWindow, toTimestamp } from "../../domain/time.js";
import { seriesChart } from "../charts.js";
import type { ServiceEvidence } from "../collect.js";
import { metricShifts } from "../metrics/shifts.js";

/** Weighs all that was read, and names the likeliest cause. */
export function assess(input: { incident: Incident; window: TimeWindow; evidence: ServiceEvidence[] }): Assessment {
  const findings = input.evidence
    .flatMap(({ service, metrics }) =>
      metrics.flatMap(({ source, series }) =>
        metricShifts([series], input.window).map(
          (shift): Finding => ({
            kind: "metric",
            source,
            time: toTimestamp(shift.onset),
            text: `${service.name}: ${shift.text}`,
            suspect: service.name,
            signal: "metric-shift",
            weight: shift.strength,
            chart: seriesChart(series),
          }),
        ),
      ),
    )
    .sort((a, b) => b.weight - a.weight);
  const cause = findings[0]?.suspect ?? input.incident.service;
  return {
    suspects: [{ service: cause, score: findings[0]?.weight ?? 0 }],
    confidence: "low",
    hypothesis: findings[0]?.text ?? "Nothing that was read points to a cause.",
    affected_services: [...new Set([cause, input.incident.service])],
    findings: findings.slice(0, 24),
    omitted: Math.max(0, findings.length - 24),
    sources: input.evidence.flatMap(({ states }) => states),
    dependencies: [],
  };
}
