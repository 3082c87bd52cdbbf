import type { Context } from "hono";
import { HTTPException } from "hono/http-exception";
import type { Role } from "../../config/api-tokens.js";
import type { Config } from "../../config/config.js";
import { bearerOf, type Caller, hasRole, LOCAL_CALLER, requireRole } from "../http/access.js";
import { readCookie } from "./cookies.js";
import { formKey } from "./form.js";
import { asPage, rootFrom } from "./paths.js";
import { sessionHolder } from "./session.js";

/** Who is looking, and at what. */
export interface Visit {
  caller: Caller | undefined;
  mayAct: boolean;
  hasSession: boolean;
  /** What this browser's forms must send back. */
  formKey(): string;
  /** The page's path and query, unless the request is for something else. */
  page: string | undefined;
  root: string;
}

export function visitOf(c: Context, config: Config): Visit {
  const tokens = config.AGENT_API_TOKENS;
  const holder = tokens && sessionHolder(readCookie(c, config, "triage_session") ?? "", tokens, Date.now());
  const caller = tokens ? (bearerOf(c, config) ?? holder) : LOCAL_CALLER;
  const { pathname, search } = new URL(c.req.url);
  let key: string | undefined;
  return {
    caller,
    mayAct: caller !== undefined && hasRole(caller, "operator"),
    hasSession: holder !== undefined,
    formKey: () => (key ??= formKey(c, config)),
    page: asPage(pathname + search) ?? asPage(pathname),
    root: rootFrom(pathname),
  };
}

/** Throws a 401 for a stranger, and a 403 for the wrong role. */
export function admit(c: Context, config: Config, needed: Role): Visit & { caller: Caller } {
  const visit = visitOf(c, config);
  if (!visit.caller) throw new HTTPException(401, { message: "Sign in first." });
  return { ...visit, caller: requireRole(visit.caller, needed) };
}
