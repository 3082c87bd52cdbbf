import { html } from "hono/html";
import { z } from "zod";
import type { App } from "../../../app.js";
import { toSlug } from "../../../domain/ids.js";
import { IncidentStatus } from "../../../domain/incident.js";
import type { Page } from "../../../runs/runs.js";
import { AuditQuery, IncidentQuery, RunQuery } from "../../api/schemas.js";
import { queryOf, type Screen, type Site } from "../layout.js";
import { type Content, empty, type Html, muted, pager, REFRESH_MS, RUN_STATUS, shortTitle } from "../parts.js";
import { incidentLink, link } from "../paths.js";
import {
  auditList,
  FILTER,
  type Filter,
  filterForm,
  incidentRow,
  newIncidentButton,
  nothingIn,
  PAGE_ROWS,
  rowList,
  runRow,
} from "../rows.js";

/** The lists of incidents, runs and audit entries, newest first. */

const BrowseQuery = IncidentQuery.extend({
  ...FILTER,
  status: z.enum([...IncidentStatus.options, "unresolved"]).optional(),
});

const ONE_PAGE = { limit: String(PAGE_ROWS) };

/** Links that narrow a list to one status. `choices` are pairs of status and label. */
const statusTabs = (path: string, filter: Filter, choices: string[][]): Html =>
  html`<nav class="tabs flow" aria-label="Status">${[[undefined, "All"], ...choices].map(
    ([status, label]) =>
      html`<a href="${link(path, { ...filter, status })}" aria-current="${String(status === filter.status)}">${label}</a>`,
  )}</nav>`;

const INCIDENT_TABS = Object.entries({ unresolved: "Unresolved", resolved: "Resolved" });
const RUN_TABS = Object.entries(RUN_STATUS).map(([status, [label]]) => [status, label]);

/** For each list: what it holds, and what it says before there is any. */
const LISTS = {
  "/incidents": ["incidents", "No incidents yet. An alert opens one."],
  "/runs": ["runs", "No runs yet. An alert starts one."],
  "/audit": ["entries", "Nothing has been proposed or decided yet."],
} as const;

interface List<Item> extends Page<Item> {
  title: string;
  heading: Html;
  toolbar?: Content;
  show(items: Item[]): Html;
}

function listPage<Item>(path: keyof typeof LISTS, { cursor, ...filter }: Filter, list: List<Item>): Screen {
  const { title, heading, toolbar, items, next, show } = list;
  const [noun, atFirst] = LISTS[path];
  function nothing() {
    if (next) return empty(`None of the ${noun} searched so far matches this filter. There are older ones.`);
    if (cursor) return empty(`There are no older ${noun}.`);
    return nothingIn(path, filter, `No ${noun} match this filter.`, atFirst);
  }
  return {
    title,
    section: path,
    refreshMs: REFRESH_MS,
    body: html`<header class="heading spread">${heading}</header>
      <div class="list">${[toolbar && html`<div class="spread">${toolbar}</div>`, items.length > 0 ? show(items) : nothing()]}</div>
      ${pager({ Newest: cursor && link(path, filter), Older: next && link(path, { ...filter, cursor: next }) })}`,
  };
}

export function mountLists(site: Site, { runs, overview }: App): void {
  site.page("/incidents", async (c, visit) => {
    const { limit, ...query } = queryOf(c, BrowseQuery, ONE_PAGE);
    const { cursor: _, ...filter } = query;
    const service = query.service ? toSlug(query.service) : undefined;
    // No service can have a name that has no slug.
    const page = service === null ? { items: [], next: null } : await overview.browse({ ...query, limit, service });
    const title = query.service ? `Incidents of ${shortTitle(query.service, await overview.names())}` : "Incidents";
    const form = filterForm("/incidents", filter, await overview.services());
    return listPage("/incidents", query, {
      ...page,
      title,
      heading: html`<h1>${title}</h1>${newIncidentButton(visit)}`,
      toolbar: [statusTabs("/incidents", filter, INCIDENT_TABS), form],
      show: (items) => rowList(items.map((triaged) => incidentRow(visit, triaged))),
    });
  });

  site.page("/runs", async (c) => {
    const { limit, ...query } = queryOf(c, RunQuery, ONE_PAGE);
    const { status, incident_id } = query;
    return listPage("/runs", query, {
      ...(await runs.list({ ...query, limit })),
      title: incident_id ? `Runs of ${incident_id}` : "Runs",
      heading: html`<h1>Runs${incident_id && html` of <a href="${incidentLink(incident_id)}">${incident_id}</a>`}</h1>`,
      toolbar: statusTabs("/runs", { status, incident_id }, RUN_TABS),
      show: (items) => rowList(items.map(runRow)),
    });
  });

  site.page("/audit", async (c) => {
    const { limit, ...query } = queryOf(c, AuditQuery, ONE_PAGE);
    const [page, names] = await Promise.all([runs.audit({ ...query, limit }), overview.names()]);
    const title = query.run_id ? `Audit of ${query.run_id}` : "Audit";
    return listPage("/audit", query, {
      ...page,
      title,
      heading: html`<h1>${title}</h1>${muted("Every proposal, decision, action and resolve, newest first.")}`,
      show: (items) => html`<div class="card">${auditList(items, names)}</div>`,
    });
  });
}
