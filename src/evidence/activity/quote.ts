import type { PatternStats } from "../logs/digest.js";
import { excerpt } from "../redact.js";

/** A real line in at most `max` characters. A long one loses its middle: wrapped errors end with their cause. */
export function quoteOf({ message, raw }: PatternStats["sample"], max = 200): string {
  const line = excerpt(message || raw, 2000);
  if (line.length <= max) return line;
  const cause = [...line.matchAll(/(?<![\w$])[\w$]{1,80}(?:Exception|Error): /g)].at(-1)?.index ?? line.length;
  const head = excerpt(line, Math.round(max * 0.4)).replace(/(?<= )\S{1,20}…$/, "… ");
  if (cause < head.length) return excerpt(line, max);
  const room = max - head.length;
  if (cause <= line.length - room) return head + excerpt(line.slice(cause), room);
  return head + line.slice(-room).replace(/^\S{0,20} |^[\uDC00-\uDFFF]/, "");
}

/** A real line inside a sentence. The marks are curly because log lines are full of straight ones. */
export const quotation = (sample: PatternStats["sample"], max = 140): string => `“${quoteOf(sample, max)}”`;
