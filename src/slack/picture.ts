import { type Firings, flappingOf } from "../domain/flapping.js";
import type { Conclusion } from "../domain/handling.js";
import type { IncidentId, RunId } from "../domain/ids.js";
import { type Incident, placeInWords, type Severity } from "../domain/incident.js";
import { plainName, spell } from "../domain/names.js";
import { type Outage, worstOf } from "../domain/outage.js";
import { alertedIncident, isFinished, outcomeOf, type Run } from "../domain/run.js";
import { describe } from "../incidents/overview.js";
import { withCorrections } from "../runs/corrected.js";
import type { AppContext } from "../runs/revise.js";
import { currentIncidents, requireIncident } from "../sources/stored.js";
import { listAlerts } from "../store/records/alerts.js";
import { type IncidentRecord, loadIncidents } from "../store/records/incidents.js";
import { listMembers, loadOutage } from "../store/records/outages.js";
import { loadReviews } from "../store/records/reviews.js";
import { loadRun } from "../store/records/runs.js";
import type { Thread } from "../store/records/threads.js";

/** What a thread is about, as the store has it now. */
export interface Picture {
  /** Null unless it has several incidents. */
  outage: Outage | null;
  /** The incident that stands for the thread: the one whose report is shown, if that is still open. */
  lead: Incident;
  /** The workload or the outage's cause, and where it runs. */
  name: string;
  place: string;
  title: string;
  severity: Severity;
  incidents: Incident[];
  open: Incident[];
  /** Those of the open incidents, or of all once none is, as their owners spell them. */
  services: string[];
  openedAt: string;
  /** Null while any is open. */
  endedAt: string | null;
  isFiring: boolean;
  flapping: Firings | null;
  /** When it will end, if only flapping keeps it open. */
  quiet: IncidentRecord["quiet"];
  /** The alerts that have had no triage yet. */
  untriaged: string[];
  isAcknowledged: boolean;
  owners: string[];
  /** Who ended the last of its incidents, if not their alerts. */
  resolvedBy: string | null;
  /** Its last alert stopped coming, and never said that it had ended. */
  isSilent: boolean;
  conclusion: Conclusion | null;
  /** The incident that the conclusion is about, if it was not given for the whole outage. */
  concludedOf: IncidentId | null;
  /** The run whose report is shown, or else the latest. */
  run: Run | null;
  isLooking: boolean;
  /** The runs whose proposals wait, or else the last one to have proposed. */
  proposers: Run[];
}

const distinct = (names: (string | null)[]) => [...new Set(names.flatMap((name) => name ?? []))];
const endOf = ({ resolved_at, opened_at }: Incident) => resolved_at ?? opened_at;
const byTime = (times: string[]) => times.toSorted((a, b) => Date.parse(a) - Date.parse(b));

async function loadRuns({ store }: AppContext, ids: RunId[]): Promise<Run[]> {
  return (await Promise.all(ids.map((id) => loadRun(store, id)))).flatMap((stored) => stored?.record.run ?? []);
}

async function incidentsOf(context: AppContext, ids: IncidentId[]): Promise<Incident[]> {
  const current = await currentIncidents(context, ids);
  return ids.flatMap((id) => current.get(id)?.incident ?? []);
}

export async function loadPicture(context: AppContext, thread: Thread): Promise<Picture> {
  const { store, sources } = context;
  const stored = thread.outage_id ? await loadOutage(store, thread.outage_id) : null;
  const members = stored ? await listMembers(store, stored.record.outage.id) : [];
  const shared = members.length > 1 ? stored?.record : undefined;
  const ids = members.length > 0 ? members.map(({ incident_id }) => incident_id) : [thread.incident_id];
  const incidents = await incidentsOf(context, ids);
  const open = incidents.filter(({ status }) => status !== "resolved");
  const report = shared?.outage.report;
  const lead =
    open.find(({ id }) => id === report?.incident_id) ??
    open[0] ??
    incidents[0] ??
    (await requireIncident(sources, thread.incident_id));

  const [{ origin, names, latest, reported }, records, reviews, [ofOutage], proposers] = await Promise.all([
    describe(context, lead),
    loadIncidents(store, ids).then((all) => all.map(({ record }) => record)),
    loadReviews(store, incidents).then((all) => all.map(({ record }) => record)),
    loadRuns(context, report ? [report.run_id] : []),
    loadRuns(context, thread.proposers),
  ]);
  const shown = ofOutage ?? reported ?? latest;
  const [run] = await withCorrections(context, shown ? [shown] : []);
  const conclusion = (shared ? (shared.handling.conclusion ?? run?.conclusion) : reviews[0]?.conclusion) ?? null;
  const endedAt = open.length > 0 ? null : (byTime(incidents.map(endOf)).at(-1) ?? null);
  const last = incidents.find((each) => endOf(each) === endedAt);
  const alerts = last ? (await listAlerts(store, { id: last.id, limit: 200 }, () => {})).items : [];
  const unresolved = records.filter(({ incident }) => incident.status !== "resolved");
  const quiet = unresolved
    .flatMap((record) => record.quiet ?? [])
    .sort((a, b) => Date.parse(b.until) - Date.parse(a.until));
  const ofOpen = reviews.filter((_, index) => incidents[index]?.status !== "resolved");
  const waiting = proposers.filter(({ status }) => status === "awaiting_approval");
  const spelt = new Map(members.map(({ incident_id, service }) => [incident_id, service]));

  return {
    outage: shared?.outage ?? null,
    lead,
    name: plainName(spell(shared?.outage.cause ?? lead.service, names)),
    place: placeInWords(shared?.outage ?? origin ?? undefined),
    title: spell((run ? alertedIncident(run) : lead).title, names),
    severity: worstOf(lead.severity, ...incidents.map(({ severity }) => severity)),
    incidents,
    open,
    services: distinct((open.length > 0 ? open : incidents).map(({ id, service }) => spelt.get(id) ?? service)),
    openedAt: byTime(incidents.map(({ opened_at }) => opened_at))[0] ?? lead.opened_at,
    endedAt,
    isFiring: (endedAt ? records : unresolved).some(({ firing_alerts }) => firing_alerts > 0),
    flapping: flappingOf(...records),
    quiet: quiet.length === open.length ? quiet[0] : undefined,
    untriaged: unresolved.flatMap(({ untriaged }) => untriaged.map(({ alert }) => `${alert.severity}: ${alert.brief}`)),
    isAcknowledged: ofOpen.every(({ acknowledged }) => acknowledged),
    owners: distinct(ofOpen.map(({ owner }) => owner)),
    resolvedBy: reviews.find(({ id }) => id === last?.id)?.resolved_by ?? null,
    isSilent: alerts.some(({ status, ends_at }) => status === "stale" && ends_at === endedAt),
    conclusion,
    concludedOf: (shared && conclusion !== shared.handling.conclusion && run?.incident_id) || null,
    run: run ? { ...run, conclusion } : null,
    isLooking: latest !== null && !isFinished(latest.status) && outcomeOf(latest).kind === "none",
    proposers: waiting.length > 0 ? waiting : proposers.slice(-1),
  };
}
