import { type Passage, Passages, passageIn, type Written } from "../detect/logs/passages.js";
import type { SourceState } from "../domain/assessment.js";
import { redact } from "../safety/redact.js";
import type { LogSource, ReadRequest } from "../sources/ports.js";
import { type Line, newestLast } from "./log-reading.js";

/** Finding the newest entries of a log that match. */

export interface Search {
  /** In lower case. Every line holds the empty one. */
  query: string;
  limit: number;
  /** A further test, of an entry's time, level or replica. */
  accepts?: (entry: Written) => boolean;
}

export type Match = Pick<Line, "source" | "time" | "raw"> & { passage: Passage };

export interface Matches {
  states: SourceState[];
  /** Newest first. */
  lines: Match[];
}

const holds = (text: string, query: string) => !query || text.toLowerCase().includes(query);

/** Newest first. The test after redaction keeps a query from spelling out a secret letter by letter. */
function newestMatches<Found extends Line | Match>(lines: Found[], { query, limit }: Search): Found[] {
  const matches: Found[] = [];
  for (const line of lines.toSorted(newestLast).reverse()) {
    if (matches.length === limit) break;
    if (!query || (holds(line.raw, query) && holds(redact(line.raw), query))) matches.push(line);
  }
  return matches;
}

/** Searches the lines that a read has kept. */
export const searchLines = (lines: Line[], search: Search): Match[] =>
  newestMatches(search.accepts ? lines.filter(search.accepts) : lines, search).map((line) => ({
    ...line,
    passage: passageIn(lines, line),
  }));

/** Reads the logs for the newest lines that match. */
export async function searchLogs(sources: LogSource[], request: ReadRequest, search: Search): Promise<Matches> {
  const { query, limit, accepts = () => true } = search;
  let kept: Match[] = [];
  const states = await Promise.all(
    sources.map((logs) => {
      const source = `${logs.kind}/${request.service.name}`;
      const passages = new Passages((entry) => entry);
      return logs.read(request, (entry) => {
        const { time, raw } = entry;
        if (!accepts(entry) || !holds(raw, query)) return passages.pass(entry);
        kept.push({ source, time, raw, passage: passages.open(entry) });
        if (kept.length >= 1000 + 5 * limit) kept = newestMatches(kept, search).reverse();
      });
    }),
  );
  return { states: states.filter((state) => state !== null), lines: newestMatches(kept, search) };
}
