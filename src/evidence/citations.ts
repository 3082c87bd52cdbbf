import { z } from "zod";
import { Observation } from "../domain/assessment.js";
import { oneLine } from "../domain/text.js";

/** An observation with the short id by which a model cites it. */
export const Citable = z.strictObject({ id: z.string(), ...Observation.shape });
export type Citable = z.infer<typeof Citable>;

/** Gives an observation its id: the one that it has in `known`, or the next. Parallel readers each use their own prefix. */
export function toCitable({ kind, source, time, text }: Observation, known: Citable[], prefix: string): Citable {
  const seen = known.find((other) => other.text === text && other.source === source);
  const count = known.filter((other) => other.id.startsWith(prefix)).length;
  return seen ?? { id: `${prefix}${count + 1}`, kind, source, time, text };
}

/** An id opens the line, follows another id, or stands in brackets. One amid prose may be an error code. */
function idsIn(line: string): string[] {
  const leading = /^(?:[\s,;"'[\]()]|and\b|[A-Z]\d{1,4}\b)*/i.exec(line)?.[0] ?? "";
  const bracketed = line.match(/[[(][A-Z]\d{1,4}(?:, ?[A-Z]\d{1,4})*[\])]/gi) ?? [];
  return (
    [leading, ...bracketed]
      .join(" ")
      .toUpperCase()
      .match(/[A-Z]\d+/g) ?? []
  );
}

const comparable = (text: string) => oneLine(text).toLowerCase();

const COMMON_WORDS = new Set(
  "error errors warn warning info debug fatal failed failure exception request requests service the and for from with new since time times".split(
    " ",
  ),
);
const MIN_DISTINCTIVE_LETTERS = 7;

/** A time, a level or a service's name alone would match almost any line. */
function isDistinctive(quote: string, serviceNames: ReadonlySet<string>): boolean {
  const words = quote.match(/\p{L}[\p{L}\p{N}_-]+/gu) ?? [];
  const telling = words.filter((word) => !COMMON_WORDS.has(word) && !serviceNames.has(word) && !/^t\d+$/.test(word));
  return telling.join("").length >= MIN_DISTINCTIVE_LETTERS;
}

/** A finding holds a line's message without the time and level that stood before it. */
const LINE_HEADER = /^\d{4}[-/][\d/:.,+tz -]{8,32} \[?(?:trace|debug|info|warn|warning|error|fatal)\]?:? /;

/** The observations that one line of a model's evidence refers to, by id or by quote; none if it was made up. */
export function resolveCitation(line: string, observations: Citable[], serviceNames: ReadonlySet<string>): Citable[] {
  const byId = idsIn(line).flatMap((id) => observations.find((observation) => observation.id === id) ?? []);
  if (byId.length > 0) return byId;
  const quote = comparable(line)
    .replace(/^["'`“… ]+/, "")
    .replace(LINE_HEADER, "")
    .replace(/["'`”…. ]{1,8}$/, "");
  if (!isDistinctive(quote, serviceNames)) return [];
  const quoted = observations.find((observation) => {
    const text = comparable(observation.text);
    return text.includes(quote) || (comparable(line).includes(text) && isDistinctive(text, serviceNames));
  });
  return quoted ? [quoted] : [];
}
