import { SocketModeClient } from "@slack/socket-mode";
import { ProxyAgent } from "undici";
import { Unavailable } from "../domain/errors.js";
import { MINUTE, SECOND } from "../domain/time.js";
import { proxyFor } from "../io/http.js";
import { pause, untilAborted, withDeadline } from "../io/timing.js";
import { backoff } from "../notify/outbox.js";
import { causeOf, clientOptions, SILENT, slackClient } from "./api.js";
import { type Desk, handleEvent } from "./events.js";

const CONNECT_WITHIN_S = 20;
/** A connection that lasts this long was a good one, so its successor is opened at once. */
const SETTLED_MS = 10 * SECOND;
/** Beyond this many at once, an event is left unacknowledged, and Slack brings it again. */
const MAX_IN_HAND = 100;

/**
 * Takes clicks and mentions over Socket Mode until `stopped` fires, and never rejects. It reconnects by itself, because
 * the SDK gives up for good if the network is down when it tries.
 */
export async function listenToSlack(parts: Omit<Desk, "slack">, appToken: string, stopped: AbortSignal): Promise<void> {
  const { config, telemetry } = parts.context;
  const { log } = telemetry;
  // Answers are not stored for later, so the SDK waits out a rate limit.
  const patient = { retryConfig: { retries: 3 }, rejectRateLimitedCalls: false };
  const desk = { ...parts, slack: slackClient(config, { ...clientOptions(config), ...patient }) };
  const inHand = new Set<Promise<void>>();
  const proxy = proxyFor(config.AGENT_SLACK_API_URL);

  function take({ body, ack }: { body: unknown; ack(): Promise<void> }): void {
    if (inHand.size >= MAX_IN_HAND) return;
    const handled = handleEvent(desk, body, ack)
      .catch((error) => {
        const cause = error instanceof Unavailable ? error.message : causeOf(error);
        log.warn({ cause }, "A request from Slack got no answer.");
      })
      .finally(() => inHand.delete(handled));
    inHand.add(handled);
  }

  async function connectUntilClosed(): Promise<void> {
    const dispatcher = proxy ? new ProxyAgent(proxy) : undefined;
    const options = { appToken, dispatcher, logger: SILENT, clientOptions: clientOptions(config) };
    const client = new SocketModeClient({ ...options, autoReconnectEnabled: false }).on("slack_event", take);
    const closed = new Promise((resolve) => client.once("disconnected", resolve));
    try {
      const deadline = { seconds: CONNECT_WITHIN_S, late: () => new Error("no answer"), signal: stopped };
      await withDeadline(deadline, (signal) => untilAborted(client.start(), signal));
      log.info("Connected to Slack.");
      await untilAborted(closed, stopped);
    } finally {
      void client.disconnect();
      await closed;
      await dispatcher?.destroy();
    }
  }

  for (let failures = 0; !stopped.aborted; ) {
    const began = performance.now();
    await connectUntilClosed().catch((error) => {
      if (!stopped.aborted)
        log.warn({ cause: causeOf(error) }, "Slack's buttons and mentions do not work; check AGENT_SLACK_APP_TOKEN.");
    });
    failures = performance.now() - began < SETTLED_MS ? failures + 1 : 0;
    if (failures > 0) await pause(backoff(failures, MINUTE), stopped);
  }
  const grace = AbortSignal.timeout(config.AGENT_DRAIN_TIMEOUT_S * SECOND);
  await untilAborted(Promise.all(inHand), grace).catch(() => {});
}
