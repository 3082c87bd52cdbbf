import { type ClusterProblem, entityOf } from "../detect/cluster/index.js";
import { clock, duration, listed, plural } from "../domain/text.js";
import { timestampOrNull } from "../domain/time.js";
import { keyOf } from "../estate/cluster/objects.js";
import type { ObjectRef } from "../estate/cluster/workloads.js";
import { looksLikeOrders } from "../safety/injection.js";
import { excerpt } from "../safety/redact.js";
import { recordSample } from "./samples.js";

/** A cluster's problem in words, with the commands that show it and mend it. */

const nameOf = ({ kind, namespace, name }: ObjectRef) => `${kind} ${namespace ? `${namespace}/` : ""}${name}`;

/** Names come from files and alerts too. One that is not as Kubernetes allows could pass for a flag or a second command. */
const word = (text: string) =>
  /^[a-z0-9][\w.:@/=,-]*$/i.test(text) ? text : `'${text.replace(/^-+|[^\w .:@/=,-]/g, "_")}'`;

const kubectl = (namespace: string, command: string) =>
  `\`kubectl ${namespace ? `-n ${word(namespace)} ` : ""}${command}\``;
const path = ({ kind, name }: ObjectRef) => word(`${kind.toLowerCase()}/${name}`);
const on = (verb: string, object: ObjectRef, more = "") => kubectl(object.namespace, `${verb} ${path(object)}${more}`);

