import { DAY, HOUR, MINUTE, SECOND } from "./time.js";

/** Cuts `text` to `max` characters, ellipsis included, never inside a surrogate pair. */
export function clip(text: string, max: number): string {
  if (text.length <= max) return text;
  return `${text.slice(0, Math.max(0, max - 1)).replace(/[\uD800-\uDBFF]$/, "")}…`;
}

/** As `clip`, but keeps the end too, and more of it: a program prints its error last. Lines stay whole where they are short. */
export function clipMiddle(text: string, max: number): string {
  if (text.length <= max) return text;
  const gap = "\n…\n";
  const room = Math.max(0, max - gap.length);
  const headLength = Math.floor(room / 3);
  const head = text.slice(0, headLength).replace(/\n[^\n]{0,200}$|[\uD800-\uDBFF]$/, "");
  const tail = text.slice(text.length - (room - headLength)).replace(/^[^\n]{0,200}\n|^[\uDC00-\uDFFF]/, "");
  return head + gap + tail;
}

/**
 * A copy, since a slice keeps alive the whole block of text that it was cut from. V8 copies the parts of a joined string
 * when it is sliced, and that is many times quicker than `structuredClone`.
 */
export const detached = (text: string): string => ` ${text}`.slice(1);

/** An outside value as a message may show it: quoted, escaped and short. */
export const quoted = (value: unknown): string => clip(JSON.stringify(value) ?? String(value), 80);

/** One line with no control or direction-changing characters, safe for a terminal, a header or a prompt. */
export const oneLine = (text: string): string => text.replace(/[\p{Cc}\s\u202a-\u202e\u2066-\u2069]+/gu, " ").trim();

export const plural = (count: number, noun: string): string =>
  `${count.toLocaleString("en-US")} ${noun}${count === 1 ? "" : "s"}`;

/** The time of day. A window is a few hours long, so the date would only be noise. */
export const clock = (time: number): string => `${new Date(time).toISOString().slice(11, 19)} UTC`;

export function duration(ms: number): string {
  if (ms < SECOND) return `${Math.round(ms)} ms`;
  if (ms < 10 * SECOND) return `${(ms / SECOND).toFixed(1)} s`;
  if (ms < 90 * SECOND) return `${Math.round(ms / SECOND)} s`;
  if (ms < 90 * MINUTE) return plural(Math.round(ms / MINUTE), "minute");
  return ms < 3 * DAY ? plural(Math.round(ms / HOUR), "hour") : plural(Math.round(ms / DAY), "day");
}

/** A measurement to as many digits as a reader takes in. */
export function figure(value: number, digits = 3): string {
  const rounded = Number(value.toPrecision(digits));
  if (Math.abs(rounded) >= 1e15 || (rounded !== 0 && Math.abs(rounded) < 1e-6)) return rounded.toExponential();
  return String(rounded).replace(/^-?\d+/, (whole) => whole.replace(/\B(?=(\d{3})+$)/g, ","));
}

/** "a, b and c", or "a, b, c and 4 more". */
export function listed(names: readonly string[], most = 3): string {
  const shown = names.length > most ? [...names.slice(0, most), `${names.length - most} more`] : names;
  return shown.length > 1 ? `${shown.slice(0, -1).join(", ")} and ${shown.at(-1)}` : shown.join("");
}

/** Exactly one JSON value, or the parser's complaint. Nothing is repaired: completed JSON can name another incident. */
export function parseJson(text: string): { value: unknown } | { error: string } {
  try {
    return { value: JSON.parse(text) };
  } catch (error) {
    return { error: error instanceof SyntaxError ? error.message : "it cannot be read" };
  }
}

/** A `Timestamp` for people, to the minute. */
export const minute = (time: string): string => `${time.slice(0, 16).replace("T", " ")} UTC`;

const ISO_TIME = /`[^`]*`|"[^"]*"|(\d{4}-\d\d-\d\d)T(\d\d:\d\d:\d\d)(?:\.\d+)?Z/g;

/** For our own sentences, which give times as programs read them. What they quote stays as it is. */
export const readableTimes = (text: string): string =>
  text.replace(ISO_TIME, (quote, date, time) => (date ? `${date} ${time} UTC` : quote));

/** A name as lower-case words between single spaces, however it was joined. */
export const wordsOf = (name: string): string =>
  name
    .replace(/(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])/g, " ")
    .toLowerCase()
    .replace(/[^a-z0-9]+/g, " ")
    .trim();
