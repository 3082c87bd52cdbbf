import { html } from "hono/html";
import { z } from "zod";
import type { App } from "../../../app.js";
import { type Config, traceUrl } from "../../../config/config.js";
import type { AuditEntry } from "../../../domain/action.js";
import { isIncomplete, type SourceState } from "../../../domain/assessment.js";
import { Refusal, Unavailable } from "../../../domain/errors.js";
import { causeInWords } from "../../../domain/handling.js";
import type { RunId } from "../../../domain/ids.js";
import { spell } from "../../../domain/names.js";
import { alertedIncident, isFinished, type Run, type Step, type Usage } from "../../../domain/run.js";
import { clip, duration, oneLine, plural, readableTimes } from "../../../domain/text.js";
import { SECOND } from "../../../domain/time.js";
import type { Triaged } from "../../../incidents/overview.js";
import { type Summary, summarize, type Tone } from "../../../report/summary.js";
import type { Page } from "../../../runs/runs.js";
import { DecisionRequest, digitsAsNumber, RunRequest } from "../../api/schemas.js";
import { idIn, RUN_ID } from "../../http/input.js";
import { parseOrRefuse } from "../../parse.js";
import { type Screen, type Site, TypedText } from "../layout.js";
import {
  badge,
  callout,
  card,
  description,
  fold,
  fullTime,
  type Html,
  hint,
  noticeCallout,
  pager,
  postForm,
  prose,
  REFRESH_MS,
  refusal,
  runBadges,
  serviceLink,
  severityBadge,
  shortTitle,
  triageButton,
} from "../parts.js";
import { incidentLink, link, runLink } from "../paths.js";
import { auditList } from "../rows.js";
import type { Visit } from "../session.js";
import { actionCard } from "./action.js";
import { causeCard, evidenceCard, questionsCard, similarCard, stepsCard, teamCard } from "./report.js";
import { timelineCard } from "./timeline.js";

const AUDIT_ROWS = 20;

/** A reason that is blank or too long gets through, so that its refusal is shown on the run's page like any other. */
const RunForm = z.discriminatedUnion("intent", [
  z.strictObject({ intent: z.literal("cancel") }),
  z.strictObject({
    intent: z.literal("ask"),
    question: TypedText,
    seen: z.preprocess(digitsAsNumber, z.int().optional()),
  }),
  z.strictObject({
    intent: z.enum(["approve", "reject"]),
    action_id: z.string().max(200),
    reason: TypedText,
  }),
]);
type RunForm = z.infer<typeof RunForm>;

/** With links to the runs that the caveats name. */
const trouble = ({ outage_report, shared_action }: Run, { alerts, caveats, lastWords }: Summary): Html =>
  html`<div id="trouble" class="stack">${[
    [...alerts, ...caveats].map(noticeCallout),
    (outage_report || shared_action) &&
      html`<p class="related flow small">${[
        outage_report && html`<a href="${runLink(outage_report)}">Read the outage's report</a>`,
        shared_action && html`<a href="${runLink(shared_action.run_id)}#action">Go to the action</a>`,
      ]}</p>`,
    lastWords &&
      fold("last-words", "What the model last said, unchecked", html`<pre>${lastWords}</pre>`, "callout warn"),
  ]}</div>`;

const SHOWN = 6;

/** In the order that they are listed. */
const TONES: Record<SourceState["status"], Tone> = { failed: "bad", truncated: "warn", ok: "good", empty: "neutral" };
const STATUSES = Object.keys(TONES);

/** Gaps come first, then any other source that has something to remark. */
const rank = (source: SourceState) =>
  STATUSES.indexOf(source.status) + (isIncomplete(source) ? 0 : source.detail ? STATUSES.length : 2 * STATUSES.length);

const sourceRow = ({ name, status, detail }: SourceState) =>
  html`<li><span>${badge(status, TONES[status])}</span><div>${name}${hint(detail && readableTimes(oneLine(detail)))}</div></li>`;

const list = (sources: SourceState[]) => html`<ul class="sources cells">${sources.map(sourceRow)}</ul>`;

function sourcesCard(run: Run): Html | null {
  const sources = run.sources.map((source) => ({ ...source, name: spell(source.name, run.service_names) }));
  if (sources.length === 0) return null;
  const worstFirst = sources.toSorted((a, b) => rank(a) - rank(b));
  const [shown, rest] = [worstFirst.slice(0, SHOWN), worstFirst.slice(SHOWN)];
  const tally = STATUSES.flatMap((status) => {
    const count = sources.filter((source) => source.status === status).length;
    return count > 0 ? `${count} ${status}` : [];
  });
  const more = rest.length > 0 && fold("more-sources", plural(rest.length, "more source"), list(rest));
  return card({ id: "sources", heading: "Sources", note: tally.join(", ") }, [list(shown), more]);
}