/** `claim` follows the name of what is at fault. `fact` follows the name of the object, and infers nothing. */
function wordsFor(problem: ClusterProblem): { claim?: string; fact: string; steps: string[] } {
  const {
    object,
    other,
    field,
    value = "",
    expected,
    use,
    pods: [pod] = [],
    workloads: [workload = object],
  } = problem;
  const { namespace } = object;
  const container = word(problem.container ?? pod?.spec.containers[0]?.name ?? "");
  const shown = pod ? { kind: "Pod", name: pod.metadata.name, namespace: pod.metadata.namespace } : object;
  const describe = `Read its state and events: ${on("describe", object)}`;
  const edit = (what: string, target: ObjectRef = workload) => `${what}: ${on("edit", target)}`;
  const log = (more = "") => `Read its log: ${on("logs", shown, ` -c ${container}${more} --tail=50`)}`;
  const lastLog = log(pod?.status.phase === "Failed" ? "" : " --previous");
  const has = value ? `, with ${field} ${value}` : "";
  const onNode = `See what runs on it: ${kubectl("", `get pods -A -o wide --field-selector ${word(`spec.nodeName=${object.name}`)}`)}`;
  const drain = `If it does not recover, move its pods: ${kubectl("", `drain ${word(object.name)} --ignore-daemonsets`)}`;
  const uncordon = ({ name }: ObjectRef) => `If the work on the node is done: ${kubectl("", `uncordon ${word(name)}`)}`;
  const services = `See which Services there are: ${kubectl(namespace, "get services")}`;

  switch (problem.what) {
    case "node-down":
      return { claim: "is down", fact: `is not ready (${field} is ${value})`, steps: [describe, onNode, drain] };
    case "node-pressure":
      return { claim: "is under pressure", fact: `reports ${field}`, steps: [describe, onNode, drain] };
    case "cordoned":
      return {
        claim: "takes no new pods",
        fact: "is cordoned (unschedulable is true)",
        steps: [describe, uncordon(object)],
      };
    case "quota":
      return {
        fact: `is refused new pods by ${other ? nameOf(other) : "a LimitRange"}`,
        steps: [
          `Compare what is used with what is allowed: ${other ? on("describe", other) : kubectl(namespace, "describe limitranges")}`,
          other ? edit("Raise the quota", other) : edit("Ask for less"),
        ],
      };
    case "missing":
      return {
        fact: `needs ${nameOf(other ?? object)}`,
        steps: [
          `Check that it exists, with the keys that are asked for: ${on("describe", other ?? object)}`,
          edit("Restore it, or correct the reference to it"),
        ],
      };
    case "refused":
      return {
        claim: "is not allowed to make pods",
        fact: "cannot create pods",
        steps: [describe, edit("Change what is refused")],
      };
    case "claim":
      return {
        fact: object.kind === "Pod" ? `cannot get ${other ? nameOf(other) : "its volume"}` : `is not bound${has}`,
        steps: [
          `Read why it is not bound: ${object.kind === "Pod" ? kubectl(namespace, "describe persistentvolumeclaims") : on("describe", object)}`,
          `Compare it with what there is: ${kubectl("", "get storageclasses,persistentvolumes")}`,
        ],
      };
    case "unschedulable":
      return {
        fact: `cannot be scheduled${has}${other ? `, and ${nameOf(other)} is cordoned` : ""}`,
        steps: [
          describe,
          ...(other ? [uncordon(other)] : []),
          `Compare what it asks for with the nodes' room, labels and taints: ${kubectl("", "describe nodes")}`,
          edit("Add a node that fits, or ask for something else"),
        ],
      };
    case "unscheduled":
      return {
        fact: `has had no answer from its scheduler, ${value}`,
        steps: [`Check that the scheduler runs: ${kubectl("kube-system", "get pods")}`, describe],
      };
    case "mount":
      return {
        fact: "cannot mount a volume",
        steps: [describe, `See where the volume is attached: ${kubectl("", "get volumeattachments")}`],
      };
    case "sandbox":
      return {
        claim: "has pods that cannot be set up on their node",
        fact: `gets no sandbox on ${pod?.spec.nodeName}`,
        steps: [
          describe,
          `Check the network plugin and the runtime there: ${kubectl("", `describe ${word(`node/${pod?.spec.nodeName}`)}`)}`,
        ],
      };
    case "image":
      return {
        fact: `cannot pull its image ${value}`,
        steps: [
          describe,
          `Name an image that exists, or mend the pull secret: ${on("set image", workload, ` ${container}=IMAGE`)}`,
        ],
      };
    case "no-start":
      return {
        claim: "has a container that cannot be started",
        fact: `cannot start its container ${container}`,
        steps: [describe, edit("Correct its command or its settings")],
      };
    case "oom":
      return {
        fact: `had its container ${container} killed for memory${has || ", with no limit set"}`,
        steps: [
          lastLog,
          `Raise the limit to buy time: ${on("set resources", workload, ` -c ${container} --limits=memory=SIZE`)}`,
        ],
      };
    case "wrong-probe":
      return {
        claim: "has a probe that does not fit it",
        fact: `fails its ${field}${value && ` (${value})`}${expected ? `, and declares only port ${expected}` : ""}`,
        steps: [edit("Correct the probe's port, path or scheme"), describe],
      };
    case "failing-probe":
      return {
        fact: `fails its ${field}${value && ` (${value})`}`,
        steps: [log(), edit("If the program is well, give the probe more time or correct it")],
      };
    case "job":
      return {
        claim: "has a job that failed",
        fact: "has failed",
        steps: [`Read its log: ${on("logs", object, " --tail=50")}`, describe],
      };
    case "crash":
      return {
        ...(problem.ended && { claim: "has restarted" }),
        fact: `had its container ${container} end`,
        steps: [lastLog, describe],
      };
    case "evicted":
      return {
        fact: `was stopped by the kubelet of ${pod?.spec.nodeName}`,
        steps: [describe, edit("Compare its requests and limits with what it uses")],
      };
    case "unready":
      return { claim: "has pods that are not ready", fact: "is not ready", steps: [describe, log()] };
    case "rollout":
      return {
        fact: "has passed its progressDeadlineSeconds",
        steps: [`See what it waits for: ${on("rollout status", object, " --watch=false")}`, describe],
      };
    case "terminating":
      return {
        claim: "has a pod that is stuck terminating",
        fact: `is still there after its deletion${has}`,
        steps: [
          describe,
          value
            ? edit("Remove the finalizer once its work is done", object)
            : `If nothing of it still runs: ${on("delete", object, " --force")}`,
        ],
      };
    case "no-replicas":
      return {
        claim: "is scaled to zero",
        fact: "has replicas 0, though a Service leads to it",
        steps: [`Unless that was meant, scale it up: ${on("scale", object, " --replicas=1")}`, describe],
      };
    case "scaler-limit":
      return {
        claim: "needs more replicas than its autoscaler may give",
        fact: `is at its maxReplicas of ${value}`,
        steps: [
          `See what drives it: ${on("describe", object)}`,
          edit("If the load is real, raise maxReplicas", object),
        ],
      };
    case "scaler-blind":
      return { claim: "has an autoscaler that does not work", fact: "cannot scale", steps: [describe] };
    case "full-quota":
      return {
        claim: "leaves no room for more",
        fact: `is used up${has}`,
        steps: [describe, edit("Raise the quota", object)],
      };
    case "volume":
      return { fact: "has failed", steps: [describe] };
    case "filling": {
      const left = use?.msLeft ? `, and will be full in about ${duration(use.msLeft)} at its present rate` : "";
      return {
        claim: "has a volume that is filling up",
        fact: `is ${Math.floor(100 * (use?.used ?? 1))}% full${value && ` (of ${value})`}${left}`,
        steps: [edit("Free space on it, or ask for more storage", object), describe],
      };
    }
    case "no-service":
    case "no-service-quota":
      return {
        fact: `has no Service, though it is called at ${value}${other ? `, and ${nameOf(other)} allows no more Services` : ""}`,
        steps: [
          services,
          other ? edit("Raise the quota, then create the Service", other) : `Create it: ${on("expose", object)}`,
        ],
      };
    case "selector":
      return {
        fact: `has the selector ${value}, which matches no pod${expected ? `; those of ${workload.name} have ${expected}` : ""}`,
        steps: [
          `Compare it with the pods' labels: ${kubectl(namespace, "get pods --show-labels")}`,
          edit("Correct the selector", object),
        ],
      };
    case "no-endpoints":
      return { fact: "has no selector, and no endpoint that is ready", steps: [describe] };
    case "target-port":
      return {
        fact: `has the targetPort ${value}, while its pods declare ${expected || "none"}`,
        steps: [edit("Correct the port", object), describe],
      };
    case "ingress":
      return {
        fact: `has the backend ${value}, and ${expected ? `that Service has only port ${expected}` : "there is no such Service"}`,
        steps: [services, edit("Correct the backend", object)],
      };
    case "policy":
      return {
        claim: "is cut off by a network policy",
        fact: `has no ${field} rule for the call ${value}`,
        steps: [describe, edit("Allow the call", object)],
      };
    case "address":
      return {
        claim: "is told to call an address that leads nowhere",
        fact: `has ${value} in ${field}, and ${expected ? `that Service has only port ${expected}` : "there is no such Service"}`,
        steps: [services, edit("Correct the address")],
      };
  }
}

