import { html } from "hono/html";
import { z } from "zod";
import type { App } from "../../../app.js";
import { causeInWords } from "../../../domain/handling.js";
import { toSlug } from "../../../domain/ids.js";
import { Severity } from "../../../domain/incident.js";
import { spell } from "../../../domain/names.js";
import { Outage } from "../../../domain/outage.js";
import { oneLine, plural } from "../../../domain/text.js";
import type { Approval, Group, OutageAsSaid, Totals, Triaged, Unresolved } from "../../../incidents/overview.js";
import { summarize } from "../../../report/summary.js";
import { digitsAsNumber } from "../../api/schemas.js";
import { queryOf, type Site } from "../layout.js";
import {
  callout,
  empty,
  group,
  type Html,
  pager,
  REFRESH_MS,
  relativeTime,
  severityBadge,
  shortTitle,
} from "../parts.js";
import { incidentLink, link, runLink } from "../paths.js";
import {
  causeInBrief,
  FILTER,
  type Filter,
  filterForm,
  incidentRow,
  newIncidentButton,
  nothingIn,
  PAGE_ROWS,
  rowList,
} from "../rows.js";
import type { Visit } from "../session.js";

const APPROVALS = 5;
const RESOLVED = 5;
const NONE: Unresolved = { totals: { SEV1: 0, SEV2: 0, SEV3: 0 }, groups: [], pages: 0, isPartial: false };

const Query = z.object({
  ...FILTER,
  outage: Outage.shape.id.optional(),
  page: z.preprocess(digitsAsNumber, z.int().min(1).default(1)),
});
type Query = z.infer<typeof Query>;

const count = (number: number) => number.toLocaleString("en-US");
const sumOf = (totals: Totals) => totals.SEV1 + totals.SEV2 + totals.SEV3;

/** It has no button that approves: a decision is made beside the evidence. */
function approvalRow({ run, severity, incidents }: Approval) {
  const { heading, action } = summarize(run);
  if (!action?.decideBy) return null;
  return html`<li id="waiting-${run.run_id}" class="row">
    ${severityBadge(severity)}
    <div class="subject">
      <span class="lead">${action.name}</span>
      <p class="muted small">Expires ${relativeTime(action.decideBy)} · ${incidents > 1 && `for an outage of ${plural(incidents, "incident")} · `}<a href="${incidentLink(heading.id)}">${heading.id}</a> ${shortTitle(heading.title)}</p>
    </div>
    <div class="finding">${causeInBrief(run)}</div>
    <div class="flow"><a class="button primary" href="${runLink(run.run_id)}">Review ${heading.id}</a></div>
  </li>`;
}

const TONES = { SEV1: "bad", SEV2: "warn", SEV3: null };

/** Each is a link that narrows the list to what it counts. */
const tiles = (totals: Totals, filter: Filter): Html =>
  html`<nav id="totals" class="totals" aria-label="Totals">${[undefined, ...Severity.options].map((severity) => {
    const total = severity ? totals[severity] : sumOf(totals);
    return html`<a class="total card ${total > 0 ? severity && TONES[severity] : "neutral"}" href="${link("/", { ...filter, severity })}" aria-current="${String(severity === filter.severity)}"><strong>${count(total)}</strong> <span>${severity ?? "Unresolved"}</span></a> `;
  })}</nav>`;

function outageRows(visit: Visit, filter: Filter, outage: OutageAsSaid, { totals, incidents }: Group): Html {
  const present = Severity.options.filter((severity) => totals[severity] > 0);
  const names = Object.assign({}, ...incidents.map((each) => each.names));
  const cause = outage.confirmed
    ? `put down to ${causeInWords(outage.confirmed, names)}`
    : `point to ${spell(outage.cause, names)}`;
  const place = [outage.cluster, outage.namespace].filter(Boolean).join("/");
  const all = link("/", { ...filter, outage: outage.id });
  const more = sumOf(totals) - incidents.length;
  return html`<li id="${outage.id}" class="outage">
    <div class="row">
      ${severityBadge(present[0] ?? outage.severity)}
      <div class="subject">
        <a href="${link(`/outages/${outage.id}`)}">Outage: ${plural(sumOf(totals), "incident")} ${cause}</a>
        <p class="muted small">${present.map((severity) => `${count(totals[severity])} ${severity}`).join(", ")}${place && ` · ${oneLine(place)}`} · began ${relativeTime(outage.started_at)}</p>
      </div>
      <div class="flow">${outage.report && html`<a class="button" href="${runLink(outage.report.run_id)}">Read the report</a>`}</div>
    </div>
    <ul>${incidents.map((triaged) => incidentRow(visit, triaged))}</ul>
    ${more > 0 && html`<p class="more small"><a href="${all}">${count(more)} more in this outage</a></p>`}
  </li>`;
}

