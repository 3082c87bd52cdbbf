import { setImmediate } from "node:timers/promises";
import pLimit from "p-limit";
import type { Digest, DigestEntry, Recurrence } from "../domain/digest.js";
import { passOver, Refusal } from "../domain/errors.js";
import { FALSE_ALARM } from "../domain/handling.js";
import { UNKNOWN_SERVICE } from "../domain/ids.js";
import type { Incident, Severity } from "../domain/incident.js";
import { spell } from "../domain/names.js";
import { worstOf } from "../domain/outage.js";
import { groupBy } from "../domain/statistics.js";
import { listed, plural } from "../domain/text.js";
import { DAY, HOUR, toTimestamp } from "../domain/time.js";
import { summarize } from "../report/summary.js";
import type { AppContext } from "../runs/revise.js";
import { loadOutage, outageIdsOf } from "../store/records/outages.js";
import { loadReview, type Review } from "../store/records/reviews.js";
import { loadRun } from "../store/records/runs.js";
import { causeOf, describer, flapText, incidentsWith, lastResolved, type Triaged, UNRESOLVED } from "./overview.js";
import { parseSpan, positionAt, type Span } from "./search.js";

const SHIFT_MS = 12 * HOUR;
const RECURS_WITHIN_MS = 7 * DAY;
const MAX_READ = 10_000;
const READ_TOGETHER = 50;
const MAX_LISTED = 50;
const MAX_COMPARED = 1000;
const MAX_RECURRING = 10;
const IDS_SHOWN = 5;

interface Member {
  incident: Incident;
  review: Review | undefined;
}

/** An outage, or an incident that is in none. */
interface Episode extends Pick<DigestEntry, "outage_id" | "severity" | "opened_at" | "resolved_at" | "fired"> {
  members: Member[];
}

const timeOrder = (a: string, b: string) => Date.parse(a) - Date.parse(b);
const isOpen = ({ incident }: Member) => incident.status !== "resolved";

function fewAtATime<Item, Read>(items: Item[], read: (item: Item) => Promise<Read>): Promise<Read[]> {
  const limit = pLimit(READ_TOGETHER);
  // SQLite answers without a turn of the event loop, so thousands of reads would starve requests and timers.
  return Promise.all(items.map((item) => limit(() => setImmediate().then(() => read(item)))));
}

/** Newest first, back to `since` or until there are too many. */
async function readBack(incidents: AsyncIterable<Incident>, since = Number.NEGATIVE_INFINITY): Promise<Incident[]> {
  const read: Incident[] = [];
  for await (const incident of incidents) {
    if (Date.parse(incident.opened_at) < since || read.push(incident) >= MAX_READ) break;
  }
  return read;
}

async function episodesOf({ store }: AppContext, incidents: Incident[], isWithin: (at: string) => boolean) {
  const withOutage = async (incident: Incident) => {
    const review = (await loadReview(store, incident).catch(passOver()))?.record;
    // A review outlasts its outage's record, but those of an older release name none.
    const outage = review?.outage_id ?? (await outageIdsOf(store, incident.id))[0] ?? null;
    return { incident, review, outage };
  };
  const all = await fewAtATime(incidents, withOutage);
  return [...groupBy(all, ({ incident, outage }) => outage ?? incident.id).values()].map((members): Episode => {
    const opened = members.map(({ incident }) => incident.opened_at).sort(timeOrder);
    const ended = members.map(({ incident }) => incident.resolved_at ?? incident.opened_at).sort(timeOrder);
    return {
      members,
      outage_id: members.length > 1 ? (members[0]?.outage ?? null) : null,
      severity: members.reduce<Severity>((worst, { incident }) => worstOf(worst, incident.severity), "SEV3"),
      opened_at: opened[0] ?? "",
      resolved_at: members.some(isOpen) ? null : (ended.at(-1) ?? null),
      fired: opened.some(isWithin),
    };
  });
}

