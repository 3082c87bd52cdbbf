import type { Slug } from "../../domain/ids.js";
import type { Clue } from "../signals/clue.js";
import { groupBy, sum } from "../statistics.js";

/** Clues of one signal mostly repeat each other, as a p90 does a p99: each counts a quarter of the one before it. */
export const repeated = (rank: number): number => 0.25 ** rank;

/** Each suspect's evidence, added up across signals. */
export function scoresOf(clues: Clue[]): Map<Slug, number> {
  const scoreOf = (own: Clue[]) =>
    sum(
      [...groupBy(own, ({ signal }) => signal).values()].flatMap((alike) =>
        alike.toSorted((a, b) => b.weight - a.weight).map(({ weight }, rank) => weight * repeated(rank)),
      ),
    );
  return new Map([...groupBy(clues, ({ suspect }) => suspect)].map(([suspect, own]) => [suspect, scoreOf(own)]));
}
