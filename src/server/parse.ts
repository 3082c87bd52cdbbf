import { z } from "zod";
import { Refusal } from "../domain/errors.js";
import { describeError } from "../domain/issues.js";
import { parseIsoTime, Timestamp, toTimestamp } from "../domain/time.js";

/** Parses what a caller sent, or throws a `Refusal` that names each wrong field. */
export function parseOrRefuse<Value>(schema: z.ZodType<Value>, value: unknown, what: string): Value {
  const parsed = schema.safeParse(value);
  if (!parsed.success) throw new Refusal("invalid", `Invalid ${what}: ${describeError(parsed.error)}`);
  return parsed.data;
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
