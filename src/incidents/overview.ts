import { setImmediate } from "node:timers/promises";
import { passOver } from "../domain/errors.js";
import { type Handling, UNHANDLED } from "../domain/handling.js";
import type { IncidentId, RunId, Slug } from "../domain/ids.js";
import type { Incident, IncidentStatus, Origin, Severity, SeverityRise } from "../domain/incident.js";
import { runbookNames, type ServiceNames, serviceNames } from "../domain/names.js";
import { type Outage, worstOf } from "../domain/outage.js";
import { type Run, speaksForIncident } from "../domain/run.js";
import { groupBy } from "../domain/statistics.js";
import { listUndelivered, undeliveredText } from "../notify/outbox.js";
import type { AppContext } from "../runs/revise.js";
import type { Page, PageQuery } from "../runs/runs.js";
import { findIncidents } from "../sources/stored.js";
import { INCIDENT_POSITION, loadIncidents, positionOf } from "../store/records/incidents.js";
import { listMembers, loadOutages, openOutages } from "../store/records/outages.js";
import { loadReview } from "../store/records/reviews.js";
import { fromCursor, toCursor } from "../store/records/rows.js";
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
}

export type Totals = Record<Severity, number>;

/** The unresolved incidents of one outage, or one that stands alone. */
export interface Group {
  outage: Outage | null;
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
const UNRESOLVED: IncidentStatus[] = ["open", "investigating"];

/** Newest first, in pages, with a turn of the event loop between them. */
async function* incidentsWith(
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

type SharedOutage = Outage & { proposers: RunId[] };

/** The open outage of each incident that shares one with another. Of several, the newest. */
async function sharedOutages({ store }: AppContext): Promise<Map<IncidentId, SharedOutage>> {
  const outages = new Map<IncidentId, SharedOutage>();
  for await (const page of openOutages(store)) {
    const ids = page.map(({ id }) => id);
    for (const { record } of await loadOutages(store, ids)) {
      if (record.outage.incident_count < 2) continue;
      const outage = { ...record.outage, proposers: record.proposals.map(({ run_id }) => run_id) };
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
  const { origin = null, severity_rise: rise = null } = stored?.record ?? {};
  const own = serviceNames(origin ? [{ name: incident.service, raw_name: origin.workload }] : []);
  const names = { ...reported?.service_names, ...own, ...(listed ?? (await listedNames(context))) };
  const { conclusion, owner, acknowledged } = (await ifReadable(loadReview(store, incident)))?.record ?? UNHANDLED;
  return { incident, origin, rise, names, latest, reported, confirmed: conclusion?.cause ?? null, owner, acknowledged };
}

async function describeAll(context: AppContext, incidents: Incident[]): Promise<Triaged[]> {
  const listed = await listedNames(context);
  return Promise.all(incidents.map((incident) => describe(context, incident, listed)));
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

const MAX_SEARCHED = 10_000;

async function browse(
  context: AppContext,
  { status, service, severity, cursor, limit }: Filter & PageQuery & { status?: IncidentStatus | "unresolved" },
): Promise<Page<Triaged>> {
  const range = { service, after: fromCursor(cursor, INCIDENT_POSITION), limit: severity ? READ_AT_ONCE : limit + 1 };
  const found: Incident[] = [];
  let [searched, position] = [0, ""];
  for await (const incident of incidentsWith(context, status === "unresolved" ? UNRESOLVED : [status], range)) {
    const matches = !severity || incident.severity === severity;
    if ((matches && found.length === limit) || ++searched > MAX_SEARCHED) {
      return { items: await describeAll(context, found), next: toCursor(position) };
    }
    if (matches) found.push(incident);
    position = positionOf(incident);
  }
  return { items: await describeAll(context, found), next: null };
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
    /** Newest first. A page may be short and still have a `next`, since only so many are searched for a rare severity. */
    browse: browse.bind(null, context),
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
