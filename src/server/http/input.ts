import type { Context, MiddlewareHandler } from "hono";
import { HTTPException } from "hono/http-exception";
import type { z } from "zod";
import { messageOf, Refusal } from "../../domain/errors.js";
import { IncidentId, RunId } from "../../domain/ids.js";
import { Outage } from "../../domain/outage.js";
import { clip, oneLine, quoted } from "../../domain/text.js";
import { MAX_ENTRIES, MAX_NESTING, MEBIBYTE } from "../parse.js";

/**
 * Refuses by the declared length, or as soon as a chunked body passes the limit. Hono's own `bodyLimit` works on Node
 * only if the global `Request` is replaced.
 */
export const limitBody =
  (maxBytes: number): MiddlewareHandler =>
  async (c, next) => {
    const tooLarge = () => new HTTPException(413, { message: `The body is larger than ${maxBytes / MEBIBYTE} MiB.` });
    if (Number(c.req.header("content-length")) > maxBytes) throw tooLarge();
    if (!c.req.header("transfer-encoding") || !c.req.raw.body) return next();
    const { url, method, headers, signal, body } = c.req.raw;
    const chunks: Uint8Array[] = [];
    let size = 0;
    // Cancelling the rest would close the connection before the refusal is sent.
    for await (const chunk of body.values({ preventCancel: true })) {
      size += chunk.length;
      if (size > maxBytes) throw tooLarge();
      chunks.push(chunk);
    }
    c.req.raw = new Request(url, { method, headers, signal, body: Buffer.concat(chunks) });
    return next();
  };

/** Counts brackets and commas outside strings, so that a huge structure is refused before anything is built from it. */
function checkStructure(json: string): void {
  const enclosing: number[] = [];
  let entries = 1;
  let inString = false;
  for (let index = 0; index < json.length; index++) {
    const character = json[index];
    if (character === '"') inString = !inString;
    else if (inString) index += character === "\\" ? 1 : 0;
    else if (character === ",") entries++;
    else if (character === "}" || character === "]") entries = enclosing.pop() ?? 1;
    else if (character === "{" || character === "[") {
      enclosing.push(entries);
      entries = 1;
    }
    if (enclosing.length > MAX_NESTING) throw new Error(`it is nested more than ${MAX_NESTING} levels deep`);
    if (entries > MAX_ENTRIES) throw new Error(`a list or an object in it has more than ${MAX_ENTRIES} entries`);
  }
}

function parseJson(bytes: ArrayBuffer): unknown {
  try {
    const text = new TextDecoder("utf-8", { fatal: true }).decode(bytes);
    checkStructure(text);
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

/** What the `id` in a path must be, and what it is an id of. */
export type PathId<Id extends z.ZodType> = { schema: Id; noun: string };

export const RUN_ID = { schema: RunId, noun: "run" };
export const INCIDENT_ID = { schema: IncidentId, noun: "incident" };
export const OUTAGE_ID = { schema: Outage.shape.id, noun: "outage" };

/** What can be no id is a 404, like one that is not known. */
export function idIn<Id extends z.ZodType>(c: Context, { schema, noun }: PathId<Id>): z.output<Id> {
  const parsed = schema.safeParse(c.req.param("id"));
  if (!parsed.success) throw new Refusal("not_found", `No ${noun} found with id ${quoted(c.req.param("id"))}.`);
  return parsed.data;
}
