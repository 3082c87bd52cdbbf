import { createHmac, randomBytes } from "node:crypto";
import type { Context } from "hono";
import { HTTPException } from "hono/http-exception";
import type { z } from "zod";
import type { Config } from "../../config/config.js";
import { sameSecret } from "../http/access.js";
import { parseOrRefuse } from "../parse.js";
import { readCookie, writeCookie } from "./cookies.js";

export const FORM_KEY_FIELD = "csrf";

const MAX_FIELDS = 20;

/**
 * A value that only our own pages can know: it comes from two cookies that no other site can read. It stands behind the
 * site's Origin check, for browsers and proxies that drop that header.
 */
export function formKey(c: Context, config: Config): string {
  const known = readCookie(c, config, "triage_browser");
  const browser = known || randomBytes(24).toString("base64url");
  if (!known) writeCookie(c, config, "triage_browser", browser);
  const session = readCookie(c, config, "triage_session") ?? "";
  return createHmac("sha256", browser).update(session).digest("base64url");
}

/** The only way that the console reads a POST, so that none goes without the check of its key. */
export async function readForm<Fields>(c: Context, config: Config, schema: z.ZodType<Fields>): Promise<Fields> {
  const body = await c.req.text();
  if (body.split("&", MAX_FIELDS + 1).length > MAX_FIELDS) {
    throw new HTTPException(400, { message: `The form has more than ${MAX_FIELDS} fields.` });
  }
  const { [FORM_KEY_FIELD]: key = "", ...fields } = Object.fromEntries(new URLSearchParams(body));
  if (!readCookie(c, config, "triage_browser")) {
    const message =
      "The browser sent no cookie with the form, so nothing was done. Allow cookies and try again. If AGENT_PUBLIC_URL is https, use that address.";
    throw new HTTPException(403, { message });
  }
  if (!sameSecret(key, formKey(c, config))) {
    const message = "The form is out of date or from another site, so nothing was done. Open the page and try again.";
    throw new HTTPException(403, { message });
  }
  return parseOrRefuse(schema, fields, "form");
}
