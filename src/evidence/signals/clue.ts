import type { Chart, Observation } from "../../domain/assessment.js";
import type { Slug } from "../../domain/ids.js";
import { highest } from "../statistics.js";

/** What a signal yields: an observation, whom it counts against, and how much. */
export interface Clue {
  signal: string;
  suspect: Slug;
  /** The service in whose source it was seen. */
  witness: Slug;
  /** What it is about. Of the clues on one topic, such as the percentiles of a latency, a reader is shown one. */
  topic: string;
  /** About 1 for one clear observation, up to 2 for one that all but settles the matter, 0 for mere context. */
  weight: number;
  /** Whether the suspect could have caught this from a dependency, as it can slowness and errors but not a full disk. */
  contagious: boolean;
  /** When it began. */
  time: number | null;
  kind: Observation["kind"];
  source: string;
  /** One line that stands alone as evidence. */
  text: string;
  /** A clause for the hypothesis, with no time, in which "it" is the suspect: "its cpu rose from 20 to 97". */
  summary: string;
  chart: Chart | null;
}

/** When the clues that matter among these began; null if none has a time. */
export function onsetOf(clues: Clue[]): number | null {
  const timed = clues.filter(({ time, weight }) => time !== null && weight > 0.1);
  const strongest = highest(timed, ({ weight }) => weight)?.weight ?? 0;
  const telling = timed.filter(({ weight }) => weight >= strongest / 2);
  return highest(telling, ({ time }) => -(time ?? 0))?.time ?? null;
}
