import type { Clue } from "../signals/clue.js";
import { groupBy, sum } from "../statistics.js";

/** Clues of one signal mostly repeat each other, as a p90 does a p99: each counts a quarter of the one before it. */
export const repeated = (rank: number): number => 0.25 ** rank;

/** One suspect's evidence, added up across signals. */
export const scoreOf = (clues: Clue[]): number =>
  sum(
    [...groupBy(clues, ({ signal }) => signal).values()].flatMap((alike) =>
      alike.sort((a, b) => b.weight - a.weight).map(({ weight }, rank) => weight * repeated(rank)),
    ),
  );
