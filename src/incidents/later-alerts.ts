import { type Firings, isFlapping, ownFirings, RETURNS_WITHIN_MS, withFiring } from "../domain/flapping.js";
import { MAX_TITLE_LENGTH, type Severity } from "../domain/incident.js";
import { worstOf } from "../domain/outage.js";
import { clip } from "../domain/text.js";
import { MINUTE, toTimestamp } from "../domain/time.js";
import type { Episode } from "../store/records/alerts.js";
import type { IncidentRecord } from "../store/records/incidents.js";
import { alertInBrief, believable, type ClassifiedAlert, describeIncident } from "./alerts.js";

/** What a further alert does to an open incident: to its severity, and to what is left to triage. */

const MAX_KINDS = 100;
const MAX_UNTRIAGED = 5;
/** A triage reads this far past its alert with the same care, so it serves the alerts that start by then. */
const SERVES_MS = 5 * MINUTE;
/** A flapping alert that fires for this long may have a new cause. */
export const STEADY_AFTER_MS = 10 * MINUTE;

type Named = Pick<Episode, "alert" | "about">;

/** Alerts of one name are one kind. One with no name, such as a PagerDuty incident, is a kind of its own. */
const kindOf = ({ alert, about }: Named) => about?.name ?? alert;

/** With `episode` counted among the firing alerts, or no longer. */
export function counted(record: IncidentRecord, episode: Episode, change: 1 | -1): IncidentRecord {
  const [kind, severity] = [kindOf(episode), episode.about?.severity];
  const own = record.firing_kinds.find((each) => each.kind === kind && each.severity === severity);
  const count = (own?.count ?? 0) + change;
  const firing_kinds = record.firing_kinds.filter((each) => each !== own);
  if (severity && count > 0 && firing_kinds.length < MAX_KINDS) firing_kinds.push({ kind, severity, count });
  return { ...record, firing_kinds, firing_alerts: record.firing_alerts + change };
}

const firingOf = ({ alert, severity }: ClassifiedAlert, episode: Named) => ({
  kind: kindOf(episode),
  severity,
  at: believable(alert.changed_at ?? alert.starts_at),
});

const FLAPPING = " (flapping)";
const flappingTitle = (title: string) => clip(title, MAX_TITLE_LENGTH - FLAPPING.length) + FLAPPING;

/** Whether the alert has begun within the hour, by these `firings`. */
export const hasComeBack = (firings: Firings[] | undefined, incoming: ClassifiedAlert, episode: Named): boolean =>
  withFiring(firings, firingOf(incoming, episode))[0].count > 1;

/** A new incident with its first episode. `previous` is the last one on its workload, whose alert may have come back. */
export function begun(
  record: IncidentRecord,
  incoming: ClassifiedAlert,
  episode: Episode,
  previous: IncidentRecord | undefined,
): IncidentRecord {
  const firings = withFiring(previous?.firings, firingOf(incoming, episode));
  const { incident } = record;
  const [own] = firings;
  const title = isFlapping(own) ? flappingTitle(incident.title) : incident.title;
  const follows = previous && hasComeBack(ownFirings(previous), incoming, episode) ? previous.incident.id : undefined;
  return { ...counted(record, episode, 1), incident: { ...incident, title }, firings, follows };
}

/** For an incident whose last alert ended at `since`: how long to wait for one that flaps, if any does. */
export function quietAfter(record: IncidentRecord, since: string): IncidentRecord["quiet"] {
  const lastFlap = Math.max(
    ...ownFirings(record)
      .filter(isFlapping)
      .map(({ last_at }) => Date.parse(last_at)),
  );
  const waitMs = RETURNS_WITHIN_MS - Math.max(0, Date.parse(since) - lastFlap);
  return waitMs > 0 ? { since, until: toTimestamp(Date.now() + waitMs) } : undefined;
}

/** The incident as it ends when the wait for its flapping alert is over. */
export const afterQuiet = ({ quiet, deferred, ...record }: IncidentRecord, since: string): IncidentRecord => ({
  ...record,
  incident: { ...record.incident, status: "resolved", resolved_at: since },
});

function raised(record: IncidentRecord, { alert, severity }: ClassifiedAlert): IncidentRecord {
  const { incident } = record;
  if (severity >= incident.severity) return record;
  const from = record.severity_rise?.from ?? incident.severity;
  const severity_rise = { from, to: severity, at: toTimestamp(Date.now()), alert: alertInBrief(alert) };
  return { ...record, incident: { ...incident, severity }, severity_rise };
}

interface Moment {
  at: string;
  severity: Severity;
}

const serves = (triaged: Moment, other: Moment) =>
  triaged.severity <= other.severity && Date.parse(other.at) <= Date.parse(triaged.at) + SERVES_MS;

/**
 * With a new episode. Unless one of its kind that is as severe already fires, it is to be triaged at its own time:
 * at once, or only now and then if it flaps and does not raise the severity.
 * `isOpening` says that the incident's first triage is not even stored yet.
 */
export function joined(
  record: IncidentRecord,
  incoming: ClassifiedAlert,
  episode: Episode,
  isOpening = false,
): IncidentRecord {
  const { alert, severity } = incoming;
  const risen = counted(raised({ ...record, quiet: undefined }, incoming), episode, 1);
  const asSevere = record.firing_kinds.filter((each) => each.severity <= severity);
  if (asSevere.some(({ kind }) => kind === kindOf(episode))) return risen;

  const { kind, ...moment } = firingOf(incoming, episode);
  const firings = withFiring(record.firings, { kind, ...moment });
  const after = { ...risen, firings };
  const first = isOpening ? [{ at: record.incident.opened_at, severity: record.incident.severity }] : [];
  if ([...first, ...record.untriaged.map((each) => each.alert)].some((due) => serves(due, moment))) return after;

  const { incident, origin } = describeIncident(record.incident.id, incoming);
  const { title, summary } = incident;
  const later = { ...moment, title, summary, brief: alertInBrief(alert), is_worst: asSevere.length === 0 };
  if (isFlapping(firings[0]) && severity >= record.incident.severity) {
    // One that has been firing for longer must not have its wait begun again.
    if (record.firing_kinds.some((each) => each.kind === record.deferred?.kind)) return after;
    const alert = { ...later, title: flappingTitle(title) };
    return { ...after, deferred: { alert, origin, kind, heard_at: toTimestamp(Date.now()) } };
  }
  const isServed = (other: Moment) =>
    other.severity > severity && serves(moment, other) && serves({ ...other, severity }, moment);
  const untriaged = [
    { alert: later, origin, is_told: false },
    ...record.untriaged.filter((each) => !isServed(each.alert)),
  ]
    .sort((a, b) => a.alert.severity.localeCompare(b.alert.severity))
    .slice(0, MAX_UNTRIAGED);
  return { ...after, untriaged };
}

/** With a firing episode whose sender has given it another severity. Only this can lower an incident's. */
export function regraded(
  record: IncidentRecord,
  incoming: ClassifiedAlert,
  before: Episode,
  after: Episode,
): IncidentRecord {
  const without = counted(record, before, -1);
  if (incoming.severity < (before.about?.severity ?? record.incident.severity)) return joined(without, incoming, after);
  const { severity_rise: rise, ...lowered } = counted(without, after, 1);
  const severity = worstOf(incoming.severity, ...lowered.firing_kinds.map((each) => each.severity));
  return {
    ...lowered,
    incident: { ...record.incident, severity },
    ...(rise?.to === severity && { severity_rise: rise }),
  };
}
