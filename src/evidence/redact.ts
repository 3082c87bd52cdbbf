import { clip, oneLine } from "../domain/text.js";

const MASK = "[REDACTED]";
const MAX_JSON_DEPTH = 100;

/** The end of a name whose value is a secret: `DB_PASSWORD` and `apiKey`, but not `max_tokens` or `secretName`. */
const SECRET_NAME = String.raw`(?:pass(?:word|wd|phrase|code)|(?<![a-z])(?:pass|pw|auth|sig)|(?:db|require)pass|pwd|secret|token|credentials?|signature|(?:api|app|access|account|private|signing|encryption|license|master|auth|routing|integration|subscription|client)[_. -]?key|authorization|cookie|(?:j|php)sess(?:ion)?id)(?:[_.-]?(?:key|value|hash|base|b64|data|string|confirmation|\d)){0,3}`;
const QUOTE = String.raw`\\{0,15}["']`;

const IS_SECRET_NAME = new RegExp(`${SECRET_NAME}$`, "i");
/** All that comes before a value: `name=`, `"name": `, `--name `, or an environment entry's `name: NAME, value: `. */
const BEFORE_VALUE = new RegExp(
  String.raw`(${SECRET_NAME})(?:(?:${QUOTE})?,?\s{1,40}(?:${QUOTE})?value(?:${QUOTE})?: ?|${QUOTE},${QUOTE}value${QUOTE}:|(?:${QUOTE})?\]?[ \t]{0,40}(?:=>|:=|=(?!=)|:(?!:)|%3D)[ \t]{0,40}|(?<=(?:^|\s)--?[\w.-]{2,60}) {1,40}(?!-))(?:\[(?=${QUOTE}))?`,
  "gi",
);
const OPENING_QUOTE = /b?(\\{0,15})(["'])/y;
const AUTH_SCHEME = /(?:bearer|basic|token|bot|negotiate|ntlm|apikey|splunk|geniekey) +/iy;
const BARE_VALUE_END = /\s|\\*["'](?![A-Za-z0-9])|[&;,](?=[\w.-]{1,40}[=:]|[\s"']|$)|$/g;
const HEADER_END = /[\r\n]|\\+[rn"]|(?<!=)["'](?![\w;])| [\w.-]{1,40}=(?<![;,] [\w.-]{1,40}=)|$/g;
const LINE_END = /[\r\n]|$/g;
const INDENTED_BLOCK = /[|>][+-]?\r?\n([ \t]+)/y;

/** Says that there is no secret, or stands for one: `null`, `****`, `$TOKEN`, `<password>`. */
const NOT_A_SECRET = /^(?:null|nil|none|undefined|true|false|yes|no|\*+|-|\$\{?[A-Z_]+\}?|<[\w -]+>|\[REDACTED\]?.*)$/;
/** How an error goes on after "failed to refresh token:". */
const COMPLAINT =
  /^(?:expired|invalid|missing|required|empty|not|no|none|yes|unable|failed|failure|error|cannot|could|bad|wrong|incorrect|denied|revoked|unauthorized|forbidden|unexpected|unknown|malformed|timeout|context|connection|dial|permission|authentication|token|password|secrets?|signature|the|too|must|ok|success|user|eof|rpc|get|post|[1-5]\d\d)$/i;

/** Secrets that show by their shape. The first group of each is kept. */
const SHAPES = [
  /()-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----[\s\S]*?(?:-----END [A-Z0-9 ]{1,50}-----|$)/g,
  /(:\\?\/\\?\/[^\s:/"'[]{0,128}:)(?!\d{1,5}[/?,])(?:[^\s/"]{1,2048}|[^\s@"]{1,256})(?=@)/g,
  /(:\/\/)[\w-]{20,256}(?=@)/g,
  // Cut off before its "@": what follows the colon is no port.
  /(:\/\/[\w.%-]{0,128}:)(?!\d{1,5}(?!\w)|[$<{[%]|port\b)[^\s@/"',]{1,256}$/gi,
  /(:)(?<=\w:)[^\s:@/]{1,128}(?=@(?:tcp|unix)\()/g,
  /(\bcurl\b[^\n]{0,300}? (?:-u|--user) ?["']?[^\s:]{1,128}:)(?!\$)[^\s"']+/g,
  /(\bmysql\w{0,8} [^\n]{0,200}?(?<= )-p)(?!\$)\S+/g,
  /(\bbearer +)(?![a-z]{1,14}(?![\w~+/=-]|\.\w))[\w.~+/=-]+/gi,
  /(\bBasic +)(?=[A-Za-z0-9+/]{0,200}(?:[0-9+=]|[a-z][A-Z]))[A-Za-z0-9+/]{8,}={0,2}/g,
  /(<(?:password|secret|token|api-?key)>)[^<\s]{1,512}(?=<\/|$)/gi,
  /()(?<![\w-])eyJ[\w-]{8,}(?:\.[\w-]*){0,4}/g,
  /(hooks\.slack\.com\\?\/(?:services|workflows|triggers)\\?\/|discord(?:app)?\.com\/api\/webhooks\/)[\w/-]+/g,
  /()(?<![\w-])(?:(?:AKIA|ASIA)[A-Z0-9]{8,}|(?:gh[pousr]_|github_pat_|glpat-|glsa_|xox[abeprs]-|xapp-|[sr]k_(?:live|test)_|whsec_|sk-(?:proj|ant)-|AIza|ya29\.|hv[sb]\.|dckr_pat_)[\w-]{4,}|(?:sk-|npm_|hf_)[A-Za-z0-9]{20,}|SG\.[\w-]{16,}\.?[\w-]*)/g,
];

/** Most lines hold none of these, and skip all the rest. */
const MAY_HOLD_SHAPE =
  /PRIVATE KEY|:\\?\/\\?\/|@(?:tcp|unix)|curl |mysql|[Bb]earer |BEARER |Basic |<\w|eyJ|hooks|A[KS]IA|gh[pousr]_|_pat_|gl(?:pat|sa)|xox|xapp-|k_(?:live|test)|whsec_|sk-|AIza|ya29|hv[sb]\.|npm_|hf_|SG\./;

function matchAt(pattern: RegExp, text: string, index: number): RegExpExecArray | null {
  pattern.lastIndex = index;
  return pattern.exec(text);
}

/** Each round of JSON escaping doubles the backslashes, so their number tells the closing quote from an inner one. */
function closingQuote(text: string, start: number, quote: string, escapes: number): number {
  let backslashes = 0;
  for (let index = start; index < text.length; index++) {
    const char = text[index];
    if (char === "\n") return index;
    if (char === quote && backslashes % (2 * escapes + 2) === escapes) return index - escapes;
    backslashes = char === "\\" ? backslashes + 1 : 0;
  }
  return text.length;
}

/** Where the value after a secret's name lies, and whether it is to be kept all the same. */
function valueAfter(text: string, lead: RegExpExecArray): { start: number; end: number; keep?: boolean } {
  const name = lead[1]?.toLowerCase() ?? "";
  const after = lead.index + lead[0].length;
  const endOf = (pattern: RegExp, from: number) => matchAt(pattern, text, from)?.index ?? text.length;
  const pastScheme = (from: number) => from + (matchAt(AUTH_SCHEME, text, from)?.[0].length ?? 0);

  const [opening, escapes = "", quote = ""] = matchAt(OPENING_QUOTE, text, after) ?? [];
  if (opening) {
    const start = pastScheme(after + opening.length);
    return { start, end: closingQuote(text, start, quote, escapes.length) };
  }
  const [blockMark, indent] = matchAt(INDENTED_BLOCK, text, after) ?? [];
  if (blockMark) {
    const start = after + blockMark.length;
    return { start, end: endOf(new RegExp(`\\n(?!${indent})|$`, "g"), start) };
  }
  // An object's own fields are judged by their own names.
  if (/^(?:\{["'\\\s}]|\[[\]{])/.test(text.slice(after, after + 2))) return { start: after, end: after };

  const start = pastScheme(after);
  const wordEnd = endOf(BARE_VALUE_END, start);
  const word = text.slice(start, wordEnd);
  const afterColon = /: +$/.test(lead[0]);
  const before = text.slice(Math.max(0, lead.index - 80), lead.index);
  const isProse = afterColon && COMPLAINT.test(word.replace(/[.:)]$/, ""));
  const isDirectory = name === "pwd" && word.startsWith("/");
  const isSubsystem =
    /^(?:auth|pass|sig)$/.test(name) && !/[_.?&-]$/.test(before) && /^[A-Za-z]*:?$|^\d{1,3}$/.test(word);
  if (isProse || isDirectory || isSubsystem) return { start: after, end: afterColon ? after : wordEnd, keep: true };
  if (name === "cookie" || (name === "authorization" && start === after))
    return { start, end: endOf(HEADER_END, start) };
  // On a line of YAML, a value runs to the end, spaces and all.
  if (afterColon && /\n[ \t]*[\w.-]*$/.test(before)) return { start, end: endOf(LINE_END, start) };
  return { start, end: /[^\]})][})]{1,4}$/.test(word) ? start + word.replace(/[})]{1,4}$/, "").length : wordEnd };
}

function redactNamedValues(text: string): string {
  let result = "";
  let copied = 0;
  for (let lead = matchAt(BEFORE_VALUE, text, 0); lead; ) {
    const { start, end, keep } = valueAfter(text, lead);
    if (!keep && end > start && !NOT_A_SECRET.test(text.slice(start, end))) {
      result += text.slice(copied, start) + MASK;
      copied = end;
    }
    lead = matchAt(BEFORE_VALUE, text, end);
  }
  return result + text.slice(copied);
}

/** Replaces credentials with `[REDACTED]`, and keeps addresses and ids. Redacting twice changes nothing more. */
export function redact(text: string): string {
  const shapes = MAY_HOLD_SHAPE.test(text) ? SHAPES : [];
  return redactNamedValues(shapes.reduce((rest, shape) => rest.replace(shape, `$1${MASK}`), text));
}

/** A copy of a JSON value with every string redacted, and with no text left under a secret's name. */
export function redactJson(value: unknown, depth = 0): unknown {
  if (typeof value === "string") return redact(value);
  if (typeof value !== "object" || value === null) return value;
  if (depth >= MAX_JSON_DEPTH) return MASK;
  if (Array.isArray(value)) return value.map((item) => redactJson(item, depth + 1));
  return Object.fromEntries(
    Object.entries(value).map(([key, field]) => [
      redact(key),
      field && typeof field === "string" && IS_SECRET_NAME.test(key) ? MASK : redactJson(field, depth + 1),
    ]),
  );
}

/** Outside text on one short line. It is redacted before it is cut: half a secret no longer looks like one. */
export const excerpt = (text: string, max: number): string => clip(oneLine(redact(text)), max);
