import type { SearchResult } from "minisearch";
import MiniSearch from "minisearch";
import { stemmer } from "stemmer";
import type { Runbook } from "../domain/catalog.js";
import { type Slug, toSlug } from "../domain/ids.js";
import { readablePart } from "./sections.js";

const MAX_WORD_LENGTH = 40;
const MAX_KNOWN_TERMS = 20_000;

const STOP_WORDS = new Set(
  `a after an and are as at be been before being but by can could did do does for from had has have if in into is it its may might of on
  or our should since so than that the their then there these they this to was we were when which while will with would you your`.split(
    /\s+/,
  ),
);

const stemsIn = (groups: string[]) => groups.map((group) => group.split(" ").map(stemmer));

/** Short forms, each read as the first word of its group. */
const SPELLINGS = stemsIn([
  "configuration config conf",
  "kubernetes kube k8s",
  "database db",
  "certificate cert",
  "error err errs",
  "fail failure",
  "deploy deployment",
  "synchronize synchronise sync",
  "memory mem",
]);
const USUAL_SPELLING = new Map(SPELLINGS.flatMap(([usual = "", ...others]) => others.map((other) => [other, usual])));

/** The words in which an alert and its runbook may each describe the same trouble. */
const SYNONYMS = stemsIn([
  "down unreachable unavailable disappeared unresponsive",
  "error fail",
  "mismatch inconsistent different",
  "slow latency",
  "full exhausted",
  "crash restart",
]);

/** Words that fit almost any incident, and so say little about which one this is. */
const VAGUE = new Set(
  stemsIn(["error fail bad high trouble problem issue alert request service http new change no not"]).flat(),
);

const isVague = (term: string): boolean => VAGUE.has(term);

// Stemming is most of the cost of an index, and pages repeat their words.
const knownTerms = new Map<string, string>();

function termOf(word: string): string {
  const known = knownTerms.get(word);
  if (known) return known;
  const stem = stemmer(word);
  const term = USUAL_SPELLING.get(stem) ?? stem;
  if (knownTerms.size < MAX_KNOWN_TERMS) knownTerms.set(word, term);
  return term;
}

/** The stems of a text's words, in order. `KubePodCrashLooping` and `kube_pod_crash_looping` are four words each. */
function termsOf(text: string): string[] {
  const words = text
    .replace(/(?<=\p{Ll})(?=\p{Lu})|(?<=\p{Lu})(?=\p{Lu}\p{Ll}{2})/gu, " ")
    .toLowerCase()
    .match(/[\p{L}\p{N}]+/gu);
  return (words ?? []).filter((word) => word.length <= MAX_WORD_LENGTH && !STOP_WORDS.has(word)).map(termOf);
}

const synonymsOf = (term: string): string[] =>
  SYNONYMS.find((group) => group.includes(term))?.filter((other) => other !== term) ?? [];

/** Each two neighbouring terms as one, so that a phrase counts for more than its scattered words. */
const pairsOf = (terms: string[]): string[] => terms.slice(1).map((term, index) => `${terms[index]}_${term}`);

const isPair = (term: string): boolean => term.includes("_");

const MAX_QUERY_LENGTH = 4000;
const NAME_WEIGHT = 2;
const SYNONYM_WEIGHT = 0.6;
const PAIR_WEIGHT = 0.5;
const VAGUE_WEIGHT = 0.3;

type Weights = Map<string, number>;

interface RunbookMatch {
  runbook: Runbook;
  score: number;
  /** How much of the runbook's name the query holds, from 0 to 1. Vague words count little. */
  nameShare: number;
  /** The query's words that are not vague, and its pairs of words, found in the runbook's name or lead. */
  sharedWords: number;
  sharedPairs: number;
}

interface Index {
  text: MiniSearch;
  /** For each runbook, the terms of its name, each weighted by its rarity among all the names. */
  names: Weights[];
}

const indexes = new WeakMap<Runbook[], Index>();

