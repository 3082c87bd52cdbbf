import type { LogLevel } from "../../sources/ports.js";
import type { Severity } from "./digest.js";

const TROUBLE =
  /(?<!\b(?:no|without|0) |<\*> (?=errors|failures))(?:\b(?:errors?|fail(?:ed|ures?|ing|s)?|fatal|panic|refused|denied|timed out|unreachable|unavailable|unable to|cannot|can't|could not|out of memory|killed|segfault|crash(?:ed)?|corrupt(?:ed)?)\b|exception\b)(?![=:] ?<\*>)/i;

const EXCEPTION = /[a-z]Exception: /;

/** By the level. An exception makes a warning of any line, and so do words of trouble in one that has no level. */
export function severityOf(level: LogLevel | null, pattern: string): Severity {
  if (level === "error" || level === "fatal") return "error";
  return level === "warn" || (level === null ? TROUBLE : EXCEPTION).test(pattern) ? "warning" : "routine";
}
