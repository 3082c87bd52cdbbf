import { hash } from "node:crypto";
import { z } from "zod";
import { excerpt } from "../../safety/redact.js";
import { addressesIn, safeValue } from "./settings.js";

/**
 * The fields that are read of each kind of Kubernetes object. Parsing drops the rest, so a Secret, an annotation or a
 * password in a container's environment goes no further than this file.
 */

const MAX_MESSAGE_LENGTH = 600;

/** Go writes what is empty as null. */
const or = <Value>(schema: z.ZodType<Value>, otherwise: Value) =>
  schema.nullish().transform((value) => value ?? otherwise);
const listOf = <Item>(item: z.ZodType<Item>) => or(z.array(item), []);
const part = <Shape extends z.ZodRawShape>(shape: Shape) => z.preprocess((value) => value ?? {}, z.object(shape));

const Text = or(z.string(), "");
// In a YAML file, numbers and booleans are read as text.
const Count = z.union([
  z.number(),
  z
    .string()
    .regex(/^-?\d+$/)
    .transform(Number),
]);
const Flag = z.union([z.boolean(), z.stringbool()]);
const Port = z.union([Count, z.string()]);
const Protocol = or(z.string(), "TCP");
const Time = or<number | null>(z.iso.datetime({ offset: true }).transform(Date.parse), null);
const Labels = or(z.record(z.string(), z.union([z.string(), z.number().transform(String)])), {});

const Ref = z.object({ kind: Text, name: Text });
const Explained = { reason: Text, message: Text.transform((text) => text && excerpt(text, MAX_MESSAGE_LENGTH)) };
const Conditions = listOf(z.object({ ...Explained, type: Text, status: Text, lastTransitionTime: Time }));

const Selector = z.object({
  matchLabels: Labels,
  matchExpressions: listOf(z.object({ key: Text, operator: Text, values: listOf(z.string()) })),
});
export type Selector = z.infer<typeof Selector>;

const Handler = z.object({ port: Port, path: Text, scheme: Text }).optional();
const Probe = z
  .object({
    httpGet: Handler,
    tcpSocket: Handler,
    grpc: Handler,
    initialDelaySeconds: or(Count, 0),
    timeoutSeconds: or(Count, 1),
    periodSeconds: or(Count, 10),
    failureThreshold: or(Count, 3),
  })
  .transform(({ httpGet, tcpSocket, grpc, ...timing }) => {
    const { port = null, path = "" } = httpGet ?? tcpSocket ?? grpc ?? {};
    const by = httpGet ? httpGet.scheme || "HTTP" : tcpSocket ? "TCP" : grpc ? "gRPC" : "exec";
    // A query may hold a token.
    return { by, port, path: path.replace(/\?.*/s, ""), ...timing };
  });
export type Probe = z.infer<typeof Probe>;

const KeyRef = z.object({ name: Text, key: Text }).optional();
const Variable = z.object({
  name: Text,
  value: Text,
  valueFrom: part({ secretKeyRef: KeyRef, configMapKeyRef: KeyRef }).optional(),
});

const Container = z
  .object({
    name: Text,
    image: Text,
    env: listOf(Variable),
    command: listOf(z.string()),
    args: listOf(z.string()),
    ports: listOf(z.object({ name: Text, containerPort: Count, protocol: Protocol })),
    resources: part({ limits: Labels, requests: Labels }),
    livenessProbe: Probe.optional(),
    readinessProbe: Probe.optional(),
    startupProbe: Probe.optional(),
  })
  .transform(({ env, command, args, ...container }) => ({
    ...container,
    env: Object.fromEntries(env.map((variable) => [variable.name, safeValue(variable)])),
    command: safeValue({ name: "command", value: [...command, ...args].join(" ") }),
    addresses: addressesIn(env, [...command, ...args]),
  }));
export type Container = z.infer<typeof Container>;

/** The pods of one owner are listed together and have the same containers, which are most of the work and the memory. */
function containersOnce() {
  const Containers = listOf(Container);
  let last = { digest: "", parsed: Containers.safeParse([]) };
  return z
    .unknown()
    .optional()
    .transform((given, context) => {
      const digest = hash("sha1", JSON.stringify(given ?? []));
      if (digest !== last.digest) last = { digest, parsed: Containers.safeParse(given) };
      if (!last.parsed.success) context.addIssue("must be a list of containers");
      return last.parsed.data ?? z.NEVER;
    });
}

const PodSpec = part({
  nodeName: Text,
  nodeSelector: Labels,
  schedulerName: Text,
  serviceAccountName: Text,
  initContainers: containersOnce(),
  containers: containersOnce(),
  volumes: listOf(z.object({ name: Text, persistentVolumeClaim: z.object({ claimName: Text }).optional() })),
});

const Template = part({
  metadata: part({ labels: Labels, annotations: part({ "kubectl.kubernetes.io/restartedAt": Text }) }),
  spec: PodSpec,
}).transform(({ metadata: { labels, annotations }, spec }) => ({
  labels,
  restartedAt: annotations["kubectl.kubernetes.io/restartedAt"],
  spec,
}));
export type Template = z.infer<typeof Template>;

