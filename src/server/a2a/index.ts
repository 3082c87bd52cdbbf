import { A2A_PROTOCOL_VERSION, A2A_VERSION_HEADER, AGENT_CARD_PATH, AgentCard } from "@a2a-js/sdk";
import {
  A2AError,
  RequestMalformedError,
  UnsupportedOperationError,
  VersionNotSupportedError,
} from "@a2a-js/sdk/errors";
import type { Context, Hono } from "hono";
import type { SSEMessage } from "hono/streaming";
import type { App } from "../../app.js";
import { Refusal } from "../../domain/errors.js";
import { authorize, type Caller, requireRole } from "../http/access.js";
import { failureOf } from "../http/errors.js";
import type { Streams } from "../http/streams.js";
import { BINDINGS, type Exchange } from "./bindings.js";
import { A2A_PATH, agentCard } from "./card.js";

/** Null for an error that the protocol leaves to HTTP: a wrong role, a store that is down, a fault of ours. */
function protocolError(error: unknown): A2AError | null {
  if (!(error instanceof Refusal)) return error instanceof A2AError ? error : null;
  return new (error.code === "conflict" ? UnsupportedOperationError : RequestMalformedError)(error.message);
}

/** A request that names no version is one of 0.3, by the protocol's rule. */
function checkVersion(c: Context): void {
  if ((c.req.header(A2A_VERSION_HEADER) ?? c.req.query(A2A_VERSION_HEADER)) === A2A_PROTOCOL_VERSION) return;
  const header = `${A2A_VERSION_HEADER}: ${A2A_PROTOCOL_VERSION}`;
  throw new VersionNotSupportedError(`This agent speaks only A2A ${A2A_PROTOCOL_VERSION}; send the header ${header}.`);
}

async function perform(c: Context, exchange: Exchange, caller: Caller, app: App, streams: Streams): Promise<Response> {
  checkVersion(c);
  const { operation, params } = exchange.read();
  const call = { runs: app.runs, caller: requireRole(caller, operation.role), params };
  if ("answer" in operation) {
    const answer = (signal: AbortSignal) => operation.answer({ ...call, signal });
    return Response.json(exchange.result(await (operation.waits ? streams.wait(c, answer) : answer(c.req.raw.signal))));
  }
  return streams.send(
    c,
    async function* (signal): AsyncGenerator<SSEMessage, void> {
      for await (const update of operation.stream({ ...call, signal })) {
        yield { data: JSON.stringify(exchange.result(update)) };
      }
    },
    (error) => {
      const known = protocolError(error) ?? new A2AError(failureOf(error, app.telemetry.log).message);
      return { event: "error", data: JSON.stringify(exchange.failure(known).body) };
    },
  );
}

/** Adds the agent card, and `/a2a` in the configured binding. */
export function mountA2a(site: Hono, app: App, streams: Streams): void {
  const { config } = app;
  site.get(`/${AGENT_CARD_PATH}`, (c) => Response.json(AgentCard.toJSON(agentCard(config, new URL(c.req.url).origin))));
  site.all(`${A2A_PATH}/*`, async (c) => {
    const caller = authorize(c, config, "reader");
    const exchange = await BINDINGS[config.AGENT_A2A_TRANSPORT](c);
    if (!exchange) return c.notFound();
    return perform(c, exchange, caller, app, streams).catch((error) => {
      const known = protocolError(error);
      if (!known) throw error;
      const { status, body } = exchange.failure(known);
      return Response.json(body, { status });
    });
  });
}
