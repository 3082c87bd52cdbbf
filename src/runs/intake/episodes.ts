import type { IncidentId } from "../../domain/ids.js";
import { toTimestamp } from "../../domain/time.js";
import type { Episode } from "../../store/records/alerts.js";
import type { IncidentRecord } from "../../store/records/incidents.js";
import { describeIncident } from "./describe.js";
import type { Ledger } from "./ledger.js";
import { byImportance, type Sighting } from "./rules.js";

/** How alerts move incidents. Everything here changes only the ledger. */

interface Terms {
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
}

const now = () => toTimestamp(Date.now());

/** Above zero if the alert is of a later episode than the one on record. */
const compareStarts = ({ alert }: Sighting, episode: Episode) =>
  Date.parse(alert.starts_at) - Date.parse(episode.starts_at);

/** Ends a firing episode, and its incident with the last of them. */
export function endEpisode(ledger: Ledger, episode: Episode, status: "resolved" | "stale", endedAt: string): void {
  ledger.episodes.set({ ...episode, status, seen_at: now() });
  const record = episode.incident_id && ledger.incidents.get(episode.incident_id);
  if (!record || episode.status !== "firing") return;
  const { incident } = record;
  const firing_alerts = record.firing_alerts - 1;
  const resolved_at = Date.parse(endedAt) < Date.parse(incident.opened_at) ? incident.opened_at : endedAt;
  const isOver = firing_alerts <= 0 && incident.status !== "resolved";
  ledger.incidents.set({
    ...record,
    firing_alerts,
    incident: isOver ? { ...incident, status: "resolved", resolved_at } : incident,
  });
}

/** An alert that starts anew has ended in between, even if its resolve never came. */
function endSuperseded(ledger: Ledger, sighting: Sighting): void {
  const episode = ledger.episodes.get(sighting.key);
  if (episode?.status === "firing" && compareStarts(sighting, episode) > 0) {
    endEpisode(ledger, episode, "resolved", sighting.alert.starts_at);
  }
}

function raised(record: IncidentRecord, { severity }: Sighting): IncidentRecord {
  const { incident } = record;
  const isWorse = incident.status !== "resolved" && severity < incident.severity;
  return isWorse ? { ...record, incident: { ...incident, severity } } : record;
}

function repeat(ledger: Ledger, sighting: Sighting, episode: Episode, terms: Terms): void {
  if (episode.status !== "firing") return;
  const record = episode.incident_id && ledger.incidents.get(episode.incident_id);
  if (record && raised(record, sighting) !== record) ledger.incidents.set(raised(record, sighting));
  const silence = Date.now() - Date.parse(episode.seen_at);
  if (silence >= terms.refreshAfterMs) ledger.episodes.set({ ...episode, seen_at: now() });
}

function fire(ledger: Ledger, sighting: Sighting, terms: Terms, applied: Applied): IncidentId | null {
  const { key, workload, alert } = sighting;
  endSuperseded(ledger, sighting);
  const episode = ledger.episodes.get(key);
  const order = episode ? compareStarts(sighting, episode) : 1;
  if (order < 0) return null;
  // A stale episode that speaks again was only silenced, and needs an open incident as a new one does.
  if (episode && order === 0 && episode.status !== "stale") {
    repeat(ledger, sighting, episode, terms);
    return episode.incident_id;
  }

  const latest = ledger.workloads.get(workload);
  let record = latest && ledger.incidents.get(latest.incident_id);
  if (!record || record.incident.status === "resolved") {
    const id = terms.takeId();
    applied.turnedAway ||= id === null;
    if (id === null) return null;
    record = describeIncident(id, sighting);
    ledger.workloads.set({ workload, incident_id: id });
    applied.opened.add(id);
  }
  const incident_id = record.incident.id;
  ledger.incidents.set({ ...raised(record, sighting), firing_alerts: record.firing_alerts + 1 });
  ledger.episodes.set({ alert: key, starts_at: alert.starts_at, status: "firing", incident_id, seen_at: now() });
  return incident_id;
}

function resolve(ledger: Ledger, sighting: Sighting): IncidentId | null {
  const { starts_at, ends_at } = sighting.alert;
  const episode = ledger.episodes.get(sighting.key);
  const order = episode ? compareStarts(sighting, episode) : 1;
  if (order < 0) return null;
  if (episode && (order === 0 || episode.status === "firing")) {
    if (episode.status !== "resolved") endEpisode(ledger, { ...episode, starts_at }, "resolved", ends_at ?? now());
    return episode.incident_id;
  }
  // Remembered, because a retry of its firing may still be on the way.
  ledger.episodes.set({ alert: sighting.key, starts_at, status: "resolved", incident_id: null, seen_at: now() });
  return null;
}

/** Firing before resolved, so that an incident whose alerts hand over within one request stays open. */
export const inOrder = (sightings: Sighting[]): Sighting[] => [
  ...sightings.filter(({ alert }) => alert.status === "firing").sort(byImportance),
  ...sightings.filter(({ alert }) => alert.status === "resolved"),
];

/** `sightings` are `inOrder`. */
export function applySightings(ledger: Ledger, sightings: Sighting[], terms: Terms): Applied {
  const applied: Applied = { touched: new Set(), opened: new Set(), turnedAway: false };
  const isFiring = ({ alert }: Sighting) => alert.status === "firing";
  // First, so that an outage whose alerts have all started anew is a new incident.
  for (const sighting of sightings.filter(isFiring)) endSuperseded(ledger, sighting);
  for (const sighting of sightings) {
    const id = isFiring(sighting) ? fire(ledger, sighting, terms, applied) : resolve(ledger, sighting);
    if (id) applied.touched.add(id);
  }
  return applied;
}
