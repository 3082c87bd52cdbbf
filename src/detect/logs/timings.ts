/** How long a log entry says that its request, query or job took. */

const UNITS: Record<string, number> = { n: 1e-6, u: 1e-3, µ: 1e-3, μ: 1e-3, mic: 1e-3, m: 1, s: 1000 };
const UNIT = String.raw`n(?:s|anos\w*)|[uµμ]s(?:ecs?)?|micros\w*|m(?:s|secs?|illis\w*)|s(?:ecs?|econds?)?`;
const NUMBER = String.raw`\d{1,15}(?:\.\d{1,18})?(?:e-\d\d?)?`;
const NAME = "duration|dur|elapsed|latency|took|(?:response|request|process(?:ing)?|exec|query|run)[_.-]?time|rt";

/** Each gives `amount`, and a unit `before` or `after` it. With none, the amount is in the form's own unit. */
const FORMS: [form: RegExp, unit?: string][] = [
  [
    new RegExp(
      String.raw`(?<![a-z])(?<!upstream.)(?:${NAME}|(?=ms\b))[_.]?(?<before>${UNIT})?"?(?:[=:] ?| )"?(?<amount>${NUMBER})(?![\d:/-]) ?(?:(?<after>${UNIT})\b)?`,
      "i",
    ),
  ],
  // HAProxy's last timer
  [/ (?:-?\d{1,9}\/){4}\+?(?<amount>\d{1,9}) /, "ms"],
  // Not "retrying in 5 s" or "timeout: 30s"
  [
    new RegExp(
      String.raw`(?<![\w.=-]|(?:retry\w{0,3}|again|timeout|every|sleep\w{0,3}|expires)(?: in| of|:)? )(?<amount>${NUMBER}) ?(?<after>${UNIT})\b`,
      "i",
    ),
  ],
  // The common log, with the time that nginx and others add at its end
  [/" \d{3} (?:\d{1,15}|-) (?:"[^"]{0,2000}" ){0,4}(?<amount>\d{1,5}\.\d{3,6})(?: |$)/, "s"],
];

const MAX_TEXT = 2000;

export interface Timing {
  ms: number;
  /** The milliseconds in the unit that was assumed, if the entry names none. */
  guessedUnit: number | null;
}

/**
 * Null if it does not say. A field with no unit, such as pino's `responseTime` or Caddy's `duration`, is in milliseconds
 * or in seconds as is usual for its spelling, so compare the figures of one statement only with each other.
 */
export function timingIn(raw: string): Timing | null {
  const text = raw.slice(0, MAX_TEXT).split("\n", 1)[0] ?? "";
  for (const [form, usual] of FORMS) {
    const match = form.exec(text);
    if (!match?.groups) continue;
    const { amount = "", before, after } = match.groups;
    const isInSeconds = amount.includes(".") && !/response/i.test(match[0]);
    const unit = (after ?? before ?? usual ?? (isInSeconds ? "s" : "ms")).toLowerCase();
    const size = UNITS[unit.slice(0, 3)] ?? UNITS[unit.charAt(0)] ?? 1;
    return { ms: Number(amount) * size, guessedUnit: (after ?? before ?? usual) ? null : size };
  }
  return null;
}

export const millisecondsIn = (raw: string): number | null => timingIn(raw)?.ms ?? null;
