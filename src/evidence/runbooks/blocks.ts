import type { Token } from "markdown-it";
import { toSlug } from "../../domain/ids.js";
import { oneLine } from "../../domain/text.js";

/** A paragraph or a top-level list item, as plain text. */
export interface Block {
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
  return oneLine(pieces.join("")).replace(/^\[[ x]\] /, "");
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

export function blocksOf(tokens: Token[]): Block[] {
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
