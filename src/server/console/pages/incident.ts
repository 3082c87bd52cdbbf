import { html } from "hono/html";
import type { App } from "../../../app.js";
import { placeInWords } from "../../../domain/incident.js";
import { isFinished, type Run } from "../../../domain/run.js";
import { clip, duration, oneLine, readableTimes } from "../../../domain/text.js";
import { alertCount, firingAlerts, firstVerdict, type History } from "../../../incidents/history.js";
import type { OutageDetail } from "../../../incidents/outages.js";
import { flapText } from "../../../incidents/overview.js";
import { riseNotice, summarize } from "../../../report/summary.js";
import { AlertQuery, Nothing } from "../../api/schemas.js";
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
import { link, runLink } from "../paths.js";
import { auditList, causeInBrief } from "../rows.js";
import type { Visit } from "../session.js";
import { alertsCard, alertsPage } from "./alerts.js";
import { outageCard, STATUSES, wholeOutageHint } from "./outage.js";
import { similarCard } from "./report.js";
import { conclusionCard, mountForms, nextStep, ownerLine, type Subject } from "./resolve.js";

const isUnderWay = ({ status }: Run) => !isFinished(status);

function heading(visit: Visit, { incident, origin, resolved_by, runs, names, say }: History, subject: Subject) {
  const place = placeInWords(origin ?? {});
  const { id, severity, status, service, opened_at, resolved_at } = incident;
  const lasted = resolved_at && duration(Date.parse(resolved_at) - Date.parse(opened_at));
  return html`<header id="heading" class="page-heading spread">
    <div>
      <p class="flow">
        ${severityBadge(severity)} <strong class="small">${id}</strong>
        <span role="status">${badge(...STATUSES[status])}</span>
        <span class="muted small">
          <a href="${link("/incidents", { service })}">${say(service)}</a> ${place && `in ${place}`} · opened ${fullTime(opened_at)}
          ${resolved_at && html`· resolved ${resolved_by && `by ${resolved_by}`} ${fullTime(resolved_at)}, after ${lasted}`}
        </span>
      </p>
      <h1>${shortTitle(incident.title, names)}</h1>
      ${description(incident, names)}
      ${ownerLine(visit, subject)}
    </div>
    <div class="flow">
      ${nextStep(visit, subject)}
      ${!runs.items.some(isUnderWay) && triageButton(visit, id, runs.items.length > 0 ? "Triage again" : "Triage")}
      <a class="button" href="${link(`/incidents/${id}/post-mortem`)}">Export post-mortem</a>
    </div>
  </header>`;
}

function notices(history: History, outage: OutageDetail | null) {
  const { incident, severity_rise, alerts, runs, quiet } = history;
  const flapping = flapText(history);
  const waiting = runs.items.find(({ status }) => status === "awaiting_approval");
  const action = waiting && summarize(waiting).action;
  const stillFires = incident.status === "resolved" && alerts.firing > 0;
  return html`<div id="notices" class="stack">${[
    severity_rise && noticeCallout(riseNotice(severity_rise)),
    flapping &&
      callout("warn", `${flapping}.`, quiet && html`If that lasts, it is resolved at ${fullTime(quiet.until)}.`),
    action &&
      callout("warn", `${action.headline}:`, html`${action.name}. <a href="${runLink(waiting.run_id)}">Review it</a>`),
    stillFires && callout("warn", "It was resolved while it still had alerts.", `${alertCount(history)}.`),
    wholeOutageHint(outage),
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
  const { label, culprit, hypothesis, otherView } = summary.answer.cause;
  const eyebrow = history.conclusion?.cause ? "The last report named" : label;
  return card({ id: "cause", heading: causeHeading(eyebrow, culprit, summary.answer.cause) }, [
    html`<p>${prose(readableTimes(hypothesis))}</p>`,
    [...summary.caveats, otherView ?? []].flat().map(noticeCallout),
    hint(
      html`<a href="${runLink(reported.run_id)}">Read the report and its evidence</a> · ${relativeTime(reported.created_at)}`,
    ),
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

function incidentPage(visit: Visit, history: History, subject: Subject, outage: OutageDetail | null): Screen {
  const { incident, reported, conclusion, first_suspect, audit, say } = history;
  const verdict =
    first_suspect && html`${firstVerdict(history)} <a href="${link("/accuracy")}">How often is it right?</a>`;
  const cards = [lastCause(history), conclusionCard(visit, subject, verdict)];
  return {
    title: `${incident.id} ${clip(say(oneLine(incident.title)), 80)}`,
    section: "/incidents",
    refreshMs: REFRESH_MS,
    body: html`<div class="stack">
      ${heading(visit, history, subject)}
      ${notices(history, visit.mayAct ? outage : null)}
      <div id="causes" class="columns">${conclusion ? cards.toReversed() : cards}</div>
      ${reported && similarCard(summarize(reported))}
      ${outageCard(visit, history, outage)}
      ${alertsCard(history)}
      ${history.runs.items.length > 0 && runsCard(history)}
      ${audit.length > 0 && card({ id: "audit", heading: "Audit" }, auditList(audit, history.names))}
    </div>`,
  };
}

export function mountIncident(site: Site, app: App): void {
  const { incidents, outages } = app;

  async function subjectOf(history: History): Promise<Subject> {
    const { id, status } = history.incident;
    return {
      ...history,
      path: `/incidents/${id}`,
      isOver: status === "resolved",
      firing: firingAlerts(history),
      incident: id,
      causes: [...(await incidents.causes(id)).values()],
    };
  }

  site.page("/incidents/:id", async (c, visit) => {
    const id = idIn(c, INCIDENT_ID);
    const [history, outage] = await Promise.all([incidents.history(id), outages.of(id)]);
    return incidentPage(visit, history, await subjectOf(history), outage);
  });

  mountForms(site, app, "/incidents", {
    operations: incidents,
    idIn: (c) => idIn(c, INCIDENT_ID),
    load: (id) => incidents.history(id).then(subjectOf),
  });

  site.form("/incidents/:id/detach", Nothing, async (_, c, visit) => {
    const { id } = await incidents.detach(idIn(c, INCIDENT_ID), { by: visit.caller.name });
    return `/incidents/${id}`;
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