export function describeProblem(problem: ClusterProblem, source: string) {
  const { object, field, value, pods = [], workloads, began, ended, mechanism, isOfDns } = problem;
  const { claim = mechanism.means, fact, steps } = wordsFor(problem);
  // A container chooses its own last words.
  const quote = (lead: string, words = "") =>
    words && !looksLikeOrders(words) ? `${lead}“${excerpt(words, 240)}”` : "";
  const thrown = problem.thrownAt ? `, from ${excerpt(problem.thrownAt, 80)}` : "";
  const said = quote(": ", problem.said) + quote("; its last words were ", problem.lastWords) + thrown;
  const names = listed(
    workloads.map(({ name }) => name),
    6,
  );
  const reach =
    object.kind === "Node" && pods.length > 0
      ? `, which takes out ${plural(pods.length, "pod")} of ${names}`
      : workloads.length > 1
        ? `, which holds for ${names}`
        : pods.length > 1 && object.kind === "Pod"
          ? `, like ${plural(pods.length - 1, "other pod")}`
          : "";
  const clause = `${excerpt(`${nameOf(object)} ${fact}${reach}`, 400)}${said}`;
  const time = ended ?? began;
  return {
    kind: "state" as const,
    claim: isOfDns && object.kind !== "Node" ? mechanism.means : claim,
    clause,
    text: time === null ? clause : `${clause} (${ended ? "last at" : "since"} ${clock(time)})`,
    steps,
    sample: () =>
      recordSample(source, {
        object: nameOf(object),
        field,
        value,
        since: timestampOrNull(began),
        said: problem.said,
        pods: pods
          .slice(0, 20)
          .map(({ metadata }) => metadata.name)
          .join(", "),
      }),
  };
}

/** The command that goes back from the release that brought a problem. */
export const undoSteps = ({ workloads: [workload] }: ClusterProblem): string[] =>
  workload?.controller ? [`To go back to the revision before: ${on("rollout undo", workload)}`] : [];

export function observationOf(problem: ClusterProblem, source: string) {
  const { kind, text, sample } = describeProblem(problem, source);
  return { kind, source, time: timestampOrNull(problem.began), text, sample };
}

/** As `triage scan` lists it: a fault, with its words. */
export function scanEntry(problem: ClusterProblem) {
  const { object, workloads, gravity, mechanism, began } = problem;
  const { claim, clause, steps } = describeProblem(problem, "");
  const entity = entityOf(problem);
  return {
    ...entity,
    kind: mechanism.kind,
    began_at: timestampOrNull(began),
    gravity,
    namespace: object.namespace || null,
    object: nameOf(object),
    affects: workloads.map(keyOf),
    headline: `${entity.entity === "node" ? "Node " : ""}${entity.name} ${claim}`,
    evidence: `${clause}.`,
    steps,
  };
}
