import { type Agent, request as httpRequest, type IncomingHttpHeaders, type IncomingMessage } from "node:http";
import { request as httpsRequest } from "node:https";
import { unescape as percentDecode } from "node:querystring";
import { pipeline, type Readable } from "node:stream";
import { createGunzip } from "node:zlib";
import { DateTime } from "luxon";
import { getProxyForUrl } from "proxy-from-env";
import { messageOf } from "../domain/errors.js";
import { HOUR, SECOND } from "../domain/time.js";

export interface HttpRequest {
  method: string;
  /** A user and a password in it are sent as Basic authorization, unless `headers` has its own. */
  url: string | URL;
  headers?: Record<string, string>;
  body?: string | undefined;
  /** The only deadline, for the reply's body too: a model on a CPU can take many minutes to begin its answer. */
  signal: AbortSignal;
  /** Connects in place of the shared pool and of any proxy. False opens a connection for this request alone. */
  agent?: Agent | false | undefined;
  /** It changes nothing, so it is sent again if the server closed an idle connection just as it was reused. */
  repeatable?: boolean;
}

export interface HttpReply {
  status: number;
  headers: IncomingHttpHeaders;
  /** Unzipped. Read it to its end or destroy it, or the connection stays open. */
  body: Readable;
}

/** A request that got no status. Its message may name the host, but never a path, a query or a password. */
export class NoAnswer extends Error {
  override readonly name = "NoAnswer";

  constructor(
    message: string,
    /** Such as `ECONNREFUSED`. */
    readonly code: string | undefined,
    /** False only if no connection was made, so that the server cannot have acted. */
    readonly sent: boolean,
  ) {
    super(message);
  }
}

export class ReplyTooLarge extends Error {
  override readonly name = "ReplyTooLarge";
}

export const basicAuthorization = (userAndPassword: string): string =>
  `Basic ${Buffer.from(userAndPassword).toString("base64")}`;

const THIS_MACHINE = /^(?:(?:.+\.)?localhost|127(?:\.\d+){3}|0\.0\.0\.0|\[::1\])$/;

/** The proxy that the environment names for this address, if it names one that speaks HTTP. */
export function proxyFor(address: string | URL): string | null {
  const url = new URL(address);
  const proxy = THIS_MACHINE.test(url.hostname) ? "" : getProxyForUrl(url.href);
  return /^https?:/i.test(proxy) ? proxy : null;
}

async function proxyAgent({ url: address, signal }: HttpRequest): Promise<Agent | undefined> {
  const url = new URL(address);
  const proxy = proxyFor(url);
  if (!proxy) return undefined;
  if (!URL.canParse(proxy)) throw new NoAnswer("the proxy's address is not a URL", "ERR_PROXY", false);
  // One agent a request, since only the agent's own signal can end a wait for the proxy.
  return url.protocol === "https:"
    ? new (await import("https-proxy-agent")).HttpsProxyAgent(proxy, { signal })
    : new (await import("http-proxy-agent")).HttpProxyAgent(proxy, { signal });
}

/**
 * Every outgoing connection is chosen here. It uses `node:http` because the Kubernetes client hands over its
 * certificates and its kubeconfig's proxy as an `Agent`, which neither `fetch` nor undici can take.
 */
function openRequest({ method, url: address, headers, signal, agent }: HttpRequest) {
  const url = new URL(address);
  const auth = url.username || url.password ? percentDecode(`${url.username}:${url.password}`) : null;
  Object.assign(url, { username: "", password: "" });
  return (url.protocol === "https:" ? httpsRequest : httpRequest)(url, { method, headers, auth, signal, agent });
}

function replyOf(response: IncomingMessage): HttpReply {
  const { statusCode: status = 0, headers } = response;
  // A failure reaches the reader through the last stream.
  const body = headers["content-encoding"] === "gzip" ? pipeline(response, createGunzip(), () => {}) : response;
  return { status, headers, body };
}

