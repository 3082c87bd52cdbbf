import MiniSearch, { type SearchResult } from "minisearch";
import type { Runbook } from "../../domain/runbook.js";
import { readablePart } from "./sections.js";
import { isPair, isVague, pairsOf, synonymsOf, termsOf } from "./terms.js";

const MAX_QUERY_LENGTH = 4000;
const NAME_WEIGHT = 2;
const SYNONYM_WEIGHT = 0.6;
const PAIR_WEIGHT = 0.5;
const VAGUE_WEIGHT = 0.3;

type Weights = Map<string, number>;

export interface RunbookMatch {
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
export function matchRunbooks(runbooks: Runbook[], query: string): RunbookMatch[] {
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
export function searchRunbooks(
  runbooks: Runbook[],
  query: string,
  limit: number,
): { runbook: Runbook; score: number }[] {
  return matchRunbooks(runbooks, query)
    .slice(0, limit)
    .map(({ runbook, score }) => ({ runbook, score: Number(score.toPrecision(3)) }));
}
