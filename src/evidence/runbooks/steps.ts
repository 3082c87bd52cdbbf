import type { Runbook } from "../../domain/runbook.js";
import { clip } from "../../domain/text.js";
import { redact } from "../redact.js";
import { type Block, blocksOf } from "./blocks.js";
import { type Purpose, type Section, sectionsOf } from "./sections.js";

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

interface Step {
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

function kindOf({ text, list, commands }: Block, purpose: Purpose): Step["kind"] {
  if (POINTER.test(text) || (BARE_LINK.test(text) && !isOrder(text))) return "pointer";
  const listedAsStep = list === "numbered" || (list === "bulleted" && purpose === "fix");
  return listedAsStep || commands.length > 0 || isOrder(text) ? "order" : "remark";
}

function stepsIn({ tokens, heading, isCase, purpose }: Section): Step[] {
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
  const only = (kind: Step["kind"], steps: Step[]) =>
    steps.filter((step) => step.kind === kind).map(({ text }) => text);
  const ordersElseRemark = (steps: Step[]) => {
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
