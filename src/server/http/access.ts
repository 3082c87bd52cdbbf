import { createHash, timingSafeEqual } from "node:crypto";
import type { Context } from "hono";
import { HTTPException } from "hono/http-exception";
import { type Config, isOpen } from "../../config/config.js";
import type { ApiToken, Role } from "../../config/values.js";

export interface Caller {
  /** As the audit will name them. */
  name: string;
  role: Role;
}

/** Whoever reaches a service that `isOpen`. */
export const LOCAL_CALLER: Caller = { name: "local", role: "operator" };

const digest = (text: string) => createHash("sha256").update(text).digest();

/** Takes the same time wherever two texts differ. Comparing digests hides their lengths too. */
export const sameSecret = (a: string, b: string): boolean => timingSafeEqual(digest(a), digest(b));

/** The entry whose token was presented. Every entry is compared, in constant time. */
export const findToken = (config: Config, presented: string): ApiToken | undefined =>
  config.AGENT_API_TOKENS?.filter(({ token }) => sameSecret(token.reveal(), presented))[0];

export const hasRole = (caller: Caller, needed: Role): boolean => caller.role === needed || caller.role === "operator";

export function requireRole(caller: Caller, needed: Role): Caller {
  if (hasRole(caller, needed)) return caller;
  const roles = needed === "operator" ? needed : `${needed} or operator`;
  throw new HTTPException(403, { message: `This needs the role ${roles}; your role is ${caller.role}.` });
}

export function bearerOf(c: Context, config: Config): Caller | undefined {
  const [, presented] = /^Bearer +(\S.*)$/i.exec(c.req.header("authorization") ?? "") ?? [];
  return presented === undefined ? undefined : findToken(config, presented);
}

export function authenticate(c: Context, config: Config): Caller {
  const caller = isOpen(config) ? LOCAL_CALLER : bearerOf(c, config);
  if (caller) return caller;
  throw new HTTPException(401, { message: "This needs a valid API token, as Authorization: Bearer TOKEN." });
}

/** Throws a 401 without a valid token, and a 403 for the wrong role. */
export const authorize = (c: Context, config: Config, needed: Role): Caller =>
  requireRole(authenticate(c, config), needed);
