import type { Config } from "../config/config.js";
import type { Sources } from "../sources/ports.js";
import type { Store } from "../store/port.js";
import type { RunQueue } from "../store/queue/port.js";
import type { Telemetry } from "../telemetry/telemetry.js";
import type { Delivery } from "./delivery/start.js";

/** What every operation on runs and incidents works with. */
export interface RunContext {
  config: Config;
  store: Store;
  queue: RunQueue;
  sources: Sources;
  telemetry: Telemetry;
  delivery: Delivery;
}