/** Gives the reply as soon as its status has come, whatever that is: no redirect is followed. Throws `NoAnswer`. */
export async function sendRequest(call: HttpRequest): Promise<HttpReply> {
  const { signal } = call;
  const proxy = call.agent ? undefined : await proxyAgent(call);
  return new Promise((resolve, reject) => {
    if (signal.aborted) throw new NoAnswer(messageOf(signal.reason), undefined, false);
    const request = openRequest({ ...call, agent: proxy ?? call.agent });
    let sent = false;
    let answered = false;
    request.on("socket", (socket) => {
      if (!socket.connecting && !socket.destroyed) sent = true;
      else socket.once(request.protocol === "https:" ? "secureConnect" : "connect", () => (sent = true));
    });
    // The agent would pass the proxy's refusal on as if it were the server's.
    request.on("proxyConnect", ({ statusCode }: { statusCode: number }) => {
      if (statusCode === 200) return;
      reject(new NoAnswer(`the proxy refused the connection with status ${statusCode}`, "ERR_PROXY", false));
      request.destroy();
    });
    request.on("response", (response) => {
      answered = true;
      resolve(replyOf(response));
    });
    request.on("error", ({ message, code }: NodeJS.ErrnoException) => {
      if (answered) return;
      // When each of a host's addresses has failed, the error has only a code.
      const cause = `${proxy && !sent ? "the proxy failed: " : ""}${message || code}`;
      if (call.repeatable && request.reusedSocket && code === "ECONNRESET") resolve(sendRequest(call));
      else reject(new NoAnswer(signal.aborted ? messageOf(signal.reason) : cause, code, sent));
    });
    // A reply that switches protocols ends the request with neither of the events above.
    request.on("close", () => answered || reject(new NoAnswer("the connection was closed", undefined, sent)));
    request.end(call.body);
  });
}

async function* chunksWithin(body: Readable, maxMegabytes: number): AsyncGenerator<Buffer> {
  let size = 0;
  for await (const chunk of body) {
    size += chunk.length;
    if (size > maxMegabytes * 1024 ** 2) throw new ReplyTooLarge(`the reply is over ${maxMegabytes} MB`);
    yield chunk;
  }
}

/** The whole body. Throws `ReplyTooLarge` as soon as it passes the limit, which counts unzipped bytes. */
export async function readBody({ body }: HttpReply, maxMegabytes: number): Promise<Buffer> {
  // Node's own `buffer` goes through a Blob, at many times the cost.
  const chunks: Buffer[] = [];
  for await (const chunk of chunksWithin(body, maxMegabytes)) chunks.push(chunk);
  return Buffer.concat(chunks);
}

const BODILESS = [204, 205, 304];

/** `sendRequest` for a library that wants a `fetch`. Reading a body past the limit throws `ReplyTooLarge`. */
export const limitedFetch =
  (maxMegabytes: number): typeof fetch =>
  async (input, init) => {
    const request = new Request(input, init);
    const { status, headers, body } = await sendRequest({
      method: request.method,
      url: request.url,
      headers: Object.fromEntries(request.headers),
      body: (await request.text()) || undefined,
      // A request's own signal stops following the caller's once the request has been collected.
      signal: init?.signal ?? (input instanceof Request ? input : request).signal,
    });
    const fields = Object.entries(headers).map(([name, value]): [string, string] => [name, String(value)]);
    if (!BODILESS.includes(status)) return new Response(chunksWithin(body, maxMegabytes), { status, headers: fields });
    body.resume();
    return new Response(null, { status, headers: fields });
  };

const MAX_RETRY_AFTER_MS = HOUR;

/** A Retry-After header, in seconds or as an HTTP date, as milliseconds to wait; 0 for anything else. */
export function parseRetryAfter(header: string | undefined, now: number): number {
  const text = header?.trim() ?? "";
  const isSeconds = /^\d+(\.\d+)?$/.test(text);
  const waitMs = isSeconds ? Math.ceil(Number(text) * SECOND) : DateTime.fromHTTP(text).toMillis() - now;
  return waitMs > 0 ? Math.min(waitMs, MAX_RETRY_AFTER_MS) : 0;
}