const tokens = ({ input_tokens, output_tokens }: Usage) =>
  `${plural(input_tokens, "token")} in, ${output_tokens.toLocaleString("en-US")} out`;

function stepRow({ node, duration_ms, usage, tools, errors }: Step, run: Run) {
  const notes = [...(usage.model_calls > 0 ? [tokens(usage)] : []), ...tools];
  const unfinished = run.status === "running" ? badge("running", "busy") : "stopped";
  return html`<li class="${errors.length > 0 && "bad"}">
    <span class="node-name">${node}</span>
    <span class="muted small">${notes.join(" · ")}</span>
    <span class="muted small">${duration_ms === null ? unfinished : duration(duration_ms)}</span>
    ${errors.length > 0 && html`<ul class="errors callout">${errors.map((error) => html`<li>${spell(oneLine(error), run.service_names)}</li>`)}</ul>`}
  </li>`;
}

function pathCard(run: Run, traceLink: string | null): Html {
  const { steps, usage, trace_id } = run;
  const cost = run.analyst === "rules" ? "No model" : `${plural(usage.model_calls, "model call")}, ${tokens(usage)}`;
  return card({ id: "path", heading: "Path through the graph", note: cost }, [
    steps.length > 0 && html`<ol class="path cells">${steps.map((step) => stepRow(step, run))}</ol>`,
    html`<dl class="facts small">
      <dt>Run</dt><dd><code>${run.run_id}</code> ${run.entrypoint}</dd>
      <dt>Started</dt><dd>${fullTime(run.created_at)}</dd>
      ${run.finished_at && html`<dt>Ended</dt><dd>${fullTime(run.finished_at)}</dd>`}
      <dt>Trace</dt><dd>${traceLink ? html`<a href="${traceLink}">${trace_id}</a>` : html`<code>${trace_id}</code>`}</dd>
    </dl>`,
  ]);
}

const NOUNS = { approve: "approval", reject: "rejection", cancel: "cancellation", ask: "question" };

interface Surroundings {
  config: Config;
  audit: Page<AuditEntry>;
  present: Triaged | null;
  newerRun: string | undefined;
  /** A form that was just turned down, as it was filled in. */
  refused?: { intent: RunForm["intent"]; message: string; reason?: string; question?: string };
}

function control(visit: Visit, { run_id, incident_id, status, action }: Run) {
  if (isFinished(status)) return triageButton(visit, incident_id, "Triage again");
  // A proposal is turned down by rejecting it, which takes a reason.
  if (!visit.mayAct || status === "awaiting_approval" || action?.status === "executing") return null;
  return postForm(visit, `/runs/${run_id}`, html`<button name="intent" value="cancel">Cancel run</button>`);
}

function endNotice({ incident: { id, status }, confirmed, names }: Triaged, run: Run) {
  if (status !== "resolved") return null;
  const cause = confirmed
    ? `The confirmed cause is ${causeInWords(confirmed, names)}.`
    : "Nobody has confirmed a cause.";
  const serves =
    run.status === "awaiting_approval" && run.outage_id && "Its proposal stays for the rest of its outage. ";
  const body = html`${cause} ${serves}<a href="${incidentLink(id)}">See how it ended</a>`;
  return callout("good", "This incident is resolved.", body);
}

function heading(visit: Visit, run: Run, summary: Summary, present: Triaged | null) {
  const { id, severity, title, opened_at } = summary.heading;
  const mayResolve = visit.mayAct && present !== null && present.incident.status !== "resolved";
  return html`<header id="heading" class="page-heading spread">
    <div>
      <p class="flow">
        ${severityBadge(severity)}
        <a href="${incidentLink(id)}"><strong class="small">${id}</strong></a>
        <span class="flow" role="status">${runBadges(run)}</span>
        <span class="muted small">${serviceLink(run.incident.service, run.service_names)} · opened ${fullTime(opened_at)}</span>
      </p>
      <h1>${shortTitle(title)}</h1>
      ${description(alertedIncident(run), run.service_names)}
    </div>
    <div class="flow">${[control(visit, run), mayResolve && html`<a class="button" href="${incidentLink(id)}#conclusion">Resolve…</a>`]}</div>
  </header>`;
}

