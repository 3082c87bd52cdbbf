import { MAX_CITED_CHARS, type Passage, shortened, type Written } from "../detect/logs/passages.js";
import type { LogDigest, PatternStats } from "../detect/logs/patterns.js";
import type { Point } from "../detect/shifts.js";
import type { Chart, Observation } from "../domain/assessment.js";
import type { Change, Service } from "../domain/catalog.js";
import type { EvidenceSample, Plot, SampledEntry, SampledTrace } from "../domain/evidence.js";
import { groupBy, highest, median } from "../domain/statistics.js";
import { MINUTE, SECOND, toTimestamp } from "../domain/time.js";
import { excerpt } from "../safety/redact.js";
import type { Span } from "../sources/ports.js";

/** Bounded, redacted samples of what lies behind an observation. Most are never kept, so each is made only when asked for. */

export type MakeSample = () => EvidenceSample;

export interface Sampled extends Pick<Observation, "source" | "text"> {
  sample?: MakeSample;
}

const MAX_PLACE_CHARS = 4000;

const sampleFrom = (place: string | undefined, parts: Partial<EvidenceSample>): EvidenceSample => ({
  place: place ? shortened(place, MAX_PLACE_CHARS) : null,
  entries: [],
  more_entries: [],
  plot: null,
  trace: null,
  record: null,
  ...parts,
});

const MAX_OTHER_CHARS = 700;

const isSame = (a: Written, b: Written) => a.line === b.line && a.time === b.time && a.raw === b.raw;

/** The matches of one search are one another's neighbours, and redaction is most of what a sample costs. */
const neighbours = new WeakMap<Written, string>();

function entryOf(entry: Written, role: SampledEntry["role"]): SampledEntry {
  const { line, level, raw } = entry;
  if (role !== "cited" && !neighbours.has(entry)) neighbours.set(entry, shortened(raw, MAX_OTHER_CHARS));
  const text = (role !== "cited" && neighbours.get(entry)) || shortened(raw, MAX_CITED_CHARS);
  return { line: line || null, level, text, role };
}

export function passageSample({ before, entry, after, alike }: Passage, plot: Plot | null = null): EvidenceSample {
  const near = (one: Written) => entryOf(one, alike.some((other) => isSame(one, other)) ? "alike" : "neighbour");
  const apart = alike.filter((one) => ![...before, ...after].some((other) => isSame(one, other)));
  return sampleFrom(entry.place, {
    entries: [...before.map(near), entryOf(entry, "cited"), ...after.map(near)],
    more_entries: apart.map((one) => ({
      ...entryOf(one, "alike"),
      ...(one.place &&
        one.place !== entry.place && { place: excerpt(one.place.slice(one.place.lastIndexOf("\n") + 1), 300) }),
    })),
    plot,
  });
}

const MAX_SLICES = 75;
const SLICES = [1, 2, 5, 10, 15, 30, 60, 120, 300].map((seconds) => seconds * SECOND);

/** How many entries of these patterns were written in each slice of the log. */
function countPlot(label: string, rows: PatternStats[], { first, last, step }: LogDigest): Plot | null {
  if (first === null || last === null || last <= first) return null;
  const least = Math.max(step * SECOND, (last - first) / MAX_SLICES);
  const slice = SLICES.find((size) => size >= least) ?? Math.ceil(least / MINUTE) * MINUTE;
  const start = Math.floor(first / slice) * slice;
  const counts = new Array<number>(Math.floor((last - start) / slice) + 1).fill(0);
  for (const { seconds } of rows) {
    for (const [second, count] of seconds) {
      const index = Math.max(0, Math.floor((second * SECOND - start) / slice));
      counts[index] = (counts[index] ?? 0) + count;
    }
  }
  const points = counts.map((count, index): [number, number] => [start + index * slice, count]);
  return { label, slice_ms: slice, points, total: points.length, cited: [] };
}

