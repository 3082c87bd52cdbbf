import { type Context, Hono, type MiddlewareHandler } from "hono";
import { HTTPException } from "hono/http-exception";
import { type Config, isLoopback, isOpen } from "../../config/config.js";
import { clip, quoted } from "../../domain/text.js";
import type { Logger } from "../../telemetry/telemetry.js";
import { MAX_BODY_BYTES, MAX_WEBHOOK_BYTES } from "../parse.js";
import { authenticate } from "./access.js";
import { errorResponse, failureOf } from "./errors.js";
import { limitBody } from "./input.js";

const urlOf = (text: string | undefined) => (text && URL.canParse(text) ? new URL(text) : undefined);

/** Browsers say where a request comes from; other clients send neither header, and are not a page's puppets. */
function comesFromAnotherSite(c: Context, config: Config): boolean {
  const site = c.req.header("sec-fetch-site");
  const origin = c.req.header("origin");
  // The browser's own verdict holds even behind a proxy that rewrites Host.
  if (site === "same-origin") return false;
  if (origin === undefined) return site !== undefined && site !== "none" && !["GET", "HEAD"].includes(c.req.method);
  const page = urlOf(origin);
  const isOurs = page && (page.host === c.req.header("host") || page.origin === urlOf(config.AGENT_PUBLIC_URL)?.origin);
  return !isOurs;
}

/** Stops other sites' pages from using a visitor's browser: directly, or by pointing their own name at loopback. */
const sameSiteOnly =
  (config: Config): MiddlewareHandler =>
  (c, next) => {
    const host = c.req.header("host") ?? "";
    if (isOpen(config) && !isLoopback(urlOf(`http://${host}`)?.hostname ?? "")) {
      const message = `Host ${quoted(host)} is not loopback; set AGENT_API_TOKENS to serve other names.`;
      throw new HTTPException(403, { message });
    }
    if (comesFromAnotherSite(c, config)) {
      const message = "The request's Origin is another site. Behind a proxy, set AGENT_PUBLIC_URL.";
      throw new HTTPException(403, { message });
    }
    return next();
  };

const isWebhook = (c: Context) => /^\/v1\/(?:alerts|changes)\//.test(c.req.path);

/** A site with no routes yet, and what every route stands behind: Host and Origin checks, body limits, JSON errors. */
export function createSite(config: Config, log: Logger): Hono {
  const [webhookLimit, usualLimit] = [limitBody(MAX_WEBHOOK_BYTES), limitBody(MAX_BODY_BYTES)];
  function refuse(error: unknown, c: Context) {
    // A caller that hangs up in mid-body makes the read throw, which is no fault of ours.
    if (c.req.raw.signal.aborted) return c.body(null, 400);
    const failure = failureOf(error, log);
    // A sender shows its operator little more than the status, and a refused alert is a missed incident.
    if (isWebhook(c)) {
      log.warn({ path: clip(c.req.path, 80), status: failure.status }, `A webhook was refused: ${failure.message}`);
    }
    return errorResponse(c, failure);
  }
  return new Hono()
    .use(async (c, next) => {
      await next();
      c.header("X-Content-Type-Options", "nosniff");
    })
    .use(sameSiteOnly(config))
    .use((c, next) => (isWebhook(c) ? webhookLimit : usualLimit)(c, next))
    .notFound((c) => {
      try {
        authenticate(c, config);
      } catch (error) {
        // Thrown from here, it would reach the console's handler first, and a program would be sent a page.
        return refuse(error, c);
      }
      return errorResponse(c, { status: 404, message: `No route for ${c.req.method} ${quoted(c.req.path)}.` });
    })
    .onError(refuse);
}
