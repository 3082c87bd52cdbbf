import type { PatternStats, Severity } from "./digest.js";
import { VARIABLE } from "./mask.js";
import { severityOf } from "./severity.js";

/**
 * A variable that is a plain word, such as a customer's name, cannot be told from one line. It gives itself away when
 * many patterns differ in that word alone. Left apart, each name would look like a new error.
 */

const MIN_MEMBERS = 10;
const MIN_WORDS = 3;
const MAX_WORDS = 40;
/** A member with more of its family's entries than this is news in itself, such as the one upstream that is down. */
const MAX_SHARE = 0.25;

/** The pattern with each word that might be its variable left open in turn. `uses` counts words over all patterns. */
function outlinesOf({ pattern }: PatternStats, uses: Map<string, number>): string[] {
  const words = pattern.split(" ");
  if (words.length > MAX_WORDS || words.filter((word) => word !== VARIABLE).length < MIN_WORDS) return [];
  // Every member has its family's other words, so only the variable can be rare.
  const rare = words.filter((word) => (uses.get(word) ?? 0) < MIN_MEMBERS);
  if (rare.length > 1) return [];
  return words.flatMap((word, index) => (word === (rare[0] ?? word) ? [words.with(index, VARIABLE).join(" ")] : []));
}

const total = (members: PatternStats[]) => members.reduce((sum, { count }) => sum + count, 0);

function merged(pattern: string, eldest: PatternStats, members: PatternStats[]): PatternStats {
  const family: PatternStats = { ...eldest, pattern, count: total(members), seconds: new Map() };
  for (const { seconds, first, last, sample } of members) {
    for (const [second, count] of seconds) family.seconds.set(second, (family.seconds.get(second) ?? 0) + count);
    if (first !== null) family.first = Math.min(first, family.first ?? first);
    if (last !== null) family.last = Math.max(last, family.last ?? last);
    if ((sample.time ?? 0) > (family.sample.time ?? 0)) family.sample = sample;
  }
  return family;
}

function foldAlike(patterns: PatternStats[]): PatternStats[] {
  if (patterns.length < MIN_MEMBERS) return patterns;
  const uses = new Map<string, number>();
  for (const { pattern } of patterns) for (const word of pattern.split(" ")) uses.set(word, (uses.get(word) ?? 0) + 1);
  const byOutline = new Map<string, PatternStats[]>();
  for (const stats of patterns) {
    for (const outline of outlinesOf(stats, uses)) {
      const members = byOutline.get(outline);
      if (members) members.push(stats);
      else byOutline.set(outline, [stats]);
    }
  }
  const rows = new Set(patterns);
  for (const [outline, candidates] of byOutline) {
    if (candidates.length < MIN_MEMBERS) continue;
    const most = total(candidates) * MAX_SHARE;
    const members = candidates.filter((stats) => rows.has(stats) && stats.count <= most);
    const [eldest] = members;
    if (!eldest || members.length < MIN_MEMBERS) continue;
    for (const stats of members) rows.delete(stats);
    rows.add(merged(outline, eldest, members));
  }
  return [...rows];
}

/** Folds each family of errors, and of warnings, into one row. Every other row is the object that it was. */
export function foldFamilies(patterns: PatternStats[]): PatternStats[] {
  const rows: Record<Severity, PatternStats[]> = { error: [], warning: [], routine: [] };
  for (const stats of patterns) rows[severityOf(stats.level, stats.pattern)].push(stats);
  return [...foldAlike(rows.error), ...foldAlike(rows.warning), ...rows.routine];
}
