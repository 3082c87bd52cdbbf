import type { Config } from "./config/config.js";
import type { Incidents, Runs, Worker } from "./runs/api.js";
import type { Sources } from "./sources/ports.js";
import type { LogDestination } from "./telemetry/logger.js";
import type { Telemetry } from "./telemetry/telemetry.js";
import type { GraphFactory } from "./tools/graph-deps.js";

export interface AppOptions {
  config: Config;
  graph: GraphFactory;
  /** Where log lines go; standard error by default. */
  logDestination?: LogDestination;
}

export interface App {
  config: Config;
  telemetry: Telemetry;
  sources: Sources;
  runs: Runs;
  incidents: Incidents;
  /** Starts taking queued runs, picking up unfinished ones, delivering reports and tidying the store. */
  startWorker(): Promise<Worker>;
  /** Throws `Unavailable` unless the store answers. */
  checkReady(): Promise<void>;
  close(): Promise<void>;
}

export async function createApp(_options: AppOptions): Promise<App> {
  throw new Error("not built yet");
}
