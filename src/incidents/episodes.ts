import type { IncidentId } from "../domain/ids.js";
import { toTimestamp } from "../domain/time.js";
import { leftOutAdvice } from "../runs/submit.js";
import type { Batch, Store } from "../store/port.js";
import {
  type Episode,
  episodeBatch,
  loadEpisodes,
  loadWorkloads,
  type Workload,
  workloadBatch,
} from "../store/records/alerts.js";
import { type IncidentRecord, incidentBatch, loadIncidents } from "../store/records/incidents.js";
import { reminderRow } from "../store/records/reminders.js";
import { digestKey, mergeBatches, type Stored } from "../store/records/rows.js";
import { aboutAlert, believable, byImportance, type ClassifiedAlert, describeIncident, isAhead } from "./alerts.js";
import {
  afterQuiet,
  begun,
  counted,
  hasComeBack,
  joined,
  quietAfter,
  regraded,
  STEADY_AFTER_MS,
} from "./later-alerts.js";

/** Records of one kind as they were read, with the changes made to them since. */
class Drafts<Key, Value> {
  readonly #read: Map<Key, Stored<Value>>;
  readonly #changed = new Map<Key, Value>();
  readonly #keyOf: (record: Value) => Key;

  constructor(read: Stored<Value>[], keyOf: (record: Value) => Key) {
    this.#read = new Map(read.map((stored) => [keyOf(stored.record), stored]));
    this.#keyOf = keyOf;
  }

  get(key: Key): Value | undefined {
    return this.#changed.get(key) ?? this.#read.get(key)?.record;
  }

  /** As it was before any change. */
  original(key: Key): Value | undefined {
    return this.#read.get(key)?.record;
  }

  set(record: Value): void {
    this.#changed.set(this.#keyOf(record), record);
  }