export function patternSample(row: PatternStats, digest: LogDigest): EvidenceSample {
  const { raw, time, passage } = row.sample;
  const alone = { before: [], entry: { line: 0, time, level: row.level, raw }, after: [], alike: [] };
  return passageSample(passage ?? alone, countPlot("Lines like it", [row], digest));
}

/** For a log that has fallen silent. */
export function endOfLogSample(digest: LogDigest): EvidenceSample {
  const plot = countPlot("Lines in the log", digest.patterns, digest);
  const { tail } = digest;
  const entry = tail.at(-1);
  // Of several files or writers, the last that was read need not be the last to have written.
  if (!entry || entry.time !== digest.last) return sampleFrom(entry?.place, { plot });
  return passageSample({ before: tail.slice(0, -1), entry, after: [], alike: [] }, plot);
}

const MAX_POINTS = 160;

/** Real points only: the lowest and the highest of each stretch, so that no spike is lost, and those that are cited. */
function readingsPlot(label: string, points: Point[], cited: number[] = []): Plot {
  const size = points.length > MAX_POINTS ? Math.ceil((2 * points.length) / MAX_POINTS) : 1;
  const kept = new Set([points[0], points.at(-1)]);
  for (let start = 0; start < points.length; start += size) {
    const stretch = points.slice(start, start + size);
    kept.add(highest(stretch, ({ value }) => value)).add(highest(stretch, ({ value }) => -value));
  }
  return {
    label: excerpt(label, 300),
    slice_ms: null,
    points: points
      .filter((point) => kept.has(point) || cited.includes(point.time))
      .map(({ time, value }) => [time, Number(value.toPrecision(10))]),
    total: points.length,
    cited: [...new Set(cited)],
  };
}

export const seriesSample = (place: string | undefined, label: string, points: Point[], cited?: number[]) =>
  sampleFrom(place, { plot: readingsPlot(label, points, cited) });

const MAX_SPANS = 40;

/** Every span after its parent. One whose parent was not recorded is a root, and so is one in a circle of parents. */
function inTreeOrder(spans: Span[]): { span: Span; depth: number }[] {
  const ids = new Set(spans.map(({ id }) => id));
  const children = groupBy(spans, ({ parent }) => parent);
  const placed = new Map<Span, number>();
  const roots = spans.filter(({ parent }) => parent === null || !ids.has(parent));
  const waiting = [...roots, ...spans].map((span) => ({ span, depth: 0 })).reverse();
  for (let next = waiting.pop(); next; next = waiting.pop()) {
    if (placed.has(next.span)) continue;
    placed.set(next.span, next.depth);
    for (const span of children.get(next.span.id)?.toReversed() ?? []) waiting.push({ span, depth: next.depth + 1 });
  }
  return [...placed].map(([span, depth]) => ({ span, depth }));
}

/** Of a large trace it keeps the cited span, what leads to it and what it called, then failures, then the longest. */
function traceOf(cited: Span, all: Span[]): SampledTrace {
  const spans = all.filter(({ trace }) => trace === cited.trace).sort((a, b) => a.time - b.time);
  const byId = new Map(spans.map((span) => [span.id, span]));
  const way = new Set<Span>();
  for (let span = byId.get(cited.id); span && !way.has(span); span = byId.get(span.parent ?? "")) way.add(span);
  const called = spans.filter(({ parent }) => parent === cited.id).slice(0, 5);
  const rest = spans.toSorted((a, b) => Number(!a.failure) - Number(!b.failure) || b.durationMs - a.durationMs);
  const kept = new Set([...new Set([...way, ...called, ...rest])].slice(0, MAX_SPANS));
  const start = spans[0]?.time ?? cited.time;
  return {
    trace: excerpt(cited.trace, 500),
    started_at: toTimestamp(start),
    spans: inTreeOrder(spans)
      .filter(({ span }) => kept.has(span))
      .map(({ span: { id, service, name, time, durationMs, failure }, depth }) => ({
        service,
        name: excerpt(name, 120),
        depth,
        start_ms: Number((time - start).toFixed(3)),
        duration_ms: Number(durationMs.toFixed(3)),
        error: failure && excerpt(failure.message, id === cited.id ? 1000 : 200),
        cited: id === cited.id,
      })),
    total: spans.length,
  };
}

