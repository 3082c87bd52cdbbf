import { Refusal } from "../domain/errors.js";
import { type IncidentId, normalizeIncidentId, type Slug, toSlug } from "../domain/ids.js";
import type { Incident, IncidentStatus, Severity } from "../domain/incident.js";
import { quoted } from "../domain/text.js";
import { DAY, HOUR, MINUTE, parseIsoTime } from "../domain/time.js";
import { summarize } from "../report/summary.js";
import type { AppContext } from "../runs/revise.js";
import type { Page, PageQuery } from "../runs/runs.js";
import { currentIncidents } from "../sources/stored.js";
import { INCIDENT_POSITION, positionOf } from "../store/records/incidents.js";
import { listMembers } from "../store/records/outages.js";
import { fromCursor, timeKey, toCursor } from "../store/records/rows.js";
import { causeOf, describer, incidentsWith, type Triaged, UNRESOLVED } from "./overview.js";

/** The list of incidents, and every way to narrow it. It reads the records themselves, so it finds them as they now stand. */

/** Each is a date, an ISO 8601 time, or a time ago such as `12h`. */
export interface Span {
  from?: string;
  to?: string;
}

const UNITS: Record<string, number> = { m: MINUTE, h: HOUR, d: DAY };

function timeOf(field: keyof Span, given: string): number {
  const text = given.trim();
  const [, count, unit = ""] = /^(\d{1,4})([mhd])$/.exec(text) ?? [];
  if (count) return Date.now() - Number(count) * (UNITS[unit] ?? 0);
  const isDate = /^\d{4}-\d\d-\d\d$/.test(text);
  const time = parseIsoTime(isDate ? `${text}T00:00:00Z` : text);
  if (time !== null) return isDate && field === "to" ? time + DAY - 1 : time;
  const expected = "a date like 2026-07-05, a time like 2026-07-05T09:02Z, or a time ago like 12h or 7d";
  throw new Refusal("invalid", `${field}: must be ${expected}; got ${quoted(given)}.`);
}

/** In epoch milliseconds, both ends included. A date stands for its whole day in UTC. */
export function parseSpan(span: Span): { from?: number; to?: number } {
  const [from, to] = (["from", "to"] as const).map((end) => (span[end] ? timeOf(end, span[end]) : undefined));
  if (from !== undefined && to !== undefined && from > to) throw new Refusal("invalid", "from: must not be after to.");
  return { from, to };
}

/** A position in the list just ahead of all that opened by then. */
export const positionAt = (epochMs: number): string => `${timeKey(epochMs)}~`;

export interface Search extends Span {
  status?: IncidentStatus | "unresolved";
  service?: Slug;
  severity?: Severity;
  /** An incident's id, or words that must all occur. */
  q?: string;
  /** As its owner spells it. */
  cause?: string;
  outage?: string;
}

/** So that case, accents and full-width forms make no difference. */
const folded = (text: string) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();

const missingFrom = (words: string[], texts: (string | null | undefined)[]) => {
  const text = folded(texts.join("\n"));
  return words.filter((word) => !text.includes(word));
};

/** What is known of an incident beyond its record. */
function textsOf(triaged: Triaged) {
  const { origin, note, owner, reported, confirmed } = triaged;
  const cause = causeOf(triaged);
  // A report that a person has put right must not be found by what it got wrong.
  const answer = reported && (!confirmed || cause?.trouble) ? summarize(reported).answer : null;
  const place = [origin?.workload, origin?.alert_name, origin?.namespace, origin?.cluster];
  return [...place, note, owner, cause?.slug, cause?.culprit, cause?.trouble, answer?.cause.hypothesis];
}

/** What one page may cost. To read an incident's runs costs several times what its record does. */
const MAX_SEARCHED = 10_000;
const COST_OF_RUNS = 4;

export async function searchIncidents(context: AppContext, search: Search & PageQuery): Promise<Page<Incident>> {
  const { status, service, severity, q = "", cause, outage, cursor, limit } = search;
  const { from, to } = parseSpan(search);
  const id = normalizeIncidentId(q);
  const words = id ? [] : folded(q).split(/\s+/).filter(Boolean);
  const members = outage ? await membersOf(context, outage) : null;
  const described = describer(context);
  let cost = 0;

  async function matches(incident: Incident): Promise<boolean> {
    if ((severity && incident.severity !== severity) || (members && !members.has(incident.id))) return false;
    const missing = missingFrom(words, [incident.id, incident.title, incident.summary, incident.service]);
    if (missing.length === 0 && !cause) return true;
    cost += COST_OF_RUNS;
    const triaged = await described(incident);
    if (cause && causeOf(triaged)?.slug !== toSlug(cause)) return false;
    return missing.length === 0 || missingFrom(missing, textsOf(triaged)).length === 0;
  }

  const statuses = status === "unresolved" ? UNRESOLVED : [status];
  const start = [fromCursor(cursor, INCIDENT_POSITION), to === undefined ? undefined : positionAt(to)].sort()[0];
  const isPlain = !severity && !cause && words.length === 0;
  const named = id ? [id] : members && [...members];
  const candidates = named
    ? newestOf(context, named, { statuses, service, after: start })
    : incidentsWith(context, statuses, { service, after: start, limit: isPlain ? limit + 1 : undefined });

  const items: Incident[] = [];
  let position = "";
  for await (const incident of candidates) {
    if (from !== undefined && Date.parse(incident.opened_at) < from) break;
    const isMatch = await matches(incident);
    if ((isMatch && items.length === limit) || ++cost > MAX_SEARCHED) return { items, next: toCursor(position) };
    if (isMatch) items.push(incident);
    position = positionOf(incident);
  }
  return { items, next: null };
}

const membersOf = async ({ store }: AppContext, outage: string) =>
  new Set((await listMembers(store, outage)).map(({ incident_id }) => incident_id));

/** As `incidentsWith`, for those that are known by their ids, however long ago they opened. */
async function* newestOf(
  context: AppContext,
  ids: IncidentId[],
  { statuses, service, after }: { statuses: (IncidentStatus | undefined)[]; service?: Slug; after?: string },
): AsyncGenerator<Incident> {
  yield* [...(await currentIncidents(context, ids)).values()]
    .map(({ incident }) => incident)
    .filter(
      (one) => statuses.some((status) => !status || one.status === status) && (!service || one.service === service),
    )
    .filter((one) => !after || positionOf(one) < after)
    .sort((a, b) => (positionOf(a) < positionOf(b) ? 1 : -1));
}
