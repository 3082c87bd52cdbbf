import type { App } from "../app.js";
import { readTools } from "../tools/read-tools.js";
import { mountA2a } from "./a2a/routes.js";
import { correctionRoutes } from "./api/corrections.js";
import { withOpenApi } from "./api/openapi.js";
import { mountRoutes } from "./api/route.js";
import { healthRoutes, incidentRoutes, type Phase, runRoutes } from "./api/routes.js";
import { webhookRoutes } from "./api/webhooks.js";
import { consoleRoutes } from "./console/routes.js";
import { listen } from "./http/listen.js";
import { createSite } from "./http/site.js";
import { Streams } from "./http/streams.js";
import { mountMcp } from "./mcp.js";

export type ServiceRole = "serve" | "worker";

/** Listens first, so that a process that cannot have its port never takes a run. */
export async function startService(app: App, role: ServiceRole) {
  const { config, telemetry } = app;
  let phase: Phase = "starting";
  const site = createSite(config, telemetry.log);
  const streams = new Streams();
  const health = healthRoutes(app, () => phase);
  let mcp: ReturnType<typeof mountMcp> | undefined;
  if (role === "worker") mountRoutes(site, health, config);
  else {
    const routes = [
      ...webhookRoutes(app),
      ...runRoutes(app, streams),
      ...incidentRoutes(app),
      ...correctionRoutes(app),
      ...health,
    ];
    mountRoutes(site, withOpenApi(routes), config);
    mcp = mountMcp(site, readTools(app.sources, config), config, telemetry.log);
    mountA2a(site, app, streams);
    site.route("/", consoleRoutes(app));
  }
  const listener = await listen(site, { host: config.AGENT_HOST, port: config.AGENT_PORT, portSetting: "AGENT_PORT" });
  const close = () => Promise.all([listener.close(), streams.endAll(), mcp?.close()]);
  const worker = await app.startWorker().catch(async (error) => {
    await close();
    throw error;
  });
  // Slack allows an app ten connections, which workers could use up.
  const leaveSlack = role === "serve" ? await app.listenToSlack() : null;
  phase = "ready";
  return {
    url: listener.url,
    /** Goes unready, lets runs in flight reach a checkpoint, ends the streams, and stops listening. */
    async stop() {
      phase = "draining";
      await Promise.all([worker.drain(), leaveSlack?.()]).finally(close);
    },
  };
}
