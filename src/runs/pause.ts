import { setTimeout } from "node:timers/promises";

/** Waits, and gives false as soon as `signal` fires. */
export const pause = (ms: number, signal: AbortSignal): Promise<boolean> =>
  setTimeout(ms, true, { signal }).catch(() => false);
