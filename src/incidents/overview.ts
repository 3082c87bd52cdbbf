import { setImmediate } from "node:timers/promises";
import { passOver } from "../domain/errors.js";
import { type Firings, flappingOf } from "../domain/flapping.js";
import { causeInWords, FALSE_ALARM, type Handling, UNHANDLED } from "../domain/handling.js";
import type { IncidentId, RunId, Slug } from "../domain/ids.js";
import type { Incident, IncidentStatus, Origin, Severity, SeverityRise } from "../domain/incident.js";
import { runbookNames, type ServiceNames, serviceNames } from "../domain/names.js";
import { type Outage, worstOf } from "../domain/outage.js";
import { blamedBy, type Run, speaksForIncident } from "../domain/run.js";
import { groupBy } from "../domain/statistics.js";
import { minute } from "../domain/text.js";
import { listUndelivered, undeliveredText } from "../notify/outbox.js";
import { summarize } from "../report/summary.js";
import type { AppContext } from "../runs/revise.js";
import { findIncidents, withResolutions } from "../sources/stored.js";
import { listEnded, listIncidents, loadIncidents, positionOf } from "../store/records/incidents.js";
import { listMembers, loadOutages, openOutages } from "../store/records/outages.js";
import { loadReview, type Review } from "../store/records/reviews.js";
import { loadLatestRuns, loadRun, runsWithStatus } from "../store/records/runs.js";

/**
 * Incidents as the person on call looks through them. The order is worked out from the records themselves, and not kept
 * in an index, so it is right whichever version stored them.
 */

/** An incident, and what its runs have found. */
export interface Triaged extends Pick<Handling, "owner" | "acknowledged"> {
  incident: Incident;
  origin: Origin | null;
  rise: SeverityRise | null;
  names: ServiceNames;
  latest: Run | null;
  /** The latest run that has a report, which a cancelled or failed one, or one on a lesser alert, does not take away. */
  reported: Run | null;
  /** The cause that a person gave, which may be `FALSE_ALARM`. */
  confirmed: Slug | null;
  note: string | null;
  suspected: Review["first_suspect"];
  flapping: Firings | null;
  /** While no alert fires, and it is held open because one flaps. */
  quiet: { since: string; until: string } | null;
}

export type Totals = Record<Severity, number>;

/** With the cause that a person gave for all of it. */
export type OutageAsSaid = Outage & { confirmed: Slug | null };

/** The unresolved incidents of one outage, or one that stands alone. */
export interface Group {
  outage: OutageAsSaid | null;
  totals: Totals;
  /** The worst few. */
  incidents: Triaged[];
}

export interface Filter {
  service?: Slug;
  severity?: Severity;
}

export interface Unresolved {
  /** Of all that match the filter, whatever their severity. */
  totals: Totals;
  groups: Group[];
  pages: number;
  /** There are too many to count them all. */
  isPartial: boolean;
}

export interface Approval {
  run: Run;
  /** One proposal serves a whole outage, so it is as urgent as the worst incident there. */
  severity: Severity;
  /** How many unresolved incidents it serves. */
  incidents: number;
}

const READ_AT_ONCE = 500;
export const UNRESOLVED: IncidentStatus[] = ["open", "investigating"];

/** Newest first, in pages, with a turn of the event loop between them. */
export async function* incidentsWith(
  { sources, store, telemetry }: AppContext,
  statuses: (IncidentStatus | undefined)[],
  { service, after, limit = READ_AT_ONCE }: { service?: Slug; after?: string; limit?: number } = {},
): AsyncGenerator<Incident> {
  for (let position = after; ; await setImmediate()) {
    const find = (status?: IncidentStatus) =>
      findIncidents(sources.catalog, store, { status, service, after: position, limit }, passOver(telemetry.log));
    const page = (await Promise.all(statuses.map(find)))
      .flat()
      .map((incident) => ({ incident, position: positionOf(incident) }))
      .sort((a, b) => (a.position < b.position ? 1 : -1))
      .slice(0, limit);
    for (const { incident } of page) yield incident;
    if (page.length < limit) return;
    position = page.at(-1)?.position;
  }
}

type SharedOutage = OutageAsSaid & { proposers: RunId[] };