const seeAll = (label: string, to: string) => html`<a class="small" href="${to}">${label}</a>`;

function waitingGroup({ approvals, count: all }: { approvals: Approval[]; count: number }) {
  const more = seeAll(`All ${count(all)} approvals`, link("/runs", { status: "awaiting_approval" }));
  const rows = html`<ul class="card rows attention">${approvals.map(approvalRow)}</ul>`;
  return all > 0 && group("waiting", "Waiting for approval", all > approvals.length && more, rows);
}

function unresolvedGroup(visit: Visit, query: Query, { groups, pages }: Unresolved, services: Map<string, string>) {
  const { page, ...filter } = query;
  const rows = groups.flatMap((each) =>
    each.outage ? outageRows(visit, filter, each.outage, each) : each.incidents.map((one) => incidentRow(visit, one)),
  );
  const heading = filter.outage
    ? html`Unresolved in one outage ${seeAll("Show all", link("/", { ...filter, outage: undefined }))}`
    : html`Unresolved <span class="muted small">worst first</span>`;
  const nothing =
    page > 1
      ? empty("The list is no longer this long.")
      : nothingIn("/", filter, "No unresolved incident matches this filter.", "No incident is unresolved.");
  const to = (target: number) => link("/", { ...filter, page: String(Math.max(1, Math.min(target, pages))) });
  const place = page <= pages && html`<span class="muted">Page ${count(page)} of ${count(pages)}</span>`;
  return group("unresolved", heading, filterForm("/", filter, services), [
    rows.length > 0 ? rowList(rows) : nothing,
    pager({ Previous: page > 1 && to(page - 1), Next: page < pages && to(page + 1) }, place),
  ]);
}

function resolvedGroup(visit: Visit, items: Triaged[]) {
  const heading = html`Resolved <span class="muted small">newest first</span>`;
  const more = seeAll("All resolved incidents", link("/incidents", { status: "resolved" }));
  return items.length > 0 && group("resolved", heading, more, rowList(items.map((one) => incidentRow(visit, one))));
}

export function mountOverview(site: Site, { overview }: App): void {
  site.page("/", async (c, visit) => {
    const query = queryOf(c, Query);
    const { page, ...filter } = query;
    const service = query.service ? toSlug(query.service) : undefined;
    const isWhole = !query.service && !query.severity && !query.outage && page === 1;
    const [waiting, unresolved, resolved, services, undelivered] = await Promise.all([
      overview.waiting(APPROVALS),
      // No service can have a name that has no slug.
      service === null ? NONE : overview.unresolved({ ...query, service, limit: PAGE_ROWS }),
      isWhole && overview.lastResolved(RESOLVED),
      overview.services(),
      overview.undelivered(),
    ]);
    return {
      title: waiting.count > 0 ? `(${count(waiting.count)}) Approval needed` : "Overview",
      section: "/",
      refreshMs: REFRESH_MS,
      body: html`<header class="heading spread"><h1>Overview</h1>${newIncidentButton(visit)}</header>
      <div class="stack">
        ${undelivered.map((why) => callout("bad", "Reports are not being delivered.", `${why} It is kept, and tried again.`))}
        ${tiles(unresolved.totals, filter)}
        ${unresolved.isPartial && callout("warn", "Not all are counted.", "There are so many unresolved incidents that the oldest are left out.")}
        ${waitingGroup(waiting)}
        ${unresolvedGroup(visit, query, unresolved, services)}
        ${resolved && resolvedGroup(visit, resolved)}
      </div>`,
    };
  });
}
