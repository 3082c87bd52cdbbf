import { createHash } from "node:crypto";
import type { Redis } from "ioredis";
import { messageOf } from "../../domain/errors.js";

/** A hash of values, a hash of versions, and a sorted set that keeps the keys in order. */
const KEYS = ["triage:values", "triage:versions", "triage:keys"];

type Script = (client: Redis, args: (string | number | Buffer)[]) => Promise<unknown>;

function script(body: string): Script {
  const source = `local values, versions, keys = KEYS[1], KEYS[2], KEYS[3]\n${body}`;
  const digest = createHash("sha1").update(source).digest("hex");
  return async (client, args) => {
    const call = [KEYS.length, ...KEYS, ...args];
    try {
      return await client.call("evalsha", [digest, ...call]);
    } catch (error) {
      if (!messageOf(error).startsWith("NOSCRIPT")) throw error;
      return client.call("eval", [source, ...call]);
    }
  };
}

const ROWS_OF = `
local function rowsOf(names)
  local rows = {}
  for index, key in ipairs(names) do
    local value = redis.call('HGET', values, key)
    rows[index] = value and { key, tonumber(redis.call('HGET', versions, key)), value }
  end
  return rows
end`;

/** Takes keys; gives `[key, version, value]` or null for each. */
export const getRows = script(`${ROWS_OF}
return rowsOf(ARGV)`);

/** Takes the lower bound, the upper bound, the limit and 1 to descend. A bound is as ZRANGE BYLEX spells it. */
export const listRows = script(`${ROWS_OF}
if ARGV[4] == '1' then
  return rowsOf(redis.call('ZRANGE', keys, ARGV[2], ARGV[1], 'BYLEX', 'REV', 'LIMIT', 0, ARGV[3]))
end
return rowsOf(redis.call('ZRANGE', keys, ARGV[1], ARGV[2], 'BYLEX', 'LIMIT', 0, ARGV[3]))`);

/**
 * Takes the number of expectations and of deletes, then key and version pairs, keys to delete, and key and value pairs.
 * Redis refuses a script for want of memory only at its first write, so a commit is never left half done.
 */
export const commitBatch = script(`
local firstDelete = 3 + 2 * ARGV[1]
local firstPut = firstDelete + ARGV[2]
for index = 3, firstDelete - 1, 2 do
  if (redis.call('HGET', versions, ARGV[index]) or '0') ~= ARGV[index + 1] then return 0 end
end
for index = firstDelete, firstPut - 1 do
  redis.call('HDEL', values, ARGV[index])
  redis.call('HDEL', versions, ARGV[index])
  redis.call('ZREM', keys, ARGV[index])
end
for index = firstPut, #ARGV, 2 do
  redis.call('HSET', values, ARGV[index], ARGV[index + 1])
  if redis.call('HINCRBY', versions, ARGV[index], 1) == 1 then redis.call('ZADD', keys, 0, ARGV[index]) end
end
return 1`);
