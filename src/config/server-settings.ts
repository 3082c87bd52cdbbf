import { integer, oneOf, optional, secret, setting, text } from "./values.js";

/** Webhooks and protocols. */
export const serverSettings = {
  AGENT_GRAFANA_WEBHOOK_SECRET: optional(
    secret(text),
    "long-random-text",
    "Secret. The HMAC secret of Grafana's contact point. Once set, its webhook needs a signature or a token.",
  ),
  AGENT_PAGERDUTY_WEBHOOK_SECRET: optional(
    secret(text),
    "the-subscription-secret",
    "Secret. The signing secret of PagerDuty's subscription. Once set, its webhook needs a signature or a token.",
  ),
  AGENT_A2A_TRANSPORT: setting(
    oneOf(["jsonrpc", "http-json"]),
    "jsonrpc",
    "The A2A binding served at /a2a: jsonrpc or http-json.",
  ),
  MCP_PORT: setting(integer(0, 65_535), "8000", "The port of `triage mcp --http`."),
};
