import { randomUUID } from "node:crypto";
import { html } from "hono/html";
import { z } from "zod";
import type { App } from "../../../app.js";
import { describeError, type FieldProblem, fieldProblems, Refusal, Unavailable } from "../../../domain/errors.js";
import { type Slug, toSlug } from "../../../domain/ids.js";
import { MAX_TITLE_LENGTH, Severity } from "../../../domain/incident.js";
import { quoted } from "../../../domain/text.js";
import { MINUTE } from "../../../domain/time.js";
import { didYouMean, nearest } from "../../../incidents/causes.js";
import { IncidentRequest } from "../../api/schemas.js";
import { OutsideTime, parseGiven } from "../../parse.js";
import type { Screen, Site } from "../layout.js";
import { callout, type Html, postForm, refusal, serviceList, severityOptions, suggesting } from "../parts.js";
import type { Visit } from "../session.js";

const typed = z.string().trim().default("");

/** Whatever was typed gets through, so that it can be shown again beside what is wrong with it. */
const Draft = z.strictObject({
  service: typed,
  namespace: typed,
  title: typed,
  opened_at: typed,
  severity: z.string().default("SEV2"),
  /** The same each time that this form is sent, so that a retry opens nothing twice. */
  form_id: z.string().max(64).default(randomUUID),
  /** The slug of an unknown service that has been warned of. Sent again, it is taken as meant. */
  warned_of: typed,
});
type Draft = z.infer<typeof Draft>;

/** Clocks differ a little. More than this is a local time that was typed as UTC. */
const MAX_AHEAD_MS = 5 * MINUTE;

const Checked = IncidentRequest.extend({
  severity: Severity,
  opened_at: OutsideTime.refine(
    (time) => !(Date.parse(time) > Date.now() + MAX_AHEAD_MS),
    "is in the future; it is read as UTC unless it ends with a zone such as +02:00",
  ).optional(),
});

function unknownService(service: string, perhapsMeant: string[]): Html {
  const advice = `${didYouMean(perhapsMeant)} Nothing was opened. Change the name, or send the form again to keep it.`;
  return html`<div role="alert">${callout("warn", `No service named ${quoted(service)} is known.`, advice)}</div>`;
}

function fieldsOf(draft: Draft, problems: FieldProblem[], services: string[], example = "2026-07-05T09:02"): Html {
  function field(name: keyof Draft, label: string, help: string, attributes: Html) {
    const problem = problems.find(({ field }) => field === name)?.message;
    return html`<div class="field">
      <label for="${name}">${label}</label>
      <input id="${name}" name="${name}" value="${draft[name]}" aria-describedby="${name}-hint" aria-invalid="${String(Boolean(problem))}" ${attributes}>
      <p id="${name}-hint" class="small ${problem ? "toned bad" : "muted"}">${problem ? `${label}: ${problem}.` : help}</p>
    </div>`;
  }
  const time = example.slice(0, 16).replace("T", " ");
  return html`<input type="hidden" name="form_id" value="${draft.form_id}">
    <input type="hidden" name="warned_of" value="${draft.warned_of}">
    ${field("service", "Service", "Where the trouble shows. The cause may lie elsewhere.", html`required ${suggesting("services")}`)}
    ${serviceList("services", services.toSorted())}
    ${field("namespace", "Namespace", "Optional. Left blank, it is the one that its recent alerts name.", html`autocomplete="off" autocapitalize="none"`)}
    ${field("title", "What is wrong", `The incident's title, in up to ${MAX_TITLE_LENGTH} characters.`, html`required`)}
    ${field("opened_at", "When", `In UTC, such as ${time}. The two hours before it are read, and half an hour after.`, html`placeholder="Now" autocomplete="off"`)}
    <div class="field flow"><div><label for="severity">Severity</label><select id="severity" name="severity">${severityOptions(draft.severity)}</select></div></div>
    <button class="primary">Open and triage</button>`;
}

export function mountNewIncident(site: Site, { config, incidents, overview, sources }: App): void {
  // The form is most needed again when the store is down, and then it does without what it would read there.
  const none = new Map<Slug, string>();
  // The demo shop's services are no guide to an incident that a person opens.
  const knownServices = async () => (config.dataFolder === "demo" ? none : overview.services().catch(() => none));

  async function page(visit: Visit, draft: Draft, objection?: Html, problems: FieldProblem[] = []): Promise<Screen> {
    const [services, [newest]] = await Promise.all([
      knownServices(),
      sources.incidents.find({ limit: 1 }).catch(() => []),
    ]);
    const form = postForm(visit, "/incidents", fieldsOf(draft, problems, [...services.values()], newest?.opened_at));
    const body = html`<section class="card sheet"><h1>New incident</h1> ${objection} ${form}</section>`;
    return { title: "New incident", section: "/incidents", body };
  }

  site.page("/incidents/new", (_, visit) => page(visit, Draft.parse({})), "operator");

  site.form("/incidents", Draft, async (draft, _, visit) => {
    const { form_id, warned_of, ...fields } = draft;
    const notOpened = (why: string, problems?: FieldProblem[]) =>
      page(visit, draft, refusal("Nothing was opened.", why), problems);
    const { data: incident, error } = parseGiven(Checked, { ...fields, opened_at: fields.opened_at || undefined });
    if (error) return { ...(await notOpened(describeError(error), fieldProblems(error))), status: 400 };

    const [slug, services] = [toSlug(incident.service), await knownServices()];
    if (slug && services.size > 0 && !services.has(slug) && warned_of !== slug) {
      const warning = unknownService(draft.service, nearest(slug, services));
      return { ...(await page(visit, { ...draft, warned_of: slug }, warning)), status: 409 };
    }
    try {
      // The same form sent again is a retry, unless it has been changed.
      const opened = await incidents.openAndTriage(incident, JSON.stringify([form_id, fields]));
      return opened.run ? `/runs/${opened.run}` : `/incidents/${opened.incident}`;
    } catch (error) {
      if (!(error instanceof Refusal || error instanceof Unavailable)) throw error;
      return { ...(await notOpened(error.message)), status: site.failureOf(error).status };
    }
  });
}
