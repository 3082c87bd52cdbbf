import { html } from "hono/html";
import type { App } from "../../../app.js";
import { Refusal, Unavailable } from "../../../domain/errors.js";
import type { IncidentId } from "../../../domain/ids.js";
import type { Incident, IncidentStatus } from "../../../domain/incident.js";
import { isFinished, type Run } from "../../../domain/run.js";
import { clip, duration, oneLine, plural } from "../../../domain/text.js";
import { alertCount, firstVerdict, type History } from "../../../incidents/history.js";
import type { OutageDetail } from "../../../incidents/outages.js";
import { riseNotice, summarize, type Tone } from "../../../report/summary.js";
import { AlertQuery } from "../../api/schemas.js";
import { INCIDENT_ID, idIn } from "../../http/input.js";
import { queryOf, type Screen, type Site } from "../layout.js";
import {
  badge,
  callout,
  card,
  causeHeading,
  description,
  fullTime,
  type Html,
  hint,
  muted,
  noticeCallout,
  pager,
  prose,
  REFRESH_MS,
  relativeTime,
  runBadges,
  severityBadge,
  shortTitle,
  triageButton,
} from "../parts.js";
import { incidentLink, link, runLink } from "../paths.js";
import { auditList, causeInBrief } from "../rows.js";
import type { Visit } from "../session.js";
import { alertsCard, alertsPage } from "./alerts.js";
import { similarCard } from "./report.js";
import { conclusionCard, type Refused, ResolveForm, refusalNotice, unsavedPage } from "./resolve.js";

const STATUSES: Record<IncidentStatus, [label: string, tone: Tone]> = {
  open: ["Open", "warn"],
  investigating: ["Investigating", "busy"],
  resolved: ["Resolved", "good"],
};

const isUnderWay = ({ status }: Run) => !isFinished(status);

function heading(visit: Visit, { incident, runs, names, say }: History) {
  const { id, severity, status, service, opened_at, resolved_at } = incident;
  const lasted = resolved_at && duration(Date.parse(resolved_at) - Date.parse(opened_at));
  return html`<header id="heading" class="page-heading spread">
    <div>
      <p class="flow">
        ${severityBadge(severity)} <strong class="small">${id}</strong>
        <span role="status">${badge(...STATUSES[status])}</span>
        <span class="muted small">
          <a href="${link("/incidents", { service })}">${say(service)}</a> · opened ${fullTime(opened_at)}
          ${resolved_at && html`· resolved ${fullTime(resolved_at)}, after ${lasted}`}
        </span>
      </p>
      <h1>${shortTitle(incident.title, names)}</h1>
      ${description(incident, names)}
    </div>
    <div class="flow">
      ${!runs.items.some(isUnderWay) && triageButton(visit, id, runs.items.length > 0 ? "Triage again" : "Triage")}
      <a class="button" href="${link(`/incidents/${id}/post-mortem`)}">Export post-mortem</a>
    </div>
  </header>`;
}

function notices(history: History) {
  const { incident, severity_rise, alerts, runs } = history;
  const waiting = runs.items.find(({ status }) => status === "awaiting_approval");
  const action = waiting && summarize(waiting).action;
  const stillFires = incident.status === "resolved" && alerts.firing > 0;
  return html`<div id="notices" class="stack">${[
    severity_rise && noticeCallout(riseNotice(severity_rise)),
    action &&
      callout("warn", `${action.headline}:`, html`${action.name}. <a href="${runLink(waiting.run_id)}">Review it</a>`),
    stillFires && callout("warn", "It was resolved while it still had alerts.", `${alertCount(history)}.`),
  ]}</div>`;
}

function noReport(history: History): string {
  if (history.runs.items.some(isUnderWay)) return "A triage is under way.";
  if (history.runs.items.length > 0) return "None of its runs has a report.";
  return history.first_suspect
    ? `Its runs have passed the retention period. ${firstVerdict(history)}`
    : "It has not been triaged.";
}

function lastCause(history: History): Html {
  const { reported } = history;
  const summary = reported && summarize({ ...reported, conclusion: null });
  if (!reported || !summary?.answer) return card({ id: "cause", heading: "No report" }, muted(noReport(history)));
  const { label, culprit, hypothesis, rulesView } = summary.answer.cause;
  const eyebrow = history.conclusion?.cause ? "The last report named" : label;
  return card({ id: "cause", heading: causeHeading(eyebrow, culprit, summary.answer.cause) }, [
    html`<p>${prose(hypothesis)}</p>`,
    [...summary.caveats, rulesView ?? []].flat().map(noticeCallout),
    hint(
      html`<a href="${runLink(reported.run_id)}">Read the report and its evidence</a> · ${relativeTime(reported.created_at)}`,
    ),
  ]);
}

const OTHERS_SHOWN = 8;

