import type { Slug } from "../../domain/ids.js";
import { seriesChart } from "../charts.js";
import type { SeenShift } from "../metrics/estate.js";
import { familyOf } from "../metrics/kinds.js";
import type { Clue } from "./clue.js";

export function metricClue(
  shift: SeenShift,
  verdict: { signal: string; weight: number; contagious: boolean; suspect?: Slug },
): Clue {
  const { suspect = shift.service } = verdict;
  return {
    ...verdict,
    suspect,
    witness: shift.service,
    topic: `${shift.service} ${familyOf(shift.metric)}`,
    time: shift.onset,
    kind: "metric",
    source: shift.source,
    text: `${shift.service}: ${shift.text}`,
    summary: `${suspect === shift.service ? "its" : `${shift.service}'s`} ${shift.movement}`,
    chart: seriesChart(shift.points),
  };
}
