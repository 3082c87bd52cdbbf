import { Agent, request } from "undici";

const MAX_REPLY_BYTES = 4 * 1024 * 1024;

/** The caller's signal is the only deadline: Node's own fetch gives up after five minutes, which a CPU model can exceed. */
const dispatcher = new Agent({ headersTimeout: 0, bodyTimeout: 0, maxResponseSize: MAX_REPLY_BYTES });

/** A `fetch` for model requests: it reads the whole reply under one signal, caps its size and follows no redirect. */
export async function boundedFetch(url: string | URL | Request, init: RequestInit = {}): Promise<Response> {
  const { statusCode, headers, body } = await request(url instanceof Request ? url.url : url, {
    dispatcher,
    method: init.method,
    headers: new Headers(init.headers),
    body: typeof init.body === "string" ? init.body : undefined,
    signal: init.signal,
  });
  const retryAfter = headers["retry-after"];
  return new Response((await body.text()) || null, {
    status: statusCode,
    // Some servers label their JSON as text.
    headers: {
      "content-type": "application/json",
      ...(typeof retryAfter === "string" && { "retry-after": retryAfter }),
    },
  });
}
