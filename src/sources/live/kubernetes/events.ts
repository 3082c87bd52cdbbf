import { podPattern } from "../../../config/query-template.js";
import { clip, oneLine, plural } from "../../../domain/text.js";
import type { TimeWindow } from "../../../domain/time.js";
import type { WorkloadEvent } from "../../ports.js";
import type { Container, Pod, Termination, WarningEvent } from "./objects.js";
import { containersOf, type Workload } from "./workload.js";

/** Every container waits for these reasons on its way up. */
const STARTING = new Set(["ContainerCreating", "PodInitializing"]);

function event(
  time: number | null | undefined,
  reason: string,
  impact: WorkloadEvent["impact"],
  what: string,
  message?: string,
): WorkloadEvent {
  return { time: time ?? null, reason, impact, text: clip(oneLine(message ? `${what}: ${message}` : what), 500) };
}

const podName = ({ metadata }: Pod) => `pod ${metadata.namespace}/${metadata.name}`;

const unmet = (pod: Pod, type: string) =>
  pod.status.conditions.find((condition) => condition.type === type && condition.status !== "True");

const reasonOf = ({ reason, exitCode }: Termination) => reason ?? (exitCode === 0 ? "Completed" : "Error");
const ending = (termination: Termination) => `${reasonOf(termination)} (exit code ${termination.exitCode})`;

function containerEvents(pod: Pod, container: Container, window: TimeWindow): WorkloadEvent[] {
  const { name, state, lastState, restartCount } = container;
  const subject = `container ${name} of ${podName(pod)}`;
  const restarts = plural(restartCount, "restart");
  // A clean exit is abnormal only if the container had to be started again.
  const failed = state.terminated?.exitCode === 0 ? undefined : state.terminated;
  const events = [lastState.terminated, failed].flatMap((end) =>
    end && (end.finishedAt ?? window.from) >= window.from
      ? [event(end.finishedAt, reasonOf(end), "down", `${subject} ended with ${ending(end)}, ${restarts}`, end.message)]
      : [],
  );
  const { reason, message } = state.waiting ?? {};
  if (reason && !STARTING.has(reason)) {
    const since = unmet(pod, "Ready")?.lastTransitionTime ?? pod.metadata.creationTimestamp;
    const last = lastState.terminated ? ` after ${ending(lastState.terminated)}, ${restarts}` : "";
    events.push(event(since, reason, "down", `${subject} is in ${reason}${last}`, message));
  }
  return events;
}

function podEvents(pod: Pod, window: TimeWindow): WorkloadEvent[] {
  const { phase, reason, message } = pod.status;
  // A pod that is being replaced stops being ready, and its containers are killed.
  if (pod.metadata.deletionTimestamp || phase === "Succeeded") return [];
  const [unscheduled, unready] = [unmet(pod, "PodScheduled"), unmet(pod, "Ready")];
  if (unscheduled) {
    const why = unscheduled.reason ?? "Unschedulable";
    return [event(unscheduled.lastTransitionTime, why, "down", `${podName(pod)} is ${why}`, unscheduled.message)];
  }
  if (phase === "Failed" && reason) {
    // An evicted pod stays listed long after it was replaced.
    const time = unready?.lastTransitionTime ?? pod.metadata.creationTimestamp ?? window.from;
    return time >= window.from ? [event(time, reason, "down", `${podName(pod)} failed, ${reason}`, message)] : [];
  }
  const events = containersOf(pod).flatMap((container) => containerEvents(pod, container, window));
  if (events.length > 0 || !unready || phase === "Failed") return events;
  return [event(unready.lastTransitionTime, "NotReady", "warning", `${podName(pod)} is not ready`, unready.message)];
}

function warningEvents(warnings: WarningEvent[], workload: Workload, window: TimeWindow): WorkloadEvent[] {
  // An event outlives its pod, which is then known only by the shape of its name.
  const podShape = new RegExp(`^(${[...workload.names].map(podPattern).join("|")})$`);
  const pods = new Set(workload.pods.map((pod) => pod.metadata.name));
  const concerns = ({ kind, name }: WarningEvent["involvedObject"]) =>
    kind === "Pod"
      ? pods.has(name) || podShape.test(name)
      : workload.names.has(kind === "ReplicaSet" ? name.replace(/-[^-]+$/, "") : name);

  return warnings.flatMap(({ involvedObject: object, metadata, reason = "Warning", message, ...seen }) => {
    const first = seen.firstTimestamp ?? seen.eventTime ?? metadata.creationTimestamp;
    const last = seen.series?.lastObservedTime ?? seen.lastTimestamp ?? first ?? window.from;
    if (last < window.from || !concerns(object)) return [];
    const count = seen.series?.count ?? seen.count ?? 1;
    const subject = `${object.kind.toLowerCase()} ${metadata.namespace}/${object.name}`;
    return [event(first, reason, "warning", `${reason} on ${subject}${count > 1 ? `, ${count} times` : ""}`, message)];
  });
}

/** All that is abnormal about a workload and began before the window's end: the gravest first, then the oldest. */
export function workloadEvents(workload: Workload, warnings: WarningEvent[], window: TimeWindow): WorkloadEvent[] {
  return [...workload.pods.flatMap((pod) => podEvents(pod, window)), ...warningEvents(warnings, workload, window)]
    .filter(({ time }) => (time ?? 0) <= window.to)
    .sort((a, b) => Number(b.impact === "down") - Number(a.impact === "down") || (a.time ?? 0) - (b.time ?? 0));
}
