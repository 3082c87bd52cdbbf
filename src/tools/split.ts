import type { Timing } from "../detect/logs/timings.js";
import type { Observation } from "../domain/assessment.js";
import { sum } from "../domain/statistics.js";
import { clock, detached, figure, plural } from "../domain/text.js";
import { SECOND } from "../domain/time.js";

/** Counts requests by group, before a time and from then on, in bounded memory. */

export const MAX_GROUPS = 200;
const FEW = 10;
export const OTHERS = "(others)";

/** A log entry or a span. */
export interface Event {
  time: number;
  /** Null for a log entry that records no request. */
  outcome: "ok" | "refused" | "failed" | null;
  isError: boolean;
  timing: Timing | null;
}

/** What one group did in one stretch of time. */
class Tally {
  requests = 0;
  failed = 0;
  refused = 0;
  lines = 0;
  errors = 0;
  #first = Number.POSITIVE_INFINITY;
  #last = 0;
  /** Counts by duration, two digits of which bound the memory. A query's time must not mix with the requests'. */
  readonly #durations = { requests: new Map<number, number>(), lines: new Map<number, number>() };
  #guessedUnit: number | null = null;

  add({ time, outcome, isError, timing }: Event): void {
    this.#first = Math.min(this.#first, time);
    this.#last = Math.max(this.#last, time);
    const kind = outcome ? "requests" : "lines";
    this[kind]++;
    if (outcome === "failed" || outcome === "refused") this[outcome]++;
    if (isError) this.errors++;
    if (!timing) return;
    const ms = Number(timing.ms.toPrecision(2));
    this.#durations[kind].set(ms, (this.#durations[kind].get(ms) ?? 0) + 1);
    if (outcome || this.requests === 0) this.#guessedUnit = timing.guessedUnit;
  }

  msAt(share: number): number | null {
    const durations = this.#durations[this.requests > 0 ? "requests" : "lines"];
    let left = share * sum([...durations.values()]);
    for (const [ms, count] of [...durations].sort(([a], [b]) => a - b)) {
      left -= count;
      if (left <= 0) return ms;
    }
    return null;
  }

  /** Drawn towards 0 where there are few, so that a scanner's one 404 is no outage. */
  get badShare(): number {
    return (this.failed + this.refused / 2) / (this.requests + FEW) + this.errors / (this.lines + this.requests + FEW);
  }

  /** Requests a second, if there were enough to tell. */
  get rate(): number | null {
    return this.requests >= FEW && this.#last > this.#first
      ? ((this.requests - 1) * SECOND) / (this.#last - this.#first)
      : null;
  }

  toString(): string {
    const { requests, failed, refused, lines, errors } = this;
    if (requests + lines === 0) return "nothing";
    const [median, high] = [this.msAt(0.5), this.msAt(0.95)];
    const unit = this.#guessedUnit;
    const time = (ms: number) => (unit === null ? `${figure(ms)} ms` : figure(ms / unit));
    const parts = [
      requests > 0 && `${failed} of ${plural(requests, "request")} failed`,
      this.rate !== null && `${figure(this.rate, 2)} came a second`,
      refused > 0 && `${refused} got a 4xx`,
      median !== null &&
        high !== null &&
        `median ${time(median)}, p95 ${time(high)}${unit === null ? "" : " (the log gives no unit)"}`,
      (requests > 0 ? errors : lines) > 0 &&
        `${errors} of ${plural(lines, requests > 0 ? "other line" : "line")} were errors`,
    ];
    return `from ${clock(this.#first).slice(0, 8)} to ${clock(this.#last)}, ${parts.filter(Boolean).join(", ")}`;
  }
}

interface Group {
  name: string;
  before: Tally;
  since: Tally;
}

/** How much more a group fails, waits or is asked for. A busy one that has fallen silent counts as failing. */
function decline({ before, since }: Group): number {
  const events = since.requests + since.lines;
  if (events === 0) return Math.min(0.5, (before.requests + before.lines) / 1000);
  const growth = (from: number | null, to: number | null, slack: number) =>
    from === null || to === null ? 0 : Math.max(0, Math.log10((to + slack) / (from + slack)));
  const slowing = Math.max(...[0.5, 0.95].map((share) => growth(before.msAt(share), since.msAt(share), 10)));
  const strain = (slowing + growth(before.rate, since.rate, 0)) / 2;
  return since.badShare - before.badShare + strain * Math.min(1, events / FEW);
}

/** One way of splitting the events. */
export class Split {
  readonly #groups = new Map<string, Group>();

  constructor(
    readonly by: string,
    readonly kind: Observation["kind"],
    private readonly stretch: { from: number; to: number },
  ) {}

  add(given: string | null | undefined, event: Event): void {
    if (!given || event.time > this.stretch.to) return;
    const name = this.#groups.has(given) || this.#groups.size < MAX_GROUPS ? given : OTHERS;
    const group = this.#groups.get(name) ?? { name: detached(name), before: new Tally(), since: new Tally() };
    this.#groups.set(group.name, group);
    (event.time < this.stretch.from ? group.before : group.since).add(event);
  }

  worstFirst(): Group[] {
    const scored = [...this.#groups.values()].map((group) => ({ group, score: decline(group) }));
    return scored.sort((a, b) => b.score - a.score).map(({ group }) => group);
  }
}
