import { passOver } from "../domain/errors.js";
import { type Fault, isAmong, isBeyondServices, ownerOf, withFaults } from "../domain/fault.js";
import { FALSE_ALARM, UNHANDLED } from "../domain/handling.js";
import { newRunId, type RunId } from "../domain/ids.js";
import { type Incident, mayBeIn, type Origin } from "../domain/incident.js";
import { spell } from "../domain/names.js";
import { covers, type Faults, OUTAGE_GAP_MS, worstOf } from "../domain/outage.js";
import { alertedIncident, type Run } from "../domain/run.js";
import { HOUR, toTimestamp } from "../domain/time.js";
import type { RunOutages } from "../graph-deps.js";
import { readersOf } from "../notify/destinations.js";
import { type CurrentIncident, currentIncidents } from "../sources/stored.js";
import type { Batch } from "../store/port.js";
import {
  latestOutages,
  loadOutage,
  loadOutages,
  memberBatch,
  memberPages,
  type OutageChange,
  type OutageRecord,
  openOutages,
  outageIdsOf,
  type StoredOutage,
  subjectOfFault,
} from "../store/records/outages.js";
import { loadReview, type Review, reviewBatch } from "../store/records/reviews.js";
import { mergeBatches } from "../store/records/rows.js";
import { loadRun, type Revision, type RunRecord } from "../store/records/runs.js";
import type { Lease } from "./lease.js";
import type { AppContext } from "./revise.js";

/** How a run finds its outage. Each change to an outage is committed with the run's own, so a repeated step adds nothing. */

/**
 * The record, ended if none of its incidents keeps it open. The end is read from the incidents, so nothing that
 * resolves one has to know of outages. It is the same object if nothing has changed.
 */
export async function asItStands(context: AppContext, record: OutageRecord): Promise<OutageRecord> {
  const { outage, held_by, joined_at } = record;
  if (outage.ended_at) return record;
  const isRecent = Date.now() - Date.parse(joined_at) < context.config.AGENT_ALERT_STALE_HOURS * HOUR;
  const holds = ({ incident, isFiring }: CurrentIncident) => isFiring || (isRecent && incident.status !== "resolved");
  if ([...(await currentIncidents(context, [held_by])).values()].some(holds)) return record;

  let lastEnd = Date.parse(record.last_opened_at);
  let stale = false;
  for await (const ids of memberPages(context.store, outage.id)) {
    const current = [...(await currentIncidents(context, ids)).values()];
    const holder = current.findLast(holds);
    if (holder) return { ...record, held_by: holder.incident.id };
    stale ||= current.some(({ incident }) => incident.status !== "resolved");
    lastEnd = Math.max(
      lastEnd,
      ...current.map(({ incident }) => Date.parse(incident.resolved_at ?? incident.opened_at)),
    );
  }
  return { ...record, outage: { ...outage, ended_at: toTimestamp(stale ? Date.now() : lastEnd), stale } };
}

const earlier = (a: string, b: string) => (Date.parse(a) <= Date.parse(b) ? a : b);
const later = (a: string, b: string) => (Date.parse(a) >= Date.parse(b) ? a : b);

const endOf = ({ status, resolved_at, opened_at }: Incident) =>
  status === "resolved" ? (resolved_at ?? opened_at) : null;

function overlaps({ outage, last_opened_at }: OutageRecord, incident: Incident): boolean {
  const [opened, started] = [Date.parse(incident.opened_at), Date.parse(outage.started_at)];
  const isNear = opened >= started - OUTAGE_GAP_MS && opened <= Date.parse(last_opened_at) + OUTAGE_GAP_MS;
  const resolved = endOf(incident);
  const isBefore = resolved !== null && Date.parse(resolved) < started;
  const isAfter = outage.ended_at !== null && opened > Date.parse(outage.ended_at);
  return isNear && !isBefore && !isAfter && !outage.stale;
}

/** An outage of which `incident` is about to be the first. */
const newOutage = (fault: Fault, origin: Origin | null, incident: Incident, sequence: number): OutageRecord => ({
  outage: {
    id: newRunId().replace("run-", "out-"),
    cause: ownerOf(fault),
    cluster: origin?.cluster ?? null,
    namespace: isBeyondServices(fault) ? null : (origin?.namespace ?? null),
    severity: incident.severity,
    started_at: incident.opened_at,
    ended_at: endOf(incident),
    stale: false,
    incident_count: 0,
    report: null,
  },
  subject: subjectOfFault(origin, fault),
  faults: [fault],
  sequence,
  last_opened_at: incident.opened_at,
  joined_at: toTimestamp(Date.now()),
  held_by: incident.id,
  other_faults: [],
  proposals: [],
  told: {},
  handling: UNHANDLED,
});