function outageCard({ incident: { id }, names, say }: History, outage: OutageDetail | null) {
  const others = outage?.incidents.map(({ incident }) => incident).filter((incident) => incident.id !== id) ?? [];
  if (!outage || others.length === 0) return null;
  const worstFirst = others.toSorted((a, b) => a.severity.localeCompare(b.severity)).slice(0, OTHERS_SHOWN);
  const unlisted = outage.incident_count - 1 - worstFirst.length;
  const row = (other: Incident) => html`<li>
    ${severityBadge(other.severity)}
    <p><a href="${incidentLink(other.id)}">${other.id}</a> ${shortTitle(other.title, names)}</p>
    <p class="muted small">${say(other.service)} ${badge(...STATUSES[other.status])}</p>
  </li>`;
  const note = html`${plural(outage.incident_count, "incident")} since ${fullTime(outage.started_at)}${outage.ended_at && html`, until ${fullTime(outage.ended_at)}`}`;
  return card({ id: "outage", heading: `Part of an outage that is put down to ${say(outage.cause)}`, note }, [
    html`<ul class="members cells ruled">${worstFirst.map(row)}</ul>`,
    hint(unlisted > 0 && `And ${plural(unlisted, "more incident")}.`),
  ]);
}

const runRow = (run: Run) =>
  html`<li id="row-${run.run_id}">
    <p><a href="${runLink(run.run_id)}">${fullTime(run.created_at)}</a> <span class="muted small">${run.entrypoint}</span></p>
    <div class="finding">${causeInBrief(run)}</div>
    <div class="flow">${runBadges(run)}</div>
  </li>`;

const runsCard = ({ incident, runs: { items, next } }: History) =>
  card({ id: "runs", heading: "Runs" }, [
    html`<ul class="attempts cells ruled">${items.map(runRow)}</ul>`,
    pager({ "Older runs": next && link("/runs", { incident_id: incident.id, cursor: next }) }),
  ]);

function incidentPage(visit: Visit, history: History, outage: OutageDetail | null, refused?: Refused): Screen {
  const { incident, reported, conclusion, audit, say } = history;
  const cards = [lastCause(history), conclusionCard(visit, history, refused)];
  return {
    title: `${incident.id} ${clip(say(oneLine(incident.title)), 80)}`,
    section: "/incidents",
    refreshMs: REFRESH_MS,
    notice: refused && refusalNotice(refused),
    body: html`<div class="stack">
      ${heading(visit, history)}
      ${notices(history)}
      <div id="causes" class="columns">${conclusion ? cards.toReversed() : cards}</div>
      ${reported && similarCard(summarize(reported))}
      ${outageCard(history, outage)}
      ${alertsCard(history)}
      ${history.runs.items.length > 0 && runsCard(history)}
      ${audit.length > 0 && card({ id: "audit", heading: "Audit" }, auditList(audit, history.names))}
    </div>`,
  };
}

export function mountIncident(site: Site, { incidents, outages }: App): void {
  async function pageOf(visit: Visit, id: IncidentId, refused?: Refused) {
    const [history, outage] = await Promise.all([incidents.history(id), outages.of(id)]);
    return incidentPage(visit, history, outage, refused);
  }

  site.page("/incidents/:id", (c, visit) => pageOf(visit, idIn(c, INCIDENT_ID)));

  site.form("/incidents/:id", ResolveForm, async (form, c, visit) => {
    const id = idIn(c, INCIDENT_ID);
    // Only the form that showed what was said can take it back: a colleague may have filled in this one's blanks since.
    const given = (text: string) => (form.intent === "amend" || text.trim() ? text : undefined);
    try {
      await incidents.resolve(id, { cause: given(form.cause), note: given(form.note), by: visit.caller.name });
      return `/incidents/${id}`;
    } catch (error) {
      if (!(error instanceof Unavailable || (error instanceof Refusal && error.code === "invalid"))) throw error;
      const { status, message } = site.failureOf(error);
      const refused = { ...form, message };
      const screen = error instanceof Refusal ? await pageOf(visit, id, refused) : unsavedPage(visit, id, refused);
      return { ...screen, status };
    }
  });

  site.page("/incidents/:id/alerts", async (c) => {
    const [id, query] = [idIn(c, INCIDENT_ID), queryOf(c, AlertQuery)];
    return alertsPage(id, query.cursor, await incidents.alerts(id, query));
  });

  site.page("/incidents/:id/post-mortem", async (c) => {
    const id = idIn(c, INCIDENT_ID);
    return c.body(await incidents.postMortem(id), 200, {
      "Content-Type": "text/markdown; charset=utf-8",
      "Content-Disposition": `attachment; filename="${id}-post-mortem.md"`,
      "Cache-Control": "no-store",
    });
  });
}
