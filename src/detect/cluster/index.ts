import type { Entity } from "../../domain/fault.js";
import { type Slug, toSlug, UNKNOWN_SERVICE } from "../../domain/ids.js";
import { type Mechanism, mechanismNamed } from "../../domain/mechanisms.js";
import { groupBy } from "../../domain/statistics.js";
import { type Cluster, keyOf } from "../../estate/cluster/objects.js";
import type { ObjectRef, Workload } from "../../estate/cluster/workloads.js";
import { nodeEntity } from "../../estate/estate.js";
import { networkProblems } from "./networking.js";
import { withNodes } from "./nodes.js";
import { podProblems } from "./pods.js";
import { earliest, isReady, MECHANISM_OF, type Problem, viewOf } from "./problem.js";
import { storageProblems } from "./storage.js";
import { workloadProblems } from "./workloads.js";

/** One cause of trouble in a cluster. */
export interface ClusterProblem extends Problem {
  gravity: NonNullable<Problem["gravity"]>;
  mechanism: Mechanism;
  /** The one pod that has it, where others that were made alike are well. */
  instance: string | null;
  /** It has stopped the cluster's DNS, which everything depends on. */
  isOfDns: boolean;
  /** The end of the log of a container that died. */
  lastWords?: string | undefined;
  /** The application's own frame, if those came with a stack trace. */
  thrownAt?: string | undefined;
  /** In a run: the service that its first workload is known as, and whether the alert names its very object. */
  owner?: Slug | undefined;
  isAlertsObject?: boolean;
}

const ORDER = Object.keys(MECHANISM_OF);
const rankOf = ({ what }: Problem) => ORDER.indexOf(what);
const idOf = (object: ObjectRef) => `${object.kind} ${keyOf(object)}`;

/** What a workload's pods are kept from by one thing is not listed under another. What is over hides nothing. */
function firstOfEachWorkload(problems: Problem[]): Problem[] {
  const isOfPods = (problem: Problem) => rankOf(problem) <= ORDER.indexOf("rollout") && problem.gravity !== "risk";
  const first = new Map<Workload, Problem>();
  for (const problem of problems
    .filter(isOfPods)
    .sort((a, b) => Number(!!a.ended) - Number(!!b.ended) || rankOf(a) - rankOf(b))) {
    // Replicas on other nodes can have a trouble of their own.
    if (problem.object.kind === "Node") continue;
    for (const workload of problem.workloads) if (!first.has(workload)) first.set(workload, problem);
  }
  const onNodes = new Set(problems.flatMap(({ object, workloads }) => (object.kind === "Node" ? workloads : [])));
  return problems.filter((problem) => {
    const {
      what,
      object,
      workloads: [workload],
      ended,
    } = problem;
    if (!workload || !isOfPods(problem) || object.kind === "Node") return true;
    return (
      first.get(workload)?.what === what &&
      !first.get(workload)?.ended === !ended &&
      !(what === "rollout" && onNodes.has(workload))
    );
  });
}

/** The same trouble of several pods is one problem, and so is all that one missing object or one quota holds back. */
function merged(problems: Problem[]): Problem[] {
  const held = new Set(problems.flatMap(({ other }) => (other ? idOf(other) : [])));
  const causeOf = ({ what, object, other, workloads: [workload], field }: Problem) =>
    `${what} ${idOf(other ?? (workload && /^(?:Pod|ReplicaSet)$/.test(object.kind) ? workload : object))} ${what === "address" ? field : ""}`;
  const causes = groupBy(
    problems.filter(({ what, object }) => what !== "full-quota" || !held.has(idOf(object))),
    causeOf,
  );
  return [...causes.values()].flatMap((same) =>
    same.slice(0, 1).map((first) => ({
      ...first,
      workloads: [...new Set(same.flatMap(({ workloads }) => workloads))],
      pods: [...new Set(same.flatMap(({ pods = [] }) => pods))],
      began: earliest(...same.map(({ began }) => began)),
      ended: first.ended && Math.max(...same.map(({ ended }) => ended ?? 0)),
    })),
  );
}

function judged(problem: Problem): ClusterProblem {
  const { what, object, workloads, pods = [], ended } = problem;
  const hit = new Set(ended ? [] : pods);
  const isDown = ({ kind, pods }: Workload) => !/Job$/.test(kind) && !pods.some((pod) => isReady(pod) && !hit.has(pod));
  const gravity = problem.gravity ?? (!ended && workloads.some(isDown) ? "down" : "degraded");
  const [only, another] = pods;
  const hasSoundTwin = workloads[0]?.pods.some(
    (pod) => pod !== only && isReady(pod) && pod.metadata.owner?.name === only?.metadata.owner?.name,
  );
  const isDns = (workload: Workload) =>
    workload.template.labels["k8s-app"] === "kube-dns" && (isDown(workload) || object.kind === "Service");
  const isOfDns = gravity === "down" && workloads.some(isDns);
  return {
    ...problem,
    gravity,
    mechanism: mechanismNamed(isOfDns && object.kind !== "Node" ? "resolver" : MECHANISM_OF[what]),
    // A pod that has no node yet is not to blame for anything.
    instance: only?.spec.nodeName && !another && hasSoundTwin && object.kind === "Pod" ? only.metadata.name : null,
    isOfDns,
  };
}

const GRAVITIES = ["down", "degraded", "risk"];

/** All that is wrong in a cluster at `at`, or was after `since`: one problem a cause, the worst first. */
export function problemsOf(
  cluster: Cluster,
  { since, at }: { since: number; at: number },
  listedCallees: (caller: Workload) => Workload[] = () => [],
): ClusterProblem[] {
  const view = viewOf(cluster, since, at);
  const ofWorkloads = workloadProblems(view);
  const failed = new Set(ofWorkloads.flatMap(({ what, pods = [] }) => (what === "job" ? pods : [])));
  // A job's pod that failed matters only if the job did.
  const matters = ({ pods: [pod] = [] }: Problem) =>
    pod?.status.phase !== "Failed" ||
    pod.metadata.owner?.kind !== "Job" ||
    failed.has(pod) ||
    !cluster.isWhole("Job", pod.metadata.namespace);
  const all = [
    ...withNodes(podProblems(view).filter(matters), view),
    ...ofWorkloads,
    ...storageProblems(view),
    ...networkProblems(view, listedCallees),
  ];
  const worth = ({ gravity, ended }: ClusterProblem) => GRAVITIES.indexOf(gravity) + (ended ? 0.5 : 0);
  return merged(firstOfEachWorkload(all))
    .map(judged)
    .sort(
      (a, b) =>
        worth(a) - worth(b) ||
        Number(b.isOfDns) - Number(a.isOfDns) ||
        b.workloads.length - a.workloads.length ||
        (b.began ?? 0) - (a.began ?? 0),
    );
}

/** What a problem is about. */
export function entityOf({ object, workloads: [workload], instance, owner }: ClusterProblem): Entity {
  if (object.kind === "Node") return nodeEntity(object.name);
  const service = owner ?? toSlug((workload ?? object).name) ?? UNKNOWN_SERVICE;
  return instance ? { entity: "instance", name: instance, service } : { entity: "service", name: service, service };
}

/** Whether a logged error names the address that leads nowhere. One whose host is not found may not say the port. */
export function isNamedIn({ what, value = "", expected }: Problem, error: string): boolean {
  const address = expected ? value : value.replace(/:\d+$/, "");
  return what === "address" && new RegExp(`(?<![\\w.-])${address.replaceAll(".", "\\.")}(?![\\w-])`).test(error);
}