function withIncident(record: OutageRecord, incident: Incident, isNew: boolean): OutageRecord {
  const { outage } = record;
  const resolved = endOf(incident);
  // People may have been told that it was over, so it needs a report again.
  const reopens = outage.ended_at !== null && resolved === null;
  return {
    ...record,
    outage: {
      ...outage,
      severity: worstOf(outage.severity, incident.severity),
      started_at: earlier(outage.started_at, incident.opened_at),
      ended_at: outage.ended_at && resolved && later(outage.ended_at, resolved),
      incident_count: outage.incident_count + (isNew ? 1 : 0),
      report: reopens ? null : outage.report,
    },
    last_opened_at: later(record.last_opened_at, incident.opened_at),
    joined_at: toTimestamp(Date.now()),
    held_by: resolved ? record.held_by : incident.id,
    ...(reopens && { other_faults: [], told: {} }),
  };
}

/** The outage with the run in it, and the rows that list its incident there. */
interface Joining extends OutageChange {
  member?: Batch;
}

/** A run is seldom further behind than this many outages of its cause. */
const CANDIDATES = 5;
const MAX_SIDES = 5;

/** A later run may see only the side of the fault that this one saw, so each new one is kept. */
function withSide(record: OutageRecord, fault: Fault): OutageRecord {
  const { faults } = record;
  const isSeen = faults.some(({ kind, signs }) => kind === fault.kind && signs[0]?.sign === fault.signs[0]?.sign);
  return isSeen || faults.length >= MAX_SIDES ? record : { ...record, faults: [...faults, fault] };
}

const isByHand = ({ kind, alert_name }: Origin) => !kind && !alert_name;

/** The open outages of what is at fault, in any place that `origin` allows. */
async function openOutagesOf({ store }: AppContext, fault: Fault, origin: Origin): Promise<StoredOutage[]> {
  const said = isBeyondServices(fault) ? { ...origin, namespace: null } : origin;
  const found: StoredOutage[] = [];
  for await (const page of openOutages(store)) {
    const outages = await loadOutages(
      store,
      page.map(({ id }) => id),
    );
    found.push(...outages.filter(({ record }) => isAmong(fault, record.faults) && mayBeIn(said, record.outage)));
  }
  return found;
}

/** An incident that joins an outage under way has its owner, and the cause that a person gave it. Nobody has seen it to be a false alarm. */
function inheriting(review: Review, { outage, handling }: OutageRecord): Review {
  const { acknowledged, owner, conclusion } = outage.ended_at ? UNHANDLED : handling;
  const cause = conclusion?.cause === FALSE_ALARM ? null : conclusion;
  return {
    ...review,
    outage_id: outage.id,
    acknowledged: review.acknowledged ?? acknowledged,
    owner: review.owner ?? owner,
    conclusion: review.conclusion ?? cause,
  };
}

/** Null for an incident that a person has taken out of its outage. */
async function findOutage(context: AppContext, { run, origin }: RunRecord, fault: Fault): Promise<Joining | null> {
  const { store, sources } = context;
  const review = await loadReview(store, run.incident);
  if (review.record.detached) return null;
  const joined = run.outage_id && (await loadOutage(store, run.outage_id));
  if (joined) return { before: joined, after: joined.record };

  // Its time and severity are those of this run's alert: a later alert may turn out to have another cause.
  const { status, resolved_at } = (await sources.incidents.get(run.incident_id)) ?? run.incident;
  const incident = {
    ...alertedIncident(run),
    status,
    resolved_at,
    severity: (run.later_alert ?? run.incident).severity,
  };
  const enter = (before: Joining["before"], record: OutageRecord, isNew: boolean): Joining => {
    const after = withIncident(record, incident, isNew);
    const member = {
      incident_id: incident.id,
      run_id: run.run_id,
      service: spell(incident.service, run.service_names),
    };
    const rows = [memberBatch(after.outage, member), reviewBatch(review, inheriting(review.record, record))];
    return { before, after, member: isNew ? mergeBatches(rows) : {} };
  };
  const latest = await latestOutages(store, subjectOfFault(origin, fault), CANDIDATES);
  async function fitting(candidates: StoredOutage[]) {
    const fits: [StoredOutage, OutageRecord][] = [];
    for (const stored of candidates) {
      if (stored.record.faults.length > 0 && !isAmong(fault, stored.record.faults)) continue;
      const record = await asItStands(context, stored.record);
      if (overlaps(record, incident)) fits.push([stored, record]);
    }
    return fits;
  }
  const [here] = await fitting(latest);
  // A person seldom names the whole of a place, so theirs is the one outage that fits what they did say.
  const elsewhere =
    here || !origin || !isByHand(origin) ? [] : await fitting(await openOutagesOf(context, fault, origin));
  const found = here ?? (elsewhere.length === 1 ? elsewhere[0] : undefined);
  if (found) {
    const [stored, record] = found;
    return enter(stored, withSide(record, fault), !(await outageIdsOf(store, incident.id)).includes(record.outage.id));
  }
  return enter(null, newOutage(fault, origin, incident, (latest[0]?.record.sequence ?? 0) + 1), true);
}

