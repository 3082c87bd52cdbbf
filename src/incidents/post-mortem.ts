import type { Account } from "../domain/account.js";
import type { AuditEntry } from "../domain/action.js";
import { passOver } from "../domain/errors.js";
import { causeInWords } from "../domain/handling.js";
import type { IncidentId } from "../domain/ids.js";
import type { Incident, IncidentAlert } from "../domain/incident.js";
import { groupBy } from "../domain/statistics.js";
import { clip, duration, oneLine, plural, readableTimes } from "../domain/text.js";
import { MINUTE } from "../domain/time.js";
import { accountOf } from "../report/account.js";
import { precedentText, summarize } from "../report/summary.js";
import type { AppContext } from "../runs/revise.js";
import { loadAccounts } from "../store/records/accounts.js";
import { listRuns } from "../store/records/runs.js";
import { alertCount, auditDetail, firstVerdict, type History, loadHistory } from "./history.js";

/** A draft for a person to finish. It states what is on record, and marks the rest as theirs to write. */

/** An escape does not stop GitHub from making a word with one of these into a link or a mention; a code span does. */
const LINKS = /\/\/|www\.|\B@\w/i;

const escaped = (part: string) =>
  part.replace(/[\\`*[\]<|~$]|&(?=#?\w+;)|(?<![\p{L}\p{N}])_|_(?![\p{L}\p{N}])/gu, "\\$&");

/** Outside text on one line, in which Markdown finds no formatting, HTML, link, mention or table cell. */
const text = (outside: string): string =>
  oneLine(outside)
    .replace(/[^ `|]+|[`|]/g, (word) => (LINKS.test(word) ? `\`${word}\`` : escaped(word)))
    .replace(/^[-+#>=]|#$/g, "\\$&")
    .replace(/^(\d+)([.)])(?= |$)/, "$1\\$2");

const time = (at: string) => `${at.slice(0, 10)} ${at.slice(11, 19)}`;

const toWrite = (what: string) => `_To write: ${what}_`;

const bullets = (lines: (string | null)[]) => lines.flatMap((line) => (line ? `- ${line}` : [])).join("\n");

const section = (heading: string, ...blocks: (string | null)[]) => [`## ${heading}`, ...blocks.filter(Boolean)];

/** Runs that read the same data say the same things. */
const firstOfEach = <Item>(items: Item[], keyOf: (item: Item) => string): Item[] =>
  [...groupBy(items, keyOf).values()].flatMap((same) => same.slice(0, 1));

function facts(history: History): string {
  const { severity, service, status, opened_at, resolved_at } = history.incident;
  const alerts = alertCount(history);
  const lasted = resolved_at && duration(Date.parse(resolved_at) - Date.parse(opened_at));
  return bullets([
    `**Severity:** ${severity}${history.severity_rise ? `, up from ${history.severity_rise.from}` : ""}`,
    `**Service:** ${text(history.say(service))}`,
    `**Opened:** ${time(opened_at)} UTC`,
    resolved_at ? `**Resolved:** ${time(resolved_at)} UTC, after ${lasted}` : `**Status:** ${status}`,
    history.owner && `**Owner:** ${text(history.owner)}`,
    alerts && `**Alerts:** ${alerts}`,
  ]);
}

function cause(history: History, accounts: Account[]): (string | null)[] {
  const { conclusion } = history;
  const note = conclusion?.note?.split("\n").map((line) => `> ${text(line)}`.trim());
  const findings = accounts.flatMap(({ cause: found, created_at }) =>
    found ? { at: created_at, said: `${found.service} (${found.certainty}): ${readableTimes(found.hypothesis)}` } : [],
  );
  return [
    conclusion?.cause
      ? `The cause was **${text(causeInWords(conclusion.cause, history.names))}**, as confirmed by ${text(conclusion.by)}.`
      : `Nobody has confirmed a cause. ${toWrite("what it really was.")}`,
    note?.join("\n") ?? null,
    text(firstVerdict(history) ?? ""),
    bullets(
      firstOfEach(findings, ({ said }) => said).map(
        ({ at, said }) => `The triage of ${time(at)} UTC named ${text(said)}`,
      ),
    ),
  ];
}

type Moment = [at: string, what: string];

const MAX_MOMENT_LENGTH = 300;

/** Alerts of one name make one line when they first fire, and one when the last of them ends. */
function alertMoments(alerts: IncidentAlert[]): Moment[] {
  const byTime = (a: string, b: string) => Date.parse(a) - Date.parse(b);
  return [...new Set(alerts.map(({ name }) => name))].flatMap((name) => {
    const alike = alerts.filter((alert) => alert.name === name);
    const [first] = alike.map(({ starts_at }) => starts_at).sort(byTime);
    const ends = alike.flatMap(({ status, ends_at }) => (status === "resolved" && ends_at) || []).sort(byTime);
    const last = ends.length === alike.length ? ends.at(-1) : undefined;
    const subject = name ? `The alert ${name}` : "An alert";
    const moments: [string | undefined, string][] = [
      [first, `${subject} fired.`],
      [last, `${subject} ended.`],
    ];
    return moments.flatMap(([at, what]): Moment[] => (at ? [[at, what]] : []));
  });
}

function runMoment({ cause: found, status, created_at }: Account): Moment {
  const outcome = found ? `named ${found.service} (${found.certainty})` : `has no report (${status})`;
  return [created_at, `A triage was started, and ${outcome}.`];
}

const EVENTS: Partial<Record<AuditEntry["event"], string>> = {
  refused: "was refused",
  executing: "began",
  unknown: "was interrupted",
  verified: "was checked",
  proposed: "was proposed",
};

/** None of these repeats a cause or a note, which may since have been put right. */
const DEEDS: Partial<Record<AuditEntry["event"], string>> = {
  acknowledged: "acknowledged the incident",
  assigned: "changed its owner",
  amended: "recorded the cause and the note",
  detached: "took it out of its outage",
  resolved: "resolved the incident",
  reopened: "reopened the incident",
  cancelled: "cancelled a triage",
};

function happened({ event, actor, action }: AuditEntry): string {
  if (DEEDS[event]) return `${actor} ${DEEDS[event]}.`;
  const subject = action ? `${action.name} on ${action.service}` : "an action";
  const isDecision = event === "approved" || event === "rejected";
  return isDecision ? `${actor} ${event} ${subject}.` : `${subject} ${EVENTS[event] ?? event}.`;
}

function timeline(
  { incident, severity_rise: rise, alerts, audit, say }: History,
  accounts: Account[],
): (string | null)[] {
  const { opened_at, resolved_at } = incident;
  // A person may have given an earlier end than the time at which they said so.
  const isAudited = audit.some(
    ({ event, at }) => event === "resolved" && Math.abs(Date.parse(at) - Date.parse(resolved_at ?? "")) < MINUTE,
  );
  const seen = firstOfEach(
    accounts.flatMap(({ moments }) => moments),
    ({ text: what }) => what,
  );
  const moments: Moment[] = [
    ...seen.map(({ at, text: what }): Moment => [at, what]),
    ...alertMoments(alerts.items),
    [opened_at, "The incident opened."],
    ...(rise ? [[rise.at, `The severity rose to ${rise.to}, by ${rise.alert}`] satisfies Moment] : []),
    ...accounts.map(runMoment),
    ...audit.toReversed().map((entry): Moment => [entry.at, happened(entry)]),
    ...(resolved_at && !isAudited ? [[resolved_at, "The incident ended."] satisfies Moment] : []),
  ];
  const rows = moments
    .sort(([a], [b]) => Date.parse(a) - Date.parse(b))
    .map(([at, what]) => `| ${time(at)} | ${text(clip(say(what), MAX_MOMENT_LENGTH))} |`);
  return [
    ["| Time (UTC) | What happened |", "| --- | --- |", ...rows].join("\n"),
    seen.length > 0 ? "A line of evidence stands at the time when what it describes began." : null,
    alerts.next && `This covers only the first ${plural(alerts.items.length, "alert")}.`,
  ];
}

function evidence(accounts: Account[]): string[] {
  const reports = accounts.filter(({ cause: found }) => found !== null);
  if (reports.length === 0) return ["No report is stored."];
  return firstOfEach(reports, (account) => JSON.stringify(account.evidence)).flatMap(
    ({ created_at, evidence: lines, remarks }) => [
      `### The triage of ${time(created_at)} UTC`,
      lines
        .map(({ text: line, source }, index) => `${index + 1}. ${text(line)}${source ? ` (${text(source)})` : ""}`)
        .join("\n"),
      bullets(remarks.map(readableTimes).map(text)),
    ],
  );
}

function decisions({ audit, names, say }: History): string {
  const entries = audit.filter(({ action }) => action !== null).toReversed();
  const lines = entries.map(
    (entry) => `${time(entry.at)} UTC: ${text(`${say(happened(entry))} ${auditDetail(entry, names)}`)}`,
  );
  return bullets(lines) || "No action was proposed.";
}

/** One for every run that the incident has had, oldest first. */
async function accountsOf({ store, telemetry }: AppContext, incident: Incident): Promise<Account[]> {
  const warn = passOver(telemetry.log);
  const accounts: Account[] = [];
  // The runs first, so that one which retention removes meanwhile is not missed.
  let cursor: string | undefined;
  do {
    const { items, next } = await listRuns(store, { incident_id: incident.id, limit: 50, cursor }, warn);
    accounts.push(...items.map(accountOf));
    cursor = next ?? undefined;
  } while (cursor);
  accounts.push(...(await loadAccounts(store, incident, warn)));
  return firstOfEach(accounts, ({ run_id }) => run_id).sort((a, b) => (a.run_id < b.run_id ? -1 : 1));
}

export async function draftPostMortem(context: AppContext, incident: IncidentId): Promise<string> {
  const history = await loadHistory(context, incident);
  const accounts = await accountsOf(context, history.incident);
  const { id, title, summary: description } = history.incident;
  const summary = history.reported && summarize(history.reported);
  const precedents = summary?.seenBefore?.precedents.map((past) => text(precedentText(past)));
  const blocks = [
    `# Post-mortem of ${id}: ${text(history.say(title))}`,
    facts(history),
    ...(oneLine(description) === oneLine(title) ? [] : [text(description)]),
    ...section("Impact", toWrite("who was affected, how badly, and for how long.")),
    ...section("Cause", ...cause(history, accounts)),
    ...section("Timeline", ...timeline(history, accounts)),
    ...section("Evidence", ...evidence(accounts)),
    ...section("Decisions", decisions(history)),
    ...(precedents ? section("Earlier incidents with this fault", bullets(precedents)) : []),
    ...section("Follow-up", toWrite("what will prevent this or find it sooner, and who will do it.")),
  ];
  return `${blocks.filter(Boolean).join("\n\n")}\n`;
}
