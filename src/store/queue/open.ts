import type { Config } from "../../config/config.js";
import type { WarningLog } from "../port.js";
import { inProcessQueue } from "./in-process.js";
import type { RunQueue } from "./port.js";

/** BullMQ if Redis is configured, or else a queue within this process. */
export async function openQueue(config: Config, log: WarningLog): Promise<RunQueue> {
  if (!config.AGENT_REDIS_URL) return inProcessQueue(log);
  const { openBullQueue } = await import("./bullmq/queue.js");
  return openBullQueue(config.AGENT_REDIS_URL, log);
}
