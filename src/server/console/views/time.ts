import { html } from "hono/html";
import { DAY, HOUR, MINUTE, SECOND } from "../../../domain/time.js";
import type { Html } from "./parts.js";

/** Times are in UTC, as they are in the evidence's own text. */

const tagged = (at: string, text: string) => html`<time datetime="${at}" title="${at}">${text}</time>`;

export const fullTime = (at: string): Html => tagged(at, `${at.slice(0, 10)} ${at.slice(11, 19)} UTC`);

/** The time of day, and the date too if it is not that of `reference`. */
export const clockTime = (at: string, reference: string): Html =>
  tagged(at, `${at.slice(0, 10) === reference.slice(0, 10) ? "" : `${at.slice(0, 10)} `}${at.slice(11, 19)}`);

export function duration(ms: number): string {
  if (ms < SECOND) return `${ms} ms`;
  if (ms < MINUTE) return `${(ms / SECOND).toFixed(1)} s`;
  return ms < 2 * HOUR ? `${Math.floor(ms / MINUTE)} min` : `${Math.floor(ms / HOUR)} h`;
}

/** "5 min ago" or "in 5 min", and the date once that is more than two days. */
export function relativeTime(at: string): Html {
  const ahead = Date.parse(at) - Date.now();
  const distance = Math.abs(ahead);
  if (distance >= 2 * DAY) return tagged(at, at.slice(0, 10));
  if (distance < MINUTE) return tagged(at, ahead > 0 ? "in under a minute" : "just now");
  return tagged(at, ahead > 0 ? `in ${duration(distance)}` : `${duration(distance)} ago`);
}
