import type { KnownBlock, MrkdwnElement, PlainTextElement } from "@slack/web-api";
import type { Config } from "../config/config.js";
import type { RunId } from "../domain/ids.js";
import { clip, clipMiddle, minute, oneLine } from "../domain/text.js";
import { MINUTE } from "../domain/time.js";
import {
  type ActionSummary,
  type Answer,
  type Cause,
  type Evidence,
  type Notice,
  noticeText,
  precedentText,
  type Summary,
  type Tone,
} from "../report/summary.js";

/**
 * Outside text goes only into `plain_text`, in which Slack makes no links, mentions or formatting, and it is escaped
 * as well. `mrkdwn` is for our own words, links and services' names, which hold no markup.
 */

const MAX_HEADER = 150;
const MAX_TEXT = 3000;

export type Block = KnownBlock;

export interface Message {
  /** What a notification shows. */
  text: string;
  blocks: Block[];
}

export const AS_WRITTEN = { mrkdwn: false, parse: "none", unfurl_links: false, unfurl_media: false } as const;

const escapeText = (text: string) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

const cut = (escaped: string, max: number) => clip(escaped, max).replace(/&[a-z]{0,3}…$/, "…");

/** Escaped, then cut to `max` characters, never inside an escape. */
export const fit = (text: string, max: number): string => cut(escapeText(text), max);

export const plain = (text: string): PlainTextElement => ({ type: "plain_text", text, emoji: false });
const markup = (text: string): MrkdwnElement => ({ type: "mrkdwn", text, verbatim: true });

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

export const byCommand = (id: RunId): string => `, in the console or with: triage approve ${id} --reason "…"`;

/** `how` ends the sentence on deciding. */
export const waitingAction = (action: ActionSummary, how: string): Block[] => [
  heading(action.headline),
  ...lines(
    [
      action.name,
      `Runs: ${action.effect}`,
      `Why: ${action.reason}`,
      `Decide by ${minute(action.decideBy ?? "")}${how}`,
    ],
    500,
  ),
];

export const settledAction = ({ headline, name, decision, result, verification }: ActionSummary): Block[] => [
  heading(headline),
  ...lines(
    [
      name,
      decision ?? "",
      result ? `Result: ${clipMiddle(result, 400)}` : "",
      verification ? noticeText(verification) : "",
    ],
    500,
  ),
];

const ICONS: Partial<Record<Tone, string>> = { bad: ":x: ", warn: ":warning: " };

export const notice = (said: Notice): Block[] => [
  heading(`${ICONS[said.tone] ?? ""}${said.heading}`),
  ...lines(said.lines, 1000),
];

export const cite = ({ text, source, time }: Evidence): string =>
  `• ${source ? `[${source}${time ? `, ${time}` : ""}] ` : ""}${text}`;

export const causeBlocks = (cause: Cause): Block[] => [
  heading(`${cause.headline} (${cause.certainty})`),
  ...lines([cause.hypothesis], 1500),
  note(cause.remarks.join(" ")),
  ...(cause.otherView ? notice(cause.otherView) : []),
];

export const stepBlocks = ({ runbook, runbookUrl, nextSteps }: Answer): Block[] => [
  heading("Next steps"),
  ...lines(
    [
      ...nextSteps.map((step, index) => `${index + 1}. ${step}`),
      `Runbook: ${runbook ?? (runbookUrl ? "the alert's, linked below" : "none fits")}`,
    ],
    400,
  ),
];

/** A channel is read in passing, so it gets the count of unchecked claims and never their words. */
export const evidenceBlocks = ({ answer, leftOut, seenBefore, cautions }: Summary): Block[] => [
  ...(answer ? [heading("Evidence"), ...lines(answer.evidence.map(cite), 400)] : []),
  ...(leftOut ? [note(leftOut.heading)] : []),
  ...(seenBefore
    ? [
        heading(seenBefore.heading),
        ...lines(
          seenBefore.precedents.map((past) => `• ${precedentText(past)}`),
          600,
        ),
      ]
    : []),
  ...cautions.flatMap((caution) => lines([caution.heading, ...caution.lines.map((line) => `• ${line}`)], 400)),
];

export const pageUrl = ({ AGENT_PUBLIC_URL: url }: Config, path: string): string | null =>
  url ? url.replace(/\/+$/, "") + path : null;

export const LATE_AFTER_MS = 10 * MINUTE;

/** Slack refuses blocks of about 13,000 characters in all, and does not say how it counts them. */
const MAX_MESSAGE = 11_000;
const MAX_BLOCKS = 50;

/** The blocks, with the longest sections shortened until Slack will take them. */
export function withinLimits(given: Block[]): Block[] {
  const blocks = given.slice(0, MAX_BLOCKS);
  let fitted = blocks;
  for (let max = MAX_TEXT; JSON.stringify(fitted).length > MAX_MESSAGE && max > 50; max = Math.floor(max * 0.8)) {
    fitted = blocks.map((block) =>
      block.type === "section" && block.text?.type === "plain_text"
        ? { ...block, text: plain(cut(block.text.text, max)) }
        : block,
    );
  }
  return fitted;
}
