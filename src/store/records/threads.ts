import { z } from "zod";
import { Fault } from "../../domain/fault.js";
import { IncidentId, RunId } from "../../domain/ids.js";
import { type Incident, Severity } from "../../domain/incident.js";
import { recordCodec } from "../codec.js";
import { type Batch, type Store, scan } from "../port.js";
import { positionOf } from "./incidents.js";
import { ageingRow, digestKey, lastPart, type Put, recordBatch, type Stored, timeKey } from "./rows.js";

/** What the Slack app keeps: its threads, the thread of each incident, and the events that it has taken. Times are epoch milliseconds. */

/** Something to say in a thread. `heading` is our own words, and at most a name that holds no markup. */
const News = z.strictObject({
  heading: z.string(),
  lines: z.array(z.string()),
  incidents: z.array(IncidentId),
  /** It is shown in the channel too, since an edit notifies nobody. */
  is_urgent: z.boolean(),
  at: z.int(),
});
export type News = z.infer<typeof News>;

/** How things stood when a thread was last spoken to. */
const Standing = z.strictObject({
  is_over: z.boolean(),
  is_flapping: z.boolean(),
  severity: Severity,
  incidents: z.int(),
});
export type Standing = z.infer<typeof Standing>;

const Thread = z.strictObject({
  id: z.string(),
  /** What it is about: the outage if there is one, and otherwise the incident. */
  incident_id: IncidentId,
  outage_id: z.string().nullable(),
  /** The thread of the outage that its incident turned out to be part of. */
  moved_to: z.string().nullable(),
  severity: Severity,
  /** As the settings spell it. */
  channel: z.string(),
  /** The channel that it was meant for, and Slack's word for why it is not there. */
  refused: z.strictObject({ channel: z.string(), error: z.string() }).nullable(),
  /** Its first message, and a digest of what that now says. */
  posted: z.strictObject({ channel: z.string(), ts: z.string(), shown: z.string(), standing: Standing }).nullable(),
  faults: z.array(Fault),
  /** The latest of its runs to propose something, oldest first. */
  proposers: z.array(RunId),
  news: z.array(News),
  /** The other channels that its incidents are routed to, each of which is pointed here once. */
  elsewhere: z.array(z.strictObject({ channel: z.string(), about: z.string(), is_told: z.boolean() })),
  /** Null while Slack is known to be up to date. */
  due: z.strictObject({ since: z.int(), not_before: z.int(), failures: z.int() }).nullable(),
});
export type Thread = z.infer<typeof Thread>;

const codec = recordCodec("Slack thread", Thread);

const THREADS = "slack-thread/";
const DUE = "slack-thread-due/";
const byOutage = (id: string) => `slack-thread-by-outage/${id}`;
const byMessage = (channel: string, ts: string) => `slack-thread-by-message/${digestKey(channel, ts)}`;

/** A thread that nobody has seen yet goes before an edit that is one step more severe. */
const rankOf = ({ severity, posted }: Thread) => 2 * Severity.options.indexOf(severity) + (posted ? 3 : 0);

function indexRows(thread: Thread): Put[] {
  const { id, outage_id, posted, due } = thread;
  const keys = [
    outage_id && byOutage(outage_id),
    posted && byMessage(posted.channel, posted.ts),
    due && `${DUE}${rankOf(thread)}/${timeKey(due.not_before)}/${id}`,
  ];
  return keys.flatMap((key) => (key ? { key, value: id } : []));
}

export const threadBatch = (before: Stored<Thread> | null, after: Thread): Batch =>
  recordBatch({ key: THREADS + after.id, value: codec.encode(after) }, before, after, indexRows);

export const loadThread = async (store: Store, id: string | null | undefined): Promise<Stored<Thread> | null> =>
  (id && (await codec.load(store, [THREADS + id]))[0]) || null;

export const threadOfOutage = async (store: Store, id: string) =>
  loadThread(store, (await store.get(byOutage(id)))?.value);

export const threadOfMessage = async (store: Store, channel: string, ts: string) =>
  loadThread(store, (await store.get(byMessage(channel, ts)))?.value);

/** The most urgent first. */
export async function* threadsDueBy(store: Store, epochMs: number): AsyncGenerator<string> {
  for await (const { key } of scan(store, DUE, { pageSize: 20 })) {
    if ((key.split("/").at(-2) ?? "") <= timeKey(epochMs)) yield lastPart(key);
  }
}

/** An incident's thread, and what of the incident has been seen: its latest audit entries, and its latest report or failure. */
const Filing = z.strictObject({
  thread: z.string(),
  /** The threads that it was in before, which may still show its proposal. */
  left: z.array(z.string()),
  audit: z.array(z.string()),
  run_id: RunId.nullable(),
});
export type Filing = z.infer<typeof Filing>;

const filingCodec = recordCodec("incident's Slack thread", Filing);
const filingKey = (incident: Incident) => `slack-thread-of/${positionOf(incident)}`;

export const loadFiling = async (store: Store, incident: Incident): Promise<Stored<Filing> | null> =>
  (await filingCodec.load(store, [filingKey(incident)]))[0] ?? null;

export const filingBatch = (incident: Incident, before: Stored<Filing> | null, after: Filing): Batch =>
  recordBatch({ key: filingKey(incident), value: filingCodec.encode(after) }, before, after);

const DOUBLE_CLICK_MS = 5000;

/**
 * Whether this process is the one to act on an event. `at` is Slack's own time for it, so a redelivery has the time that is
 * on record, and a second click one just after.
 */
export async function takeEvent(store: Store, what: string[], at: number): Promise<boolean> {
  const key = `slack-event/${digestKey(...what)}`;
  const taken = await store.get(key);
  if (taken && at < Number(taken.value) + DOUBLE_CLICK_MS) return false;
  const put = [{ key, value: String(at) }, ageingRow(key, Date.now())];
  return store.commit({ expect: [{ key, version: taken?.version ?? 0 }], put });
}
