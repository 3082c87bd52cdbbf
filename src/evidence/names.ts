import type { Slug } from "../domain/ids.js";
import { wordsOf } from "./metrics/kinds.js";
import { groupBy } from "./statistics.js";

const ROLE = /(services?|svc|server|api|app)$/;

/** A word without its role or its plural: "currencies" and "currencyservice" both come to "currenc". */
const stem = (word: string): string => word.replace(ROLE, "").replace(/(ies|y|(?<!s)s)$/, "");

const stemsOf = (text: string): string[] => wordsOf(text).split(" ").map(stem).filter(Boolean);

/** The first word that more than half of the names share, such as a team's or a product's. Texts leave it out. */
function commonPrefix(names: Slug[]): string {
  const families = groupBy(names, (name) => name.slice(0, name.indexOf("-") + 1));
  return [...families].find(([, members]) => members.length > Math.max(2, names.length / 2))?.[0] ?? "";
}

/**
 * The services that a text refers to, and how surely: 1 for the very name, 0.75 for its words however they are joined,
 * 0.5 for a word that only begins it. "order-history" is no mention of "order".
 */
export function mentionsIn(text: string, names: Slug[]): Map<Slug, number> {
  // A step of a path, such as /api, is not a host.
  const hosts = new Set(
    text
      .toLowerCase()
      .replaceAll("_", "-")
      .match(/(?<![a-z0-9-]|(?<!\/)\/)[a-z0-9-]+/g),
  );
  const stems = stemsOf(text);
  const phrases = new Set(stems.flatMap((_, at) => [1, 2, 3].map((length) => stems.slice(at, at + length).join(""))));
  const prefix = commonPrefix(names);
  const mentions = names.flatMap((service) => {
    const name = stemsOf(service.startsWith(prefix) ? service.slice(prefix.length) : service).join("");
    if (hosts.has(service)) return { service, name, sure: 1 };
    if (phrases.has(name)) return { service, name, sure: 0.75 };
    return stems.some((word) => word.length >= 4 && name.startsWith(word)) ? { service, name, sure: 0.5 } : [];
  });
  const standsAlone = ({ name, sure }: (typeof mentions)[number]) =>
    sure === 1 || !mentions.some((other) => other.sure >= 0.75 && other.name !== name && other.name.includes(name));
  return new Map(mentions.filter(standsAlone).map(({ service, sure }) => [service, sure]));
}
