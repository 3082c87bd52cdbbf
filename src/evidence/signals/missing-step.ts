import { quoteOf } from "../activity/quote.js";
import type { TracedEntry } from "../activity/traces.js";
import type { PatternStats } from "../logs/digest.js";
import { severityOf } from "../logs/severity.js";
import type { Scene, SeenLog } from "../scene.js";
import { groupBy, highest, ramp } from "../statistics.js";
import { clock } from "../wording.js";
import type { Clue } from "./clue.js";
import { logClue } from "./log-clue.js";

/** A request that wrote a line, and the lines that it wrote straight after it. */
interface Visit {
  time: number;
  next: Set<PatternStats>;
}

function visitsByRow(traced: TracedEntry[]): Map<PatternStats, Visit[]> {
  const all = [...groupBy(traced, ({ trace }) => trace).values()].flatMap((entries) => {
    const visits = new Map<PatternStats, Visit & { row: PatternStats }>();
    for (const [index, { row, time }] of entries.entries()) {
      const visit = visits.get(row) ?? { row, time, next: new Set() };
      const following = entries[index + 1];
      if (following) visit.next.add(following.row);
      visits.set(row, visit);
    }
    return [...visits.values()];
  });
  return groupBy(all, ({ row }) => row);
}

/** The lines that followed `row` in nearly every request, up to a moment, and in none since. */
function lostAfter(row: PatternStats, visits: Visit[]) {
  const followers = new Map<PatternStats, { count: number; last: number }>();
  for (const [index, { next }] of visits.entries()) {
    for (const follower of next)
      followers.set(follower, { count: (followers.get(follower)?.count ?? 0) + 1, last: index });
  }
  return [...followers]
    .filter(([{ level, pattern }]) => severityOf(level, pattern) === "routine")
    .map(([follower, { count, last }]) => {
      const since = visits.length - last - 1;
      const certainty = ramp(count / (last + 1), 0.6, 0.9) * ramp(Math.min(count, since), 1, 5);
      return { row, follower, count, before: last + 1, since, onset: visits[last + 1]?.time ?? 0, certainty };
    });
}

function cluesOf(log: SeenLog): Clue[] {
  const losses = [...visitsByRow(log.traced)].flatMap(([row, visits]) => lostAfter(row, visits));
  const loss = highest(losses, ({ certainty }) => certainty);
  if (!loss || loss.certainty === 0) return [];
  const { row, follower, count, before, since, onset, certainty } = loss;
  const [step, missing] = [quoteOf(row.sample, 80), quoteOf(follower.sample, 80)];
  return [
    logClue(log, follower, {
      signal: "missing-step",
      weight: certainty,
      contagious: true,
      time: onset,
      text: `${log.service}: "${missing}" followed "${step}" in ${count} of ${before} requests, but in none of ${since} since ${clock(onset)}`,
      summary: `its requests stopped getting as far as "${missing}"`,
    }),
  ];
}

/** Within a request, a line that always followed another has gone missing: the code takes another path now. */
export const missingStep = ({ logs }: Scene): Clue[] =>
  [...logs.values()].filter(({ whole }) => whole).flatMap(cluesOf);