/** The open outage of each incident that shares one with another. Of several, the newest. */
async function sharedOutages({ store }: AppContext): Promise<Map<IncidentId, SharedOutage>> {
  const outages = new Map<IncidentId, SharedOutage>();
  for await (const page of openOutages(store)) {
    const ids = page.map(({ id }) => id);
    for (const { record } of await loadOutages(store, ids)) {
      if (record.outage.incident_count < 2) continue;
      const confirmed = record.handling.conclusion?.cause ?? null;
      const outage = { ...record.outage, confirmed, proposers: record.proposals.map(({ run_id }) => run_id) };
      for (const { incident_id } of await listMembers(store, outage.id)) outages.set(incident_id, outage);
    }
  }
  return outages;
}

type Entry = Pick<Incident, "id" | "service" | "severity"> & { outage: SharedOutage | null };

const MAX_SURVEYED = 100_000;

const bySeverity = (a: { severity: Severity }, b: { severity: Severity }) =>
  Number(a.severity > b.severity) - Number(a.severity < b.severity);

/** Every unresolved incident, worst first and then newest. */
async function survey(context: AppContext): Promise<Entry[]> {
  const outages = await sharedOutages(context);
  const entries: Entry[] = [];
  for await (const { id, service, severity } of incidentsWith(context, UNRESOLVED)) {
    if (entries.push({ id, service, severity, outage: outages.get(id) ?? null }) >= MAX_SURVEYED) break;
  }
  return entries.sort(bySeverity);
}

/** Every open tab asks every few seconds, so a large survey is shared, and kept for this many times what it took. */
const KEPT_FOR = 10;

function sharedSurvey(context: AppContext): () => Promise<Entry[]> {
  let kept: { entries: Promise<Entry[]>; until: number } | null = null;
  let isLarge = false;
  return async () => {
    if (isLarge && kept && performance.now() < kept.until) return kept.entries;
    const started = performance.now();
    const fresh = { entries: survey(context), until: Number.POSITIVE_INFINITY };
    kept = fresh;
    try {
      const entries = await fresh.entries;
      isLarge = entries.length > READ_AT_ONCE;
      fresh.until = started + KEPT_FOR * (performance.now() - started);
      return entries;
    } catch (error) {
      fresh.until = 0;
      throw error;
    }
  };
}

function totalsOf(entries: Entry[]): Totals {
  const totals = { SEV1: 0, SEV2: 0, SEV3: 0 };
  for (const { severity } of entries) totals[severity] += 1;
  return totals;
}

/** A wrong data file or a damaged row fails what needs it, which says so. It need not take the lists down too. */
const ifReadable = <Value>(read: Promise<Value>) => read.catch(passOver());

const listedServices = async ({ sources }: AppContext) => (await ifReadable(sources.catalog.services())) ?? [];

const listedNames = async (context: AppContext): Promise<ServiceNames> => ({
  ...runbookNames((await ifReadable(context.sources.catalog.runbooks())) ?? []),
  ...serviceNames(await listedServices(context)),
});

const RUNS_SEARCHED = 25;

export async function describe(context: AppContext, incident: Incident, listed?: ServiceNames): Promise<Triaged> {
  const { store } = context;
  const runs = async (limit: number) =>
    (await loadLatestRuns(store, incident.id, limit)).map(({ record }) => record.run);
  const [[stored], [latest = null]] = await Promise.all([loadIncidents(store, [incident.id]), runs(1)]);
  const reported =
    !latest || speaksForIncident(latest) ? latest : ((await runs(RUNS_SEARCHED)).find(speaksForIncident) ?? null);
  const { origin = null, severity_rise: rise = null, quiet } = stored?.record ?? {};
  const flaps = {
    flapping: stored ? flappingOf(stored.record) : null,
    quiet: (incident.status !== "resolved" && quiet) || null,
  };
  const own = serviceNames(origin ? [{ name: incident.service, raw_name: origin.workload }] : []);
  const names = { ...reported?.service_names, ...own, ...(listed ?? (await listedNames(context))) };
  const review = (await ifReadable(loadReview(store, incident)))?.record;
  const { conclusion, owner, acknowledged } = review ?? UNHANDLED;
  const said = { confirmed: conclusion?.cause ?? null, note: conclusion?.note ?? null, owner, acknowledged };
  return {
    incident,
    origin,
    rise,
    names,
    latest,
    reported,
    suspected: review?.first_suspect ?? null,
    ...said,
    ...flaps,
  };
}

