import { clip, oneLine } from "../../../domain/text.js";

/**
 * Outside text goes only into `plain_text`, in which Slack makes no links, mentions or formatting, and it is escaped
 * as well. `mrkdwn` is for our own words and links.
 */

const MAX_HEADER = 150;
const MAX_TEXT = 3000;

type Text = { type: "plain_text"; text: string; emoji: false } | { type: "mrkdwn"; text: string; verbatim: true };
export type Block = { type: "header" | "section"; text: Text } | { type: "context"; elements: Text[] };

const escapeText = (text: string) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

/** Escaped, then cut to `max` characters, never inside an escape. */
export const fit = (text: string, max: number): string => clip(escapeText(text), max).replace(/&[a-z]{0,3}…$/, "…");

const plain = (text: string): Text => ({ type: "plain_text", text, emoji: false });
const markup = (text: string): Text => ({ type: "mrkdwn", text, verbatim: true });

export const fitsHeader = (text: string): boolean => escapeText(oneLine(text)).length <= MAX_HEADER;

export const header = (text: string): Block => ({ type: "header", text: plain(fit(oneLine(text), MAX_HEADER)) });

export const heading = (words: string): Block => ({ type: "section", text: markup(`*${words}*`) });

export const note = (text: string): Block => ({ type: "context", elements: [plain(fit(oneLine(text), 500))] });

/** One line an item, each cut to `maxLine`. Those that do not fit in a section are counted. None gives no block. */
export function lines(items: string[], maxLine: number): Block[] {
  const fitted = items.map((item) => fit(oneLine(item), maxLine)).filter((line) => line !== "");
  const roomForCount = 30;
  let length = 0;
  const shown = fitted.filter((line) => {
    length += line.length + 1;
    return length <= MAX_TEXT - roomForCount;
  });
  if (shown.length < fitted.length) shown.push(`… and ${fitted.length - shown.length} more`);
  return shown.length > 0 ? [{ type: "section", text: plain(shown.join("\n")) }] : [];
}

/** Leaves out a link that has no address, or one too long to fit. */
export function links(targets: [label: string, url: string | null][]): Block[] {
  const elements = targets
    .flatMap(([label, url]) => (url ? [`<${escapeText(new URL(url).href.replaceAll("|", "%7C"))}|${label}>`] : []))
    .filter((link) => link.length <= MAX_TEXT)
    .map(markup);
  return elements.length > 0 ? [{ type: "context", elements }] : [];
}
