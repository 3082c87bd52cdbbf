import type { Config } from "../../config/config.js";
import type { Secret } from "../../config/secret.js";
import type { Run } from "../../domain/run.js";
import { SECOND } from "../../domain/time.js";
import { slackMessage } from "./slack/message.js";

export interface Destination {
  /** Its name in keys and logs. */
  name: "slack" | "webhook";
  /** The setting that holds `url`, for messages. */
  setting: string;
  url: Secret;
  /** The rest between one request's end and the next one's start. */
  spacingMs: number;
  request(run: Run): { body: unknown; headers?: Record<string, string> };
}

export function destinationsOf(config: Config): Destination[] {
  const destinations: Destination[] = [];
  if (config.AGENT_SLACK_WEBHOOK_URL) {
    destinations.push({
      name: "slack",
      setting: "AGENT_SLACK_WEBHOOK_URL",
      url: config.AGENT_SLACK_WEBHOOK_URL,
      spacingMs: SECOND,
      request: (run) => ({ body: slackMessage(config, run) }),
    });
  }
  if (config.AGENT_REPORT_WEBHOOK_URL) {
    destinations.push({
      name: "webhook",
      setting: "AGENT_REPORT_WEBHOOK_URL",
      url: config.AGENT_REPORT_WEBHOOK_URL,
      spacingMs: 0,
      request: (run) => ({ body: run, headers: { "idempotency-key": `${run.run_id}:${run.status}` } }),
    });
  }
  return destinations;
}
