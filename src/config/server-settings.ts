import { integer, setting } from "./values.js";

/** Webhooks and protocols. */
export const serverSettings = {
  MCP_PORT: setting(integer(0, 65_535), "8000", "The port of `triage mcp --http`."),
};
