/** Cuts `text` to `max` characters, ellipsis included, never inside a surrogate pair. */
export function clip(text: string, max: number): string {
  if (text.length <= max) return text;
  return `${text.slice(0, Math.max(0, max - 1)).replace(/[\uD800-\uDBFF]$/, "")}…`;
}

/** An outside value as a message may show it: quoted, escaped and short. */
export const quoted = (value: unknown): string => clip(JSON.stringify(value) ?? String(value), 80);

/** One line with no control or direction-changing characters, safe for a terminal, a header or a prompt. */
export const oneLine = (text: string): string => text.replace(/[\p{Cc}\s\u202a-\u202e\u2066-\u2069]+/gu, " ").trim();

export const plural = (count: number, noun: string): string =>
  `${count.toLocaleString("en-US")} ${noun}${count === 1 ? "" : "s"}`;
