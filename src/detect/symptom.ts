import type { Incident } from "../domain/incident.js";
import { wordsOf } from "../domain/text.js";

/** What an alert complains of. Work that waits, or no longer gets done, is a `backlog`. */
export type Complaint = "failure" | "slowness" | "backlog" | "resource";

const WORDINGS: [Complaint, RegExp][] = [
  ["failure", /\b(?:errors?|5xx|5 xx|fail\w*|unavailable|down|crash\w*|unreachable)\b/],
  [
    "backlog",
    /\b(?:queue[sd]?|backlog|lag\w*|stale\w*|behind|pending|a?waiting|oldest|unprocessed|stuck|fresh\w*|overdue|piling|out of date|late)\b/,
  ],
  ["slowness", /\b(?:latenc\w+|slow\w*|duration|response times?|p ?(?:50|9\d+))\b/],
  ["failure", /\bavailability\b/],
  ["resource", /\b(?:memory|heap|disk|cpu)\b/],
];

/** By its title, or else its summary. Null if they speak of none, or of failures and something else. */
export function complaintOf({ title, summary }: Pick<Incident, "title" | "summary">): Complaint | null {
  for (const words of [title, summary].map((text) => wordsOf(text.slice(0, 500)))) {
    const [first, second] = WORDINGS.filter(([, wording]) => wording.test(words)).map(([complaint]) => complaint);
    if (first) return first === "failure" && second && second !== "failure" ? null : first;
  }
  return null;
}
