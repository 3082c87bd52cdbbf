import { unescape as percentDecode } from "node:querystring";
import type { z } from "zod";
import type { Secret } from "../../config/secret.js";
import { boundedSender, parseJson } from "./http.js";
import { SourceError } from "./source-error.js";

/** A URL setting, split so that its password goes into a header and nowhere else. */
export function splitAddress(address: string) {
  const { origin, pathname, username, password } = new URL(address);
  return {
    base: origin + pathname.replace(/\/$/, ""),
    username: percentDecode(username),
    password: percentDecode(password),
  };
}

interface EndpointSettings {
  product: string;
  url: string;
  token: Secret | undefined;
  tenant: string | undefined;
  /** Whether parameters go in a POSTed form, which has room for a long query. */
  posts: boolean;
}

export type Endpoint = <Reply>(
  path: string,
  parameters: Record<string, string>,
  schema: z.ZodType<Reply>,
  signal: AbortSignal,
) => Promise<Reply>;

/** The JSON API of a Prometheus or a Loki. */
export function endpoint({ product, url, token, tenant, posts }: EndpointSettings): Endpoint {
  const send = boundedSender();
  const { base, username, password } = splitAddress(url);
  const headers: Record<string, string> = {};
  if (username || password)
    headers.Authorization = `Basic ${Buffer.from(`${username}:${password}`).toString("base64")}`;
  if (token) headers.Authorization = `Bearer ${token.reveal()}`;
  if (tenant) headers["X-Scope-OrgID"] = tenant;

  return async (path, parameters, schema, signal) => {
    const form = new URLSearchParams(parameters);
    const target = posts ? { url: new URL(base + path), form } : { url: new URL(`${base}${path}?${form}`) };
    const { body } = await send({ ...target, headers, signal });
    const reply = schema.safeParse(parseJson(body));
    if (!reply.success) throw new SourceError("reply", `the reply is not what ${product} would send`);
    return reply.data;
  };
}
