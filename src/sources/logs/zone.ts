import { DAY, HOUR, MINUTE } from "../../domain/time.js";

/** Turns what a wall clock showed, written as if it were UTC, into epoch milliseconds. */
export type FromWallClock = (wallClock: number) => number;

/** Clocks change on a quarter of an hour, so one look-up serves that long. */
const STEP = 15 * MINUTE;
const MAX_REMEMBERED = 10_000;
const zones = new Map<string, FromWallClock>([["UTC", (wallClock) => wallClock]]);

/** Abbreviations that mean one thing. Others, such as CST and IST, are left to the configured zone. */
const ABBREVIATIONS = new Map(
  Object.entries({
    Z: 0,
    UTC: 0,
    GMT: 0,
    CET: 1,
    CEST: 2,
    EET: 2,
    EEST: 3,
    JST: 9,
    EST: -5,
    EDT: -4,
    PST: -8,
    PDT: -7,
  }),
);

/** How far `Z`, `+02:00`, `-0700` or `CEST` is ahead of UTC, in milliseconds. */
export function offsetOf(zone: string): number | undefined {
  if (zone[0] !== "+" && zone[0] !== "-") {
    const hours = ABBREVIATIONS.get(zone);
    return hours === undefined ? undefined : hours * HOUR;
  }
  const size = Number(zone.slice(1, 3)) * HOUR + (zone.length > 3 ? Number(zone.slice(-2)) * MINUTE : 0);
  return zone[0] === "-" ? -size : size;
}

export function wallClockIn(timeZone: string): FromWallClock {
  const known = zones.get(timeZone);
  if (known) return known;
  const format = new Intl.DateTimeFormat("en-US", { timeZone, timeZoneName: "longOffset" });
  const offsetAt = (time: number) => offsetOf(/[+-]\d\d:\d\d/.exec(format.format(time))?.[0] ?? "Z") ?? 0;
  const offsets = new Map<number, number>();
  const convert: FromWallClock = (wallClock) => {
    const step = Math.floor(wallClock / STEP);
    let offset = offsets.get(step);
    if (offset === undefined) {
      // An hour that the clock shows twice is read as the first.
      const earlier = offsetAt(wallClock - DAY);
      offset = offsetAt(wallClock - earlier) === earlier ? earlier : offsetAt(wallClock + DAY);
      if (offsets.size >= MAX_REMEMBERED) offsets.clear();
      offsets.set(step, offset);
    }
    return wallClock - offset;
  };
  zones.set(timeZone, convert);
  return convert;
}
