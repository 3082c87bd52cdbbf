import type { Redis } from "ioredis";

const CHECK_EVERY_MS = 250;

/**
 * Drops the connection when a reply is due and nothing has arrived for `patienceMs`, which makes the client reconnect.
 * Silence is counted in checks, not by the clock, so a pause of our own event loop is not blamed on Redis.
 * Gives the function that ends the watch.
 */
export function dropWhenSilent(client: Redis, patienceMs: number): () => void {
  let bytesSeen = 0;
  let silentMs = 0;
  const timer = setInterval(() => {
    const awaitingReply = (client.status === "ready" || client.status === "connect") && client.commandQueue.length > 0;
    const bytesRead = awaitingReply ? client.stream.bytesRead : -1;
    silentMs = awaitingReply && bytesRead === bytesSeen ? silentMs + CHECK_EVERY_MS : 0;
    bytesSeen = bytesRead;
    if (silentMs < patienceMs) return;
    silentMs = 0;
    client.stream.destroy(new Error(`no answer in ${patienceMs / 1000} s`));
  }, CHECK_EVERY_MS).unref();
  return () => clearInterval(timer);
}
