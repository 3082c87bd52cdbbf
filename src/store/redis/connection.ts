import { once } from "node:events";
import { Redis } from "ioredis";
import type { Secret } from "../../config/secret.js";
import { messageOf, Unavailable } from "../../domain/errors.js";
import type { WarningLog } from "../port.js";

const TIMEOUT_MS = 2000;

export const reconnectDelay = (attempt: number): number => Math.min(50 * attempt, 500);

/** A connection that is remade for ever, and that refuses commands instead of holding them while it is down. */
export class RedisConnection {
  readonly client: Redis;
  readonly #address: string;
  #outage: string | null = null;

  constructor(url: Secret, log: WarningLog) {
    this.#address = new URL(url.reveal()).host;
    this.client = new Redis(url.reveal(), {
      enableOfflineQueue: false,
      autoResendUnfulfilledCommands: false,
      maxRetriesPerRequest: 0,
      connectTimeout: TIMEOUT_MS,
      // Drops a connection that has gone silent, so that only the first commands wait for a hung server.
      socketTimeout: TIMEOUT_MS,
      commandTimeout: 2 * TIMEOUT_MS,
      disconnectTimeout: 100,
      retryStrategy: reconnectDelay,
      // After a failover the old primary is a replica; a new connection finds the new one.
      reconnectOnError: (error) => error.message.includes("READONLY"),
    });
    this.client.on("error", (error) => {
      if (this.#outage === null) log.warn({ redis: this.#address, cause: error.message }, "Redis cannot be reached");
      this.#outage = error.message;
    });
    this.client.on("ready", () => {
      this.#outage = null;
    });
  }

  /** Waits for the first attempt to connect, however it ends. */
  async settled(): Promise<void> {
    await once(this.client, "ready", { signal: AbortSignal.timeout(TIMEOUT_MS + 500) }).catch(() => {});
  }

  /** Runs `command`, turning any failure into `Unavailable`. */
  async send<Reply>(command: (client: Redis) => Promise<Reply>): Promise<Reply> {
    if (this.client.status !== "ready") throw this.#unavailable(this.#outage ?? "not connected");
    try {
      return await command(this.client);
    } catch (error) {
      throw this.#unavailable(this.#outage ?? messageOf(error));
    }
  }

  close(): void {
    this.client.disconnect();
  }

  #unavailable(cause: string): Unavailable {
    return new Unavailable(`Redis at ${this.#address} (AGENT_REDIS_URL) is unavailable: ${cause}`);
  }
}
