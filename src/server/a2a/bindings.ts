import {
  A2A_ERROR_CODE,
  type A2AError,
  JsonRpcRequestMalformedError,
  restStatusFor,
  toJsonRpcError,
  toRestErrorBody,
} from "@a2a-js/sdk/errors";
import type { Context } from "hono";
import { z } from "zod";
import type { Config } from "../../config/config.js";
import { Refusal } from "../../domain/errors.js";
import { describeError } from "../../domain/issues.js";
import { quoted } from "../../domain/text.js";
import { digitsAsNumber } from "../api/schemas.js";
import { readJson, readQuery } from "../http/input.js";
import { parseOrRefuse } from "../parse.js";
import { A2A_PATH } from "./card.js";
import { OPERATIONS, type Operation } from "./operations.js";

/** One request as a binding carries it: how to read it, and how to wrap what is sent back. */
export interface Exchange {
  read(): { operation: Operation; params: unknown };
  result(value: unknown): unknown;
  /** `status` is for an error that the protocol has no word for, and leaves to HTTP. */
  failure(error: A2AError, status?: number): { status: number; body: unknown };
}

/** Gives null for a method and path that the binding does not have. */
type Binding = (c: Context) => Promise<Exchange | null>;

const RpcId = z.object({ id: z.union([z.string(), z.int(), z.null()]) });
const RpcRequest = z.strictObject({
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

const FLAGS = new Map([
  ["true", true],
  ["false", false],
]);

function queryParams(c: Context): Record<string, unknown> {
  const { "A2A-Version": _version, pageSize, historyLength, includeArtifacts, ...texts } = readQuery(c);
  return {
    ...texts,
    ...(pageSize && { pageSize: digitsAsNumber(pageSize) }),
    ...(historyLength && { historyLength: digitsAsNumber(historyLength) }),
    ...(includeArtifacts && { includeArtifacts: FLAGS.get(includeArtifacts) ?? includeArtifacts }),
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

export const BINDINGS: Record<Config["AGENT_A2A_TRANSPORT"], Binding> = { jsonrpc: jsonRpc, "http-json": httpJson };
