import type { Context, MiddlewareHandler } from "hono";
import { bodyLimit } from "hono/body-limit";
import { HTTPException } from "hono/http-exception";
import { messageOf, Refusal } from "../../domain/errors.js";
import { clip, oneLine, quoted } from "../../domain/text.js";
import { MAX_NESTING, MEBIBYTE } from "../limits.js";

/** Refuses by the declared length, or as soon as a chunked body passes the limit. */
export const limitBody = (maxSize: number): MiddlewareHandler =>
  bodyLimit({
    maxSize,
    onError() {
      throw new HTTPException(413, { message: `The body is larger than ${maxSize / MEBIBYTE} MiB.` });
    },
  });

/** Counts brackets outside strings, so that a deep body is refused before anything is built from it. */
function isNestedTooDeeply(json: string): boolean {
  let depth = 0;
  let inString = false;
  for (let index = 0; index < json.length && depth <= MAX_NESTING; index++) {
    const character = json[index];
    if (character === '"') inString = !inString;
    else if (inString) index += character === "\\" ? 1 : 0;
    else if (character === "{" || character === "[") depth++;
    else if (character === "}" || character === "]") depth--;
  }
  return depth > MAX_NESTING;
}

function parseJson(bytes: ArrayBuffer): unknown {
  try {
    const text = new TextDecoder("utf-8", { fatal: true }).decode(bytes);
    if (isNestedTooDeeply(text)) throw new Error(`it is nested more than ${MAX_NESTING} levels deep`);
    return JSON.parse(text);
  } catch (error) {
    throw new Refusal("invalid", `The body cannot be read as JSON: ${clip(oneLine(messageOf(error)), 200)}`);
  }
}

const JSON_MEDIA_TYPE = /^application\/([\w.-]+\+)?json *(;|$)/i;

/** The body's value; an empty body reads as `{}`. No HTML form can send the content type that this demands. */
export async function readJson(c: Context): Promise<unknown> {
  const bytes = await c.req.arrayBuffer();
  const type = c.req.header("content-type");
  const isAcceptable = type === undefined ? bytes.byteLength === 0 : JSON_MEDIA_TYPE.test(type);
  if (!isAcceptable) throw new HTTPException(415, { message: "Content-Type must be application/json." });
  return bytes.byteLength === 0 ? {} : parseJson(bytes);
}

/** The query's parameters. One left blank counts as not given. */
export function readQuery(c: Context): Record<string, string> {
  const given = new Map<string, string>();
  for (const [name, value] of new URL(c.req.url).searchParams) {
    if (given.has(name)) throw new Refusal("invalid", `Invalid query: ${quoted(name)} is given more than once`);
    if (value) given.set(name, value);
  }
  return Object.fromEntries(given);
}
