import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { onTestFinished } from "vitest";

/** Serves `handle({ method, url, headers, body }, response)` on loopback; gives its URL and the way to stop it. */
export async function startServer(handle) {
  const server = createServer(async (request, response) => {
    const body = await text(request).catch(() => null);
    if (body === null) return;
    const { method, headers } = request;
    await handle({ method, url: new URL(request.url, "http://127.0.0.1"), headers, body }, response);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const stop = () => new Promise((stopped) => server.close(stopped).closeAllConnections());
  return { url: `http://127.0.0.1:${server.address().port}`, stop };
}

/** As `startServer`, until the test ends; gives the URL. */
export async function standIn(handle) {
  const { url, stop } = await startServer(handle);
  onTestFinished(stop);
  return url;
}

export function replyJson(response, value, status = 200, headers = {}) {
  response.writeHead(status, { "content-type": "application/json", ...headers }).end(JSON.stringify(value));
}

/** A loopback port that was ours a moment ago, and on which nothing listens now. */
export async function unusedPort() {
  const { url, stop } = await startServer(() => {});
  await stop();
  return Number(new URL(url).port);
}
