import { z } from "zod";
import { headerValue, httpUrl } from "../config/values.js";
import { passOver } from "../domain/errors.js";
import { isSameFault } from "../domain/fault.js";
import { RunId } from "../domain/ids.js";
import { type IncidentAlert, PAGE_LABEL } from "../domain/incident.js";
import type { Run } from "../domain/run.js";
import { clip, oneLine } from "../domain/text.js";
import { MINUTE, SECOND } from "../domain/time.js";
import { noticeText, summarize } from "../report/summary.js";
import { listAlerts } from "../store/records/alerts.js";
import { loadRun } from "../store/records/runs.js";
import { type Destination, type Post, Rejection, type Sending } from "./destination.js";
import { reportOutline } from "./outline.js";

/**
 * A "page" is an incident of PagerDuty's. One of ours may have several, and share one with others, so each page's own
 * notes are the record of what it was told. That also keeps a second try from writing a second note.
 */

/** Alertmanager may page later than it tells us. After this long, an incident with no page is taken to have woken nobody. */
const WAITS_FOR_PAGE_MS = 6 * MINUTE;
const MOST = { alerts: 200, openPages: 300, pagesNoted: 5 };

const FROM = "AGENT_PAGERDUTY_FROM";
const API = "AGENT_PAGERDUTY_API_URL";

function client({ secret, options, get }: Pick<Sending, "secret" | "options" | "get">) {
  const base = (options[API] ?? "https://api.pagerduty.com").replace(/\/+$/, "");
  const from = options[FROM];
  const headers = {
    authorization: `Token token=${secret}`,
    accept: "application/vnd.pagerduty+json;version=2",
    ...(from && { from }),
  };
  return {
    read: async <Reply>(path: string, schema: z.ZodType<Reply>) => schema.parse(await get(base + path, headers)),
    post: (path: string, body: unknown): Post => ({ url: base + path, headers, body }),
  };
}

type Client = ReturnType<typeof client>;

const Page = z.object({
  id: z.string().regex(/^\w+$/),
  first_trigger_log_entry: z.object({ channel: z.object({ details: z.unknown().optional() }).nullish() }).nullish(),
});
const Pages = z.object({ incidents: z.array(Page), more: z.boolean().nullish() });
const Notes = z.object({ notes: z.array(z.object({ content: z.string(), created_at: z.string() })) });

async function openPages({ read }: Client): Promise<z.infer<typeof Page>[]> {
  const query = "statuses[]=triggered&statuses[]=acknowledged&include[]=first_trigger_log_entries&date_range=all";
  const pages = [];
  for (let offset = 0, more = true; more && offset < MOST.openPages; offset += 100) {
    const reply = await read(`/incidents?${query}&sort_by=created_at:desc&limit=100&offset=${offset}`, Pages);
    pages.push(...reply.incidents);
    more = reply.more === true;
  }
  return pages;
}

