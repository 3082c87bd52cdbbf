import { readFile } from "node:fs/promises";
import { Hono } from "hono";
import { etag } from "hono/etag";
import { html } from "hono/html";
import type { App } from "../../app.js";
import { packagePath } from "../../config/package-root.js";
import { Refusal } from "../../domain/errors.js";
import { quoted } from "../../domain/text.js";
import { respond, type Screen, siteOn } from "./layout.js";
import { accuracyPage } from "./pages/accuracy.js";
import { mountDigest } from "./pages/digest.js";
import { mountEvidence } from "./pages/evidence.js";
import { mountIncident } from "./pages/incident.js";
import { mountLists } from "./pages/lists.js";
import { mountNewIncident } from "./pages/new-incident.js";
import { mountOutage } from "./pages/outage.js";
import { mountOverview } from "./pages/overview.js";
import { mountRun } from "./pages/run.js";
import { mountRunbook } from "./pages/runbook.js";
import { mountSignIn, notSent, signInPage } from "./pages/sign-in.js";
import { link } from "./paths.js";
import { admit, findSession, typedInto, type Visit, visitOf } from "./session.js";

const MEDIA_TYPES = {
  "console.css": "text/css; charset=utf-8",
  "console.js": "text/javascript; charset=utf-8",
  "icon.svg": "image/svg+xml",
};

const HEADINGS: Record<number, string> = {
  403: "Not allowed",
  404: "Not found",
  500: "Something went wrong",
  503: "Unavailable for now",
};

function failurePage({ page }: Visit, status: number, message: string, typed: string[]): Screen {
  const title = HEADINGS[status] ?? "Refused";
  const mayWorkAgain = page && status !== 404;
  return {
    title,
    body: html`<section class="card sheet narrow">
      <h1>${title}</h1>
      <p role="alert">${message}</p>
      ${notSent(typed)}
      <p class="spread">
        ${mayWorkAgain && html`<a href="${link(page.replace(/\?.*/, ""))}">Open the page again</a>`}
        <a href="./">Go to the overview</a>
      </p>
    </section>`,
  };
}

/** The web console: pages rendered here, which work with no script and stay live with one. */
export function consoleRoutes(app: App): Hono {
  const routes = new Hono();
  // Open to anyone, since the sign-in page needs them.
  for (const [name, type] of Object.entries(MEDIA_TYPES)) {
    const path = packagePath(`src/server/console/assets/${name}`);
    routes.get(`/assets/${name}`, etag(), async (c) =>
      c.body(await readFile(path, "utf8"), 200, { "Content-Type": type, "Cache-Control": "no-cache" }),
    );
  }
  routes.use(findSession(app));
  mountSignIn(routes, app);
  const site = siteOn(routes, app);
  const pages = [
    mountOverview,
    mountDigest,
    mountLists,
    mountNewIncident,
    mountIncident,
    mountOutage,
    mountRun,
    mountEvidence,
    mountRunbook,
  ];
  for (const mount of pages) mount(site, app);
  site.page("/accuracy", async () => accuracyPage(await app.incidents.accuracy(), await app.overview.names()));
  routes.use(async (c, next) => {
    const isBrowser = c.req.header("accept")?.includes("text/html") && !c.req.path.startsWith("/v1/");
    if (!isBrowser) return next();
    admit(c, app.config, "reader");
    throw new Refusal("not_found", `There is no page at ${quoted(c.req.path)}.`);
  });
  return routes.onError(async (error, c) => {
    if (c.req.raw.signal.aborted) return c.body(null, 400);
    const { status, message } = site.failureOf(error);
    const visit = visitOf(c, app.config);
    const typed = await typedInto(c);
    if (status !== 401) return respond(c, visit, { ...failurePage(visit, status, message, typed), status });
    const problem = c.req.method === "POST" ? "Your sign-in has ended, so nothing was done." : undefined;
    return respond(c, visit, { ...signInPage(app.config, visit, visit.page ?? "/", problem, typed), status });
  });
}
