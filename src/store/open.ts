import type { Config } from "../config/config.js";
import type { Store, WarningLog } from "./port.js";

/** Redis if it is configured, or else SQLite. Only the driver in use is loaded. */
export async function openStore(config: Config, log: WarningLog): Promise<Store> {
  if (config.AGENT_REDIS_URL) {
    const { openRedisStore } = await import("./redis/store.js");
    return openRedisStore(config.AGENT_REDIS_URL, log);
  }
  const { openSqliteStore } = await import("./sqlite/store.js");
  return openSqliteStore(config.AGENT_STATE_DIR);
}
