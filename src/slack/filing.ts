import { fieldOf, matcherOf } from "../config/labels.js";
import { passOver } from "../domain/errors.js";
import { isAmong, withFaults } from "../domain/fault.js";
import { flappingOf } from "../domain/flapping.js";
import { type IncidentId, newRunId } from "../domain/ids.js";
import { type Incident, type Origin, placeInWords } from "../domain/incident.js";
import { spell } from "../domain/names.js";
import { worstOf } from "../domain/outage.js";
import { outcomeOf, type Run, speaksForIncident } from "../domain/run.js";
import { HOUR } from "../domain/time.js";
import { asItStands } from "../runs/outage.js";
import type { AppContext } from "../runs/revise.js";
import type { Batch } from "../store/port.js";
import { incidentAudit } from "../store/records/audit.js";
import { isChanged } from "../store/records/changed.js";
import { type IncidentRecord, loadIncidents, newIncidentRecord } from "../store/records/incidents.js";
import { loadOutage, outageIdsOf } from "../store/records/outages.js";
import { digestKey, mergeBatches, type Stored } from "../store/records/rows.js";
import { hasActiveRun, loadLatestRuns } from "../store/records/runs.js";
import {
  filingBatch,
  loadFiling,
  loadThread,
  type News,
  type Thread,
  threadBatch,
  threadOfOutage,
} from "../store/records/threads.js";
import { faultsOf, news, newsOfAudit, newsOfRun, withNews } from "./news.js";

/** Finds the thread of an incident that has changed, and leaves its news there. Nothing here talks to Slack. */

const RUNS_READ = 10;
const AUDIT_READ = 20;
const MAX_PROPOSERS = 3;
const MAX_LEFT = 3;

/** The first route that fits wins. Beside the alert's labels, a route may name its service, namespace or owner. */
async function channelOf({ config, sources }: AppContext, { service }: Incident, origin: Origin | null) {
  const routes = config.AGENT_SLACK_ROUTES ?? [];
  const listed = routes.length > 0 ? await sources.catalog.services().catch(passOver()) : null;
  const owner = listed?.find(({ name }) => name === service)?.owner;
  const known = new Map(Object.entries({ service, namespace: origin?.namespace, owner }));
  const route = routes.find(({ label, value }) =>
    [fieldOf(origin?.labels ?? {}, label), known.get(label)].some((given) => given && matcherOf([value])(given)),
  );
  return route?.channel ?? config.AGENT_SLACK_CHANNEL ?? "";
}

const newThread = ({ id, severity }: Incident, channel: string): Thread => ({
  id: newRunId().replace("run-", "thr-"),
  incident_id: id,
  outage_id: null,
  moved_to: null,
  severity,
  channel,
  refused: null,
  posted: null,
  faults: [],
  proposers: [],
  news: [],
  elsewhere: [],
  due: null,
});

function told(thread: Thread, added: News[]): Thread {
  const due = thread.due ?? { since: Date.now(), not_before: Date.now(), failures: 0 };
  return { ...thread, news: withNews(thread.news, added), due };
}

/** Whether the thread is about this incident and no other. */
async function isOnlyOf({ store }: AppContext, thread: Thread, id: IncidentId): Promise<boolean> {
  if (thread.moved_to) return false;
  const outage = thread.outage_id ? (await loadOutage(store, thread.outage_id))?.record.outage : null;
  if (!outage) return thread.incident_id === id;
  return outage.incident_count === 1 && (await outageIdsOf(store, id)).includes(outage.id);
}

/** The thread that an alert which has come back goes on in, unless that is still in use or the fault is plainly another. */
async function resumable(context: AppContext, record: IncidentRecord, previous: Incident, { fault, confidence }: Run) {
  const { store } = context;
  const stored = await loadThread(store, (await loadFiling(store, previous))?.record.thread);
  if (!stored || previous.status !== "resolved") return null;
  const { outage_id, incident_id, faults } = stored.record;
  const outage = outage_id ? await loadOutage(store, outage_id) : null;
  const isFree = outage ? (await asItStands(context, outage.record)).outage.ended_at : incident_id === previous.id;
  const isAnother = fault && confidence !== "low" && faults.length > 0 && !isAmong(fault, faults);
  return isFree && (!isAnother || flappingOf(record)) ? stored : null;
}

interface Placing {
  record: IncidentRecord;
  run: Run;
  /** Its thread so far. */
  own: Stored<Thread> | null;
  previous: Incident | undefined;
  channel: string;
}

async function place(context: AppContext, { record, run, own, previous, channel }: Placing) {
  const { store } = context;
  const { incident } = record;
  if (own && incident.status === "resolved") return { before: own, after: own.record };
  const outages = await outageIdsOf(store, incident.id);
  const outage_id = [run.outage_id, own?.record.outage_id].find((id) => id && outages.includes(id)) ?? null;
  const shared = outage_id ? await threadOfOutage(store, outage_id) : null;
  if (shared) return { before: shared, after: shared.record };

  const subject = { incident_id: incident.id, outage_id };
  if (own && (await isOnlyOf(context, own.record, incident.id)))
    return { before: own, after: { ...own.record, ...subject } };
  const resumed = !own && previous && (await resumable(context, record, previous, run));
  if (resumed) {
    const { posted, news: waiting } = resumed.record;
    const isBack = !flappingOf(record) || posted?.standing.is_flapping;
    const back = isBack ? [news(`:red_circle: It came back, as ${incident.id}`, [], { is_urgent: true })] : [];
    const reopened = posted && { ...posted, standing: { ...posted.standing, is_over: false } };
    const after = { ...resumed.record, ...subject, proposers: [], posted: reopened, news: [...waiting, ...back] };
    return { before: resumed, after };
  }
  return { before: null, after: { ...newThread(incident, channel), ...subject, faults: faultsOf(run) } };
}

