import { Hono } from "hono";
import type { App } from "../../app.js";
import { failureOf } from "../http/errors.js";
import { respond } from "./page.js";
import { mountAssets } from "./routes/assets.js";
import { mountLists } from "./routes/lists.js";
import { mountRun } from "./routes/run.js";
import { mountRunbook } from "./routes/runbook.js";
import { mountSignIn } from "./routes/sign-in.js";
import { failurePage } from "./views/failure.js";
import { signInPage } from "./views/sign-in.js";
import { visitOf } from "./visit.js";

/** The web console: pages rendered here, which work with no script and stay live with one. */
export function consoleRoutes(app: App): Hono {
  const routes = new Hono();
  for (const mount of [mountAssets, mountSignIn, mountLists, mountRun, mountRunbook]) mount(routes, app);
  return routes.onError((error, c) => {
    if (c.req.raw.signal.aborted) return c.body(null, 400);
    const { status, message } = failureOf(error, app.telemetry.log);
    const visit = visitOf(c, app.config);
    if (status !== 401) return respond(c, visit, failurePage(visit, status, message), status);
    const problem = c.req.method === "POST" ? "Your sign-in has ended, so nothing was done." : undefined;
    return respond(c, visit, signInPage(visit, visit.page ?? "/", problem), status);
  });
}