/** A label's value that was redacted, cut or put on one line, or that JSON escapes, is not as the page has it. */
const AS_SENT = /^(?:[\w .:/=@+-]+|[^\s"\\<>&…[\p{C}]+)$/u;

/** Alertmanager and Grafana put each alert's labels in a page's details, as lines or, more lately, as JSON. */
function isPageOf(alerts: IncidentAlert[], { id, first_trigger_log_entry: trigger }: z.infer<typeof Page>): boolean {
  const details = JSON.stringify(trigger?.channel?.details ?? "").replaceAll('\\"', '"');
  const listed = details.split(/Labels:\\n|"labels":/);
  const isIn = (text: string, [name, value]: [string, string]) =>
    text.includes(` - ${name} = ${value}\\n`) || text.includes(`"${name}":"${value}"`);
  return alerts.some(({ name, labels }) => {
    if (labels[PAGE_LABEL] || !name) return labels[PAGE_LABEL] === id;
    const plain = Object.entries({ ...labels, alertname: name }).filter(([, value]) => AS_SENT.test(value));
    return plain.length > 0 && listed.some((text) => plain.every((label) => isIn(text, label)));
  });
}

const SIGNATURE = /\ntriage-graph (run-\w{16})$/;

function note(run: Run, sending: Sending): string {
  const { heading, caveats, answer } = summarize(run);
  const lines = [
    answer ? `${answer.cause.headline} (${answer.cause.certainty})` : `${heading.service}: no cause was found`,
    ...caveats.map(noticeText),
    answer?.cause.hypothesis,
    answer?.nextSteps[0] && `First step: ${answer.nextSteps[0]}`,
  ].flatMap((line) => (line ? clip(oneLine(line), 700) : []));
  const link = reportOutline(run, sending).links.find(({ url }) => url.endsWith(run.run_id));
  const more = `${heading.id} on ${heading.service}: ${link?.url ?? `triage show ${run.run_id}`}`;
  return [...lines, more, `triage-graph ${run.run_id}`].join("\n");
}

const blamedBy = ({ disagreement, report }: Run) => (disagreement ? report?.affected_services[0] : null);

/** To find nothing takes nothing away from what was found before. A guess that has become sure is news. */
const addsNothing = (run: Run, noted: Run) =>
  blamedBy(run) === blamedBy(noted) &&
  (!run.fault ||
    (noted.fault !== null &&
      isSameFault(run.fault, noted.fault) &&
      (noted.confidence !== "low" || run.confidence === "low")));

/** Whether the last note of some incident on this page already says it. */
async function isNoted(run: Run, page: string, { read }: Client, { store }: Sending): Promise<boolean> {
  const { notes } = await read(`/incidents/${page}/notes`, Notes);
  const ids = notes
    .toSorted((a, b) => a.created_at.localeCompare(b.created_at))
    .flatMap(({ content }) => RunId.safeParse(SIGNATURE.exec(content.trimEnd())?.[1]).data ?? []);
  if (ids.includes(run.run_id)) return true;
  const stored = await Promise.all(ids.slice(-50).map((id) => loadRun(store, id).catch(passOver())));
  const last = new Map(stored.flatMap((one) => (one ? [[one.record.run.incident_id, one.record.run] as const] : [])));
  // A run that waited for its page must not overwrite a later one.
  const isOvertaken = (last.get(run.incident_id)?.run_id ?? "") > run.run_id;
  return isOvertaken || [...last.values()].some((noted) => addsNothing(run, noted));
}

export const pagerDuty: Destination = {
  name: "pagerduty",
  setting: {
    name: "AGENT_PAGERDUTY_API_KEY",
    parse: headerValue,
    example: "your-key",
    help: "A REST API key. The cause is put as a note on the PagerDuty incident of each alert.",
  },
  options: [
    {
      name: FROM,
      parse: headerValue,
      example: "triage@example.com",
      help: "The PagerDuty user who writes the notes, for an account's key.",
    },
    {
      name: API,
      parse: httpUrl,
      example: "https://api.eu.pagerduty.com",
      help: "PagerDuty's API. Unset: that of the US region.",
    },
  ],
  // PagerDuty allows a key 16 requests a second.
  spacingMs: SECOND / 2,

  async report(run, sending) {
    const { items: alerts } = await listAlerts(sending.store, { id: run.incident_id, limit: MOST.alerts }, () => {});
    const firing = alerts.filter(({ status }) => status === "firing");
    if (firing.length === 0 || run.status === "failed") return { posts: [], looksAgain: false };
    const api = client(sending);
    const open = await openPages(api);
    const pages = open.filter((page) => isPageOf(firing, page)).slice(0, MOST.pagesNoted);
    const posts = [];
    for (const { id } of pages) {
      if (!(await isNoted(run, id, api, sending)))
        posts.push(api.post(`/incidents/${id}/notes`, { note: { content: note(run, sending) } }));
    }
    // The first alert listed is the most severe, and so the likeliest to wake someone.
    const isPaged = open.some((page) => isPageOf(firing.slice(0, 1), page));
    return { posts, looksAgain: !isPaged && Date.now() - sending.queuedAt < WAITS_FOR_PAGE_MS };
  },

  async check(sending) {
    const { read } = client(sending);
    const from = sending.options[FROM];
    await read("/incidents?limit=1", Pages);
    const User = z.object({ email: z.string() });
    const users = from
      ? (await read(`/users?query=${encodeURIComponent(from)}`, z.object({ users: z.array(User) }))).users
      : await read("/users/me", z.object({ user: User })).then(
          ({ user }) => [user],
          (error) => (error instanceof Rejection ? [] : Promise.reject(error)),
        );
    const writer = users.find(({ email }) => !from || email.toLowerCase() === from.toLowerCase());
    if (writer)
      return {
        detail: "the key reads incidents, and its notes have a writer; only a note would show that it may write",
      };
    return {
      detail: "the key works, but notes need a user to write them",
      cure: `Set ${FROM} to a user's e-mail address.`,
    };
  },
};
