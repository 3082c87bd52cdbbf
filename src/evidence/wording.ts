import { plural } from "../domain/text.js";
import { HOUR, MINUTE, SECOND } from "../domain/time.js";

/** The time of day. A window is a few hours long, so the date would only be noise. */
export const clock = (time: number): string => `${new Date(time).toISOString().slice(11, 19)} UTC`;

export function duration(ms: number): string {
  if (ms < SECOND) return `${Math.round(ms)} ms`;
  if (ms < 10 * SECOND) return `${(ms / SECOND).toFixed(1)} s`;
  if (ms < 90 * SECOND) return `${Math.round(ms / SECOND)} s`;
  if (ms < 90 * MINUTE) return plural(Math.round(ms / MINUTE), "minute");
  return plural(Math.round(ms / HOUR), "hour");
}

/** A measurement to as many digits as a reader takes in. */
export function figure(value: number, digits = 3): string {
  const rounded = Number(value.toPrecision(digits));
  if (Math.abs(rounded) >= 1e15 || (rounded !== 0 && Math.abs(rounded) < 1e-6)) return rounded.toExponential();
  return String(rounded).replace(/^-?\d+/, (whole) => whole.replace(/\B(?=(\d{3})+$)/g, ","));
}

/** "a, b and c", or "a, b, c and 4 more". */
export function listed(names: readonly string[], most = 3): string {
  const shown = names.length > most ? [...names.slice(0, most), `${names.length - most} more`] : names;
  return shown.length > 1 ? `${shown.slice(0, -1).join(", ")} and ${shown.at(-1)}` : shown.join("");
}
