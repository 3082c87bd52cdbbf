import type { Context, MiddlewareHandler } from "hono";
import { HTTPException } from "hono/http-exception";
import type { Config } from "../../config/config.js";
import { isLoopback } from "../../config/rules.js";
import { quoted } from "../../domain/text.js";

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
export const sameSiteOnly =
  (config: Config): MiddlewareHandler =>
  (c, next) => {
    const host = c.req.header("host") ?? "";
    if (!config.AGENT_API_TOKENS && !isLoopback(urlOf(`http://${host}`)?.hostname ?? "")) {
      const message = `Host ${quoted(host)} is not loopback; set AGENT_API_TOKENS to serve other names.`;
      throw new HTTPException(403, { message });
    }
    if (comesFromAnotherSite(c, config)) {
      const message = "The request's Origin is another site. Behind a proxy, set AGENT_PUBLIC_URL.";
      throw new HTTPException(403, { message });
    }
    return next();
  };
