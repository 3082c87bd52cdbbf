import type { PatternChange, Sample } from "../detect/logs/patterns.js";
import { frameText, hasTrace, readStack, rootExceptionIn } from "../detect/logs/stack.js";
import { clip, clock, oneLine, plural } from "../domain/text.js";
import { excerpt, redact } from "../safety/redact.js";

/**
 * An unbroken part of a real line, in at most `max` characters. Of a long one it keeps the part around `telling`: from
 * the name of the last exception before that, since wrapped errors end with their cause.
 */
function quoteOf({ message, raw }: Sample, max = 200, telling = 0): string {
  const whole = message || raw;
  const line = excerpt(whole, 2000);
  if (line.length <= max) return line;
  // Redaction moves the text, so the place is found again by its words.
  const at = Math.max(0, line.indexOf(oneLine(whole.slice(telling, telling + 12))));
  const names = [...line.matchAll(/(?<![\w$.])[\w$.]{1,120}(?:Exception|Error|Timeout): /g)].map(({ index }) => index);
  const named = telling > 0 ? names.findLast((index) => index <= at && at - index < max * 0.7) : names.at(-1);
  const start = named ?? (at < max * 0.6 ? 0 : line.indexOf(" ", at - max * 0.4) + 1);
  return start === 0 ? clip(line, max) : `…${clip(line.slice(start), max - 1)}`;
}

/** A real line inside a sentence. The marks are curly because log lines are full of straight ones. */
export const quotation = (sample: Sample, max = 140, telling = 0): string => `“${quoteOf(sample, max, telling)}”`;

/** The application's own frame, if the entry has a stack trace and `quote` does not show it. */
function thrownAt({ raw, passage }: Pick<Sample, "raw" | "passage">, quote: string): string {
  const { frame } = readStack(passage?.entry.raw ?? raw);
  return frame && hasTrace(raw) && !quote.includes(frame.place) ? `, from ${excerpt(frame.place, 80)}` : "";
}

/** A quotation as a line of evidence, with its own time. */
export function quotedAt(service: string, sample: Sample, telling = 0): string {
  const quote = quotation(sample, 220, telling);
  return `${service} logged${sample.time === null ? "" : ` at ${clock(sample.time)}`}: ${quote}${thrownAt(sample, quote)}`;
}

const MAX_LINE_SHOWN = 220;

const times = (count: number) => (count === 1 ? "once" : plural(count, "time"));

/** What happened to a pattern, such as `New error, 212 times since 09:00:14 UTC`. */
export function headlineOf(change: PatternChange, showTime: (time: number) => string = clock): string {
  const { stats, severity, onset, before, during, factor } = change;
  const noun = severity === "routine" || (severity === "warning" && stats.level !== "warn") ? "line" : severity;
  const when = showTime(onset ?? stats.first ?? 0);
  const since = (count: number) => `${times(count)} ${count === 1 ? "at" : "since"} ${when}`;
  const total = stats.first === null ? times(stats.count) : since(stats.count);
  switch (change.trend) {
    case "new":
      return `New ${noun}, ${since(during)}`;
    case "surging":
      return `Surging ${noun}, ${since(during)}, ${Math.round(factor ?? 0).toLocaleString("en-US")}x its earlier rate`;
    case "vanished":
      return `Vanished ${noun}, ${times(before)} until ${when} and not since`;
    case "uncompared":
      return `${noun.charAt(0).toUpperCase()}${noun.slice(1)}, ${total} (too little earlier log to tell if it is new)`;
    case "chronic":
      return `Chronic ${noun}, ${total}`;
    case "steady":
      return `Steady ${noun}, ${total}`;
  }
}

/** The pattern's real line, redacted and short. */
export function sampleLineOf({ stats: { sample } }: PatternChange): string {
  const quote = quoteOf(sample, MAX_LINE_SHOWN);
  return quote + thrownAt(sample, quote);
}

const LISTED_FRAME = /^(?:\s|#\d).{0,500}[:(]\d/;

/** An entry on one line of at most `max` characters. A stack trace gives way to its exception and the own frame. */
export function entryLine(raw: string, max: number): string {
  if (raw.length <= max || !hasTrace(raw)) return excerpt(raw, max);
  // Redacted whole: what makes a value a secret may stand on the line before it.
  const safe = redact(raw);
  const [own, root] = [readStack(safe).frame, rootExceptionIn(safe)];
  const lines = safe.split("\n");
  const head = oneLine(
    root ? (lines[0] ?? "") : lines.filter((line, at) => at === 0 || !LISTED_FRAME.test(line)).join(" "),
  );
  const ends = [
    ...(root && !head.slice(0, max / 2).includes(oneLine(root)) ? [clip(oneLine(root), max / 2)] : []),
    ...(own ? [`at ${clip(oneLine(frameText(own)), max / 4)}`] : []),
  ];
  const rest = ends.map((part) => ` … ${part}`).join("");
  return (clip(head, max - rest.length) + rest).replaceAll("… …", "…");
}

/** One line for a report or a prompt. */
export function describePatternChange(change: PatternChange): string {
  const quote = quotation(change.stats.sample, MAX_LINE_SHOWN);
  return `${headlineOf(change)}: ${quote}${thrownAt(change.stats.sample, quote)}`;
}

/** A pattern as it may be shown: a secret with no digit in it is not masked. */
export const shownPattern = (pattern: string): string => oneLine(redact(pattern));
