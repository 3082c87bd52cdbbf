import { Refusal } from "../domain/errors.js";
import { ownerOf } from "../domain/fault.js";
import { type Conclusion, FALSE_ALARM } from "../domain/handling.js";
import { type IncidentId, type Slug, toSlug } from "../domain/ids.js";
import type { Incident } from "../domain/incident.js";
import { clip, minute, quoted } from "../domain/text.js";
import { toTimestamp } from "../domain/time.js";
import type { AppContext } from "../runs/revise.js";
import { excerpt } from "../safety/redact.js";
import { requireIncident } from "../sources/stored.js";
import { endOfIncident, resolutionBatch } from "../store/records/incidents.js";
import type { OutageRecord } from "../store/records/outages.js";
import { firstSuspectOf, type Review } from "../store/records/reviews.js";
import { loadLatestRuns } from "../store/records/runs.js";
import { isAhead, storableSummary } from "./alerts.js";
import { doubtCause, unknownCauseText } from "./causes.js";
import { actorOf, type Changer, changeIncident, changeOutage, requireOutage, reviseOutage } from "./change.js";

/** Saying what an incident or an outage was, with or without ending it. */

export const MAX_CAUSE_LENGTH = 256;
export const MAX_NOTE_LENGTH = 2000;

/** A field that is left out keeps what was said before. One that is null or blank takes that back. */
export interface Correcting {
  /** What was really at fault, as its owner spells it, or "false alarm". */
  cause?: string | null;
  /** What it was, and what mended it. */
  note?: string | null;
  by: string;
  /** The cause is meant as it is spelt, although a known one is much like it. */
  new_cause?: boolean;
  /** Replaces what somebody else has said. */
  overwrite?: boolean;
  /** The `at` of the conclusion that the person was shown, or null if there was none. That one is theirs to replace, and no other. */
  seen?: string | null;
}

export interface Resolving extends Correcting {
  /** When it ended; now, if left out. */
  resolved_at?: string;
}

function limited(field: string, text: string | null, max: number): string {
  if (text === null || text.length <= max) return text?.trim() ?? "";
  throw new Refusal("invalid", `${field}: must be at most ${max} characters; got ${text.length}`);
}

function storableCause(given: string | null): Slug | null {
  const name = limited("cause", given, MAX_CAUSE_LENGTH);
  const slug = toSlug(excerpt(name, MAX_CAUSE_LENGTH));
  if (slug || !name) return slug;
  throw new Refusal("invalid", `cause: must be a service's name, with a letter or a digit; got ${quoted(name)}`);
}

type Said = Omit<Resolving, "cause"> & { cause?: Slug | null; ends: boolean };

/** `about` is the incident, or one of the outage's, and `since` is when that began. */
async function checked(context: AppContext, about: IncidentId, since: string, given: Resolving, ends: boolean) {
  const { cause, note, resolved_at: end } = given;
  const said: Said = {
    ...given,
    ends,
    by: actorOf(given.by),
    cause: cause === undefined ? undefined : storableCause(cause),
    note: note === undefined ? undefined : storableSummary(limited("note", note, MAX_NOTE_LENGTH)) || null,
  };
  if (end && isAhead(end)) throw new Refusal("invalid", `resolved_at: ${minute(end)} is in the future`);
  if (end && Date.parse(end) < Date.parse(since)) {
    throw new Refusal("invalid", `resolved_at: ${minute(end)} is before it began, at ${minute(since)}`);
  }
  const meant = said.cause && !given.new_cause ? await doubtCause(context, about, said.cause) : null;
  if (!meant?.length) return said;
  const advice = "To keep it as it is, give new_cause, or --new-cause.";
  throw new Refusal("invalid", `cause: ${unknownCauseText(said.cause ?? "", meant)} ${advice}`);
}

const noteAuthor = ({ by, note_by }: Conclusion) => note_by ?? by;

/** The words of somebody else's that `said` would replace unseen, if any. */
function clashOf(before: Conclusion | null, { cause, note, by, overwrite, seen }: Said): string | null {
  if (!before || overwrite || seen === before.at) return null;
  const loses = (now: string | null | undefined, was: string | null, author: string) =>
    was !== null && now !== undefined && now !== was && (seen !== undefined || author !== by);
  if (loses(cause, before.cause, before.by)) return `${before.by} has already given the cause as ${before.cause}`;
  if (!loses(note, before.note, noteAuthor(before))) return null;
  return `${noteAuthor(before)} has already written the note ${JSON.stringify(clip(before.note ?? "", 200))}`;
}

const conflict = (clash: string, { seen }: Said) =>
  new Refusal("conflict", `${clash}.${seen === undefined ? " To replace that, give overwrite, or --overwrite." : ""}`);

/** The same object if nothing is new. Each part stays in the name of whoever said it. */
function concluded(before: Conclusion | null, said: Said): Conclusion | null {
  const { cause = before?.cause ?? null, note = before?.note ?? null } = said;
  if (!cause && !note) return null;
  if (cause === before?.cause && note === before.note) return before;
  const noteBy = note && note === before?.note ? noteAuthor(before) : said.by;
  const by = !cause ? noteBy : cause === before?.cause ? before.by : said.by;
  return { cause, note, by, ...(note && noteBy !== by && { note_by: noteBy }), at: toTimestamp(Date.now()) };
}

