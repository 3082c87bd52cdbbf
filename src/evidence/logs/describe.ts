import { oneLine, plural } from "../../domain/text.js";
import { quoteOf } from "../activity/quote.js";
import { redact } from "../redact.js";
import { clock } from "../wording.js";
import type { PatternChange } from "./digest.js";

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
export const sampleLineOf = ({ stats }: PatternChange): string => quoteOf(stats.sample, MAX_LINE_SHOWN);

/** One line for a report or a prompt. */
export const describePatternChange = (change: PatternChange): string =>
  `${headlineOf(change)}: ${sampleLineOf(change)}`;

/** A pattern as it may be shown: a secret with no digit in it is not masked. */
export const shownPattern = (pattern: string): string => oneLine(redact(pattern));
