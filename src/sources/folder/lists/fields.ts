import { z } from "zod";
import { toSlug } from "../../../domain/ids.js";
import { quoted } from "../../../domain/text.js";
import { toTimestamp } from "../../../domain/time.js";
import { ambiguousDate, type DateOrder, notATime, provenOrder, readTime, settleTime } from "../files/written-time.js";

export const isRecord = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null && !Array.isArray(value);

/** `Depends On`, `dependsOn` and `depends_on` are one key. */
export const keyOf = (written: string): string => written.toLowerCase().replace(/[\s_-]/g, "");

/** A row with these fields and no others. Its keys may be in any case, and its text is trimmed. */
export function row<Shape extends z.ZodRawShape>(shape: Shape) {
  const names = Object.keys(shape);
  const nameOf = new Map(names.map((name) => [keyOf(name), name]));
  return z.preprocess((value, context) => {
    if (!isRecord(value)) return value;
    const fields = new Map<string, unknown>();
    for (const [key, field] of Object.entries(value)) {
      const name = nameOf.get(keyOf(key));
      if (name && !fields.has(name)) fields.set(name, typeof field === "string" ? field.trim() : field);
      else {
        const message = name ? "is given twice" : `unknown field; the fields are ${names.join(", ")}`;
        context.addIssue({ code: "custom", path: [key], message });
      }
    }
    return Object.fromEntries(fields);
  }, z.object(shape));
}

/** Missing, null and empty all mean "none". */
export const optional = <Schema extends z.ZodType>(schema: Schema) =>
  z.preprocess((value) => (value === "" ? null : value), schema.nullable().default(null));

/** JSON may hold a number where text is meant: a version, an argument. */
export const Text = z.preprocess((value) => (typeof value === "number" ? String(value) : value), z.string());

/** A service as its owner spells it, and its slug. */
export const OutsideName = Text.transform((written, context) => {
  const slug = toSlug(written);
  if (slug) return { slug, written: written.trim() };
  context.addIssue({ code: "custom", message: `must hold a letter or a digit; got ${quoted(written)}` });
  return z.NEVER;
});

/** A list of names, or one line of them with commas between. */
export const OutsideNames = z.preprocess(
  (value) => (typeof value === "string" ? value.split(/[,;]/).filter((name) => name.trim()) : value),
  z.array(OutsideName),
);

function dateOrderOf(rows: unknown[], fields: string[]): DateOrder | null {
  const keys = fields.map(keyOf);
  const entries = rows.filter(isRecord).flatMap((record) => Object.entries(record));
  return provenOrder(
    entries.flatMap(
      ([key, value]) => (typeof value === "string" && keys.includes(keyOf(key)) && readTime(value)) || [],
    ),
  );
}

/** The schema of a file's time fields. One of its dates, such as 25/07/2026, settles the order for all of them. */
export function timeIn(rows: unknown[], fields: string[]) {
  const order = dateOrderOf(rows, fields);
  return Text.transform((written, context) => {
    const time = readTime(written);
    const epochMs = time && settleTime(time, order);
    if (epochMs !== null) return toTimestamp(epochMs);
    context.addIssue({ code: "custom", message: time ? ambiguousDate(written) : notATime(written) });
    return z.NEVER;
  });
}
