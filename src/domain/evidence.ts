import { z } from "zod";
import { Citation, type Run } from "./run.js";
import { Timestamp } from "./time.js";

/** What lies behind a line of evidence. It is stored beside its run, and is no part of the run's JSON. */

export const SampledEntry = z.strictObject({
  /** Its first line in the file; null where that is not known. */
  line: z.int().nullable(),
  level: z.string().nullable(),
  /** As it was written, with its stack trace. */
  text: z.string(),
  /** The entry that the evidence quotes, another like it, or one that only stood near by. */
  role: z.enum(["cited", "alike", "neighbour"]),
  /** Set if it is not the sample's own. */
  place: z.string().optional(),
});
export type SampledEntry = z.infer<typeof SampledEntry>;

export const Plot = z.strictObject({
  label: z.string(),
  /** For counts, the milliseconds that each point covers from its time on. Null for readings. */
  slice_ms: z.number().nullable(),
  /** Pairs of epoch milliseconds and value, oldest first. */
  points: z.array(z.tuple([z.number(), z.number()])),
  /** How many points there were before they were thinned. */
  total: z.int(),
  /** The times of the points that the evidence quotes. */
  cited: z.array(z.number()),
});
export type Plot = z.infer<typeof Plot>;

export const SampledSpan = z.strictObject({
  service: z.string(),
  name: z.string(),
  /** How many spans lie above it. */
  depth: z.int(),
  /** From the start of the trace. */
  start_ms: z.number(),
  duration_ms: z.number(),
  /** Null unless it failed; may be empty. */
  error: z.string().nullable(),
  cited: z.boolean(),
});
export type SampledSpan = z.infer<typeof SampledSpan>;

export const SampledTrace = z.strictObject({
  /** Its address in Jaeger, or its id. */
  trace: z.string(),
  started_at: Timestamp,
  /** Each follows its parent. */
  spans: z.array(SampledSpan),
  /** How many spans the trace had. */
  total: z.int(),
});
export type SampledTrace = z.infer<typeof SampledTrace>;

export const EvidenceSample = z.strictObject({
  /** The file, the query or the tool call that it came from. */
  place: z.string().nullable(),
  /** Entries that follow each other in a log, or lines of a tool's result. */
  entries: z.array(SampledEntry),
  /** Entries of the cited pattern from elsewhere in the log. */
  more_entries: z.array(SampledEntry),
  plot: Plot.nullable(),
  trace: SampledTrace.nullable(),
  /** The fields of a change, an incident, a service or a platform's event. */
  record: z.record(z.string(), z.string()).nullable(),
});
export type EvidenceSample = z.infer<typeof EvidenceSample>;

/** A citation's number, or a letter and a number: `f` for a finding, `h` for what a specialist cited, `q` for what an answer did. */
export const EvidenceRef = z.string().regex(/^[fhq]?[1-9]\d{0,3}$/);

export const EvidenceLine = z.strictObject({ ref: EvidenceRef, ...Citation.shape });
export type EvidenceLine = z.infer<typeof EvidenceLine>;

export const CheckedEvidence = z.strictObject({
  ...EvidenceLine.shape,
  sample: EvidenceSample.nullable(),
  /** Why there is no sample. */
  note: z.string().nullable(),
});
export type CheckedEvidence = z.infer<typeof CheckedEvidence>;

/** Every line of evidence that a run shows, the report's first. One line may be there under several references. */
export function evidenceLines({ citations, findings, handoffs, questions }: Run): EvidenceLine[] {
  const lettered = (letter: string, lines: Citation[]) =>
    lines.map(({ text, source, time }, index) => ({ ref: `${letter}${index + 1}`, text, source, time }));
  return [
    ...lettered("", citations),
    ...lettered("f", findings),
    ...lettered(
      "h",
      handoffs.flatMap(({ evidence, test }) => [...evidence, ...(test?.against ?? [])]),
    ),
    ...lettered(
      "q",
      questions.flatMap((question) => question.citations),
    ),
  ];
}
