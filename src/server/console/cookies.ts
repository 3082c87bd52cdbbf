import type { Context } from "hono";
import { getCookie, setCookie } from "hono/cookie";
import type { Config } from "../../config/config.js";

type CookieName = "triage_session" | "triage_browser";

const isHttps = ({ AGENT_PUBLIC_URL }: Config) => /^https:/i.test(AGENT_PUBLIC_URL ?? "");

/** Browsers take a `__Host-` cookie from this host alone, so a neighbouring subdomain cannot plant one. */
const fullName = (config: Config, name: CookieName) => (isHttps(config) ? `__Host-${name}` : name);

export const readCookie = (c: Context, config: Config, name: CookieName): string | undefined =>
  getCookie(c, fullName(config, name));

/** `Lax`, since `Strict` would ask for the token again at every link from Slack. */
export function writeCookie(c: Context, config: Config, name: CookieName, value: string, maxAge?: number): void {
  setCookie(c, fullName(config, name), value, { httpOnly: true, sameSite: "Lax", secure: isHttps(config), maxAge });
}
