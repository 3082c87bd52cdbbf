import { z } from "zod";
import { type Assessment, Confidence } from "../../domain/assessment.js";
import { type Fault, isBeyondServices, ownerOf } from "../../domain/fault.js";
import { Handling, UNHANDLED } from "../../domain/handling.js";
import { IncidentId, Slug, toSlug } from "../../domain/ids.js";
import type { Incident } from "../../domain/incident.js";
import { Timestamp } from "../../domain/time.js";
import { recordCodec } from "../codec.js";
import { REVIEW_MIGRATIONS } from "../migrations.js";
import type { Batch, Row, Store } from "../port.js";
import { positionOf } from "./incidents.js";
import { digestKey, lastPart, type OnUnreadable, type Put, readable, recordBatch, type Stored } from "./rows.js";

/** What is kept of an incident's triage and handling for as long as the incident is, when its runs are long gone. */
const Review = z.strictObject({
  id: IncidentId,
  opened_at: Timestamp,
  /** Whom its first triage ranked first, which is what the person on call was told, and the node or host that it blamed. */
  first_suspect: z.strictObject({ service: Slug, confidence: Confidence, culprit: Slug.optional() }).nullable(),
  /** The `fingerprintsOf` its fault. */
  fingerprints: z.array(z.string()),
  ...Handling.shape,
  /** Null while it is open, and if its alerts ended it. */
  resolved_by: z.string().nullable(),
  /** The latest outage that it joined. */
  outage_id: z.string().nullable(),
  /** A person has taken it out of its outage, so it joins none. */
  detached: z.boolean(),
});
export type Review = z.infer<typeof Review>;

export function firstSuspectOf({
  suspects: [first],
  confidence,
  fault,
}: Pick<Assessment, "suspects" | "confidence" | "fault">): Review["first_suspect"] {
  const culprit = fault?.service === null && toSlug(fault.name);
  return first ? { service: first.service, confidence, ...(culprit && { culprit }) } : null;
}

const codec = recordCodec("review", Review, REVIEW_MIGRATIONS);

/** With the time that it opened, since another data folder may use the same id for another incident. */
const keyOf = (position: string) => `review/${position}`;

/** Those that a person has explained are listed apart, so that an alert that flaps cannot push them out of sight. */
const byFault = (fingerprint: string, isExplained: boolean) =>
  `review-by-fault/${fingerprint}/${isExplained ? "explained" : "bare"}/`;
const CONFIRMED = "review-confirmed/";

/**
 * What a fault is found by when it comes back, the most telling first: its signs, or its kind where every caller has other
 * signs of it. They are stored, so their form never changes.
 */
export function fingerprintsOf(fault: Fault): string[] {
  const bySign = fault.signs.map(({ sign }) => digestKey(ownerOf(fault), sign));
  return isBeyondServices(fault) || bySign.length === 0
    ? [digestKey(ownerOf(fault), null, fault.kind), ...bySign]
    : bySign;
}

function indexRows(review: Review): Put[] {
  const { first_suspect, fingerprints, conclusion } = review;
  const prefixes = fingerprints.map((fingerprint) => byFault(fingerprint, conclusion !== null));
  if (first_suspect && conclusion?.cause) prefixes.push(CONFIRMED);
  const position = positionOf(review);
  return prefixes.map((prefix) => ({ key: prefix + position, value: position }));
}

export const reviewBatch = (before: Stored<Review>, after: Review): Batch =>
  recordBatch({ key: keyOf(positionOf(after)), value: codec.encode(after) }, before, after, indexRows);

function reviewIn(row: Row | null | undefined, { id, opened_at }: Incident): Stored<Review> {
  if (row) return { record: codec.decode(row), version: row.version };
  const blank = { first_suspect: null, fingerprints: [], resolved_by: null, outage_id: null, detached: false };
  return { record: { id, opened_at, ...blank, ...UNHANDLED }, version: 0 };
}

/** An incident that has none yet gets a blank one, at version 0. */
export const loadReview = async (store: Store, incident: Incident): Promise<Stored<Review>> =>
  reviewIn(await store.get(keyOf(positionOf(incident))), incident);

export async function loadReviews(store: Store, incidents: Incident[]): Promise<Stored<Review>[]> {
  const rows = incidents.length > 0 ? await store.getMany(incidents.map((each) => keyOf(positionOf(each)))) : [];
  return incidents.map((incident, index) => reviewIn(rows[index], incident));
}

/** With `before`, only those of incidents that come before it in every list. */
async function newest(
  store: Store,
  { prefix, limit, before }: { prefix: string; limit: number; before?: Incident },
  onUnreadable: OnUnreadable,
): Promise<Review[]> {
  const index = await store.list({ prefix, after: before && prefix + positionOf(before), descending: true, limit });
  if (index.length === 0) return [];
  return readable(await store.getMany(index.map(({ value }) => keyOf(value))), codec, onUnreadable);
}

/** Newest first: those that a person has explained, or else the others. */
export const reviewsWithFault = (
  store: Store,
  query: { fingerprint: string; isExplained: boolean; limit: number; before: Incident },
  onUnreadable: OnUnreadable,
): Promise<Review[]> =>
  newest(store, { ...query, prefix: byFault(query.fingerprint, query.isExplained) }, onUnreadable);

/** Those that have both a first suspect and a confirmed cause, newest first. */
export const confirmedReviews = (store: Store, limit: number, onUnreadable: OnUnreadable): Promise<Review[]> =>
  newest(store, { prefix: CONFIRMED, limit }, onUnreadable);

const CORRECTED = "incident-corrected/";

/** Marks an incident that a person has changed, until a worker has seen to the proposals that serve it. */
export const correctedMark = (id: IncidentId): Put => ({ key: CORRECTED + id, value: "" });

/** Some of those that are marked, and what unmarks them unless one is marked again meanwhile. */
export async function correctedIncidents(store: Store): Promise<{ ids: IncidentId[]; unmark: Batch }> {
  const rows = await store.list({ prefix: CORRECTED, limit: 500 });
  return {
    ids: rows.flatMap(({ key }) => IncidentId.safeParse(lastPart(key)).data ?? []),
    unmark: { expect: rows.map(({ key, version }) => ({ key, version })), delete: rows.map(({ key }) => key) },
  };
}
