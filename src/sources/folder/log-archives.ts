import { stat } from "node:fs/promises";
import { join } from "node:path";
import type { TimeWindow } from "../../domain/time.js";
import type { ClockOptions } from "../logs/clock.js";
import { readLogFile } from "../logs/log-file.js";
import { ORDER_TOLERANCE } from "../logs/seek.js";
import { unrotated } from "./log-files.js";

/** A smaller archive is read whatever it seems to hold. */
const MIN_SKIPPED_BYTES = 256 * 1024;

/** The earliest time in a file's first block; NaN if there is none. */
async function beginningOf(path: string, { timeZone, referenceTime }: ClockOptions): Promise<number> {
  const enough = new AbortController();
  const request = { timeZone, referenceTime, window: null, signal: enough.signal, onBlock: () => enough.abort() };
  const { first } = await readLogFile(path, request, () => {});
  return Number.isFinite(first) ? first : Number.NaN;
}

/**
 * Gzip allows no seeking, and a month of archives would use up the time before the live file was reached. But a rotated
 * file ends where the next begins, so their first lines tell which can hold the window. `files` are oldest first.
 */
export async function withoutDistantArchives(
  dataDir: string,
  files: string[],
  request: ClockOptions & { window: TimeWindow },
): Promise<string[]> {
  const { from, to } = request.window;
  async function isDistant(file: string, index: number): Promise<boolean> {
    const next = file.endsWith(".gz") && files.slice(index + 1).find((other) => unrotated(other) === unrotated(file));
    if (!next || ((await stat(join(dataDir, file)).catch(() => null))?.size ?? 0) < MIN_SKIPPED_BYTES) return false;
    const begins = await beginningOf(join(dataDir, file), request);
    const ends = await beginningOf(join(dataDir, next), request);
    return begins < ends && (ends < from - ORDER_TOLERANCE || begins > to + ORDER_TOLERANCE);
  }

  const kept: string[] = [];
  for (const [index, file] of files.entries()) if (!(await isDistant(file, index))) kept.push(file);
  return kept;
}