/** The end that `said` gives the incident, if that is a new one. */
function newEnd(incident: Incident, { ends, resolved_at: given }: Said): string | null {
  const { status, resolved_at } = incident;
  if (!ends || (status === "resolved" && !given)) return null;
  const end = endOfIncident(incident, given ? Date.parse(given) : undefined);
  return status === "resolved" && Date.parse(end) === Date.parse(resolved_at ?? "") ? null : end;
}

function endClashOf(incident: Incident, { resolved_by }: Review, said: Said): string | null {
  if (said.overwrite || !resolved_by || resolved_by === said.by || !newEnd(incident, said)) return null;
  return `${resolved_by} has already resolved it, as of ${minute(incident.resolved_at ?? "")}`;
}

const RUNS_READ = 20;

async function concluding({ store }: AppContext, incident: Incident, before: Review, said: Said) {
  const [conclusion, end] = [concluded(before.conclusion, said), newEnd(incident, said)];
  if (conclusion === before.conclusion && !end) return null;
  // An incident that was triaged before reviews were kept has its first suspect only in its runs.
  const runs = before.first_suspect ? [] : await loadLatestRuns(store, incident.id, RUNS_READ);
  const first = runs.findLast(({ record }) => record.run.suspects.length > 0)?.record.run;
  const first_suspect = first ? firstSuspectOf(first) : before.first_suspect;
  const isEnding = end !== null && incident.status !== "resolved";
  const words = [
    conclusion?.cause ? `Cause: ${conclusion.cause}.` : "No cause was given.",
    end && said.resolved_at && `It ended at ${minute(end)}.`,
    conclusion?.note,
  ];
  return {
    review: { ...before, first_suspect, conclusion, resolved_by: end ? said.by : before.resolved_by },
    also: end ? await resolutionBatch(store, incident, end) : {},
    event: isEnding ? "resolved" : "amended",
    detail: words.filter(Boolean).join(" "),
    // Its end is told once its report has been.
    heading: isEnding ? null : "has been put right",
  } as const;
}

async function concludeIncident(context: AppContext, id: IncidentId, given: Resolving, ends: boolean) {
  const { opened_at } = await requireIncident(context.sources, id);
  const said = await checked(context, id, opened_at, given, ends);
  return changeIncident(context, id, said.by, (incident, review) => {
    const clash = clashOf(review.conclusion, said) ?? endClashOf(incident, review, said);
    if (clash) throw conflict(clash, said);
    return concluding(context, incident, review, said);
  });
}

export const resolveIncident = (context: AppContext, id: IncidentId, given: Resolving) =>
  concludeIncident(context, id, given, true);

export const correctIncident = (context: AppContext, id: IncidentId, given: Correcting) =>
  concludeIncident(context, id, given, false);

/** It goes by a person's cause from now on. Later runs still find it by the fault that its own runs found. */
function withConclusion(record: OutageRecord, conclusion: Conclusion | null): OutageRecord {
  const { outage, faults, handling } = record;
  const found = faults[0] ? ownerOf(faults[0]) : outage.cause;
  const cause =
    !conclusion?.cause || [FALSE_ALARM, toSlug(found)].includes(conclusion.cause) ? found : conclusion.cause;
  return { ...record, outage: { ...outage, cause }, handling: { ...handling, conclusion } };
}

async function concludeOutage(context: AppContext, id: string, given: Resolving, ends: boolean): Promise<void> {
  const { outage, held_by, handling } = (await requireOutage(context, id)).record;
  const said = await checked(context, held_by, outage.started_at, given, ends);
  await reviseOutage(context, id, (record) => {
    const clash = clashOf(record.handling.conclusion, said);
    if (clash) throw conflict(clash, said);
    return withConclusion(record, concluded(record.handling.conclusion, said));
  });

  const changer: Changer = (incident, review) => {
    // What was said of one incident alone is kept, and so is the end that its alerts or somebody else gave it.
    const { conclusion: own } = review;
    const isOwn = (part: "cause" | "note") =>
      !said.overwrite && own?.[part] && own[part] !== handling.conclusion?.[part];
    // One's own note on an incident that is still open cannot have said what mended it.
    const isOutdated = own && incident.status !== "resolved" && noteAuthor(own) === said.by;
    const hasOwnEnd = incident.status === "resolved" && (!review.resolved_by || endClashOf(incident, review, said));
    return concluding(context, incident, review, {
      ...said,
      cause: isOwn("cause") ? undefined : said.cause,
      note: isOwn("note") && !isOutdated ? undefined : said.note,
      ends: ends && !hasOwnEnd,
    });
  };
  await changeOutage(context, id, said.by, changer);
  // Its end is read from its incidents again.
  if (said.resolved_at) {
    await reviseOutage(context, id, (record) => ({ ...record, outage: { ...record.outage, ended_at: null } }));
  }
}

export const resolveOutage = (context: AppContext, id: string, given: Resolving) =>
  concludeOutage(context, id, given, true);

export const correctOutage = (context: AppContext, id: string, given: Correcting) =>
  concludeOutage(context, id, given, false);
