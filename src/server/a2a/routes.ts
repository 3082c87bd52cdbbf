import { A2A_PROTOCOL_VERSION, A2A_VERSION_HEADER, AGENT_CARD_PATH, AgentCard } from "@a2a-js/sdk";
import {
  A2A_ERROR_CODE,
  A2AError,
  JsonRpcRequestMalformedError,
  RequestMalformedError,
  restStatusFor,
  toJsonRpcError,
  toRestErrorBody,
  UnsupportedOperationError,
  VersionNotSupportedError,
} from "@a2a-js/sdk/errors";
import type { Context, Hono } from "hono";
import { etag } from "hono/etag";
import type { SSEMessage } from "hono/streaming";
import { z } from "zod";
import type { App } from "../../app.js";
import { type Config, isOpen } from "../../config/config.js";
import { VERSION } from "../../config/package-root.js";
import { describeError, Refusal } from "../../domain/errors.js";
import { quoted } from "../../domain/text.js";
import type { Logger } from "../../telemetry/telemetry.js";
import { digitsAsNumber } from "../api/schemas.js";
import { authorize, type Caller, requireRole } from "../http/access.js";
import { failureOf, headersFor } from "../http/errors.js";
import { readJson, readQuery } from "../http/input.js";
import type { Streams } from "../http/streams.js";
import { parseOrRefuse } from "../parse.js";
import { OPERATIONS, type Operation } from "./operations.js";

const A2A_PATH = "/a2a";
const CARD_MAX_AGE_S = 300;

const BINDING: Record<Config["AGENT_A2A_TRANSPORT"], string> = { jsonrpc: "JSONRPC", "http-json": "HTTP+JSON" };

const SKILLS = [
  {
    id: "triage-incident",
    name: "Triage an incident",
    description:
      'Name one incident, in text or as the data part {"incident_id": "INC-002"}. ' +
      "The task's report artifact gives the likely cause, the observed evidence and a runbook.",
    tags: ["incident", "triage", "root-cause"],
    examples: ["Triage INC-002"],
  },
  {
    id: "answer-question",
    name: "Answer a question about a finished triage",
    description:
      "Send text with the task's contextId and no taskId. The answer cites observed evidence, and never acts.",
    tags: ["incident", "question"],
    examples: ["Did a deploy come before the errors?"],
    inputModes: ["text/plain"],
  },
  {
    id: "decide-action",
    name: "Approve or reject a proposed action",
    description:
      'Answer an input-required task with the data part {"approve": true or false, "reason": "why"}. ' +
      "Text never decides.",
    tags: ["approval", "remediation"],
    inputModes: ["application/json"],
  },
];

/** `origin` is where the caller reached us, which stands in for AGENT_PUBLIC_URL. */
function agentCard(config: Config, origin: string): AgentCard {
  const url = `${(config.AGENT_PUBLIC_URL ?? origin).replace(/\/+$/, "")}${A2A_PATH}`;
  return AgentCard.fromJSON({
    name: "triage-graph",
    description: "Triages an incident from its logs, metrics, changes and runbooks. Actions wait for approval.",
    version: VERSION,
    supportedInterfaces: [
      { url, protocolBinding: BINDING[config.AGENT_A2A_TRANSPORT], protocolVersion: A2A_PROTOCOL_VERSION },
    ],
    capabilities: { streaming: true, pushNotifications: false },
    defaultInputModes: ["text/plain", "application/json"],
    defaultOutputModes: ["application/json", "text/plain"],
    skills: SKILLS,
    ...(!isOpen(config) && {
      securitySchemes: { bearer: { httpAuthSecurityScheme: { scheme: "Bearer" } } },
      securityRequirements: [{ schemes: { bearer: { list: [] } } }],
    }),
  });
}

/** One request as a binding carries it: how to read it, and how to wrap what is sent back. */
interface Exchange {
  read(): { operation: Operation; params: unknown };
  result(value: unknown): unknown;
  /** `status` is for an error that the protocol has no word for, and leaves to HTTP. */
  failure(error: A2AError, status?: number): { status: number; body: unknown };
}

/** Gives null for a method and path that the binding does not have. */
type Binding = (c: Context) => Promise<Exchange | null>;

const RpcId = z.object({ id: z.union([z.string(), z.int(), z.null()]) });
const RpcRequest = z.object({
  ...RpcId.shape,
  jsonrpc: z.literal("2.0"),
  method: z.string(),
  params: z.unknown().optional(),
});

const BY_METHOD = new Map<string, Operation>(Object.entries(OPERATIONS));

const malformed = (envelopeCode: number, message: string) =>
  new JsonRpcRequestMalformedError({ envelopeCode, message });

