import type { Context } from "hono";
import type { z } from "zod";
import type { Role } from "../../config/api-tokens.js";
import type { Caller } from "../http/access.js";
import type { SignatureScheme } from "../webhooks/signatures.js";

/** What is said of a route, once: the router enforces it, and the OpenAPI document prints it. */
interface Description<Id extends z.ZodType, Query extends z.ZodType, Body extends z.ZodType> {
  name: string;
  method: "get" | "post" | "put";
  /** With `{id}` for the path parameter. */
  path: string;
  summary: string;
  /** The role that it needs; `operator` holds them all. */
  access: Role | "anyone";
  /** A sender's signature that stands in for a token. */
  signature?: SignatureScheme;
  /** What `{id}` must be, and what it is an id of. Anything else is a 404. */
  id?: { schema: Id; noun: string };
  query?: Query;
  body?: Body;
  /** In place of `body`: a sender's own format, which the handler parses. */
  foreignBody?: z.ZodType;
  /** It can be refused with a 409. */
  conflicts?: boolean;
}

/** A request, parsed by its route's schemas. */
interface Call<Id, Query, Body> {
  c: Context;
  caller: Caller;
  id: Id;
  query: Query;
  body: Body;
}

interface JsonReply<Value extends z.ZodType> {
  status: 200 | 201 | 202;
  schema: Value;
}

interface TextReply {
  status: 200;
  mediaType: string;
}

export interface Route<
  Id extends z.ZodType = z.ZodType,
  Query extends z.ZodType = z.ZodType,
  Body extends z.ZodType = z.ZodType,
  Value extends z.ZodType = z.ZodType,
> extends Description<Id, Query, Body> {
  reply: JsonReply<Value> | TextReply;
  /** Gives the value of a JSON reply, or a whole `Response`. */
  handle(call: Call<z.output<Id>, z.output<Query>, z.output<Body>>): Promise<z.output<Value> | Response>;
}

/** Checks the handler against the route's own schemas. */
export const route = <Id extends z.ZodType, Query extends z.ZodType, Body extends z.ZodType, Value extends z.ZodType>(
  definition: Route<Id, Query, Body, Value>,
): Route => definition;
