/** What came of trying an action. `unknown` means that it may have taken effect. */
export interface Attempt {
  status: "succeeded" | "failed" | "unknown";
  summary: string;
  output: string;
}

export interface AttemptLimits {
  timeoutMs: number;
  /** Fires when this process must let go of the run. */
  signal: AbortSignal;
}

const MAX_CAPTURED_BYTES = 64 * 1024;

/** Keeps the start of a stream and drops the rest, so that a chatty action can neither fill memory nor block. */
export function captureOutput(): { add(chunk: Buffer): void; text(): string } {
  const chunks: Buffer[] = [];
  let room = MAX_CAPTURED_BYTES;
  return {
    add(chunk) {
      if (room > 0) chunks.push(chunk.subarray(0, room));
      room -= chunk.length;
    },
    text: () => Buffer.concat(chunks).toString(),
  };
}
