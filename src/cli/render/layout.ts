import { createColors } from "picocolors";
import wrapAnsi from "wrap-ansi";
import { oneLine } from "../../domain/text.js";

const WIDTH = 80;

/** Colour only on a terminal, also where `CI` is set. */
export const colors = createColors(
  process.stdout.isTTY === true && !process.env.NO_COLOR && process.env.TERM !== "dumb",
);

/** Outside text as a paragraph: stripped of control characters, wrapped, and hung from `lead`. */
export function paragraph(text: string, lead = "  ", paint = (line: string) => line): string {
  const width = Math.max(40, Math.min(WIDTH, process.stdout.columns || WIDTH)) - lead.length;
  return wrapAnsi(oneLine(text), width, { hard: true })
    .split("\n")
    .map((line, index) => (index === 0 ? lead : " ".repeat(lead.length)) + paint(line))
    .join("\n");
}

/** A heading and its lines, or nothing if there are none. */
export const section = (heading: string, lines: string[]): string =>
  lines.length === 0 ? "" : [colors.bold(heading), ...lines].join("\n");

export const readableTime = (timestamp: string): string => `${timestamp.slice(0, 10)} ${timestamp.slice(11, 19)} UTC`;
