import type { Token } from "markdown-it";
import type { Runbook } from "../domain/catalog.js";
import { type Slug, toSlug } from "../domain/ids.js";
import type { Incident, Origin } from "../domain/incident.js";
import { type ServiceNames, spell } from "../domain/names.js";
import { clip, oneLine } from "../domain/text.js";
import { redact } from "../safety/redact.js";
import { type Purpose, type Section, sectionsOf } from "./sections.js";

/** A paragraph or a top-level list item, as plain text. */
interface Block {
  text: string;
  list: "numbered" | "bulleted" | null;
  /** The items nested in it. */
  items: string[];
  /** From the code blocks that follow it, each in backticks. */
  commands: string[];
}

const MARKUP = /^<(?:\/|!|(?:a|b|br|code|details|em|i|img|kbd|strong|summary)\b)/;
const SHELL = /^(?:|sh|bash|zsh|shell|console|shell-session|terminal|powershell)$/;
const QUERY = /^(?:sql|promql|logql)$/;
/** A program or an assignment, but not a table, a `key: value` line or a log line, which are output. */
const COMMAND = /^(?!\S+ {2,}\S+ {2,})(?:[a-z./][\w./-]*(?: |$)|[A-Z_]+=|[A-Z][a-z]+-[A-Z])/;