const auditCard = ({ run_id, service_names }: Run, { items, next }: Page<AuditEntry>) =>
  card({ id: "audit", heading: "Audit" }, [
    auditList(items, service_names),
    pager({ "Older entries": next && link("/audit", { run_id, cursor: next }) }),
  ]);

/** A long text would push the reason for its refusal off the screen. */
const youWrote = (typed: string) =>
  typed.length > 300 ? fold("typed", "What you wrote", prose(typed)) : html`<p class="muted">You wrote: ${typed}</p>`;

function refusalNotice({ intent, message, reason, question }: NonNullable<Surroundings["refused"]>) {
  const typed = reason ?? question ?? "";
  return refusal(`Your ${NOUNS[intent]} did not go through.`, message, typed.trim() && youWrote(typed));
}

export function runPage(visit: Visit, run: Run, { config, audit, present, newerRun, refused }: Surroundings): Screen {
  const summary = summarize(run);
  const { answer } = summary;
  const isUnderWay = run.status === "queued" || run.status === "running";
  return {
    title: `${run.incident_id} ${clip(oneLine(summary.heading.title), 80)}`,
    section: "/runs",
    refreshMs: isUnderWay ? SECOND : REFRESH_MS,
    notice: refused && refusalNotice(refused),
    body: html`<div class="stack">
      ${heading(visit, run, summary, present)}
      ${present && endNotice(present, run)}
      ${newerRun && callout("neutral", "This incident was triaged again.", html`<a href="${runLink(newerRun)}">Open the latest run</a>`)}
      ${trouble(run, summary)}
      ${
        answer &&
        html`${causeCard(run, answer.cause, summary.cautions)}
        <div id="report" class="columns">
          <div class="stack">
            ${actionCard(visit, run, summary.action, { writesDisabled: config.AGENT_WRITES_DISABLED, draft: refused?.reason ?? "" })}
            ${similarCard(summary)}
            ${stepsCard(run, answer)}
          </div>
          ${evidenceCard(answer, summary, run)}
        </div>`
      }
      ${!answer && similarCard(summary)}
      ${timelineCard(run)}
      ${answer && questionsCard(visit, run, refused?.question ?? "")}
      ${teamCard(run)}
      <div id="workings" class="columns">${pathCard(run, traceUrl(config, run.trace_id))}${sourcesCard(run)}</div>
      ${audit.items.length > 0 && auditCard(run, audit)}
    </div>`,
  };
}

export function mountRun(site: Site, { config, overview, runs }: App): void {
  async function pageOf(visit: Visit, id: RunId, refused?: Surroundings["refused"]) {
    const run = await runs.get(id);
    const [audit, present, latest] = await Promise.all([
      runs.audit({ run_id: id, limit: AUDIT_ROWS }),
      overview.present(run.incident_id),
      runs.list({ incident_id: run.incident_id, limit: 1 }),
    ]);
    const newerRun = latest.items.find(({ run_id }) => run_id !== id)?.run_id;
    const service_names = { ...present?.names, ...run.service_names };
    return runPage(visit, { ...run, service_names }, { config, audit, present, newerRun, refused });
  }

  /** Gives the part of the page that shows what came of it. */
  async function act(id: RunId, form: RunForm, by: string): Promise<string> {
    if (form.intent === "cancel") return runs.cancel(id, by).then(() => "");
    if (form.intent === "ask") {
      const { question } = await runs.ask(id, form.question, by, { seen: form.seen });
      const { questions } = await runs.get(id);
      return `#answer-${questions.findLastIndex((each) => each.question === question) + 1}`;
    }
    const decision = { approve: form.intent === "approve", reason: form.reason, action_id: form.action_id };
    await runs.decide(id, { ...parseOrRefuse(DecisionRequest, decision, "form"), by });
    return "#action";
  }

  site.page("/runs/:id", (c, visit) => pageOf(visit, idIn(c, RUN_ID)));
  site.form("/runs", RunRequest, async (request) => `/runs/${(await runs.submit(request)).run_id}`);
  site.form("/runs/:id", RunForm, async (form, c, visit) => {
    const id = idIn(c, RUN_ID);
    try {
      return `/runs/${id}${await act(id, form, visit.caller.name)}`;
    } catch (error) {
      // A model that did not answer leaves the page able to load, and the question worth keeping.
      if (!(error instanceof Refusal || (error instanceof Unavailable && form.intent === "ask"))) throw error;
      const { status, message } = site.failureOf(error);
      return { ...(await pageOf(visit, id, { ...form, message })), status };
    }
  });
}
