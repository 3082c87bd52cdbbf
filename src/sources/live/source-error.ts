import { setMaxListeners } from "node:events";
import { z } from "zod";

export type Trouble =
  "unreachable" | "certificate" | "timeout" | "redirect" | "denied" | "not_found" | "refused" | "reply" | "credentials";

/** Trouble with a live source. Its message holds no address, path or secret, so it may stand in a run. */
export class SourceError extends Error {
  override readonly name = "SourceError";

  constructor(
    readonly trouble: Trouble,
    message: string,
  ) {
    super(message);
  }
}

export const errorCode = (error: unknown): string | undefined =>
  z.object({ code: z.string() }).safeParse(error).data?.code;

/** Whatever a read threw. Of a foreign error only the code is kept, since its message may quote a URL or a file. */
export function sourceError(error: unknown, signal: AbortSignal): SourceError {
  if (error instanceof SourceError) return error;
  if (signal.aborted) return new SourceError("timeout", "no answer in time");
  const code = errorCode(error);
  if (!code) return new SourceError("reply", "the reply could not be read");
  if (/CERT|SIGNATURE|ISSUER/.test(code)) return new SourceError("certificate", `untrusted certificate (${code})`);
  return new SourceError("unreachable", `the connection failed (${code})`);
}

/** Stops waiting for work that the signal cannot stop: a place in a queue, or a request that others share. */
export function untilAborted<Value>(work: Promise<Value>, signal: AbortSignal): Promise<Value> {
  return new Promise((resolve, reject) => {
    const abort = () => reject(signal.reason);
    if (signal.aborted) abort();
    // Dozens of requests wait on one signal, which is no leak.
    setMaxListeners(0, signal);
    signal.addEventListener("abort", abort);
    work.then(resolve, reject).finally(() => signal.removeEventListener("abort", abort));
  });
}