function linkNote(address: string): string {
  if (/^https?:/.test(address)) return ` (${address})`;
  const slug = toSlug(/(?:^|\/)([^/#]+)\.md(?:#|$)/.exec(address)?.[1] ?? "");
  return slug ? ` (runbook ${slug})` : "";
}

function plainText({ children }: Token): string {
  let address = "";
  const pieces = (children ?? []).map(({ type, content, attrs, markup }) => {
    if (type === "code_inline") return `\`${content}\``;
    if (type === "softbreak" || type === "hardbreak") return " ";
    if (type === "link_open") address = markup === "autolink" ? "" : String(attrs?.[0]?.[1]);
    if (type === "link_close") return linkNote(address);
    // In prose, <pod> is a placeholder.
    if (type === "html_inline") return MARKUP.test(content) ? "" : content;
    return type === "text" ? content : "";
  });
  return oneLine(pieces.join("")).replace(/^\[(?:[ x]|![a-z]+)\] ?/i, "");
}

/** What can be typed from a code block. Sample output and configuration give nothing. */
function commandsIn({ info, content }: Token): string[] {
  const language = info.trim().toLowerCase();
  const lines = content
    .replace(/\\\n/g, " ")
    .split("\n")
    .map((line) => line.trim())
    .filter((line) => line && !/^(?:#|--\s|(?:\$ )?exit$)/.test(line));
  if (lines.length === 0) return [];
  const prompted = lines.filter((line) => line.startsWith("$ ")).map((line) => line.slice(2));
  if (prompted.length > 0) return prompted;
  if (QUERY.test(language) || /^(?:\w+(?: by ?)?[({]|SELECT )/.test(lines[0] ?? "")) return [lines.join(" ")];
  if (!SHELL.test(language)) return [];
  const firstOutput = lines.findIndex((line) => !COMMAND.test(line));
  return firstOutput < 0 ? lines : lines.slice(0, firstOutput);
}

function blocksOf(tokens: Token[]): Block[] {
  const blocks: Block[] = [];
  let depth = 0;
  for (const [index, token] of tokens.entries()) {
    if (token.type.startsWith("list_item")) depth += token.nesting;
    if (token.type === "fence" || token.type === "code_block") {
      if (blocks.length === 0) blocks.push({ text: "Run:", list: null, items: [], commands: [] });
      for (const command of commandsIn(token)) blocks.at(-1)?.commands.push(`\`${oneLine(command)}\``);
    }
    if (token.type !== "inline" || tokens[index - 1]?.type !== "paragraph_open") continue;
    const opener = tokens[index - 2];
    const text = plainText(token);
    const block = { text, items: [], commands: [] };
    if (depth === 0) blocks.push({ ...block, list: null });
    else if (depth === 1 && opener?.type === "list_item_open") {
      blocks.push({ ...block, list: opener.info ? "numbered" : "bulleted" });
    } else blocks.at(-1)?.items.push(text);
  }
  return blocks;
}

const MAX_STEPS = 5;
const PLACES_KEPT_FOR_FIXES = 3;
const MAX_STEP_LENGTH = 280;
const MAX_BLOCKS_READ = 100;
const MORE = " … (more in the runbook)";

const VERBS =
  `add adjust apply ask avoid block bump call cancel change check clean clear compare confirm connect contact cordon correct
  create debug decrease delete deploy determine disable drain drop edit enable ensure escalate examine expand find fix flush
  follow free get grow identify increase inspect investigate kill list look lower make migrate monitor move never notify open
  page pause purge query raise read reboot recreate reduce reload remove renew replace replay resize restart restore resume
  retry revert review roll rotate run scale search set silence start stop study switch take talk tell test try turn update
  upgrade use validate verify wait watch`
    .split(/\s+/)
    .join("|");
/** An order, perhaps after its condition: "If the disk is full, delete…". */
const ORDER = new RegExp(
  String.raw`(?:^|^(?:if|when|once|after|before|for|in|to|otherwise)\b.{0,160}?(?:[,;:]|\bthen) |\byou (?:can|should|must|need to) )(?:(?:please|first|then|also|now|next),? )?(?:${VERBS}|do not|don't)\b`,
  "i",
);
const NOTHING = /^(?:(?:todo|tbd|n\/a|none)\b|\[?\d+\]?:? ?\(?http|$)/i;
const POINTER = /^(?:see|refer to|more (?:at|in))\b|^https?:/i;
const BARE_LINK = /^(?:\S+ ){1,4}\(http\S+\)$/;
const EXAMPLE = /^(?:for )?example\b/i;

interface Instruction {
  text: string;
  /** An order is worth a place before a remark, and a remark before a pointer to another page. */
  kind: "order" | "remark" | "pointer";
}

const sentencesOf = (text: string) => text.split(/(?<=[.!?])(?<!\b(?:e\.g|i\.e|etc)\.) (?=[A-Z`])/);
const isOrder = (text: string) => sentencesOf(text).some((sentence) => ORDER.test(sentence));

/** Bullets that only finish the line above them ("Check for:") become its items. */
function gatherBullets(blocks: Block[]): Block[] {
  const gathered: Block[] = [];
  for (const block of blocks) {
    const lead = gathered.at(-1);
    const finishesLead = lead && !lead.list && lead.text.endsWith(":") && lead.commands.length === 0;
    if (finishesLead && block.list === "bulleted" && !isOrder(block.text)) lead.items.push(block.text);
    else gathered.push(block);
  }
  return gathered;
}

/** The pieces that fit. Half a command could do harm, so each is given whole or not at all. */
function fit(pieces: string[]): string {
  const whole = pieces.join("");
  if (whole.length <= MAX_STEP_LENGTH) return whole;
  const room = MAX_STEP_LENGTH - MORE.length;
  let text = "";
  for (const piece of pieces) {
    if (text.length + piece.length > room) break;
    text += piece;
  }
  const cut = text || clip(whole, room).replace(/ \S*$/, "");
  const insideCommand = cut.split("`").length % 2 === 0;
  return `${(insideCommand ? cut.slice(0, cut.lastIndexOf("`")) : cut).trimEnd()}${MORE}`;
}

function kindOf({ text, list, commands }: Block, purpose: Purpose): Instruction["kind"] {
  if (POINTER.test(text) || (BARE_LINK.test(text) && !isOrder(text))) return "pointer";
  const listedAsStep = list === "numbered" || (list === "bulleted" && purpose === "fix");
  return listedAsStep || commands.length > 0 || isOrder(text) ? "order" : "remark";
}

function stepsIn({ tokens, heading, isCase, purpose }: Section): Instruction[] {
  const blocks = gatherBullets(blocksOf(tokens).slice(0, MAX_BLOCKS_READ));
  return blocks.flatMap((block) => {
    const details = [...block.items, ...block.commands];
    const sentences = sentencesOf(redact(block.text));
    // Its last sentence announces sample output, or something that was never written.
    if (block.text.endsWith(":") && details.length === 0) sentences.pop();
    if (NOTHING.test(sentences[0] ?? "") || EXAMPLE.test(block.text)) return [];
    // Where the whole is too long, the explanation before the order goes first. A condition stays.
    const tooLong = [...sentences, ...details].join("; ").length > MAX_STEP_LENGTH;
    const start = sentences.findIndex(
      (sentence) => ORDER.test(sentence) || /^(?:if|only|warn|caution)/i.test(sentence),
    );
    const [first = "", ...rest] = sentences.slice(tooLong ? Math.max(start, 0) : 0);
    const text = fit([
      isCase ? `${heading}: ${first}` : first,
      ...rest.map((sentence) => ` ${sentence}`),
      ...details.map((detail, index) => `${index === 0 ? " " : "; "}${redact(detail)}`),
    ]);
    return [{ text, kind: kindOf({ ...block, text: sentences.join(" ") }, purpose) }];
  });
}

/** Up to five steps in plain text: how to check, then how to mend, each in the runbook's order. */
export function nextSteps(runbook: Runbook): string[] {
  const stepsFor = (purpose: Purpose) =>
    sectionsOf(runbook)
      .filter((section) => section.purpose === purpose)
      .flatMap(stepsIn);
  const only = (kind: Instruction["kind"], steps: Instruction[]) =>
    steps.filter((step) => step.kind === kind).map(({ text }) => text);
  const ordersElseRemark = (steps: Instruction[]) => {
    const orders = only("order", steps);
    return orders.length > 0 ? orders : only("remark", steps).slice(0, 1);
  };

  const [diagnosis, mitigation] = [stepsFor("diagnose"), stepsFor("fix")];
  const fixes = ordersElseRemark(mitigation);
  const checks = ordersElseRemark(diagnosis).slice(0, MAX_STEPS - Math.min(fixes.length, PLACES_KEPT_FOR_FIXES));
  const elsewhere = checks.length + fixes.length > 0 ? [] : [...stepsFor("other"), ...stepsFor("describe")];
  const pointer = only("pointer", [...mitigation, ...diagnosis, ...elsewhere]).slice(0, 1);
  return [...new Set([...checks, ...fixes, ...only("order", elsewhere), ...pointer])].slice(0, MAX_STEPS);
}

/** People paste these commands into a shell, so only a value that is one plain word there is filled in. */
const PLAIN_WORD = /^[\p{L}\p{N}][\p{L}\p{M}\p{N}_.:/-]{0,252}$/u;

/** Only names that can mean nothing but the workload: a label must not stand in for `$HOME` or `$PATH`. */
const PLACEHOLDER = /\$(?:\{([A-Z]+)\}|([A-Z]+)\b)/g;
const WORKLOAD_LABELS = ["pod", "container", "deployment", "statefulset", "daemonset", "node", "instance"];

/** Fills in `$SERVICE`, `$NAMESPACE`, `$POD` and the like. The alert's labels describe its own service, and no other. */
export function fillPlaceholders(
  text: string,
  cause: Slug,
  run: { incident: Incident; origin: Origin | null; service_names?: ServiceNames },
): string {
  const own = cause === run.incident.service ? run.origin : null;
  const values = new Map([
    ["service", own?.workload ?? spell(cause, run.service_names)],
    ["namespace", run.origin?.namespace],
    ...WORKLOAD_LABELS.map((label) => [label, own?.labels[label]] as const),
  ]);
  return text.replace(PLACEHOLDER, (placeholder, braced: string | undefined, bare: string | undefined) => {
    const value = values.get((braced ?? bare ?? "").toLowerCase());
    return value && PLAIN_WORD.test(value) ? value : placeholder;
  });
}
