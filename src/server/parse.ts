import { z } from "zod";
import { describeError, Refusal } from "../domain/errors.js";
import { quoted } from "../domain/text.js";
import { parseIsoTime, Timestamp, toTimestamp } from "../domain/time.js";

export const MEBIBYTE = 1024 * 1024;

/** A storm of 500 alerts is about 400 KB. */
export const MAX_WEBHOOK_BYTES = 8 * MEBIBYTE;
export const MAX_ALERTS = 5000;
/** Labels on one alert, and annotations likewise. */
export const MAX_LABELS = 1000;

export const MAX_BODY_BYTES = MEBIBYTE;
export const MAX_NESTING = 32;
/** Entries in any one list or object. */
export const MAX_ENTRIES = 20_000;
export const MAX_PAGE_SIZE = 200;
export const MAX_OPEN_STREAMS = 256;

const MAX_ISSUES = 10;

/** In words, for the mistakes that a person makes in a form or an address. A schema's own message comes first. */
const inWords: z.core.$ZodErrorMap = (issue) => {
  if (issue.code === "invalid_value") return `must be one of ${issue.values.join(", ")}; got ${quoted(issue.input)}`;
  if (issue.code === "invalid_type" && issue.input === undefined) return "is missing";
  if (typeof issue.input !== "string") return undefined;
  if (issue.code === "too_big") return `must be at most ${issue.maximum} characters, and has ${issue.input.length}`;
  return issue.code === "too_small" && issue.minimum === 1 ? "must not be blank" : undefined;
};

export const parseGiven = <Value>(schema: z.ZodType<Value>, value: unknown) =>
  schema.safeParse(value, { error: inWords });

/** Parses what a caller sent, or throws a `Refusal` that names each wrong field. `at` is the path to `value` within it. */
export function parseOrRefuse<Value>(
  schema: z.ZodType<Value>,
  value: unknown,
  what: string,
  at: PropertyKey[] = [],
): Value {
  const parsed = parseGiven(schema, value);
  if (parsed.success) return parsed.data;
  const issues = parsed.error.issues.slice(0, MAX_ISSUES).map((issue) => ({ ...issue, path: [...at, ...issue.path] }));
  throw new Refusal("invalid", `Invalid ${what}: ${describeError(new z.ZodError(issues))}`);
}

/** Any ISO 8601 time, with an offset or nanoseconds too, as a `Timestamp`. */
export const OutsideTime = z
  .string()
  .max(64)
  .transform((text) => {
    const epochMs = parseIsoTime(text);
    return epochMs === null ? "" : toTimestamp(epochMs);
  })
  .pipe(Timestamp)
  .describe("An ISO 8601 time; UTC unless it names a zone.");
