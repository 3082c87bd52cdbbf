export type DecimalMark = "." | ",";

interface WrittenNumber {
  /** With an `unsure` mark taken as the decimal mark. */
  value: number;
  /** What stands beside the digits, such as `ms` or `%`. */
  unit: string;
  /** The decimal mark that this spelling proves its writer uses. */
  proves?: DecimalMark;
  /** The mark in `1,234` or `1.234`, which may set off decimals or thousands. */
  unsure?: DecimalMark;
}

const MAX_LENGTH = 64;
const GAP =
  /^(?:|[-–—?.]|--|n\/?a|n\.a\.|nan|null|nil|none|undefined|no data|[+-]?(?:inf(?:inity)?|∞)|#[a-z/0]+[!?]?|\\n)$/i;
const PARTS = /^([+-]?)(\p{Sc}?) ?(-?)([\d.,](?:[\d.,'’ ]*[\d.,])?)(e[+-]?\d+)? ?([\p{L}\p{Sc}%°][\p{L}/]*)?$/iu;
const UNSURE = /^[1-9]\d{0,2}[.,]\d{3}$/;
// Groups of three, or of two before the last as in India.
const SPELLINGS = [
  { decimal: ".", pattern: /^(?:\d*|[1-9]\d{0,2}([,'’ ])(?:\d{2,3}\1)*\d{3})(?:\.\d*)?$/ },
  { decimal: ",", pattern: /^(?:\d*|[1-9]\d{0,2}([.'’ ])(?:\d{3}\1)*\d{3})(?:,\d*)?$/ },
] as const;

/** An empty cell, or what exporters and spreadsheets put in place of a missing value. */
export const isGap = (cell: string): boolean => GAP.test(cell);

/** A number as a spreadsheet may show it: either decimal mark, grouped thousands, a unit. Null if it is not one. */
export function readNumber(cell: string): WrittenNumber | null {
  if (/^-?\d{1,20}$/.test(cell)) return { value: Number(cell), unit: "" };
  if (/^-?\d{1,20}\.(?!\d{3}$)\d{1,20}$/.test(cell)) return { value: Number(cell), unit: "", proves: "." };
  if (cell.length > MAX_LENGTH) return null;
  // Accounts write a negative number as (5) or 5-.
  const plain = cell
    .normalize("NFKC")
    .replace(/^'/, "")
    .replace("−", "-")
    .replace(/^\((.+)\)$|^(.+)-$/, "-$1$2");
  const [, sign, currency = "", innerSign, digits = "", exponent = "", suffix = ""] = PARTS.exec(plain) ?? [];
  if (!/\d/.test(digits)) return null;

  const unit = currency + suffix;
  const valueWith = (decimal: DecimalMark) => {
    const bare = digits.replace(decimal === "." ? /[^\d.]/g : /[^\d,]/g, "").replace(",", ".");
    return Number(`${sign || innerSign}${bare}${exponent}`);
  };
  if (UNSURE.test(digits)) {
    const mark = digits.includes(".") ? "." : ",";
    return { value: valueWith(mark), unit, [exponent ? "proves" : "unsure"]: mark };
  }
  const spelling = SPELLINGS.find(({ pattern }) => pattern.test(digits));
  if (!spelling) return null;
  return { value: valueWith(spelling.decimal), unit, proves: /[.,]/.test(digits) ? spelling.decimal : undefined };
}
