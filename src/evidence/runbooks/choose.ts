import type { Slug } from "../../domain/ids.js";
import type { Runbook } from "../../domain/runbook.js";
import { matchRunbooks, type RunbookMatch } from "./search.js";

const CLOSE_TO_BEST = 0.8;

interface RunbookHints {
  /** The runbook that the incident's record names. */
  named: Slug | null;
  url: string | null;
  alertName: string | null;
  /** The incident's title and summary, and the top findings. */
  text: string;
}

const lettersOf = (name: string) => name.toLowerCase().replace(/[^\p{L}\p{N}]/gu, "");

function byName(runbooks: Runbook[], name: string): Runbook | undefined {
  const wanted = lettersOf(name);
  if (!wanted) return undefined;
  return (
    runbooks.find(({ slug }) => lettersOf(slug) === wanted) ?? runbooks.find(({ title }) => lettersOf(title) === wanted)
  );
}

/** What a link may call its runbook, most exact first: folder and page, the page, then the anchor on a shared page. */
function namesInUrl(url: string): string[] {
  const [address = "", anchor = ""] = url.split("#");
  const path =
    new URLSearchParams(`path=${address.replace(/\?.*/s, "").replace(/^\w+:\/\/[^/]*/, "")}`).get("path") ?? "";
  const parts = path
    .replace(/\.(?:md|markdown|html?)$/i, "")
    .split("/")
    .filter((part) => part && !/^(?:readme|_?index)$/i.test(part));
  return [parts.slice(-2).join("-"), parts.at(-1) ?? "", anchor.replace(/^alert-name-/, "")];
}

/** The top of a search is only the least bad. A good match has most of its name in the text, or a phrase of its account. */
const isGoodMatch = ({ nameShare, sharedWords, sharedPairs }: RunbookMatch) =>
  nameShare > 0.6 || (nameShare >= 0.3 && sharedWords >= 4) || (sharedPairs >= 2 && sharedWords + sharedPairs >= 6);

function byText(runbooks: Runbook[], text: string): Runbook | undefined {
  const matches = matchRunbooks(runbooks, text);
  const contenders = matches.filter(({ score }) => score >= CLOSE_TO_BEST * (matches[0]?.score ?? 0));
  return contenders.find(isGoodMatch)?.runbook;
}

/** The incident's own runbook, else the one that its alert links to or is named after, else a good match of its words. */
export function chooseRunbook(runbooks: Runbook[], { named, url, alertName, text }: RunbookHints): Runbook | null {
  const own = runbooks.find(({ slug }) => slug === named);
  if (own) return own;
  for (const name of [named ?? "", ...namesInUrl(url ?? ""), alertName ?? ""]) {
    const runbook = byName(runbooks, name);
    if (runbook) return runbook;
  }
  return byText(runbooks, `${alertName ?? ""} ${text}`) ?? null;
}
