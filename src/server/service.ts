import type { App } from "../app.js";
import { readTools } from "../tools/read-tools.js";
import { consoleRoutes } from "./console/index.js";
import { listen } from "./http/listen.js";
import { createSite } from "./http/site.js";
import { mountMcp } from "./mcp/http.js";

export type ServiceRole = "serve" | "worker";

export async function startService(app: App, role: ServiceRole) {
  const { config, telemetry } = app;
  const site = createSite(config, telemetry.log);
  site.get("/readyz", (c) => c.json({ status: "ready" }));
  if (role === "serve") {
    mountMcp(site, readTools(app.sources, config), config, telemetry.log);
    site.route("/", consoleRoutes(app));
  }
  const listener = await listen(site, { host: config.AGENT_HOST, port: config.AGENT_PORT, portSetting: "AGENT_PORT" });
  const worker = await app.startWorker();
  return { url: listener.url, stop: () => worker.drain().finally(listener.close) };
}
