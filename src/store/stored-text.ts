/**
 * SQLite's driver cuts text at a NUL, and UTF-8 has no form for a lone surrogate. Each is stored as U+0001 and four hex
 * digits, as is U+0001 itself, so that prefixes and the order of well-formed keys are kept.
 */

// biome-ignore lint/suspicious/noControlCharactersInRegex: these are the characters to escape
const UNSAFE = /[\u0000\u0001\p{Surrogate}]/gu;
// biome-ignore lint/suspicious/noControlCharactersInRegex: this is the escape character
const ESCAPED = /\u0001([0-9a-f]{4})/g;

export const toStored = (text: string): string =>
  text.replace(UNSAFE, (unit) => `\u0001${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);

export const fromStored = (text: string): string =>
  text.replace(ESCAPED, (_, hex: string) => String.fromCharCode(Number.parseInt(hex, 16)));
