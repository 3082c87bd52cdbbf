import { setTimeout } from "node:timers/promises";
import { messageOf, Unavailable } from "../../domain/errors.js";
import type { Logger } from "../../telemetry/logger.js";

/**
 * Does `chore` now and after each interval, until `signal` fires; the waits do not keep the process alive. It never
 * rejects. A lasting fault is logged once, and an outage not at all, since the store reports its own.
 */
export async function repeat(ms: number, signal: AbortSignal, log: Logger, chore: () => Promise<void>): Promise<void> {
  let lastFault: string | null = null;
  while (!signal.aborted) {
    try {
      await chore();
      lastFault = null;
    } catch (error) {
      const fault = messageOf(error);
      if (!(error instanceof Unavailable) && fault !== lastFault) log.error(`A background task failed: ${fault}`);
      lastFault = fault;
    }
    await setTimeout(ms, null, { signal, ref: false }).catch(() => {});
  }
}
