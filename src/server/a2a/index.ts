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
import type { Logger } from "../../telemetry/logger.js";
import { authorize, type Caller, requireRole } from "../http/access.js";
import { failureOf, headersFor } from "../http/errors.js";
import type { Streams } from "../http/streams.js";
import { BINDINGS, type Exchange } from "./bindings.js";
import { A2A_PATH, agentCard } from "./card.js";

/** Any error in the binding's own form, since a client of the protocol finds the message in no other. */
function failureIn(exchange: Exchange, error: unknown, log: Logger) {
  if (error instanceof A2AError) return exchange.failure(error);
  if (error instanceof Refusal) {
    const Kind = error.code === "conflict" ? UnsupportedOperationError : RequestMalformedError;
    return exchange.failure(new Kind(error.message));
  }
  const { status, message } = failureOf(error, log);
  return exchange.failure(new A2AError(message), status);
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
    (error) => ({ event: "error", data: JSON.stringify(failureIn(exchange, error, app.telemetry.log).body) }),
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
      if (c.req.raw.signal.aborted) throw error;
      const { status, body } = failureIn(exchange, error, app.telemetry.log);
      return Response.json(body, { status, headers: headersFor(status) });
    });
  });
}
