import { z } from "zod";
import { Slug } from "./ids.js";
import { type ServiceNames, spell } from "./names.js";
import { Timestamp } from "./time.js";

/** The cause of an incident in which nothing was wrong. */
export const FALSE_ALARM = Slug.parse("false-alarm");

export const causeInWords = (cause: Slug, names?: ServiceNames): string =>
  cause === FALSE_ALARM ? "a false alarm" : spell(cause, names);

/** What a person says that it was. That outranks every report. */
export const Conclusion = z.strictObject({
  cause: Slug.nullable().describe(`The service, node or host at fault, or "${FALSE_ALARM}".`),
  note: z.string().nullable(),
  by: z.string(),
  note_by: z.string().optional().describe("Who wrote the note, if somebody else gave the cause."),
  at: Timestamp,
});
export type Conclusion = z.infer<typeof Conclusion>;

/** What people have said and done about an incident, or about a whole outage. */
export const Handling = z.strictObject({
  conclusion: Conclusion.nullable(),
  /** Who first said that they had seen it. */
  acknowledged: z.strictObject({ by: z.string(), at: Timestamp }).nullable(),
  owner: z.string().nullable(),
});
export type Handling = z.infer<typeof Handling>;

export const UNHANDLED: Handling = { conclusion: null, acknowledged: null, owner: null };