/** `timings` are those of the calls on the cited span's link. */
export const traceSample = (cited: Span, all: Span[], timings?: { label: string; points: Point[] }): EvidenceSample =>
  sampleFrom(cited.place, {
    trace: traceOf(cited, all),
    plot: timings ? readingsPlot(timings.label, timings.points, [cited.time]) : null,
  });

/** Where the records of each kind of source are kept. */
const RECORD_PLACES = new Map([
  ["changes", "The list of changes in the data folder"],
  ["reported-changes", "Reported by a webhook, or through POST /v1/changes"],
  ["kubernetes-rollouts", "The workload's revisions in the Kubernetes API"],
  ["kubernetes", "The workload's pods and events in the Kubernetes API"],
  ["services", "The service catalog"],
  ["incidents", "The incident's record, as it stood when it was read"],
]);

export function recordSample(source: string, fields: Record<string, string | null | undefined>): EvidenceSample {
  const filled = Object.entries(fields).flatMap(([name, value]) => (value ? [[name, shortened(value, 2000)]] : []));
  return sampleFrom(RECORD_PLACES.get(source.replace(/\/.*/, "")), { record: Object.fromEntries(filled) });
}

/** What follows a change's summary: its commit, its author and the link to the difference. */
export function creditOf({ commit, author, url }: Change): string {
  const parts = [
    commit && `commit ${commit.slice(0, 7)}`,
    author && `by ${excerpt(author, 40)}`,
    url && excerpt(url, 200),
  ];
  return parts.some(Boolean) ? ` — ${parts.filter(Boolean).join(", ")}` : "";
}

export const serviceSample = ({ name, status, description, owner, depends_on }: Service): EvidenceSample =>
  recordSample("services", { name, status, description, owner, depends_on: depends_on.join(", ") });

const LINES_AROUND = 4;

/** For a tool that gives no sample of its own: the call, and the lines of its result around the one at `index`. */
export function resultSample(call: string, lines: string[], index: number): EvidenceSample {
  const entries = lines.flatMap((raw, at) =>
    Math.abs(at - index) > LINES_AROUND
      ? []
      : entryOf({ line: at + 1, time: null, level: null, raw }, at === index ? "cited" : "neighbour"),
  );
  return sampleFrom(call, { entries });
}

const CHART_POINTS = 30;

/** The median of each slice of the series. */
export function seriesChart(points: Point[]): Chart | null {
  const [from, to] = [points[0]?.time, points.at(-1)?.time];
  if (from === undefined || to === undefined || from === to) return null;
  const slices = Array.from({ length: Math.min(CHART_POINTS, points.length) }, (): number[] => []);
  for (const { time, value } of points) {
    slices[Math.round(((time - from) / (to - from)) * (slices.length - 1))]?.push(value);
  }
  return {
    from: toTimestamp(from),
    to: toTimestamp(to),
    values: slices.map((slice) => (slice.length > 0 ? Number(median(slice).toPrecision(4)) : null)),
  };
}

/** How many entries of a pattern fell in each slice of its log. */
export function countChart({ seconds }: PatternStats, { first: from, last: to }: LogDigest): Chart | null {
  if (from === null || to === null || to <= from || seconds.size === 0) return null;
  const values = new Array<number>(CHART_POINTS).fill(0);
  for (const [second, count] of seconds) {
    const slice = Math.min(
      CHART_POINTS - 1,
      Math.max(0, Math.floor(((second * SECOND - from) / (to - from)) * CHART_POINTS)),
    );
    values[slice] = (values[slice] ?? 0) + count;
  }
  return { from: toTimestamp(from), to: toTimestamp(to), values };
}