/** `describe` for many, which reads the catalog once. */
export function describer(context: AppContext): (incident: Incident) => Promise<Triaged> {
  let listed: Promise<ServiceNames> | undefined;
  return async (incident) => {
    listed ??= listedNames(context);
    return describe(context, incident, await listed);
  };
}

const describeAll = (context: AppContext, incidents: Incident[]) => Promise.all(incidents.map(describer(context)));

/** What an incident is put down to. */
interface Cause {
  slug: Slug;
  /** That service, node or host, as its owner spells it. */
  name: string;
  /** The same, or one of its replicas. */
  culprit: string;
  trouble: string | null;
  /** Whose word it is, and how sure. */
  certainty: string;
  isGuess: boolean;
}

/** A person's word outranks the report's, and the first suspect is what is left when the runs have been removed. */
export function causeOf({ confirmed, reported, suspected, names }: Triaged): Cause | null {
  const [blamed, said] = [reported && blamedBy(reported), reported && summarize(reported).answer?.cause];
  const slug = confirmed ?? blamed ?? suspected?.culprit ?? suspected?.service;
  if (!slug) return null;
  const name = causeInWords(slug, names);
  const { culprit = name, trouble = null } = (slug === blamed && said) || {};
  const found = { slug, name, culprit, trouble };
  if (confirmed) return { ...found, certainty: slug === FALSE_ALARM ? "Confirmed" : "Confirmed cause", isGuess: false };
  const isGuess = (reported ?? suspected)?.confidence === "low" || Boolean(reported?.disagreement);
  const certainty = said ? `${said.label}, ${said.certainty}` : `First suspect, ${suspected?.confidence} confidence`;
  return { ...found, certainty, isGuess };
}

/** Null unless an alert of the incident flaps. */
export function flapText({ flapping, quiet }: Pick<Triaged, "flapping" | "quiet">): string | null {
  const since = quiet ? `, and has been quiet since ${minute(quiet.since)}` : "";
  return flapping && `Flapping: it fired ${flapping.count} times from ${minute(flapping.first_at)}${since}`;
}

type UnresolvedQuery = Filter & { outage?: string; page: number; limit: number };

const SHOWN_OF_AN_OUTAGE = 3;

async function unresolved(
  context: AppContext,
  all: Entry[],
  { service, severity, outage, page, limit }: UnresolvedQuery,
): Promise<Unresolved> {
  const inScope = all.filter((one) => (!service || one.service === service) && (!outage || one.outage?.id === outage));
  const matching = inScope.filter((one) => !severity || one.severity === severity);
  const ranked = [...groupBy(matching, (one) => (outage ? one.id : (one.outage?.id ?? one.id))).values()]
    .flatMap((entries) => (entries[0] ? { ...entries[0], entries } : []))
    .sort((a, b) => bySeverity(a, b) || b.entries.length - a.entries.length);
  const shown = ranked.slice((page - 1) * limit, page * limit);

  // The survey may be some seconds old, and what is shown must not be.
  const ids = shown.flatMap(({ entries }) => entries.slice(0, SHOWN_OF_AN_OUTAGE).map(({ id }) => id));
  const fresh = await Promise.all(ids.map((id) => context.sources.incidents.get(id)));
  const stillOpen = fresh.flatMap((incident) => (incident && incident.status !== "resolved" ? incident : []));
  const described = new Map((await describeAll(context, stillOpen)).map((each) => [each.incident.id, each]));
  const groups = shown.map(({ outage, entries }) => ({
    outage: entries.length > 1 ? outage : null,
    totals: totalsOf(entries),
    incidents: entries.slice(0, SHOWN_OF_AN_OUTAGE).flatMap(({ id }) => described.get(id) ?? []),
  }));
  return {
    totals: totalsOf(inScope),
    groups: groups.filter(({ outage, incidents }) => outage || incidents.length > 0),
    pages: Math.ceil(ranked.length / limit),
    isPartial: all.length >= MAX_SURVEYED,
  };
}

