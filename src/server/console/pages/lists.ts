import { html } from "hono/html";
import type { App } from "../../../app.js";
import { toSlug } from "../../../domain/ids.js";
import { spell } from "../../../domain/names.js";
import type { Page } from "../../../runs/runs.js";
import { AuditQuery, IncidentQuery, RunQuery } from "../../api/schemas.js";
import { queryOf, type Screen, type Site } from "../layout.js";
import {
  type Content,
  empty,
  type Html,
  hint,
  muted,
  pager,
  REFRESH_MS,
  RUN_STATUS,
  serviceList,
  severityOptions,
  shortTitle,
  suggesting,
} from "../parts.js";
import { incidentLink, link } from "../paths.js";
import {
  auditList,
  FILTER,
  type Filter,
  hiddenFields,
  incidentRow,
  newIncidentButton,
  nothingIn,
  PAGE_ROWS,
  rowList,
  runRow,
} from "../rows.js";

/** The lists of incidents, runs and audit entries, newest first. */

const BrowseQuery = IncidentQuery.extend(FILTER);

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

function searchForm(filter: Filter, services: Map<string, string>): Html {
  const { q, service, severity, cause, from, to, ...kept } = filter;
  const field = (label: string, name: string, attributes: Html) =>
    html`<label>${label} <input name="${name}" value="${filter[name]}" ${attributes}></label>`;
  // A field for a date would show any other time as blank, and lose it.
  const day = (given = "") => html`type="${/^(?:\d{4}-\d\d-\d\d)?$/.test(given) ? "date" : "text"}"`;
  const isNarrowed = Boolean(service || severity || cause || from || to);
  return html`<form id="search" role="search" action="${link("/incidents")}">
    ${hiddenFields(kept)}
    <div class="filter wide flow">
      <input type="search" name="q" value="${q}" aria-label="Words or an id" placeholder="Words or an id" maxlength="200">
      <button>Search</button>
      ${(q || isNarrowed || kept.outage) && html`<a href="${link("/incidents", { status: kept.status })}">Clear</a>`}
    </div>
    <details id="narrow" ${isNarrowed && "open"}><summary class="small">By service, cause, severity or date</summary><div class="search">
      ${field("Service", "service", suggesting("services"))}
      ${field("Cause", "cause", suggesting("services"))}
      <label>Severity <select name="severity"><option value="">Any</option>${severityOptions(severity)}</select></label>
      ${field("Opened from", "from", day(from))}
      ${field("To (UTC)", "to", day(to))}
      ${serviceList("services", [...services.values()].sort())}
    </div></details>
  </form>`;
}

interface List<Item> extends Page<Item> {
  title: string;
  heading: Html;
  toolbar?: Content;
  search?: Html;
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
    // A search can read thousands of records.
    refreshMs: filter.q || filter.cause ? undefined : REFRESH_MS,
    body: html`<header class="heading spread">${heading}</header>
      <div class="list">${[list.search, toolbar && html`<div class="spread">${toolbar}</div>`, items.length > 0 ? show(items) : nothing()]}</div>
      ${pager({ Newest: cursor && link(path, filter), Older: next && link(path, { ...filter, cursor: next }) })}`,
  };
}

export function mountLists(site: Site, { incidents, runs, overview }: App): void {
  site.page("/incidents", async (c, visit) => {
    const { limit, ...query } = queryOf(c, BrowseQuery, ONE_PAGE);
    const { cursor: _, ...filter } = query;
    const service = query.service ? toSlug(query.service) : undefined;
    // No service can have a name that has no slug.
    const page = service === null ? { items: [], next: null } : await incidents.list({ ...query, limit, service });
    const [items, services, names] = await Promise.all([
      overview.describeAll(page.items),
      overview.services(),
      overview.names(),
    ]);
    const whose = query.service ? shortTitle(query.service, names) : query.outage && "one outage";
    const title = whose ? `Incidents of ${whose}` : "Incidents";
    // A link gives a slug, and the field shows its name.
    const spelt = (given?: string) => given && spell(given, names);
    return listPage("/incidents", query, {
      items,
      next: page.next,
      title,
      heading: html`<h1>${title}</h1>${newIncidentButton(visit)}`,
      search: searchForm({ ...filter, service: spelt(filter.service), cause: spelt(filter.cause) }, services),
      toolbar: [statusTabs("/incidents", filter, INCIDENT_TABS), hint("The latest to open is first.")],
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
