import { createMcpHandler } from "@modelcontextprotocol/server";
import type { Hono } from "hono";
import type { Config } from "../../config/config.js";
import type { Tool } from "../../engine/tool.js";
import { createLogger, type Logger } from "../../telemetry/logger.js";
import { authorize } from "../http/access.js";
import { readJson } from "../http/input.js";
import { listen } from "../http/listen.js";
import { createSite } from "../http/site.js";
import { MAX_OPEN_STREAMS } from "../limits.js";
import { stopSignal } from "../stop-signal.js";
import { createMcpServer } from "./server.js";

/** Adds `/mcp` to a site. It keeps no sessions, so any replica can answer any request. */
export function mountMcp(site: Hono, tools: Tool[], config: Config, log: Logger): { close(): Promise<void> } {
  const handler = createMcpHandler(() => createMcpServer(tools, (err) => log.error({ err }, "A tool failed.")), {
    maxSubscriptions: MAX_OPEN_STREAMS,
  });
  site.all("/mcp", async (c) => {
    authorize(c, config, "reader");
    return handler.fetch(c.req.raw, c.req.method === "POST" ? { parsedBody: await readJson(c) } : {});
  });
  return handler;
}

/** Serves the tools on loopback until SIGTERM or SIGINT. */
export async function serveMcpHttp(tools: Tool[], config: Config): Promise<void> {
  const log = createLogger(config);
  const site = createSite(config, log);
  const mcp = mountMcp(site, tools, config, log);
  const stopped = stopSignal();
  const listener = await listen(site, { host: "127.0.0.1", port: config.MCP_PORT, portSetting: "MCP_PORT" });
  log.info(`Serving MCP at ${listener.url}/mcp`);
  await stopped;
  await Promise.all([listener.close(), mcp.close()]);
}
