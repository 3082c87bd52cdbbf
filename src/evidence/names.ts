import type { Slug } from "../domain/ids.js";
import { wordsOf } from "./metrics/kinds.js";

const ROLE = /(services?|svc|server|api|app)$/;

/** A word without its role or its plural: "currencies" and "currencyservice" both come to "currenc". */
const stem = (word: string): string => word.replace(ROLE, "").replace(/(ies|y|(?<!s)s)$/, "");

const stemsOf = (text: string): string[] => wordsOf(text).split(" ").map(stem).filter(Boolean);

/**
 * How surely a text refers to a service: 1 for its very name, 0.75 for the words of its name however they are joined,
 * 0.5 for a word that only begins it, else 0. `prefix` is a first word that most names share, and texts leave out.
 */
export function mentionedIn(text: string, prefix = ""): (service: Slug) => number {
  const hosts = new Set(
    text
      .toLowerCase()
      .replaceAll("_", "-")
      .match(/[a-z0-9-]+/g),
  );
  const stems = stemsOf(text);
  const phrases = new Set(stems.flatMap((_, at) => [1, 2, 3].map((length) => stems.slice(at, at + length).join(""))));
  return (service) => {
    if (hosts.has(service)) return 1;
    const name = stemsOf(service.startsWith(`${prefix}-`) ? service.slice(prefix.length) : service).join("");
    if (phrases.has(name)) return 0.75;
    return stems.some((word) => word.length >= 4 && name.startsWith(word)) ? 0.5 : 0;
  };
}

/** The first word that more than half of the names share, such as a team's or a product's. */
export function commonPrefix(names: Slug[]): string {
  const counts = new Map<string, number>();
  for (const name of names) {
    const [first = "", second] = name.split("-");
    if (second) counts.set(first, (counts.get(first) ?? 0) + 1);
  }
  return [...counts].find(([, count]) => count > Math.max(2, names.length / 2))?.[0] ?? "";
}
