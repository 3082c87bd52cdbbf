import MiniSearch from "minisearch";
import type { Runbook } from "../../domain/runbook.js";
import { sectionsOf } from "./sections.js";
import { termsOf } from "./terms.js";

const MAX_QUERY_LENGTH = 4000;
const indexes = new WeakMap<Runbook[], MiniSearch>();

function indexOf(runbooks: Runbook[]): MiniSearch {
  const kept = indexes.get(runbooks);
  if (kept) return kept;
  const index = new MiniSearch({ fields: ["title", "description", "content"], tokenize: termsOf });
  index.addAll(
    runbooks.map((runbook, id) => ({
      id,
      title: `${runbook.slug} ${runbook.title}`,
      description: sectionsOf(runbook)
        .filter(({ purpose }) => purpose === "describe")
        .map(({ markdown }) => markdown)
        .join("\n"),
      content: runbook.content,
    })),
  );
  indexes.set(runbooks, index);
  return index;
}

/** The runbooks that share words with `query`, best first. */
export function searchRunbooks(
  runbooks: Runbook[],
  query: string,
  limit: number,
): { runbook: Runbook; score: number }[] {
  return indexOf(runbooks)
    .search(query.slice(0, MAX_QUERY_LENGTH), { boost: { title: 3 } })
    .slice(0, limit)
    .flatMap(({ id, score }) => {
      const runbook = runbooks[id];
      return runbook ? [{ runbook, score }] : [];
    });
}