/** What was said of one incident does not speak for its outage, so it is one of those of which the same is said most. */
function leadOf(members: Member[]): Incident {
  const [alike = []] = [...groupBy(members, ({ review }) => review?.conclusion?.cause ?? "").values()].sort(
    (a, b) => b.length - a.length,
  );
  const rank = (one: Member) => `${Number(!isOpen(one))} ${one.incident.severity} ${one.incident.opened_at}`;
  return alike.reduce((best, one) => (rank(one) < rank(best) ? one : best)).incident;
}

const placeOf = ({ origin }: Triaged) => [origin?.cluster, origin?.namespace].filter(Boolean).join("/") || null;

/** An outage has one proposal for all its incidents, in whichever run made it. */
async function actionOf({ store }: AppContext, outageId: string | null, { latest, reported }: Triaged) {
  const outage = outageId ? await loadOutage(store, outageId).catch(passOver()) : null;
  const proposer = outage?.record.proposals.at(-1)?.run_id;
  const shared = proposer && (await loadRun(store, proposer).catch(passOver()))?.record.run;
  const run = [shared, latest, reported].find((each) => each?.action);
  const action = run && summarize(run).action;
  return action
    ? [`${action.headline}: ${action.name}.`, action.verification?.heading].filter(Boolean).join(" ")
    : null;
}

async function entryOf(context: AppContext, { members, ...episode }: Episode, lead: Triaged): Promise<DigestEntry> {
  const { incident, names, note } = lead;
  const cause = causeOf(lead);
  const open = members.filter(isOpen);
  const reviews = (open.length > 0 ? open : members).flatMap(({ review }) => review ?? []);
  const services = [...new Set(members.map((member) => spell(member.incident.service, names)))].sort();
  const [own, service] = [spell(incident.title, names), spell(incident.service, names)];
  const title = incident.service === UNKNOWN_SERVICE || own.includes(service) ? own : `${service}: ${own}`;
  return {
    incident_id: incident.id,
    ...episode,
    incidents: members.length,
    unresolved: open.length,
    title: episode.outage_id ? `Outage of ${plural(members.length, "incident")}, on ${listed(services)}` : title,
    place: placeOf(lead),
    cause: cause && {
      slug: cause.slug,
      text: [cause.culprit, cause.trouble].filter(Boolean).join(", "),
      certainty: cause.certainty,
    },
    note,
    owners: [...new Set(reviews.flatMap(({ owner }) => owner ?? []))],
    acknowledged_by: reviews.find(({ acknowledged }) => acknowledged)?.acknowledged?.by ?? null,
    action: await actionOf(context, episode.outage_id, lead),
    flapping: flapText(lead),
  };
}

interface Described extends Episode {
  lead: Triaged;
}

/**
 * One cause in one place, or else one alert whose causes differ or are not known. A guess is no cause. `episodes` are
 * newest first, and a recurrence counts only if one of them `matters` to this shift.
 */
function recurrences(episodes: Described[], matters: (episode: Episode) => boolean): Recurrence[] {
  const sureCause = ({ lead }: Described) => {
    const cause = causeOf(lead);
    return cause && !cause.isGuess && cause.slug !== FALSE_ALARM ? cause : null;
  };
  const causeKey = (one: Described) => JSON.stringify([placeOf(one.lead), sureCause(one)?.slug]);
  const alertKey = ({ lead }: Described) =>
    JSON.stringify([placeOf(lead), lead.incident.service, lead.origin?.alert_name ?? lead.incident.title]);
  const byCause = [...groupBy(episodes.filter(sureCause), causeKey).values()];
  const byAlert = [...groupBy(episodes, alertKey).values()].filter(
    (group) => !group.every(sureCause) || new Set(group.map(causeKey)).size > 1,
  );

  function recurrence(group: Described[], isOfCause: boolean): Recurrence[] {
    const flapping = group.map(({ lead }) => flapText(lead)).find(Boolean) ?? null;
    const [last] = group;
    if (!last || !group.some(matters) || (group.length < 2 && !flapping)) return [];
    const { incident, origin, names } = last.lead;
    const cause = isOfCause ? sureCause(last) : null;
    const troubles = [...new Set(group.flatMap((one) => sureCause(one)?.trouble ?? []))];
    const what = cause
      ? [cause.name, listed(troubles)].filter(Boolean).join(", ")
      : spell(`${origin?.alert_name ?? incident.title} on ${incident.service}`, names);
    const incident_ids = group.slice(0, IDS_SHOWN).map(({ lead }) => lead.incident.id);
    const found = { what, place: placeOf(last.lead), cause: cause?.slug ?? null, times: group.length };
    return [{ ...found, last_at: last.opened_at, incident_ids, flapping }];
  }
  return [
    ...byCause.flatMap((group) => recurrence(group, true)),
    ...byAlert.flatMap((group) => recurrence(group, false)),
  ].sort((a, b) => Number(!a.flapping) - Number(!b.flapping) || b.times - a.times);
}

