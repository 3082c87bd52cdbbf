import type { Context, Hono } from "hono";
import { etag } from "hono/etag";
import { html } from "hono/html";
import type { ContentfulStatusCode } from "hono/utils/http-status";
import { z } from "zod";
import type { App } from "../../app.js";
import type { Role } from "../../config/values.js";
import { failureOf, headersFor } from "../http/errors.js";
import { readQuery } from "../http/input.js";
import { parseOrRefuse } from "../parse.js";
import { type Html, postForm } from "./parts.js";
import { link, rootFrom } from "./paths.js";
import { admit, readForm, type Visit } from "./session.js";

const SECTIONS = {
  "/": "Overview",
  "/incidents": "Incidents",
  "/digest": "Digest",
  "/runs": "Runs",
  "/audit": "Audit",
  "/accuracy": "Accuracy",
};

export interface Screen {
  title: string;
  section?: keyof typeof SECTIONS;
  /** Stays as it is while the body is refreshed. */
  notice?: Html;
  body: Html;
  status?: ContentfulStatusCode;
  /** How often the script asks for the page again; never, if left out. */
  refreshMs?: number;
}

const navigation = (current: Screen["section"]) =>
  html`<nav aria-label="Sections">${Object.entries(SECTIONS).map(
    ([path, label]) => html`<a href="${link(path)}" aria-current="${path === current ? "page" : "false"}">${label}</a>`,
  )}</nav>`;

const identity = (visit: Visit) =>
  html`<div class="identity flow small" id="identity">
    ${visit.caller && html`<span class="one-line">${visit.caller.name} <span class="muted">${visit.caller.role}</span></span>`}
    ${visit.hasSession && postForm(visit, "/sign-out", html`<button>Sign out</button>`)}
  </div>`;

const layout = (visit: Visit, { title, section, notice, body, refreshMs }: Screen): Html =>
  html`<!doctype html>
<html lang="en">
<head>
  <meta charset="utf-8">
  <meta name="viewport" content="width=device-width, initial-scale=1">
  <meta name="color-scheme" content="light dark">
  <base href="${visit.root}">
  <title>${title} · triage</title>
  <link rel="icon" href="./assets/icon.svg">
  <link rel="stylesheet" href="./assets/console.css">
  <script type="module" src="./assets/console.js"></script>
</head>
<body>
  ${visit.caller && visit.page && html`<a class="skip" href="${link(visit.page)}#main">Skip to content</a>`}
  <header class="bar flow">
    <a class="brand flow" href="./"><img src="./assets/icon.svg" alt="" width="20" height="20">triage</a>
    ${visit.caller && navigation(section)}
    ${identity(visit)}
  </header>
  <p id="connection" class="connection callout warn" role="status"></p>
  <main id="main" tabindex="-1">
    ${notice}
    <div id="screen" data-refresh-ms="${refreshMs}">${body}</div>
  </main>
</body>
</html>`;

const HEADERS = {
  "Content-Security-Policy": [
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self'",
    "connect-src 'self'",
    "form-action 'self'",
    "base-uri 'self'",
    "frame-ancestors 'none'",
  ].join("; "),
  // With no-referrer, browsers would send our own forms with the Origin "null".
  "Referrer-Policy": "same-origin",
  "Cache-Control": "no-store",
};

export async function respond(c: Context, visit: Visit, screen: Screen): Promise<Response> {
  const { status = 200 } = screen;
  return c.html(await layout(visit, screen), status, { ...HEADERS, ...headersFor(status) });
}

/** Sends the browser on to `path`, so that a reload does not post the form again. */
export const seeOther = (c: Context, path: string): Response =>
  c.redirect(rootFrom(new URL(c.req.url).pathname) + path.slice(1), 303);

/** Pages and forms are added through this, so that none goes without its check of the role and of the form's key. */
export function siteOn(routes: Hono, { config, telemetry }: App) {
  type Admitted = ReturnType<typeof admit>;
  return {
    page(path: string, show: (c: Context, visit: Admitted) => Promise<Screen | Response>, role: Role = "reader") {
      routes.get(path, etag(), async (c) => {
        const visit = admit(c, config, role);
        const shown = await show(c, visit);
        return shown instanceof Response ? shown : respond(c, visit, shown);
      });
    },
    /** Takes an operator's form. `act` gives the path to go on to, or a page that says why nothing was done. */
    form<Form>(
      path: string,
      schema: z.ZodType<Form>,
      act: (form: Form, c: Context, visit: Admitted) => Promise<string | Screen>,
    ) {
      routes.post(path, async (c) => {
        const visit = admit(c, config, "operator");
        const next = await act(await readForm(c, config, schema), c, visit);
        return typeof next === "string" ? seeOther(c, next) : respond(c, visit, next);
      });
    },
    failureOf: (error: unknown) => failureOf(error, telemetry.log),
  };
}

export type Site = ReturnType<typeof siteOn>;

/** A page's query. Unlike the API, it passes over parameters that it does not know. */
export const queryOf = <Shape extends z.ZodRawShape>(c: Context, { shape }: { shape: Shape }, fixed = {}) =>
  parseOrRefuse(z.object(shape), { ...readQuery(c), ...fixed }, "query");

/** Browsers count a line break as one character, and send two. */
export const TypedText = z.string().overwrite((text) => text.replaceAll("\r\n", "\n"));
