import type { AuditEntry } from "../domain/action.js";
import { type Fault, isAmong } from "../domain/fault.js";
import { plainName, spell } from "../domain/names.js";
import { isSecondLook, type Run, speaksForIncident } from "../domain/run.js";
import { clipMiddle, listed, minute, oneLine, plural } from "../domain/text.js";
import { toTimestamp } from "../domain/time.js";
import { findsOtherwise } from "../notify/news.js";
import { fit, heading, LATE_AFTER_MS, lines, type Message, note, withinLimits } from "../notify/slack-blocks.js";
import { noticeText, summarize } from "../report/summary.js";
import type { News, Standing } from "../store/records/threads.js";
import { endLines, flappingLine } from "./message.js";
import type { Picture } from "./picture.js";

/** What is said in a thread: what the audit recorded, what a run found, and how the state has moved. */

export const news = (heading: string, lines: (string | null | false)[], more: Partial<News> = {}): News => ({
  heading,
  lines: lines.flatMap((line) => line || []),
  incidents: [],
  is_urgent: false,
  at: Date.now(),
  ...more,
});

const VERDICTS: Record<string, string> = {
  gone: ":white_check_mark: The symptom has gone",
  remains: ":x: The symptom remains",
  unknown: "It cannot be told whether the action helped",
};

/** One that is not listed is a step on the way, or was answered where it was asked. */
const DEEDS: Partial<Record<AuditEntry["event"], (actor: string) => string>> = {
  proposed: () => "An action is waiting for approval, in the first message",
  approved: (actor) => `${actor} approved the action`,
  rejected: (actor) => `${actor} rejected the action`,
  expired: () => "The action did not run",
  succeeded: () => "The action succeeded",
  failed: () => ":x: The action failed",
  unknown: () => ":x: The action was interrupted; check whether it took effect",
  cancelled: (actor) => `${actor} cancelled a triage`,
  acknowledged: (actor) => `${actor} acknowledged this`,
  assigned: (actor) => `${actor} changed the owner`,
  amended: (actor) => `${actor} corrected this`,
  resolved: (actor) => `:white_check_mark: ${actor} resolved this`,
  reopened: (actor) => `:red_circle: ${actor} reopened this`,
  detached: (actor) => `${actor} took an incident out of this outage`,
};
const URGENT: AuditEntry["event"][] = ["proposed", "failed", "unknown", "reopened"];

export function newsOfAudit({ event, actor, action, detail, incident_id, at }: AuditEntry, run: Run): News[] {
  const [, symptom = "", seen = detail] = (event === "verified" && /^(\w+): (.*)$/s.exec(detail)) || [];
  const said = VERDICTS[symptom] ?? DEEDS[event]?.(plainName(actor));
  if (!said) return [];
  const name = action && `${action.name} on ${action.service}`;
  const words = [name, event !== "proposed" && seen !== `Owner: ${actor}.` && clipMiddle(seen, 600)];
  const is_urgent = URGENT.includes(event) || symptom === "remains";
  const more = { incidents: action ? [] : [incident_id], is_urgent, at: Date.parse(at) };
  return [
    news(
      said,
      words.map((line) => line && spell(line, run.service_names)),
      more,
    ),
  ];
}

export const faultsOf = ({ fault, other_faults }: Run): Fault[] => (fault ? [fault, ...other_faults] : other_faults);

/** `before` is the incident's last report, and `known` the faults that the thread has heard of. */
export function newsOfRun(run: Run, before: Run | null, known: Fault[]): News[] {
  const { answer, caveats } = summarize({ ...run, shared_action: null, outage_report: null });
  const incidents = [run.incident_id];
  const alert =
    run.later_alert && run.later_alert.at !== before?.later_alert?.at && !isSecondLook(run) && run.later_alert;
  const ofAlert = alert && `It is of a new alert, ${alert.severity} at ${minute(alert.at)}: ${alert.brief}`;
  if (!answer) return isSecondLook(run) ? [] : [news(":x: A triage failed", [ofAlert, run.error], { incidents })];

  const { headline, certainty, hypothesis, remarks } = answer.cause;
  const isUnheard = faultsOf(run).some((fault) => !isAmong(fault, known));
  if (isUnheard || (before && speaksForIncident(run) && findsOtherwise(run, before))) {
    const is_urgent = isUnheard && run.confidence !== "low";
    return [
      news(`:mag: New finding. ${headline} (${certainty})`, [ofAlert, hypothesis, remarks.join(" ")], {
        incidents,
        is_urgent,
      }),
    ];
  }
  if (!before || isSecondLook(run)) return [];
  const found = [ofAlert, `${headline} (${certainty}).`, ...caveats.map(noticeText)];
  return [news("Looked again, and found no other fault", found, { incidents })];
}

