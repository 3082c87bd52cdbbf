import { isIncomplete } from "../domain/assessment.js";
import type { Slug } from "../domain/ids.js";
import type { Incident } from "../domain/incident.js";
import { MINUTE, type TimeWindow } from "../domain/time.js";
import { type Lifecycle, lifecycleOf } from "./activity/lifecycle.js";
import { requestsOf, type Step } from "./activity/requests.js";
import { type CallGraph, callGraph } from "./call-graph.js";
import type { ServiceEvidence, ServiceLogs } from "./collect.js";
import { comparePatterns } from "./logs/compare.js";
import type { PatternChange } from "./logs/digest.js";
import { estateShifts, type SeenShift } from "./metrics/estate.js";
import { type MentionFinder, mentionFinder } from "./names.js";
import { flatMapInTurns } from "./pacing.js";

export interface Gathered {
  incident: Incident;
  window: TimeWindow;
  evidence: ServiceEvidence[];
}

export interface SeenLog extends ServiceLogs {
  service: Slug;
  changes: PatternChange[];
  lifecycle: Lifecycle;
  /** Whether all of it was read, so that an absence means something. */
  whole: boolean;
  /** The time by which a line that has not come again has stopped. */
  now: number;
}

/** The evidence, with the work that several signals need done once. */
export interface Scene {
  incident: Incident;
  window: TimeWindow;
  services: Map<Slug, ServiceEvidence>;
  graph: CallGraph;
  mentionsIn: MentionFinder;
  shifts: Map<Slug, SeenShift[]>;
  logs: Map<Slug, SeenLog>;
  requests: Step[][];
}

export async function sceneOf({ incident, window, evidence }: Gathered): Promise<Scene> {
  const latest = evidence.reduce((time, { logs }) => Math.max(time, logs?.digest.last ?? 0), 0);
  const logs = await flatMapInTurns(evidence, ({ service, logs, states }): SeenLog[] => {
    if (!logs) return [];
    const { digest } = logs;
    // Read after the incident is over, everything has stopped; what matters is whether it had by the alert.
    const now = Math.min(Math.max(digest.last ?? 0, Math.min(latest, window.at)), window.at + 5 * MINUTE);
    const changes = comparePatterns(digest, window);
    const whole = !states.some(isIncomplete);
    return [{ ...logs, service: service.name, changes, lifecycle: lifecycleOf(digest), whole, now }];
  });
  return {
    incident,
    window,
    services: new Map(evidence.map((one) => [one.service.name, one])),
    graph: callGraph(evidence.map(({ service }) => service)),
    mentionsIn: mentionFinder(evidence.map(({ service }) => service.name)),
    shifts: await estateShifts(evidence, window),
    logs: new Map(logs.map((log) => [log.service, log])),
    requests: requestsOf(evidence),
  };
}