const Termination = z.object({ ...Explained, exitCode: Count, startedAt: Time, finishedAt: Time });
const ContainerState = part({
  waiting: z.object(Explained).optional(),
  running: z.object({ startedAt: Time }).optional(),
  terminated: Termination.optional(),
});
const ContainerStatus = z.object({
  name: Text,
  ready: or(Flag, false),
  restartCount: or(Count, 0),
  state: ContainerState,
  lastState: ContainerState,
});
export type ContainerStatus = z.infer<typeof ContainerStatus>;

const Metadata = z.object({
  name: z.string().max(253),
  namespace: Text,
  labels: Labels,
  annotations: Labels,
  finalizers: listOf(z.string()),
  ownerReferences: listOf(Ref),
  managedFields: listOf(z.object({ time: Time })),
  creationTimestamp: Time,
  deletionTimestamp: Time,
});

/** Deployments and Argo's Rollouts annotate their ReplicaSets alike, under their own prefixes. */
const revisionsIn = (annotations: Record<string, string>) =>
  ["revision-history", "revision"]
    .map((name) => annotations[`rollout.argoproj.io/${name}`] ?? annotations[`deployment.kubernetes.io/${name}`])
    .flatMap((numbers) => numbers?.split(",").map(Number).filter(Boolean) ?? []);

const Head = Metadata.transform(({ name, namespace, labels, finalizers, ...more }) => ({
  name,
  namespace,
  labels,
  finalizers,
  owner: more.ownerReferences[0],
  created: more.creationTimestamp,
  /** When it should have been gone. */
  deleted: more.deletionTimestamp,
  /** When anyone last changed it. `kubectl get` leaves that out unless asked. */
  written: more.managedFields.reduce((last, { time }) => Math.max(last, time ?? 0), 0) || null,
  /** The numbers under which a ReplicaSet has been rolled out, oldest first. */
  revisions: revisionsIn(more.annotations),
}));
export type Head = z.infer<typeof Head>;

const kind = <Shape extends z.ZodRawShape>(api: string, resource: string, shape: Shape) => ({
  api,
  resource,
  schema: z.object({ metadata: Head, ...shape }),
});

const CONTROLLER = {
  spec: part({ replicas: Count.nullish(), template: Template }),
  status: part({
    replicas: or(Count, 0),
    readyReplicas: or(Count, 0),
    desiredNumberScheduled: or(Count, 0),
    conditions: Conditions,
  }),
};

const Backend = part({
  service: z.object({ name: Text, port: part({ name: Text, number: Count.optional() }) }).optional(),
});
const Peers = listOf(
  z.object({
    podSelector: Selector.optional(),
    namespaceSelector: Selector.optional(),
    ipBlock: z.object({}).optional(),
  }),
);
const Rules = listOf(
  z.object({ from: Peers, to: Peers, ports: listOf(z.object({ port: Port.optional(), endPort: Count.optional() })) }),
);

/** What is read. deploy/chart/role.yaml grants `list` on each. */
export const KINDS = {
  Pod: kind("v1", "pods", {
    spec: PodSpec,
    status: part({
      ...Explained,
      phase: Text,
      conditions: Conditions,
      initContainerStatuses: listOf(ContainerStatus),
      containerStatuses: listOf(ContainerStatus),
    }),
  }),
  Event: kind("v1", "events", {
    ...Explained,
    type: Text,
    involvedObject: Ref.extend({ namespace: Text }),
    // An event has either the first three fields or the last two, by the API that wrote it.
    count: or(Count, 1),
    firstTimestamp: Time,
    lastTimestamp: Time,
    eventTime: Time,
    series: z.object({ count: or(Count, 1), lastObservedTime: Time }).nullish(),
  }),
  Service: kind("v1", "services", {
    spec: part({
      type: Text,
      clusterIP: Text,
      selector: Labels,
      ports: listOf(z.object({ name: Text, port: Count, targetPort: Port.optional(), protocol: Protocol })),
    }),
  }),
  Node: kind("v1", "nodes", {
    spec: part({
      unschedulable: or(Flag, false),
      taints: listOf(z.object({ key: Text, effect: Text, timeAdded: Time })),
    }),
    status: part({ conditions: Conditions }),
  }),
  PersistentVolumeClaim: kind("v1", "persistentvolumeclaims", {
    spec: part({ storageClassName: Text, volumeName: Text }),
    status: part({ phase: Text, capacity: Labels }),
  }),
  PersistentVolume: kind("v1", "persistentvolumes", { status: part({ ...Explained, phase: Text }) }),
  ResourceQuota: kind("v1", "resourcequotas", { status: part({ hard: Labels, used: Labels }) }),
  Deployment: kind("apps/v1", "deployments", CONTROLLER),
  StatefulSet: kind("apps/v1", "statefulsets", CONTROLLER),
  DaemonSet: kind("apps/v1", "daemonsets", CONTROLLER),
  ReplicaSet: kind("apps/v1", "replicasets", CONTROLLER),
  ControllerRevision: kind("apps/v1", "controllerrevisions", {
    revision: Count,
    // Controllers other than those of StatefulSets and DaemonSets keep data of any shape in one.
    data: z
      .object({ spec: z.object({ template: Template }) })
      .optional()
      .catch(undefined),
  }),
  Job: kind("batch/v1", "jobs", CONTROLLER),
  CronJob: kind("batch/v1", "cronjobs", { status: part({ lastSuccessfulTime: Time }) }),
  HorizontalPodAutoscaler: kind("autoscaling/v2", "horizontalpodautoscalers", {
    spec: part({ scaleTargetRef: Ref, maxReplicas: Count }),
    status: part({ currentReplicas: or(Count, 0), conditions: Conditions }),
  }),
  EndpointSlice: kind("discovery.k8s.io/v1", "endpointslices", {
    ports: listOf(z.object({ name: Text })),
    endpoints: listOf(z.object({ conditions: part({ ready: or(Flag, true) }) })),
  }),
  Ingress: kind("networking.k8s.io/v1", "ingresses", {
    spec: part({
      defaultBackend: Backend,
      rules: listOf(
        z.object({ host: Text, http: part({ paths: listOf(z.object({ path: Text, backend: Backend })) }) }),
      ),
    }),
  }),
  NetworkPolicy: kind("networking.k8s.io/v1", "networkpolicies", {
    spec: part({ podSelector: part(Selector.shape), policyTypes: listOf(z.string()), ingress: Rules, egress: Rules }),
  }),
};

