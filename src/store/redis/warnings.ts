import type { Redis } from "ioredis";
import { messageOf } from "../../domain/errors.js";

const UNCHECKED =
  "Redis does not allow INFO, so its settings were not checked. Make sure that appendonly is yes and maxmemory-policy is noeviction.";

/** Reads INFO, which managed services allow even where they forbid CONFIG. */
export async function redisWarnings(client: Redis): Promise<string[]> {
  const info = await client.info().catch((error: unknown) => {
    if (/^NOPERM|unknown command/.test(messageOf(error))) return null;
    throw error;
  });
  if (info === null) return [UNCHECKED];

  const warnings: string[] = [];
  if (/^aof_enabled:0/m.test(info)) {
    warnings.push(
      "Redis has append-only persistence off, so a restart loses accepted alerts and runs. Start it with --appendonly yes.",
    );
  }
  const policy = /^maxmemory_policy:(\S+)/m.exec(info)?.[1];
  if (policy && policy !== "noeviction") {
    warnings.push(
      `Redis has maxmemory-policy ${policy}, so it may drop stored work when memory is short. Set it to noeviction.`,
    );
  }
  return warnings;
}