/** The thread that an incident has left becomes a pointer, unless it has others. */
async function leaving(context: AppContext, left: Stored<Thread>, id: IncidentId, to: Thread, deeds: News[]) {
  const { record } = left;
  if (!(await isOnlyOf(context, record, id))) {
    const moved = news(`${id} now has another thread`, []);
    return threadBatch(left, told(record, [...deeds, moved]));
  }
  const moved = news(":mag: This is part of a wider outage, and goes on in that thread", []);
  return threadBatch(left, told({ ...record, incident_id: id, outage_id: null, moved_to: to.id }, [moved]));
}

/** The threads, other than `except`, that count the incident among their own or once did. */
async function showingToo({ store }: AppContext, id: IncidentId, left: string[], except: (string | undefined)[]) {
  const found = await Promise.all([
    ...left.map((each) => loadThread(store, each)),
    ...(await outageIdsOf(store, id)).map((each) => threadOfOutage(store, each)),
  ]);
  const byId = new Map(found.flatMap((each) => (each ? [[each.record.id, each]] : [])));
  return [...byId.values()].filter(({ record }) => !record.moved_to && !except.includes(record.id));
}

/** What to commit with the removal of the incident's mark. Null to leave the mark for later. */
export async function fileIncident(context: AppContext, id: IncidentId): Promise<Batch | null> {
  const { store, sources, telemetry } = context;
  const [stored] = await loadIncidents(store, [id]);
  const incident = stored?.record.incident ?? (await sources.incidents.get(id));
  if (!incident) return {};
  const record = stored?.record ?? newIncidentRecord(incident, null);
  const runs = (await loadLatestRuns(store, id, RUNS_READ)).map(({ record }) => record.run);
  // A report is what tells an outage from a lone incident, so nothing is said before the first.
  const ended = runs.filter((run) => outcomeOf(run).kind !== "none" || run.status === "failed");
  const [latest] = ended;
  const filing = await loadFiling(store, incident);
  const own = await loadThread(store, filing?.record.thread);
  if (!latest) return own ? threadBatch(own, told(own.record, [])) : {};
  // Marks wait for as long as there is no Slack app, and what they tell of may be long over.
  const isOld = Date.now() - Date.parse(latest.finished_at ?? "") > HOUR;
  if (!own && isOld && (incident.status === "resolved" || record.firing_alerts === 0)) return {};

  const [previous] = !own && record.follows ? await loadIncidents(store, [record.follows]) : [];
  const earlier = previous?.record.incident;
  const isEarly = earlier && !(await loadFiling(store, earlier));
  if (isEarly && ((await hasActiveRun(store, earlier.id)) || (await isChanged(store, earlier.id)))) return null;

  const channel = await channelOf(context, incident, record.origin);
  const run = ended.find(speaksForIncident) ?? latest;
  const { before, after } = await place(context, { record, run, own, previous: earlier, channel });

  const audit = await incidentAudit(store, { id, runs: [], limit: AUDIT_READ }, passOver(telemetry.log));
  const seen = audit.map((entry) => digestKey(JSON.stringify(entry)).slice(0, 8));
  const unseen = audit.filter((_, index) => !filing?.record.audit.includes(seen[index] ?? ""));
  const deeds = unseen.toReversed().flatMap((entry) => newsOfAudit(entry, latest));
  const known = ended.findIndex(({ run_id }) => run_id === filing?.record.run_id);
  const fresh = (known < 0 ? ended : ended.slice(0, known)).toReversed();

  let { faults } = after;
  const findings = fresh.flatMap((each) => {
    const last = ended.slice(ended.indexOf(each) + 1).find(speaksForIncident) ?? null;
    const found = newsOfRun(each, last, faults);
    faults = withFaults(faults, faultsOf(each));
    return found;
  });

  const left = own && own.record.id !== after.id ? own : null;
  const proposing = runs.filter(({ action, status }) => action && (!left || status === "awaiting_approval"));
  const isRoutedHere = [after.channel, after.refused?.channel, ...after.elsewhere.map((each) => each.channel)].includes(
    channel,
  );
  const where = placeInWords(record.origin ?? undefined);
  const about = spell(
    `${incident.severity} ${id} on ${incident.service}${where && ` (${where})`}: ${incident.title}`,
    latest.service_names,
  );
  const thread = {
    ...after,
    faults,
    severity: worstOf(after.severity, incident.severity),
    proposers: [...new Set([...after.proposers, ...proposing.map(({ run_id }) => run_id)])]
      .sort()
      .slice(-MAX_PROPOSERS),
    elsewhere: isRoutedHere ? after.elsewhere : [...after.elsewhere, { channel, about, is_told: false }],
  };
  const earlierThreads = [...(filing?.record.left ?? []), ...(left ? [left.record.id] : [])].slice(-MAX_LEFT);
  const showing = await showingToo(context, id, earlierThreads, [thread.id, left?.record.id]);
  return mergeBatches([
    ...showing.map((other) => threadBatch(other, told(other.record, []))),
    threadBatch(before, told(thread, [...findings, ...deeds])),
    left ? await leaving(context, left, id, thread, before ? [] : deeds) : {},
    filingBatch(incident, filing, { thread: thread.id, left: earlierThreads, audit: seen, run_id: latest.run_id }),
  ]);
}
