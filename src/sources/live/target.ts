import type { QueryValues } from "../../config/query-template.js";
import { toSlug, UNKNOWN_SERVICE } from "../../domain/ids.js";
import type { Origin } from "../../domain/incident.js";
import type { TimeWindow } from "../../domain/time.js";
import type { ReadRequest } from "../ports.js";

/** A request in the terms of the outside world. */
export interface Target extends QueryValues {
  /** The incident's origin, only if this is the incident's own service. */
  own: Origin | null;
  /** False for an alert that names no workload: there is then nothing to look up by name. */
  named: boolean;
  /** In whole milliseconds, and never in the future. */
  window: TimeWindow;
}

export function targetOf({ service, origin, window }: ReadRequest): Target {
  const named = service.name !== UNKNOWN_SERVICE;
  const own = origin && (toSlug(origin.workload) ?? UNKNOWN_SERVICE) === service.name ? origin : null;
  const now = Date.now();
  const past = (time: number) => Math.max(0, Math.floor(Math.min(time, now)));
  return {
    service: own?.workload || service.raw_name,
    namespace: origin?.namespace || null,
    cluster: origin?.cluster || null,
    own,
    named,
    window: { from: past(window.from), at: past(window.at), to: past(window.to) },
  };
}
