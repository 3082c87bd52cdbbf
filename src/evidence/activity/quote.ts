import type { PatternStats } from "../logs/digest.js";
import { excerpt } from "../redact.js";

/** A real line in at most `max` characters. A long one loses its middle: wrapped errors end with their cause. */
export function quoteOf({ message, raw }: PatternStats["sample"], max = 200): string {
  const line = excerpt(message || raw, 2000);
  if (line.length <= max) return line;
  const cause = [...line.matchAll(/[\w$]{1,80}(?:Exception|Error): /g)].at(-1)?.index ?? line.length;
  const head = excerpt(line, Math.round(max * 0.4));
  if (cause < head.length) return excerpt(line, max);
  const tail = line.slice(Math.min(cause, line.length - (max - head.length))).replace(/^[\uDC00-\uDFFF]/, "");
  return head + excerpt(tail, max - head.length);
}
