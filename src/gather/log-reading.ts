import type { ServiceLogs } from "../detect/evidence.js";
import type { Written } from "../detect/logs/passages.js";
import { PatternTable } from "../detect/logs/patterns.js";
import { TraceSample } from "../detect/logs/requests.js";
import { TroubleTable } from "../detect/logs/troubles.js";
import type { SourceState } from "../domain/assessment.js";
import { sum } from "../domain/statistics.js";
import { plural } from "../domain/text.js";
import type { LogSource, ReadRequest } from "../sources/ports.js";

/** What is made of one service's logs as they stream past. */

/** Of a log that is too long to keep: the most that a search gives, and one to show that there are more. */
const NEWEST = 101;

/** An entry as it was written. It is not yet redacted. */
export interface Line extends Written {
  source: string;
}

export interface LogRead {
  states: SourceState[];
  /** Null when no source covers the service. */
  logs: ServiceLogs | null;
  /** All that were read if `hasAllLines`, and otherwise the newest. */
  lines: Line[];
  hasAllLines: boolean;
}

/** About what the logs take up in memory. */
export function bytesOfLogs(logs: ServiceLogs | null): number {
  if (!logs) return 0;
  const rows = [...logs.digest.patterns, ...logs.troubles.map(({ stats }) => stats)];
  const intervals = sum([...logs.activity.writers, ...logs.activity.upstreams].map((writer) => writer.intervals.size));
  return (
    64 * logs.traced.length +
    300 * intervals +
    sum(rows.map(({ seconds, sample }) => 48 * seconds.size + 18 * sample.raw.length))
  );
}

const LINE_BYTES = 128;

export const bytesOfLines = (lines: Line[]): number => sum(lines.map(({ raw }) => LINE_BYTES + raw.length));

export const newestLast = (a: Pick<Line, "time">, b: Pick<Line, "time">) => (a.time ?? 0) - (b.time ?? 0);

/** Keeps every line while they fit in `room` bytes, and after that only the newest, however long the log is. */
class Lines {
  #kept: Line[] = [];

  constructor(private room: number) {}

  add(line: Line): void {
    this.room -= LINE_BYTES + line.raw.length;
    if (this.#kept.push(line) >= 5 * NEWEST && this.room < 0) this.#kept = this.#newest();
  }

  result(): Pick<LogRead, "lines" | "hasAllLines"> {
    const hasAllLines = this.room >= 0 || this.#kept.length < NEWEST;
    if (this.room >= 0) return { lines: this.#kept, hasAllLines };
    // A copy: each slice would keep alive the block of text that it was cut from.
    return { lines: structuredClone(hasAllLines ? this.#kept : this.#newest()), hasAllLines };
  }

  #newest(): Line[] {
    return this.#kept.sort(newestLast).slice(-NEWEST);
  }
}

/** Reads every log source that covers the service, and groups its entries. */
export async function collectLogs(
  sources: { logs: LogSource[] },
  request: ReadRequest,
  roomForLines = 0,
): Promise<LogRead> {
  const readAt = request.run?.began ?? Date.now();
  const table = new PatternTable(request.window);
  const troubles = new TroubleTable(request.window);
  const traces = new TraceSample();
  const lines = new Lines(roomForLines);
  const states: SourceState[] = [];
  for (const source of sources.logs) {
    const name = `${source.kind}/${request.service.name}`;
    let ungrouped = 0;
    const state = await source.read(request, (entry) => {
      const { line, time, level, raw, place, instance } = entry;
      lines.add({ source: name, line, time, level, raw, place, instance });
      const row = table.add(entry, name);
      if (!row) return void ungrouped++;
      troubles.add(entry, row, name);
      traces.add(entry, row);
    });
    if (state) states.push(ungrouped > 0 ? overflowed(state, ungrouped) : state);
  }
  if (states.length === 0) return { states, logs: null, ...lines.result() };
  const logs = { digest: table.digest(), ...troubles.result(), traced: traces.entries(), readAt };
  return { states, logs, ...lines.result() };
}

function overflowed({ name, status, detail }: SourceState, ungrouped: number): SourceState {
  const cut = `too many distinct patterns: ${plural(ungrouped, "line")} left ungrouped`;
  return { name, status: status === "failed" ? status : "truncated", detail: detail ? `${detail}; ${cut}` : cut };
}