const jsonRpc: Binding = async (c) => {
  if (c.req.method !== "POST" || c.req.path.replace(/\/$/, "") !== A2A_PATH) return null;
  const sent = await readJson(c);
  const envelope = { jsonrpc: "2.0", id: RpcId.safeParse(sent).data?.id ?? null };
  return {
    read() {
      const { data, error } = RpcRequest.safeParse(sent);
      if (error) throw malformed(A2A_ERROR_CODE.INVALID_REQUEST, `Invalid request: ${describeError(error)}`);
      const operation = BY_METHOD.get(data.method);
      if (!operation) throw malformed(A2A_ERROR_CODE.METHOD_NOT_FOUND, `Unknown method ${quoted(data.method)}.`);
      return { operation, params: data.params ?? {} };
    },
    result: (result) => ({ ...envelope, result }),
    failure: (error, status = 200) => ({ status, body: { ...envelope, error: toJsonRpcError(error) } }),
  };
};

const REST_ROUTES: [RegExp, Operation][] = [
  [/^POST \/message:send$/, OPERATIONS.SendMessage],
  [/^POST \/message:stream$/, OPERATIONS.SendStreamingMessage],
  [/^GET \/tasks$/, OPERATIONS.ListTasks],
  [/^GET \/tasks\/(?<id>[^/:]+)$/, OPERATIONS.GetTask],
  [/^POST \/tasks\/(?<id>[^/:]+):cancel$/, OPERATIONS.CancelTask],
  [/^(?:GET|POST) \/tasks\/(?<id>[^/:]+):subscribe$/, OPERATIONS.SubscribeToTask],
  [/^\w+ \/tasks\/[^/]+\/pushNotificationConfigs(?:\/[^/]+)?$/, OPERATIONS.GetTaskPushNotificationConfig],
  [/^GET \/extendedAgentCard$/, OPERATIONS.GetExtendedAgentCard],
];

const Flag = z.stringbool({ truthy: ["true"], falsy: ["false"], case: "sensitive" });

function queryParams(c: Context): Record<string, unknown> {
  const { pageSize, historyLength, includeArtifacts, ...texts } = readQuery(c);
  return {
    ...texts,
    ...(pageSize && { pageSize: digitsAsNumber(pageSize) }),
    ...(historyLength && { historyLength: digitsAsNumber(historyLength) }),
    ...(includeArtifacts && { includeArtifacts: Flag.safeParse(includeArtifacts).data ?? includeArtifacts }),
  };
}

const httpJson: Binding = async (c) => {
  const line = `${c.req.method} ${c.req.path.slice(A2A_PATH.length)}`;
  const [pattern, operation] = REST_ROUTES.find(([candidate]) => candidate.test(line)) ?? [];
  if (!pattern || !operation) return null;
  const sent = c.req.method === "POST" ? await readJson(c) : queryParams(c);
  return {
    read() {
      const params = parseOrRefuse(z.looseObject({}), sent, "body");
      const inPath = pattern.exec(line)?.groups;
      if (inPath && "id" in params && params.id !== inPath.id)
        throw new Refusal("invalid", "id: differs from the path's");
      return { operation, params: { ...params, ...inPath } };
    },
    result: (value) => value,
    failure: (error, status = restStatusFor(error)) => ({ status, body: toRestErrorBody(error, status) }),
  };
};

const BINDINGS: Record<Config["AGENT_A2A_TRANSPORT"], Binding> = { jsonrpc: jsonRpc, "http-json": httpJson };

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

/** A request that names no version is one of 0.3, by the protocol's rule, and a patch number does not count. */
function checkVersion(c: Context): void {
  const version = c.req.header(A2A_VERSION_HEADER) ?? c.req.query(A2A_VERSION_HEADER) ?? "";
  if (version.split(".", 2).join(".") === A2A_PROTOCOL_VERSION) return;
  const header = `${A2A_VERSION_HEADER}: ${A2A_PROTOCOL_VERSION}`;
  throw new VersionNotSupportedError(`This agent speaks only A2A ${A2A_PROTOCOL_VERSION}; send the header ${header}.`);
}

async function perform(c: Context, exchange: Exchange, caller: Caller, app: App, streams: Streams): Promise<Response> {
  checkVersion(c);
  const { operation, params } = exchange.read();
  const call = { runs: app.runs, contexts: app.contexts, caller: requireRole(caller, operation.role), params };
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
  site.get(`/${AGENT_CARD_PATH}`, etag(), (c) => {
    const card = AgentCard.toJSON(agentCard(config, new URL(c.req.url).origin));
    return Response.json(card, { headers: { "cache-control": `max-age=${CARD_MAX_AGE_S}` } });
  });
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
