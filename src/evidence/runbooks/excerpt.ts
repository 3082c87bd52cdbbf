import type { Runbook } from "../../domain/runbook.js";
import { clip } from "../../domain/text.js";
import { redact } from "../redact.js";
import { type Purpose, sectionsOf } from "./sections.js";

const PRIORITY: Purpose[] = ["fix", "diagnose", "describe", "other"];
const LEFT_OUT = "\n[Parts of this runbook were left out.]";
const MIN_USEFUL_LENGTH = 80;

/** Cut at a line's end where there is one, so that no command is left half written. */
function shorten(text: string, max: number): string {
  if (text.length <= max) return text;
  const lineEnd = text.lastIndexOf("\n", max - 2);
  return lineEnd > max / 2 ? `${text.slice(0, lineEnd).trimEnd()}\n…` : clip(text, max);
}

/** The runbook in at most `maxChars`: whole if it fits, else what to do before why, in the page's own order. */
export function runbookExcerpt(runbook: Runbook, maxChars: number): string {
  const whole = redact(runbook.content);
  if (whole.length <= maxChars) return whole;

  const sections = sectionsOf(runbook);
  const groups = PRIORITY.map((purpose) => sections.filter((section) => section.purpose === purpose))
    .filter((group) => group.some(({ tokens }) => tokens.length > 0))
    .map((group) => ({
      position: sections.findIndex(({ purpose }) => purpose === group[0]?.purpose),
      text: redact(group.map(({ markdown }) => markdown).join("\n")).replace(/\n{2,}/g, "\n"),
    }));

  let room = maxChars - LEFT_OUT.length;
  const kept = groups.flatMap(({ position, text }, index) => {
    // A long first part leaves the next one its share: how to check matters as much as how to mend.
    const reserved = index === 0 ? Math.min(groups[1]?.text.length ?? 0, Math.floor(room / 2)) : 0;
    const share = room - reserved - 1;
    if (share < Math.min(text.length, MIN_USEFUL_LENGTH)) return [];
    const part = shorten(text, share);
    room -= part.length + 1;
    return [{ position, part }];
  });
  const parts = kept.sort((a, b) => a.position - b.position).map(({ part }) => part);
  return `${parts.join("\n")}${LEFT_OUT}`.trim().slice(0, Math.max(0, maxChars));
}