const MAX_WAITING = 20;

/** One deed that touched many incidents is said once. */
export function withNews(waiting: News[], added: News[]): News[] {
  const all = [...waiting];
  for (const item of added) {
    const index = all.findLastIndex(({ heading, lines }) => heading === item.heading && `${lines}` === `${item.lines}`);
    const twin = all[index];
    const isOneDeed = twin && item.incidents.some((id) => !twin.incidents.includes(id));
    if (isOneDeed) all[index] = { ...twin, incidents: [...twin.incidents, ...item.incidents] };
    else all.push(item);
  }
  return all.slice(-MAX_WAITING);
}

/** How things stand, for a thread that was last told `before`. */
export function standingOf(picture: Picture, before?: Standing): Standing {
  const { endedAt, flapping, severity, incidents } = picture;
  // A storm's growth is told each time that it has doubled. The first message has the count in between.
  const isKnown = before && incidents.length >= before.incidents && incidents.length < 2 * before.incidents;
  const count = isKnown ? before.incidents : incidents.length;
  return { is_over: endedAt !== null, is_flapping: flapping !== null, severity, incidents: count };
}

export function newsOfState(picture: Picture, before: Standing, now: Standing, waiting: News[]): News[] {
  const { endedAt, resolvedBy, services } = picture;
  const urgent = { is_urgent: !endedAt };
  const isReopened = before.is_over && !now.is_over && !waiting.some(({ is_urgent }) => is_urgent);
  const holds =
    "It stays open until its alert has not come back for an hour. Further firings are counted in the first message.";
  return [
    now.is_flapping && !before.is_flapping
      ? news(":repeat: It is flapping", [flappingLine(picture), !endedAt && holds], urgent)
      : isReopened && news(":red_circle: It is open again", [], urgent),
    now.severity < before.severity &&
      news(
        `:warning: The severity rose from ${before.severity} to ${now.severity}`,
        picture.untriaged.slice(0, 1),
        urgent,
      ),
    now.incidents > before.incidents &&
      news(`This is now an outage of ${plural(now.incidents, "incident")}`, [`Alerts are on ${listed(services, 12)}.`]),
    endedAt && !before.is_over && !resolvedBy && news(":white_check_mark: Resolved", endLines(picture)),
  ].flatMap((item) => item || []);
}

/** The most that one reply holds. */
export const NEWS_A_REPLY = 6;

/** A reply that is shown in the channel says there what it is about. */
export function reply(items: News[], { outage, severity, name, place, incidents: all, open }: Picture): Message {
  const about = `${severity} ${outage ? "outage of " : ""}${name}${place && ` (${place})`}`;
  const isForAll = (ids: string[]) =>
    ids.length === 0 ||
    [all, open].some((some) => some.length === ids.length && some.every(({ id }) => ids.includes(id)));
  const blocks = items.flatMap(({ heading: words, lines: said, incidents, at }) => [
    heading(words),
    ...lines(said, 1000),
    ...(isForAll(incidents) ? [] : [note(`For ${listed(incidents, 5)}`)]),
    ...(Date.now() - at > LATE_AFTER_MS ? [note(`Delayed: this was at ${minute(toTimestamp(at))}.`)] : []),
  ]);
  const gist = items.map(({ heading }) => heading.replace(/^:\w+: /, "")).join(". ");
  const isUrgent = items.some(({ is_urgent }) => is_urgent);
  return {
    text: fit(oneLine(`${about}: ${gist}`), 300),
    blocks: withinLimits([...blocks, ...(isUrgent ? [note(about)] : [])]),
  };
}