export type Kind = keyof typeof KINDS;
export const isKind = (name: string): name is Kind => Object.hasOwn(KINDS, name);
export const ALL_KINDS = Object.keys(KINDS).filter(isKind);
export const isClusterWide = (kind: string) => kind === "Node" || kind === "PersistentVolume";

type Objects = { [Name in Kind]: z.infer<(typeof KINDS)[Name]["schema"]> };
export type ObjectOf<Name extends Kind> = Objects[Name];
export type Pod = ObjectOf<"Pod">;

const SCHEMAS: { [Name in Kind]: { schema: z.ZodType<Objects[Name]> } } = KINDS;

/** A claim with little room left. Kubernetes' objects do not show that, but the kubelet's metrics do. */
export interface Filling {
  namespace: string;
  name: string;
  /** From 0 to 1. */
  used: number;
  /** Until it is full at its present rate; null if it is not growing. */
  msLeft: number | null;
}

/** Of each kind. */
export const MAX_OBJECTS = 10_000;

/** A cluster's objects at one time. Runs share them, so nobody may change them. */
export class Cluster {
  /** When they were read; for saved ones, the last time that they tell of. */
  time = 0;
  filling: Filling[] = [];
  readonly #objects: { [Name in Kind]?: Objects[Name][] } = {};
  readonly #whole = new Set<string>();

  all<Name extends Kind>(kind: Name): Objects[Name][] {
    return this.#objects[kind] ?? [];
  }

  /** Gives false if it is not an object of that kind. */
  parse<Name extends Kind>(kind: Name, value: unknown): boolean {
    const object = SCHEMAS[kind].schema.safeParse(value).data;
    if (object) this.#add(kind, [object]);
    return object !== undefined;
  }

  /** Takes in another's objects. */
  join(other: Cluster): this {
    for (const kind of ALL_KINDS) this.#add(kind, other.all(kind));
    for (const key of other.#whole) this.#whole.add(key);
    this.filling.push(...other.filling);
    this.time = Math.max(this.time, other.time);
    return this;
  }

  /** Says that none of this kind is missing in a namespace, or in any for null. */
  setWhole(kind: Kind, namespace: string | null): void {
    this.#whole.add(`${kind}/${namespace ?? "*"}`);
  }

  /** Only then does it mean anything that an object is not there. */
  isWhole(kind: Kind, namespace: string | null): boolean {
    return this.#whole.has(`${kind}/*`) || this.#whole.has(`${kind}/${namespace}`);
  }

  #add<Name extends Kind>(kind: Name, objects: Objects[Name][]): void {
    const lists: { [Each in Name]?: Objects[Each][] } = this.#objects;
    const list = lists[kind] ?? [];
    lists[kind] = list;
    for (const object of objects) list.push(object);
  }
}

export const keyOf = ({ namespace, name }: { namespace: string; name: string }) => `${namespace}/${name}`;

/** When an event was first and last seen, and how often. */
export function spanOf({ metadata, series, ...event }: ObjectOf<"Event">) {
  const first = event.firstTimestamp ?? event.eventTime ?? metadata.created;
  return { first, last: series?.lastObservedTime ?? event.lastTimestamp ?? first, count: series?.count ?? event.count };
}
