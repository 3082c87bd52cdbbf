import { type ClusterProblem, problemsOf } from "../detect/cluster/index.js";
import type { ServiceReading } from "../detect/evidence.js";
import { shortened } from "../detect/logs/passages.js";
import { hasTrace, readStack, rootExceptionIn } from "../detect/logs/stack.js";
import { isIncomplete } from "../domain/assessment.js";
import { bareService, type Service } from "../domain/catalog.js";
import { toSlug, UNKNOWN_SERVICE } from "../domain/ids.js";
import type { Origin } from "../domain/incident.js";
import { causeOfEnd, mechanismOf } from "../domain/mechanisms.js";
import { groupBy } from "../domain/statistics.js";
import { MINUTE, type TimeWindow, windowAround } from "../domain/time.js";
import { directoryOf, type ObjectRef, type Workload, workloadsOf } from "../estate/cluster/workloads.js";
import type { ToolContext } from "../runtime/tool.js";
import { findWorkloads, mayHold } from "../sources/cluster/scope.js";
import type { EvidenceReader } from "./reader.js";

/** What is wrong in the cluster, for a run's services or for a scan. */

const MAX_LOGS_READ = 5;
const MAX_ENTRY_LENGTH = 16_000;
const LAST_LINES = { query: "", limit: 10 };

/** Kubernetes says how a container ended. Why it did is in the last lines of its log. */
async function withLastWords(
  reader: EvidenceReader,
  problem: ClusterProblem,
  service: Service,
  window: TimeWindow,
  context: ToolContext,
): Promise<ClusterProblem> {
  const { lines } = await reader.search({ service, window }, LAST_LINES, context);
  const pods = problem.pods?.map(({ metadata }) => metadata.name) ?? [];
  // Where other replicas are well, the newest lines may be theirs.
  const own = lines
    .map(({ passage }) => passage.entry)
    .filter(({ place = "" }) => problem.gravity === "down" || pods.some((name) => place.includes(name)));
  const error = own.find(({ level }) => level === "fatal" || level === "error");
  const entry = shortened((error ?? own[0])?.raw ?? "", MAX_ENTRY_LENGTH).trim();
  const lastWords = rootExceptionIn(entry) ?? entry.split("\n", 1)[0] ?? "";
  const thrownAt = hasTrace(entry) ? readStack(entry).frame?.place : undefined;
  // A full disk or a refused password, in the very last entry, is the way in which it fails.
  const why = error && error === own[0] ? mechanismOf(lastWords)?.mechanism : undefined;
  return { ...problem, lastWords, thrownAt, mechanism: causeOfEnd(why, problem.mechanism) };
}

/** Whether an alert is about this object. One that names a workload or a Service may be about anything that befalls it. */
const names = (origin: Origin | null, { kind, name }: ObjectRef) =>
  !/^(?:Service|Deployment|\w+Set)$/.test(kind) &&
  Object.entries(origin?.labels ?? {}).some(
    ([label, value]) =>
      value === name &&
      label.replace(/^exported_|_name$/g, "").replace("hpa", "horizontalpodautoscaler") === kind.toLowerCase(),
  );

const isDying = ({ what, ended }: ClusterProblem) => (what === "crash" || what === "job") && !ended;

