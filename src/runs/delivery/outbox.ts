import type { Config } from "../../config/config.js";
import type { Run } from "../../domain/run.js";

/** The rows to add to the very commit that moves `run` to awaiting_approval, done or failed; none for another status. */
export function outboxRows(_config: Config, _run: Run): { key: string; value: string }[] {
  return [];
}
