import type { Logger } from "pino";
import type { Config } from "../../config/config.js";
import type { Store } from "../../store/port.js";

export interface Delivery {
  /** Looks at the outbox now. Call it after a commit that added rows. */
  wake(): void;
  stop(): Promise<void>;
}

export function startDelivery(_parts: { config: Config; store: Store; log: Logger }): Delivery {
  return { wake() {}, async stop() {} };
}
