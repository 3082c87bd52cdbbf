import { Queue } from "bullmq";
import type { Secret } from "../../../config/secret.js";
import type { WarningLog } from "../../port.js";
import { RedisConnection } from "../../redis/connection.js";
import type { RunQueue } from "../port.js";
import { type Consumer, QUEUE_NAME, SHARED_OPTIONS, startConsumer } from "./consumer.js";

/** Succeeds even while Redis is down. A job's id is its run's id, which is what makes `add` idempotent. */
export async function openBullQueue(url: Secret, log: WarningLog): Promise<RunQueue> {
  const connection = new RedisConnection(url, log);
  await connection.settled();
  const queue = new Queue(QUEUE_NAME, {
    ...SHARED_OPTIONS,
    connection: connection.client,
    skipWaitingForReady: true,
    defaultJobOptions: { removeOnComplete: true, removeOnFail: true },
    streams: { events: { maxLen: 100 } },
  });
  // These are the connection's errors, which it reports itself.
  queue.on("error", () => {});
  let consumer: Consumer | null = null;

  return {
    async add(jobs) {
      if (jobs.length === 0) return;
      const entries = jobs.map(({ runId, priority }) => ({ name: "run", data: {}, opts: { jobId: runId, priority } }));
      await connection.send(() => queue.addBulk(entries));
    },
    consume(concurrency, handle) {
      consumer = startConsumer({ url, log, concurrency, handle });
    },
    // A job that is delivered again waits in the plain list.
    depth: () => connection.send(() => queue.getJobCountByTypes("prioritized", "wait")),
    stopConsuming: async () => consumer?.stop(),
    async close() {
      await consumer?.close();
      await queue.close();
      connection.close();
    },
  };
}