/** The cluster's problems and pods, each given to the first of `services` that it belongs to. */
export async function readCluster(
  reader: EvidenceReader,
  { services, window, afresh }: { services: Service[]; window: TimeWindow; afresh?: boolean },
  context: ToolContext,
) {
  const { incident, origin = null } = context.run ?? {};
  const namespaceOf = ({ namespace }: Service) => namespace || origin?.namespace || null;
  const namespaces = [...new Set(services.flatMap((service) => namespaceOf(service) ?? []))];
  const { cluster, states, source, home } = await reader.cluster({ window, namespaces, afresh }, context);
  const [lookUp, isInPlace] = [directoryOf(cluster), mayHold(origin)];
  const isAt = (service: Service, namespace: string) => {
    const wanted = namespaceOf(service) ?? home;
    return !namespace || (wanted ? namespace === wanted : isInPlace(namespace));
  };

  const owners = new Map<Workload, Service>();
  const all = workloadsOf(cluster);
  for (const service of all.length > 0 ? services : []) {
    const own = service.name === incident?.service ? origin : null;
    const near = all.filter(({ namespace }) => isAt(service, namespace));
    const found = findWorkloads(near, { service: service.raw_name, own }, service.name, { cut() {} });
    const behind = () =>
      [...new Set(near.map(({ namespace }) => namespace))].flatMap(
        (namespace) => lookUp({ namespace, name: service.raw_name }).meant,
      );
    for (const workload of found.length > 0 ? found : behind())
      if (!owners.has(workload)) owners.set(workload, service);
  }
  const owned = groupBy(owners.keys(), (workload) => owners.get(workload)?.name);
  const calleesOf = (caller: Workload) => owners.get(caller)?.depends_on.flatMap((name) => owned.get(name) ?? []) ?? [];

  const alerting = services.find(({ name }) => name === incident?.service);
  let logsLeft = MAX_LOGS_READ;
  const found = problemsOf(cluster, { since: window.from, at: window.at }, calleesOf)
    .filter(({ began }) => (began ?? 0) <= window.to)
    .map(async (problem) => {
      const { object, workloads, isOfDns } = problem;
      const hit = workloads.flatMap((workload) => owners.get(workload) ?? []);
      const [owner] = hit;
      // An alert on a node, a claim or an autoscaler is named for that object.
      const namesake = services.find(
        (service) => service.name === toSlug(object.name) && isAt(service, object.namespace),
      );
      const isAlertsObject =
        !!alerting &&
        isAt(alerting, object.namespace) &&
        (namesake === alerting || hit.includes(alerting)) &&
        names(origin, object);
      const others = isOfDns ? alerting : isAlertsObject || !owner ? namesake : undefined;
      const told =
        owner && isDying(problem) && logsLeft-- > 0
          ? await withLastWords(reader, problem, owner, window, context)
          : problem;
      const item = { ...told, owner: owner?.name, isAlertsObject };
      return [...new Set([...hit, others ?? []].flat())].map(({ name }) => ({ name, source, item }));
    });
  const problems = groupBy((await Promise.all(found)).flat(), ({ name }) => name);

  return {
    states,
    /** With no pods read, it cannot show that any service is well. Any other kind costs only itself. */
    gaps: cluster.all("Pod").length > 0 ? [] : states.filter(isIncomplete),
    of: ({ name }: Service): Pick<ServiceReading, "problems" | "nodes"> => ({
      problems: problems.get(name) ?? [],
      nodes: new Map(
        owned
          .get(name)
          ?.flatMap(({ pods }) =>
            pods.flatMap(({ metadata, spec }) => (spec.nodeName ? [[metadata.name, spec.nodeName]] : [])),
          ),
      ),
    }),
  };
}

/** A container that was restarted this lately may well be again. */
const LATELY = 15 * MINUTE;

/** What is wrong at `at`, in one namespace or in all, the worst first. */
export async function scanCluster(reader: EvidenceReader, at: number, given: string | undefined, context: ToolContext) {
  const window = windowAround(at);
  const { cluster, states, source, home } = await reader.cluster({ window, namespaces: given ? [given] : [] }, context);
  const namespace = given ?? home;
  const isHere = ({ object, workloads, isOfDns }: ClusterProblem) =>
    !namespace || isOfDns || [object, ...workloads].some((each) => each.namespace === namespace);
  let logsLeft = MAX_LOGS_READ;
  const problems = problemsOf(cluster, { since: at - LATELY, at })
    .filter((problem) => isHere(problem) && (problem.began ?? 0) <= window.to)
    .map((problem) => {
      const [workload] = problem.workloads;
      if (!workload || !isDying(problem) || logsLeft-- <= 0) return problem;
      const service = {
        ...bareService(toSlug(workload.name) ?? UNKNOWN_SERVICE, workload.name),
        namespace: workload.namespace,
      };
      return withLastWords(reader, problem, service, window, context);
    });
  const pods = cluster.all("Pod").filter(({ metadata }) => !namespace || metadata.namespace === namespace).length;
  return { problems: await Promise.all(problems), states, source, pods, namespace };
}