/** With no `from`, the twelve hours up to `to`, which is now unless it is given. Everything is told as it stands now. */
export async function digestOf(context: AppContext, span: Span): Promise<Digest> {
  const given = parseSpan(span);
  const to = given.to ?? Date.now();
  const from = given.from ?? to - SHIFT_MS;
  if (from > to) throw new Refusal("invalid", "from: must not be in the future.");
  const since = Math.min(from, to - RECURS_WITHIN_MS);
  // A sender's clock may be ahead of ours, and what it has just opened must not be left out.
  const end = given.to ?? Number.POSITIVE_INFINITY;
  const after = given.to === undefined ? undefined : positionAt(to);
  const isWithin = (at: string) => from <= Date.parse(at) && Date.parse(at) <= end;

  const read = [
    await readBack(incidentsWith(context, [undefined], { after }), since),
    await readBack(incidentsWith(context, UNRESOLVED, { after })),
    await lastResolved(context, { from, to: given.to, limit: MAX_READ }),
  ];
  const incidents = [...new Map(read.flat().map((incident) => [incident.id, incident])).values()];
  const episodes = (await episodesOf(context, incidents, isWithin)).sort((a, b) => timeOrder(b.opened_at, a.opened_at));
  const matters = ({ fired, resolved_at }: Episode) => fired || resolved_at === null || isWithin(resolved_at);
  const worstFirst = episodes.filter(matters).sort((a, b) => a.severity.localeCompare(b.severity));
  const open = worstFirst.filter(({ resolved_at }) => resolved_at === null);
  const resolved = worstFirst.filter(({ resolved_at }) => resolved_at !== null);
  const recent = episodes.filter((one) => Date.parse(one.opened_at) >= since || one.resolved_at === null);

  const described = describer(context);
  const withLeads = (some: Episode[]) =>
    fewAtATime(some, async (one) => ({ ...one, lead: await described(leadOf(one.members)) }));
  const entries = async (some: Episode[]) =>
    Promise.all((await withLeads(some.slice(0, MAX_LISTED))).map(({ lead, ...one }) => entryOf(context, one, lead)));
  const recurring = recurrences(await withLeads(recent.slice(0, MAX_COMPARED)), matters);
  const caveats = [
    read.some(({ length }) => length >= MAX_READ) && "There are so many incidents that the oldest are not counted.",
    open.length > MAX_LISTED && `Only the worst ${MAX_LISTED} of those that are open are listed.`,
    resolved.length > MAX_LISTED && `Only the worst ${MAX_LISTED} of those that are resolved are listed.`,
    recent.length > MAX_COMPARED && "Only the newest thousand were compared for what keeps coming back.",
    recurring.length > MAX_RECURRING && `Only ${MAX_RECURRING} of the ${recurring.length} that come back are listed.`,
  ];
  return {
    from: toTimestamp(from),
    to: toTimestamp(to),
    totals: {
      fired: episodes.filter(({ fired }) => fired).length,
      outages: episodes.filter(({ fired, outage_id }) => fired && outage_id).length,
      incidents: incidents.filter(({ opened_at }) => isWithin(opened_at)).length,
      open: open.length,
      resolved: resolved.length,
    },
    open: await entries(open),
    resolved: await entries(resolved),
    recurring: recurring.slice(0, MAX_RECURRING),
    recurring_since: toTimestamp(since),
    caveats: caveats.flatMap((caveat) => caveat || []),
  };
}