  changed(): Value[] {
    return [...this.#changed.values()];
  }

  batches(write: (before: Stored<Value> | null, after: Value) => Batch): Batch[] {
    return [...this.#changed].map(([key, after]) => write(this.#read.get(key) ?? null, after));
  }
}

/** All that some alerts can touch: read in two round trips, changed in memory, and committed at once. */
export interface PendingChanges {
  episodes: Drafts<string, Episode>;
  workloads: Drafts<string, Workload>;
  incidents: Drafts<IncidentId, IncidentRecord>;
}

export async function beginChanges(store: Store, alerts: string[], workloadKeys: string[]): Promise<PendingChanges> {
  const [episodes, workloads] = await Promise.all([
    loadEpisodes(store, [...new Set(alerts)]),
    loadWorkloads(store, [...new Set(workloadKeys)]),
  ]);
  const ids = new Set([...episodes, ...workloads].flatMap(({ record }) => record.incident_id ?? []));
  return {
    episodes: new Drafts(episodes, ({ alert }) => alert),
    workloads: new Drafts(workloads, ({ workload }) => workload),
    incidents: new Drafts(await loadIncidents(store, [...ids]), ({ incident }) => incident.id),
  };
}

/** For what a flapping alert has put off. */
function reminders(before: Stored<IncidentRecord> | null, { incident, quiet, deferred }: IncidentRecord): Batch {
  const times = [
    quiet !== before?.record.quiet && quiet?.until,
    deferred !== before?.record.deferred && deferred && Date.parse(deferred.heard_at) + STEADY_AFTER_MS,
  ];
  return { put: times.flatMap((time) => (time ? reminderRow(incident.id, time) : [])) };
}

/** Commits only if nothing that was changed here has been changed by another since it was read. */
export const changesBatch = ({ episodes, workloads, incidents }: PendingChanges): Batch =>
  mergeBatches([
    ...episodes.batches(episodeBatch),
    ...workloads.batches(workloadBatch),
    ...incidents.batches(incidentBatch),
    ...incidents.batches(reminders),
  ]);

export const resolvedBy = ({ incidents }: PendingChanges): IncidentId[] =>
  incidents.changed().flatMap(({ incident }) => (incident.status === "resolved" ? incident.id : []));

/** How alerts move incidents. Everything here changes only `changes`. */

interface IntakeLimits {
  /** The id for a new incident, or null when there is no room for its run. */
  takeId(): IncidentId | null;
  /** A repeat within this time of the last one is not worth a write. */
  refreshAfterMs: number;
}

export interface Applied {
  /** Every incident that the alerts belong to. */
  touched: Set<IncidentId>;
  opened: Set<IncidentId>;
  /** Whether an alert was left out for want of room. */
  turnedAway: boolean;
  /** The incidents that have just learned that alerts were left out. */
  heldOpen: Set<IncidentId>;
}

const now = () => toTimestamp(Date.now());

/**
 * Above zero if the alert is of a later episode than the one on record. A start in the future still tells one episode
 * from another, but says nothing of their order.
 */
function compareStarts({ alert }: ClassifiedAlert, episode: Episode): number {
  const [start, known, heard] = [
    Date.parse(alert.starts_at),
    Date.parse(episode.starts_at),
    Date.parse(episode.seen_at),
  ];
  if (start === known) return 0;
  if (isAhead(episode.starts_at, heard)) return 1;
  // It must not end a soundly dated episode, or two senders whose clocks differ would open incidents in turn.
  if (episode.status === "firing" && isAhead(alert.starts_at)) return alert.status === "firing" ? 0 : -1;
  return start >= Math.min(known, heard) ? 1 : -1;
}

/** Ends a firing episode, and its incident with the last of them, unless one flaps. */
export function endEpisode(
  changes: PendingChanges,
  episode: Episode,
  status: "resolved" | "stale",
  endedAt: string,
): void {
  changes.episodes.set({ ...episode, status, seen_at: now(), ends_at: believable(endedAt) });
  const record = episode.incident_id && changes.incidents.get(episode.incident_id);
  if (!record || episode.status !== "firing") return;
  const { incident } = record;
  const without = counted(record, episode, -1);
  const resolved_at = Date.parse(endedAt) < Date.parse(incident.opened_at) ? incident.opened_at : believable(endedAt);
  const isOver = without.firing_alerts <= 0 && incident.status !== "resolved";
  const quiet = isOver && status === "resolved" ? quietAfter(record, resolved_at) : undefined;
  changes.incidents.set({
    ...without,
    quiet,
    incident: isOver && !quiet ? { ...incident, status: "resolved", resolved_at } : incident,
  });
}

/** An alert that starts anew has ended in between, even if its resolve never came. */
function endSuperseded(changes: PendingChanges, incoming: ClassifiedAlert): void {
  const episode = changes.episodes.get(incoming.key);
  if (episode?.status === "firing" && compareStarts(incoming, episode) > 0) {
    endEpisode(changes, episode, "resolved", incoming.alert.starts_at);
  }
}

function repeat(changes: PendingChanges, incoming: ClassifiedAlert, episode: Episode, limits: IntakeLimits): void {
  if (episode.status !== "firing") return;
  const { changed_at = episode.starts_at } = incoming.alert;
  // A retry of an older message must not undo a change of severity.
  if (Date.parse(changed_at) < Date.parse(episode.changed_at ?? episode.starts_at)) return;
  const record = episode.incident_id && changes.incidents.get(episode.incident_id);
  const severity = episode.about?.severity ?? record?.incident.severity ?? incoming.severity;
  const isRegraded = incoming.alert.changed_at ? incoming.severity !== severity : incoming.severity < severity;
  if (!isRegraded && Date.now() - Date.parse(episode.seen_at) < limits.refreshAfterMs) return;
  const about = isRegraded ? aboutAlert(incoming) : (episode.about ?? aboutAlert(incoming));
  const after = { ...episode, seen_at: now(), about, changed_at: incoming.alert.changed_at };
  changes.episodes.set(after);
  if (isRegraded && record && record.incident.status !== "resolved") {
    changes.incidents.set(regraded(record, incoming, episode, after));
  }
}

function fire(
  changes: PendingChanges,
  incoming: ClassifiedAlert,
  limits: IntakeLimits,
  applied: Applied,
): IncidentId | null {
  const { key, workload, alert } = incoming;
  endSuperseded(changes, incoming);
  const episode = changes.episodes.get(key);
  const order = episode ? compareStarts(incoming, episode) : 1;
  if (order < 0) return null;
  // A stale episode that speaks again was only silenced, and needs an open incident as a new one does.
  if (episode && order === 0 && episode.status !== "stale") {
    repeat(changes, incoming, episode, limits);
    return episode.incident_id;
  }

  const latest = changes.workloads.get(workload);
  const previous = latest && changes.incidents.get(latest.incident_id);
  const begins = {
    alert: key,
    starts_at: alert.starts_at,
    status: "firing",
    seen_at: now(),
    about: aboutAlert(incoming),
    never_repeats: alert.sender === "pagerduty" || undefined,
    changed_at: alert.changed_at,
  } as const;
  let record = previous;
  // A quiet incident waits only for alerts that come back. Any other is new trouble, of which people must be told.
  if (
    !record ||
    record.incident.status === "resolved" ||
    (record.quiet && !hasComeBack(record.firings, incoming, begins))
  ) {
    const id = limits.takeId();
    applied.turnedAway ||= id === null;
    if (id === null) return null;
    if (record?.quiet) changes.incidents.set(afterQuiet(record, record.quiet.since));
    record = describeIncident(id, incoming);
    changes.workloads.set({ workload, incident_id: id });
    applied.opened.add(id);
  }
  const incident_id = record.incident.id;
  const fired: Episode = { ...begins, incident_id };
  changes.episodes.set(fired);
  changes.incidents.set(
    record === previous
      ? joined(record, incoming, fired, applied.opened.has(incident_id))
      : begun(record, incoming, fired, previous),
  );
  return incident_id;
}

/** The key of the episode that stands for those alerts of a group, on one workload, which its sender left out. */
export const leftOutKey = ({ alert, workload }: ClassifiedAlert): string[] =>
  alert.group ? [digestKey("left out", alert.group.key, workload)] : [];

/** Alerts that were left out may still fire, so their stand-in keeps an incident open until its group comes whole. */
function standIn(changes: PendingChanges, incoming: ClassifiedAlert, applied: Applied): void {
  const [key] = leftOutKey(incoming);
  const count = incoming.alert.group?.left_out;
  const id = changes.workloads.get(incoming.workload)?.incident_id;
  const record = id && changes.incidents.get(id);
  if (!key || !record) return;
  const episode = changes.episodes.get(key);
  const held = episode?.status === "firing" && episode.incident_id === id ? episode : null;
  if (!count) {
    if (!held) return;
    changes.incidents.set({ ...record, alerts_left_out: undefined });
    endEpisode(changes, held, "resolved", now());
    return;
  }
  if (record.incident.status === "resolved") return;
  const about = { name: "AlertsLeftOut", summary: leftOutAdvice(count), severity: "SEV3", labels: {} } as const;
  const starts_at = held?.starts_at ?? now();
  changes.episodes.set({ alert: key, starts_at, status: "firing", incident_id: id, seen_at: now(), about });
  changes.incidents.set({
    ...record,
    quiet: undefined,
    alerts_left_out: count,
    firing_alerts: record.firing_alerts + (held ? 0 : 1),
  });
  if (!held) applied.heldOpen.add(id);
}

function resolve(changes: PendingChanges, incoming: ClassifiedAlert): IncidentId | null {
  const { starts_at, ends_at } = incoming.alert;
  const episode = changes.episodes.get(incoming.key);
  const order = episode ? compareStarts(incoming, episode) : 1;
  if (order < 0) return null;
  if (episode && (order === 0 || episode.status === "firing")) {
    if (episode.status !== "resolved") endEpisode(changes, { ...episode, starts_at }, "resolved", ends_at ?? now());
    return episode.incident_id;
  }
  // Remembered, because a retry of its firing may still be on the way.
  changes.episodes.set({ alert: incoming.key, starts_at, status: "resolved", incident_id: null, seen_at: now() });
  return null;
}

const isFiring = ({ alert }: ClassifiedAlert) => alert.status === "firing";

/** Firing before resolved, so that an incident whose alerts hand over within one request stays open. */
export const inOrder = (classified: ClassifiedAlert[]): ClassifiedAlert[] => [
  ...classified.filter(isFiring).sort(byImportance),
  ...classified.filter((each) => !isFiring(each)),
];

/** `classified` are `inOrder`. */
export function applyAlerts(changes: PendingChanges, classified: ClassifiedAlert[], limits: IntakeLimits): Applied {
  const applied: Applied = { touched: new Set(), opened: new Set(), turnedAway: false, heldOpen: new Set() };
  // First, so that an outage whose alerts have all started anew is a new incident.
  for (const incoming of classified.filter(isFiring)) endSuperseded(changes, incoming);
  const touch = (id: IncidentId | null) => id && applied.touched.add(id);
  for (const incoming of classified.filter(isFiring)) touch(fire(changes, incoming, limits, applied));
  for (const incoming of classified) standIn(changes, incoming, applied);
  for (const incoming of classified.filter((each) => !isFiring(each))) touch(resolve(changes, incoming));
  return applied;
}
