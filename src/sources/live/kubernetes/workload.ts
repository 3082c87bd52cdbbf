import type { Slug } from "../../../domain/ids.js";
import type { Target } from "../target.js";
import type { Container, Pod } from "./objects.js";

/** What a service is in the cluster. */
export interface Workload {
  /** The service's own names, and those of the controllers of its pods. */
  names: Set<string>;
  pods: Pod[];
}

export const containersOf = ({ status }: Pod): Container[] => [
  ...status.initContainerStatuses,
  ...status.containerStatuses,
];

/** The name of the Deployment, StatefulSet, DaemonSet or CronJob behind a pod; a bare pod's own. */
function controllerOf({ metadata }: Pod): string {
  const [owner] = metadata.ownerReferences;
  if (!owner || owner.kind === "Node") return metadata.name;
  if (owner.kind === "ReplicaSet") return owner.name.replace(/-[^-]+$/, "");
  return owner.kind === "Job" ? owner.name.replace(/-\d{8,}$/, "") : owner.name;
}

/** The first of these ways that finds a pod decides, so a common label or container name cannot add strangers. */
export function findWorkload(allPods: Pod[], target: Target, slug: Slug): Workload {
  const isService = (name: string | undefined) => name === target.service || name === slug;
  const alerting = allPods.find((pod) => pod.metadata.name === target.own?.labels.pod);
  const ways: ((pod: Pod) => boolean)[] = [
    (pod) => isService(controllerOf(pod)),
    ({ metadata: { labels } }) => isService(labels["app.kubernetes.io/name"]) || isService(labels.app),
    (pod) =>
      containersOf(pod).some((container) => isService(container.name)) &&
      (!alerting || controllerOf(pod) === controllerOf(alerting)),
  ];
  const way = ways.find((matches) => allPods.some(matches));
  const pods = way ? allPods.filter(way) : [];
  return { names: new Set([target.service, slug, ...pods.map(controllerOf)]), pods };
}
