import { MASK } from "./mask.js";

/** Secrets that show by their shape. The first group of each is kept. */
const SHAPES = [
  /()-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----[\s\S]*?(?:-----END [A-Z0-9 ]{1,50}-----|$)/g,
  // A password in a URL, which may itself hold "@" or "/"; then a token in place of the user.
  /(:\\?\/\\?\/[^\s:/"'[]{0,128}:)(?!\d{1,5}[/?,])(?:[^\s/"]{1,2048}|[^\s@"]{1,256})(?=@(?!sha256:))/g,
  /(:\/\/)[\w-]{20,256}(?=@)/g,
  // Cut off before its "@": what follows the colon is no port.
  /(:\/\/[\w.%-]{0,128}:)(?!\d{1,5}(?!\w)|[$<{[%]|port\b)[^\s@/"',]{1,256}$/gi,
  // Go's MySQL address.
  /(:)(?<=\w:)[^\s:@/]{1,128}(?=@(?:tcp|unix)\()/g,
  /(\bcurl\b[^\n]{0,300}? (?:-u|--user) ?["']?[^\s:]{1,128}:)(?!\$)[^\s"']+/g,
  /(\bmysql\w{0,8} [^\n]{0,200}?(?<= )-p)(?!\$)\S+/g,
  // An ordinary word after the scheme is prose: "missing bearer token".
  /(\bbearer +)(?![a-z]{1,14}(?![\w~+/=-]|\.\w))[\w.~+/=-]+/gi,
  /(\bBasic +)(?=[A-Za-z0-9+/]{0,200}(?:[0-9+=]|[a-z][A-Z]))[A-Za-z0-9+/]{8,}={0,2}/g,
  /(<(?:password|secret|token|api-?key)>)[^<\s]{1,512}(?=<\/|$)/gi,
  // A JWT.
  /()(?<![\w-])eyJ[\w-]{8,}(?:\.[\w-]*){0,4}/g,
  /(hooks\.slack\.com\\?\/(?:services|workflows|triggers)\\?\/|discord(?:app)?\.com\/api\/webhooks\/)[\w/-]+/g,
  /()(?<![\w-])(?:(?:AKIA|ASIA)[A-Z0-9]{8,}|(?:gh[pousr]_|github_pat_|glpat-|glsa_|xox[abeprs]-|xapp-|[sr]k_(?:live|test)_|whsec_|sk-(?:proj|ant)-|AIza|ya29\.|hv[sb]\.|dckr_pat_)[\w-]{4,}|(?:sk-|npm_|hf_)[A-Za-z0-9]{20,}|SG\.[\w-]{16,}\.?[\w-]*)/g,
];

/** Most lines hold none of these, and skip all the rest. */
const MAY_HOLD_SHAPE =
  /PRIVATE KEY|:\\?\/\\?\/|@(?:tcp|unix)|curl |mysql|[Bb]earer |BEARER |Basic |<\w|eyJ|hooks|A[KS]IA|gh[pousr]_|_pat_|gl(?:pat|sa)|xox|xapp-|k_(?:live|test)|whsec_|sk-|AIza|ya29|hv[sb]\.|npm_|hf_|SG\./;

export const maskShapes = (text: string): string =>
  MAY_HOLD_SHAPE.test(text) ? SHAPES.reduce((rest, shape) => rest.replace(shape, `$1${MASK}`), text) : text;