/** The last to end first. `from` and `to` bound when they ended. */
export async function lastResolved(
  context: AppContext,
  span: { from?: number; to?: number; limit: number },
): Promise<Incident[]> {
  const { sources, store, telemetry } = context;
  const { from = Number.NEGATIVE_INFINITY, to = Number.POSITIVE_INFINITY, limit } = span;
  const warn = passOver(telemetry.log);
  // Neither the data folder's incidents nor those that an older release resolved are in the index of ends.
  const found = [
    ...(await listEnded(store, span, warn)),
    ...(await listIncidents(store, { status: "resolved", limit: Math.min(limit, READ_AT_ONCE) }, warn)),
    ...(await withResolutions(await sources.catalog.incidents(), store)),
  ];
  const endOf = ({ resolved_at, opened_at }: Incident) => Date.parse(resolved_at ?? opened_at);
  return [...new Map(found.map((incident) => [incident.id, incident])).values()]
    .filter((incident) => incident.status === "resolved" && from <= endOf(incident) && endOf(incident) <= to)
    .sort((a, b) => endOf(b) - endOf(a))
    .slice(0, limit);
}

/** For each run that proposed for an outage, that outage's incidents, worst first. */
function servedBy(entries: Entry[]): Map<RunId, Entry[]> {
  const outages = [...groupBy(entries, ({ outage }) => outage?.id ?? "").values()];
  return new Map(outages.flatMap((members) => members[0]?.outage?.proposers.map((id) => [id, members] as const) ?? []));
}

async function waiting(
  { store }: AppContext,
  entries: Entry[],
  limit: number,
): Promise<{ approvals: Approval[]; count: number }> {
  const served = servedBy(entries);
  const all: (Omit<Approval, "run"> & { id: RunId })[] = [];
  for await (const { id, severity } of runsWithStatus(store, "awaiting_approval")) {
    const members = served.get(id);
    all.push({ id, severity: worstOf(severity, members?.[0]?.severity ?? severity), incidents: members?.length ?? 1 });
  }
  const withRun = async ({ id, ...urgency }: (typeof all)[number]) => {
    const stored = await ifReadable(loadRun(store, id));
    return stored ? [{ ...urgency, run: stored.record.run }] : [];
  };
  const worst = await Promise.all(all.sort(bySeverity).slice(0, limit).map(withRun));
  return { approvals: worst.flat(), count: all.length };
}

const RECENT_INCIDENTS = 200;

export async function knownServices(context: AppContext): Promise<Map<Slug, string>> {
  const recent = (await ifReadable(context.sources.incidents.find({ limit: RECENT_INCIDENTS }))) ?? [];
  const ids = recent.map(({ id }) => id);
  const names = new Map<Slug, string>(recent.map(({ service }) => [service, service]));
  for (const { record } of await loadIncidents(context.store, ids)) {
    if (record.origin) names.set(record.incident.service, record.origin.workload);
  }
  for (const { name, raw_name } of await listedServices(context)) names.set(name, raw_name);
  return names;
}

export function createOverview(context: AppContext) {
  const surveyed = sharedSurvey(context);
  return {
    /** Worst first, then the largest outage, then the newest. With `outage`, its incidents one by one. `page` is from 1. */
    unresolved: async (query: UnresolvedQuery) => unresolved(context, await surveyed(), query),
    lastResolved: async (limit: number) => describeAll(context, await lastResolved(context, { limit })),
    describeAll: describeAll.bind(null, context),
    /** The runs that await approval, worst first and then oldest. */
    waiting: async (limit: number) => waiting(context, await surveyed(), limit),
    /** A sentence for each destination that is failing. */
    undelivered: async () => (await listUndelivered(context.config, context.store)).map(undeliveredText),
    describe: (incident: Incident) => describe(context, incident),
    /** The incident as it stands now. Null if its record is gone or cannot be read. */
    present: (id: IncidentId) =>
      ifReadable(context.sources.incidents.get(id).then((found) => found && describe(context, found))),
    /** The services of the data folder and of recent incidents, by slug, as their owners spell them. */
    services: () => knownServices(context),
    /** For text that belongs to no one incident. */
    async names(): Promise<ServiceNames> {
      const recent = [...(await knownServices(context))].map(([name, raw_name]) => ({ name, raw_name }));
      return { ...serviceNames(recent), ...(await listedNames(context)) };
    },
  };
}
export type Overview = ReturnType<typeof createOverview>;
