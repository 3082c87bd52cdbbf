import { z } from "zod";

/**
 * Each id has two ways in. The schema is strict, for stored rows and reports. `normalize…` forgives what a person or a
 * model would type, for tool arguments and the command line, and gives null for anything else.
 */

export const IncidentId = z
  .string()
  .regex(/^INC-[0-9]{1,18}$/, "must be an id like INC-002")
  .brand<"IncidentId">();
export type IncidentId = z.infer<typeof IncidentId>;

const MAX_SLUG_LENGTH = 128;

/** The name of a service or a runbook. */
export const Slug = z
  .string()
  .max(MAX_SLUG_LENGTH)
  .regex(/^[a-z0-9]+(?:-[a-z0-9]+)*$/, "must be a kebab-case slug like payments-api")
  .brand<"Slug">();
export type Slug = z.infer<typeof Slug>;

export const RunId = z
  .string()
  .regex(/^run-[0-9a-z]{16}$/, "must be a run id")
  .brand<"RunId">();
export type RunId = z.infer<typeof RunId>;

/** The service of an alert that names no workload. */
export const UNKNOWN_SERVICE = Slug.parse("unknown");

// ASCII only: "ı".toUpperCase() is "I", which would let a look-alike through.
const asciiUpperCase = (text: string) => text.replace(/[a-z]/g, (letter) => letter.toUpperCase());

export const normalizeIncidentId = (text: string): IncidentId | null =>
  IncidentId.safeParse(asciiUpperCase(text.trim())).data ?? null;

/** Forgives case, spaces, dots and underscores, but not a path or other punctuation. */
export const normalizeSlug = (text: string): Slug | null =>
  /^[A-Za-z0-9][A-Za-z0-9 ._-]*$/.test(text.trim()) ? toSlug(text) : null;

/** Any outside name as a slug, or null if it holds no letter or digit. Letters of other scripts become their code points. */
export function toSlug(name: string): Slug | null {
  const words = name
    .slice(0, 4 * MAX_SLUG_LENGTH)
    .normalize("NFKD")
    .replace(/\p{M}/gu, "")
    .replace(/(?<=[a-z])(?=[A-Z])|(?<=[A-Z0-9])(?=[A-Z][a-z])/g, "-")
    .replace(/(?![A-Za-z0-9])[\p{L}\p{N}]/gu, (letter) => `-u${letter.codePointAt(0)?.toString(16)}-`)
    .toLowerCase()
    .match(/[a-z0-9]+/g);
  return Slug.safeParse(words?.join("-").slice(0, MAX_SLUG_LENGTH).replace(/-$/, "")).data ?? null;
}

/** Ids sort by the time they were made. */
export function newRunId(): RunId {
  const random = Array.from(crypto.getRandomValues(new Uint8Array(7)), (byte) => (byte % 36).toString(36));
  return RunId.parse(`run-${Date.now().toString(36).padStart(9, "0")}${random.join("")}`);
}