/** An outage that cannot be read must not cost a run its report: the run then stands alone. */
const outageFor = (context: AppContext, record: RunRecord, { fault }: Faults): Promise<Joining | null> =>
  findOutage(context, record, fault).catch(passOver(context.telemetry.log));

const joined = (
  { record, also = {} }: Revision,
  { member = {}, ...outage }: Joining,
  fields: Partial<Run> = {},
): Revision => ({
  record: { ...record, run: { ...record.run, outage_id: outage.after.outage.id, ...fields } },
  also: mergeBatches([also, member]),
  outage,
});

/** A report from a process that could not tell people, such as a command, must not keep later runs from them too. */
const isCovered = ({ config }: AppContext, record: OutageRecord, run: Parameters<typeof covers>[1]) =>
  covers({ ...record, report: record.outage.report }, run) &&
  readersOf(config).every(({ name }) => covers(record.told[name], run));

/**
 * The run of the same outage whose proposal this one points to, if its report is about to go out with it. One that a
 * person asked for may be in a command that can tell nobody.
 */
async function proposerOf(context: AppContext, { shared_action }: Run, outageId: string): Promise<RunId | null> {
  const other = shared_action && (await loadRun(context.store, shared_action.run_id))?.record.run;
  const isComing = other?.outage_id === outageId && !other.report && ["queued", "running"].includes(other.status);
  return isComing && (other.trigger === "alert" || readersOf(context.config).length === 0) ? other.run_id : null;
}

/**
 * For the commit that gives a run its report. The run joins its outage if it has not yet, and points to the report that
 * covers its own. Its own stands for the outage if there is none as sound, or only an earlier one on the same incident.
 */
export async function reportingOutage(
  context: AppContext,
  revision: Revision,
  faults: Faults | null,
): Promise<Revision> {
  const { run } = revision.record;
  const joining = faults && !run.model_skipped && (await outageFor(context, revision.record, faults));
  if (!joining) return revision;

  const { run_id, incident_id, degraded } = run;
  const record = joining.after;
  const report = isCovered(context, record, { degraded, other_faults: [] }) ? record.outage.report : null;
  const isOwn = report?.incident_id === incident_id;
  const kept = isOwn && report.degraded === degraded ? null : report;
  const other = kept?.run_id ?? (await proposerOf(context, run, record.outage.id));
  const after = {
    ...record,
    other_faults: withFaults(record.other_faults, run.other_faults),
    outage: other ? record.outage : { ...record.outage, report: { run_id, incident_id, degraded } },
  };
  const hasMore = kept
    ? !isCovered(context, record, run)
    : !run.other_faults.every((fault) => isAmong(fault, record.other_faults));
  return joined(revision, { ...joining, after }, { outage_report: hasMore || isOwn ? null : other });
}

export const createRunOutages = (context: AppContext, leaseOf: (runId: RunId) => Lease): RunOutages => ({
  async join(runId, faults) {
    await leaseOf(runId).revise(async (record) => {
      // A run that resumes with its proposal has had its turn.
      const joining = !record.run.outage_id && !record.run.action && (await outageFor(context, record, faults));
      return joining ? joined({ record }, joining) : null;
    });
  },

  async joinExplained(runId, faults) {
    const lease = leaseOf(runId);
    await lease.revise(async (record) => {
      const { trigger, outage_id, incident_id } = record.run;
      const joining = trigger === "alert" && !outage_id && (await outageFor(context, record, faults));
      const report =
        joining && isCovered(context, joining.after, { ...faults, degraded: false }) && joining.after.outage.report;
      if (!report || report.incident_id === incident_id) return null;
      return joined({ record }, joining, { analyst: "rules", model_skipped: true, outage_report: report.run_id });
    });
    return lease.record.run.model_skipped;
  },
});
