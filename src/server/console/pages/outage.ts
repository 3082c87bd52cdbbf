import { html } from "hono/html";
import type { App } from "../../../app.js";
import { type Incident, type IncidentStatus, placeInWords } from "../../../domain/incident.js";
import { type ServiceNames, spell } from "../../../domain/names.js";
import { plural } from "../../../domain/text.js";
import type { History } from "../../../incidents/history.js";
import { firingText, type OutageDetail } from "../../../incidents/outages.js";
import type { Tone } from "../../../report/summary.js";
import { idIn, OUTAGE_ID } from "../../http/input.js";
import type { Screen, Site } from "../layout.js";
import {
  badge,
  type Content,
  card,
  fold,
  fullTime,
  hint,
  muted,
  REFRESH_MS,
  severityBadge,
  shortTitle,
} from "../parts.js";
import { incidentLink, link, runLink } from "../paths.js";
import type { Visit } from "../session.js";
import { conclusionCard, mountForms, nextStep, ownerLine, pressing, type Subject } from "./resolve.js";

export const STATUSES: Record<IncidentStatus, [label: string, tone: Tone]> = {
  open: ["Open", "warn"],
  investigating: ["Investigating", "busy"],
  resolved: ["Resolved", "good"],
};

const pathOf = ({ id }: OutageDetail) => `/outages/${id}`;

const span = ({ incident_count, started_at, ended_at }: OutageDetail) =>
  html`${plural(incident_count, "incident")} since ${fullTime(started_at)}${ended_at && html`, until ${fullTime(ended_at)}`}`;

const MEMBERS_SHOWN = 8;

/** The worst few of the outage's incidents but `own`. */
function members(outage: OutageDetail, names: ServiceNames, own?: string): Content {
  const others = outage.incidents.map(({ incident }) => incident).filter(({ id }) => id !== own);
  const worstFirst = others.toSorted((a, b) => a.severity.localeCompare(b.severity)).slice(0, MEMBERS_SHOWN);
  const unlisted = outage.incident_count - (own ? 1 : 0) - worstFirst.length;
  const row = (other: Incident) => html`<li>
    ${severityBadge(other.severity)}
    <p><a href="${incidentLink(other.id)}">${other.id}</a> ${shortTitle(other.title, names)}</p>
    <p class="muted small">${spell(other.service, names)} ${badge(...STATUSES[other.status])}</p>
  </li>`;
  const rest = html`<a href="${link("/incidents", { outage: outage.id })}">And ${plural(unlisted, "more incident")}</a>`;
  return [html`<ul class="members cells ruled">${worstFirst.map(row)}</ul>`, hint(unlisted > 0 && rest)];
}

/** For the page of one of its incidents. */
export function outageCard(visit: Visit, { incident: { id }, names, say }: History, outage: OutageDetail | null) {
  if (!outage || outage.incident_count < 2) return null;
  const heading = `Part of an outage that is put down to ${say(outage.cause)}`;
  const leaving = [
    muted("It will stand alone for good, and what is done to the outage will leave it as it is."),
    pressing(visit, `/incidents/${id}/detach`, "Take it out of the outage"),
  ];
  return card({ id: "outage", heading, note: span(outage) }, [
    members(outage, names, id),
    html`<p><a href="${link(pathOf(outage))}">Open the outage</a></p>`,
    visit.mayAct && fold("detach", `${id} is not part of it`, html`<div class="list">${leaving}</div>`),
  ]);
}

/** Above the form of one of its incidents, which is not for the others. */
export const wholeOutageHint = (outage: OutageDetail | null): Content =>
  outage &&
  outage.incident_count > 1 &&
  html`<div class="callout neutral">This is one of ${plural(outage.incident_count, "incident")} in an outage.
    <a href="${link(pathOf(outage))}">Acknowledge, correct or resolve them as one</a>.</div>`;

function outagePage(visit: Visit, outage: OutageDetail, subject: Subject): Screen {
  const { severity, report, stale } = outage;
  const title = `The outage of ${spell(outage.cause, subject.names)}`;
  const place = placeInWords(outage);
  const listing = card({ id: "members", heading: "Incidents", note: subject.firing }, members(outage, subject.names));
  return {
    title,
    section: "/incidents",
    refreshMs: REFRESH_MS,
    body: html`<div class="stack">
      <header id="heading" class="page-heading spread">
        <div>
          <p class="flow">
            ${severityBadge(severity)} <strong class="small">${outage.id}</strong>
            <span role="status">${stale ? badge("Gone quiet") : badge(...STATUSES[subject.isOver ? "resolved" : "open"])}</span>
            <span class="muted small">${place && `${place} · `}${span(outage)}</span>
          </p>
          <h1>${title}</h1>
          ${ownerLine(visit, subject)}
        </div>
        <div class="flow">
          ${nextStep(visit, subject)}
          ${report && html`<a class="button" href="${runLink(report.run_id)}">Read the report</a>`}
        </div>
      </header>
      ${muted("What you do here is done to all its incidents. One incident's own cause is kept, and so is a colleague's note on it.")}
      <div class="columns">${listing} ${conclusionCard(visit, subject)}</div>
    </div>`,
  };
}

export function mountOutage(site: Site, app: App): void {
  const { outages, incidents, overview } = app;

  async function subjectOf(outage: OutageDetail): Promise<Subject> {
    const incident = outage.known_by;
    const [causes, present] = await Promise.all([incidents.causes(incident), overview.present(incident)]);
    return {
      ...outage,
      path: pathOf(outage),
      isOver: outage.ended_at !== null && !outage.stale,
      firing: firingText(outage),
      incident,
      causes: [...causes.values()],
      names: present?.names ?? {},
    };
  }

  site.page("/outages/:id", async (c, visit) => {
    const outage = await outages.describe(idIn(c, OUTAGE_ID));
    return outagePage(visit, outage, await subjectOf(outage));
  });

  mountForms(site, app, "/outages", {
    operations: outages,
    idIn: (c) => idIn(c, OUTAGE_ID),
    load: (id) => outages.describe(id).then(subjectOf),
  });
}