/** What the trouble is, which a runbook says first: nearer to an alert's words than the commands further down. */
function leadOf(markdown: string): string {
  const firstSection = markdown.split(/^#{1,6} .*$/m).find((section) => section.trim()) ?? "";
  return firstSection.trim().split("\n\n", 2).join("\n");
}

function weighByRarity(names: string[][]): Weights[] {
  const uses = new Map<string, number>();
  for (const term of names.flat()) uses.set(term, (uses.get(term) ?? 0) + 1);
  return names.map((terms) => new Map(terms.map((term) => [term, Math.log(1 + names.length / (uses.get(term) ?? 1))])));
}

function buildIndex(runbooks: Runbook[]): Index {
  const text = new MiniSearch({ fields: ["name", "lead", "content"], tokenize: (terms) => terms.split(" ") });
  const withPairs = (terms: string[]) => [...new Set([...terms, ...pairsOf(terms)])];
  const names = runbooks.map(({ slug, title }) => [...new Set([...termsOf(title), ...termsOf(slug)])]);
  for (const [id, runbook] of runbooks.entries()) {
    const prose = readablePart(runbook).replace(/https?:\/\/\S+/g, "");
    text.add({
      id,
      name: withPairs(names[id] ?? []).join(" "),
      lead: withPairs(termsOf(leadOf(prose))).join(" "),
      content: termsOf(prose).join(" "),
    });
  }
  return { text, names: weighByRarity(names) };
}

/** Each term once, however often the query repeats it. */
function queryTermsOf(query: string): Weights {
  const words = termsOf(query.slice(0, MAX_QUERY_LENGTH));
  const weighing = (terms: string[], weight: number) => terms.map((term) => [term, weight] as const);
  return new Map([
    ...weighing(words.flatMap(synonymsOf), SYNONYM_WEIGHT),
    ...weighing(pairsOf(words), PAIR_WEIGHT),
    ...weighing(words, 1),
  ]);
}

function shareOfName(name: Weights, query: Weights, vagueWeight: number): number {
  let [found, total] = [0, 0];
  for (const [term, rarity] of name) {
    const weight = rarity * (isVague(term) ? vagueWeight : 1);
    found += weight * (query.get(term) ?? 0);
    total += weight;
  }
  return total && found / total;
}

function matchOf(runbook: Runbook, name: Weights, query: Weights, result: SearchResult): RunbookMatch {
  // MiniSearch multiplies BM25 by the number of terms that matched, which favours long pages.
  const bm25 = result.score / result.queryTerms.length;
  const shared = result.queryTerms.filter((term) => result.match[term]?.some((field) => field !== "content"));
  return {
    runbook,
    // Between two runbooks on one subject, even a vague word tells which is meant.
    score: bm25 * (1 + shareOfName(name, query, 1)),
    nameShare: shareOfName(name, query, VAGUE_WEIGHT),
    sharedWords: shared.filter((term) => query.get(term) === 1 && !isVague(term)).length,
    sharedPairs: shared.filter(isPair).length,
  };
}

/** Every runbook that shares a word with `query`, best first. The index lives as long as the array. */
function matchRunbooks(runbooks: Runbook[], query: string): RunbookMatch[] {
  const index = indexes.get(runbooks) ?? buildIndex(runbooks);
  indexes.set(runbooks, index);
  const terms = queryTermsOf(query);
  return index.text
    .search([...terms.keys()].join(" "), { boost: { name: NAME_WEIGHT }, boostTerm: (term) => terms.get(term) ?? 1 })
    .flatMap((result) => {
      const [runbook, name] = [runbooks[result.id], index.names[result.id]];
      return runbook && name ? matchOf(runbook, name, terms, result) : [];
    })
    .sort((a, b) => b.score - a.score);
}

/** The best matches for `query`. A score compares only with others for the same query. */
export const searchRunbooks = (runbooks: Runbook[], query: string, limit: number) =>
  matchRunbooks(runbooks, query)
    .slice(0, limit)
    .map(({ runbook, score }) => ({ runbook, score: Number(score.toPrecision(3)) }));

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
  const asSlug = lettersOf(toSlug(name) ?? "");
  return (
    runbooks.find(({ slug }) => lettersOf(slug) === asSlug) ?? runbooks.find(({ title }) => lettersOf(title) === wanted)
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
