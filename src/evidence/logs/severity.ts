import type { LogLevel } from "../../sources/ports.js";
import type { Severity } from "./digest.js";

const TROUBLE =
  /(?<!\b(?:no|without|0) |<\*> (?=errors|failures))(?:\b(?:errors?|fail(?:ed|ures?|ing|s)?|fatal|panic|refused|denied|timed out|unreachable|unavailable|unable to|cannot|can't|could not|out of memory|killed|segfault|crash(?:ed)?|corrupt(?:ed)?)\b|exception\b)(?![=:] ?<\*>)/i;

/** By the level; a line with none counts as a warning if its words speak of trouble. */
export function severityOf(level: LogLevel | null, pattern: string): Severity {
  if (level === "error" || level === "fatal") return "error";
  return level === "warn" || (level === null && TROUBLE.test(pattern)) ? "warning" : "routine";
}
