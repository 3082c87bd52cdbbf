import { type Meter, metrics } from "@opentelemetry/api";
import type { Config } from "../config/config.js";
import { type Counters, createCounters } from "./counters.js";
import { createLogger, type LogDestination, type Logger } from "./logger.js";
import { type Sdk, startSdk } from "./sdk.js";
import { INSTRUMENTATION_NAME } from "./spans.js";

export interface Telemetry extends Counters {
  log: Logger;
  meter: Meter;
  /** Every metric, in Prometheus's text format. */
  scrape(): Promise<string>;
  /** Flushes, for a second or two at most. Never throws. */
  shutdown(): Promise<void>;
}

/** OpenTelemetry allows one SDK a process, so apps that are open at the same time share the first one's. */
let shared: { sdk: Sdk; users: number } | null = null;

export function startTelemetry(config: Config, logDestination?: LogDestination): Telemetry {
  shared ??= { sdk: startSdk(config), users: 0 };
  const held = shared;
  held.users += 1;
  const log = createLogger(config, logDestination);
  const meter = metrics.getMeter(INSTRUMENTATION_NAME);
  return {
    ...createCounters(meter),
    log,
    meter,
    scrape: held.sdk.scrape,
    async shutdown() {
      held.users -= 1;
      if (held.users !== 0) return;
      shared = null;
      if (!(await held.sdk.shutdown())) log.warn("The collector could not be reached; spans or metrics were dropped.");
    },
  };
}
