import MiniSearch from "minisearch";
import type { Runbook } from "../../domain/runbook.js";
import { sectionsOf } from "./sections.js";
import { pairsOf, synonymsOf, termsOf } from "./terms.js";

const MAX_QUERY_LENGTH = 4000;
const MAX_INDEXED_LENGTH = 20_000;
const NAME_WEIGHT = 2;
const SYNONYM_WEIGHT = 0.6;
const PAIR_WEIGHT = 0.5;

export interface RunbookMatch {
  runbook: Runbook;
  score: number;
  /** How much of the runbook's name the query holds, from 0 to 1, rare words counting most. */
  nameShare: number;
  /** How many of the query's words, and pairs of them, are in its name or its account of the trouble. */
  sharedWords: number;
  sharedPairs: number;
}

interface Index {
  text: MiniSearch;
  /** For each runbook, the terms of its name with their shares of it. */
  names: Map<string, number>[];
}

const indexes = new WeakMap<Runbook[], Index>();

/** What the trouble is, which a runbook says first: nearer to an alert's words than the commands further down. */
function leadOf(runbook: Runbook): string {
  const lead = sectionsOf(runbook).find(({ tokens }) => tokens.length > 0);
  const paragraphs = lead?.tokens.filter(({ type }) => type === "inline") ?? [];
  return paragraphs
    .slice(0, 2)
    .map(({ content }) => content)
    .join("\n");
}

function nameShares(names: string[][]): Map<string, number>[] {
  const uses = new Map<string, number>();
  for (const term of names.flat()) uses.set(term, (uses.get(term) ?? 0) + 1);
  const rarity = (term: string) => Math.log(1 + names.length / (uses.get(term) ?? 1));
  return names.map((terms) => {
    const total = terms.reduce((sum, term) => sum + rarity(term), 0);
    return new Map(terms.map((term) => [term, rarity(term) / total]));
  });
}

function buildIndex(runbooks: Runbook[]): Index {
  const text = new MiniSearch({ fields: ["name", "lead", "content"], tokenize: (terms) => terms.split(" ") });
  const withPairs = (terms: string[]) => [...new Set([...terms, ...pairsOf(terms)])];
  const prose = (markdown: string) => termsOf(markdown.slice(0, MAX_INDEXED_LENGTH).replace(/https?:\/\/\S+/g, ""));
  const names = runbooks.map(({ slug, title }) => [...new Set([...termsOf(title), ...termsOf(slug)])]);
  for (const [id, runbook] of runbooks.entries()) {
    text.add({
      id,
      name: withPairs(names[id] ?? []).join(" "),
      lead: withPairs(prose(leadOf(runbook))).join(" "),
      content: prose(runbook.content).join(" "),
    });
  }
  return { text, names: nameShares(names) };
}

/** Every runbook that shares a word with `query`, best first. */
export function matchRunbooks(runbooks: Runbook[], query: string): RunbookMatch[] {
  const index = indexes.get(runbooks) ?? buildIndex(runbooks);
  indexes.set(runbooks, index);

  const words = termsOf(query.slice(0, MAX_QUERY_LENGTH));
  const weights = new Map([
    ...words.flatMap(synonymsOf).map((term) => [term, SYNONYM_WEIGHT] as const),
    ...pairsOf(words).map((term) => [term, PAIR_WEIGHT] as const),
    ...words.map((term) => [term, 1] as const),
  ]);
  const results = index.text.search([...weights.keys()].join(" "), {
    boost: { name: NAME_WEIGHT },
    boostTerm: (term) => weights.get(term) ?? 1,
  });
  const matches = results.flatMap(({ id, score, queryTerms, match }) => {
    const runbook = runbooks[id];
    const nameShare = queryTerms.reduce(
      (sum, term) => sum + (index.names[id]?.get(term) ?? 0) * (weights.get(term) ?? 0),
      0,
    );
    const shared = queryTerms.filter((term) => match[term]?.some((field) => field !== "content"));
    const sharedPairs = shared.filter((term) => term.includes("_")).length;
    // MiniSearch multiplies BM25 by the number of terms that matched, which favours long pages.
    const bm25 = score / queryTerms.length;
    const sharedWords = shared.filter((term) => weights.get(term) === 1).length;
    return runbook ? [{ runbook, score: bm25 * (1 + nameShare), nameShare, sharedWords, sharedPairs }] : [];
  });
  return matches.sort((a, b) => b.score - a.score);
}

/** The runbooks that share words with `query`, best first. A score compares only with others for the same query. */
export const searchRunbooks = (
  runbooks: Runbook[],
  query: string,
  limit: number,
): { runbook: Runbook; score: number }[] =>
  matchRunbooks(runbooks, query)
    .slice(0, limit)
    .map(({ runbook, score }) => ({ runbook, score: Number(score.toPrecision(3)) }));
