import { setMaxListeners } from "node:events";
import { SECOND } from "../domain/time.js";

export interface Deadline {
  seconds: number;
  /** Makes the reason with which the signal fires when time is up. */
  late: () => Error;
  /** Fires it sooner. */
  signal?: AbortSignal;
}

/** Gives `work` a signal, and leaves no timer or listener behind, as `AbortSignal.any` and `.timeout` would in a long-lived worker. */
export async function withDeadline<Result>(
  { seconds, late, signal }: Deadline,
  work: (signal: AbortSignal) => Promise<Result>,
): Promise<Result> {
  signal?.throwIfAborted();
  const controller = new AbortController();
  const stop = () => controller.abort(signal?.reason);
  const timer = setTimeout(() => controller.abort(late()), seconds * SECOND);
  // A run reads many services at once under one signal.
  if (signal) setMaxListeners(0, signal);
  signal?.addEventListener("abort", stop);
  try {
    return await work(controller.signal);
  } finally {
    clearTimeout(timer);
    signal?.removeEventListener("abort", stop);
  }
}
