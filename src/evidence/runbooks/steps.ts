import type { Token } from "markdown-it";
import type { Runbook } from "../../domain/runbook.js";
import { clip, oneLine } from "../../domain/text.js";
import { redact } from "../redact.js";
import { type Purpose, type Section, sectionsOf } from "./sections.js";

const MAX_STEPS = 5;
const MAX_STEP_LENGTH = 280;

const VERBS =
  `add adjust alert apply ask block call cancel change check clean clear compare confirm connect contact cordon correct
  create debug decrease delete deploy determine disable drain drop edit enable ensure escalate examine expand fail find fix flush
  follow free get grow identify increase inspect investigate kill list log look lower make migrate monitor move notify open page pause
  purge query raise read reboot recreate reduce reload remove renew replace replay resize restart restore resume retry revert review
  roll rotate run scale search see set silence start stop study switch take talk tell test try turn update upgrade use verify wait watch`
    .split(/\s+/)
    .join("|");
/** An order, perhaps after its condition: "If the disk is full, delete…". */
const INSTRUCTION = new RegExp(
  `(?:^|^(?:if|when|once|for|in|to|otherwise)\\b.{0,160}?(?:[,;:]|\\bthen) |\\byou (?:can|should|must|need to) )(?:(?:please|first|then|also|now|next),? )?(?:${VERBS}|do not)\\b`,
  "i",
);
const PLACEHOLDER = /^(?:todo|tbd|n\/a|none)\b/i;

interface Block {
  text: string;
  /** The commands or sub-items that belong to it. */
  details: string[];
  listed: boolean;
}

function plainText(inline: Token): string {
  let address = "";
  const pieces = (inline.children ?? []).map(({ type, content, attrs }) => {
    if (type === "code_inline") return `\`${content}\``;
    if (type === "softbreak" || type === "hardbreak") return " ";
    if (type === "link_open") address = String(attrs?.[0]?.[1]);
    if (type === "link_close" && /^https?:/.test(address) && !inline.content.includes(`<${address}>`))
      return ` (${address})`;
    // <pod> in prose is a placeholder; <br> and <details> are markup.
    if (type === "html_inline")
      return /^<(?:\/|!|(?:a|b|br|code|details|em|i|img|kbd|strong|summary)\b)/.test(content) ? "" : content;
    return type === "text" ? content : "";
  });
  return oneLine(pieces.join("")).replace(/^\[[ x]\] /, "");
}

/** Where a block shows prompts, the lines without one are output. */
function commandsIn(code: string): string[] {
  const lines = code.replace(/\\\n/g, " ").split("\n").map(oneLine);
  const prompted = lines.filter((line) => line.startsWith("$ ")).map((line) => line.slice(2));
  const commands =
    prompted.length > 0
      ? prompted
      : [
          oneLine(
            lines
              .filter((line) => !line.startsWith("#"))
              .join("\n")
              .trim()
              .replace(/\n+(?=[a-z])/g, "; "),
          ),
        ];
  return commands.filter(Boolean).map((command) => `\`${command}\``);
}

function blocksOf({ tokens }: Section): Block[] {
  const blocks: Block[] = [];
  let depth = 0;
  for (const [index, token] of tokens.entries()) {
    const last = blocks.at(-1);
    if (token.type.startsWith("list_item")) depth += token.nesting;
    if (token.type === "fence" || token.type === "code_block") {
      const commands = commandsIn(token.content);
      if (last) last.details = last.details.concat(commands);
      else if (commands.length > 0) blocks.push({ text: "Run:", details: commands, listed: true });
    }
    if (token.type !== "inline" || tokens[index - 1]?.type !== "paragraph_open") continue;
    const text = plainText(token);
    const opensItem = depth === 1 && tokens[index - 2]?.type === "list_item_open";
    const completesLast = last && !last.listed && last.text.endsWith(":") && !INSTRUCTION.test(text);
    if (last && depth > 0 && (!opensItem || completesLast)) last.details.push(text);
    else blocks.push({ text, details: [], listed: depth > 0 });
  }
  return blocks;
}

const sentencesOf = (text: string) => text.split(/(?<=[.!?])(?<!\b(?:e\.g|i\.e|etc)\.) (?=[A-Z`])/);

/** The pieces that fit. A command is given whole or not at all. */
function joinWithin(lead: string, pieces: string[], separator: string): string {
  let text = lead;
  for (const [index, piece] of pieces.entries()) {
    const longer = `${text}${index === 0 ? " " : separator}${piece}`;
    if (longer.length > MAX_STEP_LENGTH) return `${text} … (see the runbook)`;
    text = longer;
  }
  return text;
}

function stepOf({ text, details, listed }: Block): string | null {
  const sentences = sentencesOf(redact(text));
  const start = listed ? 0 : sentences.findIndex((sentence) => INSTRUCTION.test(sentence));
  const introduces = details.length > 0 && text.endsWith(":");
  if ((start < 0 && !introduces) || PLACEHOLDER.test(text) || /^(?:\[?\d+\]? ?\(?http|$)/.test(text)) return null;
  // It announces something that is not there.
  if (text.endsWith(":") && details.length === 0 && start === sentences.length - 1) return null;
  const [first = "", ...rest] = sentences.slice(start);
  const lead = clip(first.charAt(0).toUpperCase() + first.slice(1), MAX_STEP_LENGTH);
  const prose = joinWithin(lead, rest, " ");
  return prose.endsWith("runbook)") ? prose : joinWithin(prose, details.map(redact), "; ");
}

/** Up to five steps in plain text, in the runbook's order: how to check, and how to mend. */
export function nextSteps(runbook: Runbook): string[] {
  const stepsFor = (...purposes: Purpose[]) => {
    const sections = sectionsOf(runbook).filter(({ purpose }) => purposes.includes(purpose));
    return [...new Set(sections.flatMap(blocksOf).flatMap((block) => stepOf(block) ?? []))];
  };
  const [checks, fixes] = [stepsFor("diagnose"), stepsFor("fix")];
  const shownChecks = checks.slice(0, MAX_STEPS - Math.min(fixes.length, 3));
  const stated = [...new Set([...shownChecks, ...fixes])];
  const steps = [stated, stepsFor("other"), stepsFor("describe")].find((found) => found.length > 0) ?? [];
  return steps.slice(0, MAX_STEPS);
}
