import { Hono } from "hono";
import type { Config } from "../../config/config.js";
import { clip, quoted } from "../../domain/text.js";
import type { Logger } from "../../telemetry/logger.js";
import { MAX_BODY_BYTES, MAX_WEBHOOK_BYTES } from "../limits.js";
import { authenticate } from "./access.js";
import { errorResponse, failureOf } from "./errors.js";
import { limitBody } from "./input.js";
import { sameSiteOnly } from "./same-site.js";

export const WEBHOOK_PREFIX = "/v1/alerts/";

/** A site with no routes yet, and what every route stands behind: Host and Origin checks, body limits, JSON errors. */
export function createSite(config: Config, log: Logger): Hono {
  const [webhookLimit, usualLimit] = [limitBody(MAX_WEBHOOK_BYTES), limitBody(MAX_BODY_BYTES)];
  return new Hono()
    .use(async (c, next) => {
      await next();
      c.header("X-Content-Type-Options", "nosniff");
    })
    .use(sameSiteOnly(config))
    .use((c, next) => (c.req.path.startsWith(WEBHOOK_PREFIX) ? webhookLimit : usualLimit)(c, next))
    .notFound((c) => {
      authenticate(c, config);
      return errorResponse(c, { status: 404, message: `No route for ${c.req.method} ${quoted(c.req.path)}.` });
    })
    .onError((error, c) => {
      // A caller that hangs up in mid-body makes the read throw, which is no fault of ours.
      if (c.req.raw.signal.aborted) return c.body(null, 400);
      const failure = failureOf(error, log);
      // A sender shows its operator little more than the status, and a refused alert is a missed incident.
      if (c.req.path.startsWith(WEBHOOK_PREFIX)) {
        log.warn({ path: clip(c.req.path, 80), status: failure.status }, `A webhook was refused: ${failure.message}`);
      }
      return errorResponse(c, failure);
    });
}
