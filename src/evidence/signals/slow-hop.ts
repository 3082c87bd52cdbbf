import type { Slug } from "../../domain/ids.js";
import { seriesChart } from "../charts.js";
import type { Point } from "../metrics/points.js";
import type { Scene } from "../scene.js";
import { groupBy, highest, median, quantile, ramp, sum } from "../statistics.js";
import { clock, duration } from "../wording.js";
import type { Clue } from "./clue.js";

/** The time between a request's last line in one service and its next line, in another. */
interface Hop extends Point {
  from: Slug;
  to: Slug;
  source: string;
}

function hopsOf({ logs }: Scene): Hop[] {
  const entries = [...logs.values()].flatMap(({ service, traced }) => traced.map((entry) => ({ service, entry })));
  entries.sort((a, b) => a.entry.time - b.entry.time);
  const latest = new Map<number, (typeof entries)[number]>();
  const hops: Hop[] = [];
  for (const current of entries) {
    const { trace, time, row } = current.entry;
    const previous = latest.get(trace);
    latest.set(trace, current);
    if (!previous || previous.service === current.service) continue;
    hops.push({
      from: previous.service,
      to: current.service,
      time,
      value: time - previous.entry.time,
      source: row.sample.source,
    });
  }
  return hops;
}

/** Below this, a delay is lost among clock differences and scheduling. */
const NOTICEABLE_MS = 100;
const MIN_HOPS = 3;

/** How surely a link got slower, from 0 to 1. Null if it was not travelled enough both before and after the alert. */
function slowdownOf(hops: Hop[], at: number) {
  const before = hops.filter(({ time }) => time < at).map(({ value }) => value);
  const after = hops.filter(({ time }) => time >= at);
  if (before.length < MIN_HOPS || after.length < MIN_HOPS) return null;
  const usual = median(before.slice(0, Math.max(MIN_HOPS, before.length / 2)));
  const slow = after.filter(({ value }) => value > Math.max(3 * usual, usual + NOTICEABLE_MS));
  const [first] = slow;
  const level = quantile(
    slow.map(({ value }) => value),
    0.5,
  );
  const certainty = ramp(slow.length / after.length, 0.15, 0.5) * ramp(slow.length, 1, 4);
  return { hops, usual, level, first, certainty };
}

/**
 * Lines that share a trace id time each hop between services. A slow link could be the fault of either end, so it
 * counts against the service whose other links are slow too.
 */
export function slowHop(scene: Scene): Clue[] {
  const links = [...groupBy(hopsOf(scene), ({ from, to }) => `${from} ${to}`).values()].flatMap(
    (hops) => slowdownOf(hops, scene.window.at) ?? [],
  );
  const ends = links.flatMap((link) =>
    link.hops.slice(0, 1).flatMap(({ from, to }) => [
      { service: from, link },
      { service: to, link },
    ]),
  );
  return [...groupBy(ends, ({ service }) => service)].flatMap(([service, own]) => {
    const worst = highest(own, ({ link }) => link.certainty)?.link;
    if (!worst?.first || worst.certainty === 0) return [];
    const slowLinks = sum(own.map(({ link }) => link.certainty));
    const { from, to, time, source } = worst.first;
    const what = `from ${from} to ${to} went from ${duration(worst.usual)} to ${duration(worst.level)}`;
    return {
      signal: "slow-hop",
      suspect: service,
      witness: to,
      weight: Math.min(2, slowLinks) * (slowLinks / own.length),
      contagious: false,
      time,
      kind: "log",
      source,
      text: `By lines that share a trace id, the time to get ${what} at ${clock(time)}`,
      summary: `the time for a request to get ${what}`,
      chart: seriesChart(worst.hops),
    };
  });
}
