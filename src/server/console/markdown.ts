import MarkdownIt, { type Token } from "markdown-it";

/**
 * Markdown as GitHub shows it. No HTML of the author's reaches the page: a comment
 * is left out, a few tags keep their meaning, and any other, such as `<pod>`, is text. An image becomes a link to it.
 */
export const markdown = new MarkdownIt({ html: true }).disable(["image", "html_block"]);

const { rules } = markdown.renderer;

rules.table_open = () => '<div class="scrolls" tabindex="0" role="group" aria-label="Table"><table>';
rules.table_close = () => "</table></div>";
rules.checkbox = (tokens, index) => `<input type="checkbox" aria-label="Done" ${tokens[index]?.content}>`;

// On a phone a row is shown as a list, so each cell needs its column's heading.
markdown.core.ruler.push("cells", ({ tokens }) => {
  let [headings, column]: [string[], number] = [[], 0];
  for (const [index, token] of tokens.entries()) {
    if (token.type === "table_open") headings = [];
    if (token.type === "tr_open") column = 0;
    // These replace a column's alignment: a style attribute, which the content security policy forbids.
    if (token.type === "td_open") token.attrs = [["data-heading", headings[column++] ?? ""]];
    if (token.type !== "th_open") continue;
    token.attrs = null;
    headings.push((tokens[index + 1]?.children ?? []).map(({ content }) => content).join(""));
  }
});

const MAX_COMMENT_LINES = 200;

// A comment on lines of its own may run over several paragraphs. One that is never closed stays as text.
markdown.block.ruler.before(
  "paragraph",
  "comment",
  (state, start, end, isTrial) => {
    const lineAt = (line: number) => state.getLines(line, line + 1, 0, false).trim();
    if (!lineAt(start).startsWith("<!--")) return false;
    for (let line = start; line < Math.min(end, start + MAX_COMMENT_LINES); line++) {
      const text = lineAt(line);
      if (!text.includes("-->")) continue;
      if (text.indexOf("-->") < text.length - 3) return false;
      if (!isTrial) state.line = line + 1;
      return true;
    }
    return false;
  },
  { alt: ["paragraph"] },
);

/** What each stands for. A fold is shown open, since nothing in a runbook should be overlooked. */
const TAGS: Record<string, string> = { details: "", summary: "strong", kbd: "kbd", sub: "sub", sup: "sup" };

rules.html_inline = (tokens, index) => {
  const written = tokens[index]?.content ?? "";
  if (written.startsWith("<!--")) return "";
  const [, slash, name = ""] = /^<(\/?)([a-z]+)(?: open| ?\/)?>$/.exec(written) ?? [];
  if (name === "br") return "<br>";
  if (!Object.hasOwn(TAGS, name)) return markdown.utils.escapeHtml(written);
  return TAGS[name] ? `<${slash}${TAGS[name]}>` : "";
};

const ALERT = /^\[!([a-z]{3,12})\][ \t]*/i;
const ALERT_TONES: Record<string, string> = { warning: "warn", important: "warn", caution: "bad", danger: "bad" };
const TASK = /^\[([ x])\][ \t]/i;

/** A quotation that begins `[!WARNING]` is a callout, and an item that begins `[ ]` has a box to tick. */
markdown.core.ruler.push("marks", ({ tokens, Token }) => {
  const made = (type: string, fields: Partial<Token>) => Object.assign(new Token(type, "", 0), fields);
  for (const [index, { children }] of tokens.entries()) {
    const [opener, first] = [tokens[index - 2], children?.[0]];
    if (!children || first?.type !== "text") continue;
    const alert = opener?.type === "blockquote_open" && ALERT.exec(first.content);
    const task = opener?.type === "list_item_open" && TASK.exec(first.content);
    const [mark, word = ""] = alert || task || [];
    if (!mark) continue;
    first.content = first.content.slice(mark.length);
    if (task) children.unshift(made("checkbox", { content: word === " " ? "" : "checked" }));
    if (!alert) continue;
    const kind = word.toLowerCase();
    opener.attrSet("class", `callout ${ALERT_TONES[kind] ?? "neutral"}`);
    children.unshift(made("alert", { content: word.charAt(0).toUpperCase() + kind.slice(1) }));
  }
});

rules.alert = (tokens, index) => `<strong class="toned">${tokens[index]?.content}:</strong> `;
