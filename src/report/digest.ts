import type { Digest, DigestEntry, Recurrence } from "../domain/digest.js";
import { duration, listed, minute, plural } from "../domain/text.js";

/** What is said of a digest. The terminal and the console only lay it out. */

export function digestHeadline({ totals: { fired, outages, incidents, open } }: Digest): string {
  const others = fired > outages ? ` and ${plural(fired - outages, "other incident")}` : "";
  const news =
    outages > 0
      ? `${plural(outages, "outage")}${others} fired (${plural(incidents, "incident")} in all).`
      : `${fired > 0 ? plural(fired, "incident") : "Nothing"} fired.`;
  return `${news} ${open === 0 ? "Nothing is open." : `${open.toLocaleString("en-US")} ${open === 1 ? "is" : "are"} still open.`}`;
}

/** Where and when it was. */
export function entryTimes({ place, opened_at, resolved_at, fired, incidents, unresolved }: DigestEntry): string {
  const lasted = resolved_at && duration(Date.parse(resolved_at) - Date.parse(opened_at));
  return [
    place,
    `began ${minute(opened_at)}${fired ? "" : ", before this shift"}`,
    lasted && `lasted ${lasted}`,
    unresolved > 0 && unresolved < incidents && `${unresolved} of ${incidents} unresolved`,
  ]
    .filter(Boolean)
    .join(" · ");
}

/** Null if nobody has it or has seen it. */
export function handlerOf({ owners, acknowledged_by }: Pick<DigestEntry, "owners" | "acknowledged_by">): string | null {
  if (owners.length > 0) return `Owned by ${listed(owners)}`;
  return acknowledged_by && `Acknowledged by ${acknowledged_by}, with no owner`;
}

export const recurrenceText = ({ place, times, last_at, flapping }: Recurrence): string =>
  [place, times > 1 && `${times} times, last ${minute(last_at)}`, flapping].filter(Boolean).join(" · ");
