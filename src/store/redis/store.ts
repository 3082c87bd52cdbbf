import { z } from "zod";
import type { Secret } from "../../config/secret.js";
import type { Range, Row, Store, WarningLog } from "../port.js";
import { fromStored, toStored } from "../stored-text.js";
import { RedisConnection } from "./connection.js";
import { commitBatch, getRows, listRows } from "./scripts.js";
import { redisWarnings } from "./warnings.js";

const Rows = z.array(z.tuple([z.string(), z.int(), z.string()]).nullable());

const parseRows = (reply: unknown): (Row | null)[] =>
  Rows.parse(reply).map((row) => row && { key: fromStored(row[0]), value: fromStored(row[2]), version: row[1] });

const including = (key: Buffer) => Buffer.concat([Buffer.from("["), key]);
const excluding = (key: Buffer) => Buffer.concat([Buffer.from("("), key]);

function boundsOf({ prefix, after, descending }: Range): [lower: Buffer, upper: Buffer] {
  const start = Buffer.from(toStored(prefix));
  // No UTF-8 text holds the byte FF, so this sorts after every key that has the prefix.
  const end = Buffer.concat([start, Buffer.of(0xff)]);
  const cursor = after === undefined ? null : Buffer.from(toStored(after));
  return descending
    ? [including(start), excluding(cursor && cursor.compare(end) < 0 ? cursor : end)]
    : [cursor && cursor.compare(start) >= 0 ? excluding(cursor) : including(start), excluding(end)];
}

/** Succeeds even while Redis is down: the store starts to answer when Redis does. */
export async function openRedisStore(url: Secret, log: WarningLog): Promise<Store> {
  const connection = new RedisConnection(url, log);
  await connection.settled();

  const getMany = async (keys: string[]) =>
    parseRows(await connection.send((client) => getRows(client, keys.map(toStored))));

  return {
    getMany,

    get: async (key) => (await getMany([key]))[0] ?? null,

    async list(range) {
      const args = [...boundsOf(range), Math.max(0, range.limit), range.descending ? 1 : 0];
      return parseRows(await connection.send((client) => listRows(client, args))).filter((row) => row !== null);
    },

    async commit({ expect = [], put = [], delete: remove = [] }) {
      const args = [
        expect.length,
        remove.length,
        ...expect.flatMap(({ key, version }) => [toStored(key), version]),
        ...remove.map(toStored),
        ...put.flatMap(({ key, value }) => [toStored(key), toStored(value)]),
      ];
      return (await connection.send((client) => commitBatch(client, args))) === 1;
    },

    warnings: () => connection.send(redisWarnings),

    close: async () => connection.close(),
  };
}
