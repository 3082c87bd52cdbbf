import { type Gathered, prepareEvidence, type ServiceReading } from "../detect/evidence.js";
import type { Assessment, SourceState } from "../domain/assessment.js";
import { bareService, NODE, type Service } from "../domain/catalog.js";
import type { Slug } from "../domain/ids.js";
import { type Incident, type Origin, windowOf } from "../domain/incident.js";
import { serviceNames } from "../domain/names.js";
import { giveWay } from "../domain/pacing.js";
import { groupBy, sum } from "../domain/statistics.js";
import { plural } from "../domain/text.js";
import { SECOND, type TimeWindow } from "../domain/time.js";
import { isServer } from "../estate/servers.js";
import { assess } from "../report/assess.js";
import { changesNearOnset } from "../report/near-changes.js";
import type { Advice } from "../report/rules-analyst.js";
import { chooseRunbook } from "../runbooks/search.js";
import { runbookExcerpt } from "../runbooks/sections.js";
import { fillPlaceholders, nextSteps } from "../runbooks/steps.js";
import { type ToolContext, toolAttributes } from "../runtime/tool.js";
import { excerpt, redact } from "../safety/redact.js";
import { mergeReports } from "../sources/changes.js";
import { showsRequests } from "../sources/measures.js";
import type { Catalog, Source, Sources } from "../sources/ports.js";
import { withWarnings } from "../sources/warnings.js";
import { failSpan, inSpan } from "../telemetry/spans.js";
import { readCluster } from "./cluster.js";
import { type Discovery, discover, learn } from "./discovery.js";
import { bytesOfLogs } from "./log-reading.js";
import { unknownHosts } from "./logged-calls.js";
import { firstToRead, MAX_SERVICES, nearestFirst, nextToRead, type Step } from "./outwards.js";
import type { EvidenceReader, Target } from "./reader.js";
import { type Interpreter, reassess } from "./unknown-errors.js";

/** The catalog's services, the incident's own, and by name those that the run has learned of. It asks no source. */
export async function knownServices(
  catalog: Catalog,
  run: { incident: Incident; origin: Origin | null; assessment?: Assessment | null },
): Promise<Service[]> {
  const own = bareService(run.incident.service, run.origin?.workload);
  const learned = (run.assessment?.learned ?? []).map((name) => bareService(name));
  const services = [...(await catalog.services()), own, ...learned];
  return [...groupBy(services, ({ name }) => name).values()].flatMap((same) => same.slice(0, 1));
}

export type RunToolContext = ToolContext & Required<Pick<ToolContext, "run">>;

const RUNBOOK_EXCERPT_CHARS = 700;

/** One kind of read for every service, side by side, in one span named for the tool that a model would use. */
function readAll<Read extends { states: SourceState[] }>(
  tool: string,
  targets: Target[],
  read: (target: Target) => Promise<Read>,
): Promise<Read[]> {
  const attributes = { ...toolAttributes(tool), "triage.services": targets.length };
  return inSpan(`execute_tool ${tool}`, { attributes }, async (span) => {
    const reads = await Promise.all(targets.map(read));
    const failed = reads.flatMap(({ states }) => states).filter(({ status }) => status === "failed");
    if (failed.length > 0)
      failSpan(span, "source_failed", `Could not read ${failed.map(({ name }) => name).join(", ")}.`);
    return reads;
  });
}

type Wanted = { services: Service[]; window: TimeWindow; afresh?: boolean };
/** What is read for each service by itself. */
type OwnReading = Omit<ServiceReading, "problems" | "nodes">;

async function readServices(
  reader: EvidenceReader,
  { services, window, afresh }: Wanted,
  context: ToolContext,
): Promise<OwnReading[]> {
  const targets = services.map((service) => ({ service, window, afresh }));
  const readKind = async <Item>(tool: string, sources: Source<Item>[]) =>
    sources.length === 0 ? [] : readAll(tool, targets, (target) => reader.items(sources, target, context));
  const [logs, metrics, changes] = await Promise.all([
    readAll("summarize_service_logs", targets, (target) => reader.logs(target, context)),
    readKind("get_metric_anomalies", reader.sources.metrics),
    readKind("list_changes", reader.sources.changes),
  ]);
  return targets.map(({ service }, index) => ({
    service,
    states: [logs, metrics, changes].flatMap((reads) => reads[index]?.states ?? []),
    logs: logs[index]?.logs ?? null,
    metrics: metrics[index]?.items ?? [],
    changes: mergeReports(changes[index]?.items ?? []),
  }));
}

/** Reads these services now, whatever has been read before, unless `afresh` is false. */
export async function readEvidence(
  reader: EvidenceReader,
  given: Wanted,
  context: ToolContext,
): Promise<ServiceReading[]> {
  const wanted = { afresh: true, ...given };
  const [readings, cluster] = await Promise.all([
    readServices(reader, wanted, context),
    readCluster(reader, wanted, context),
  ]);
  return readings.map((reading) => ({
    ...reading,
    ...cluster.of(reading.service),
    states: [...reading.states, ...cluster.gaps],
  }));
}

async function adviceFor(
  catalog: Catalog,
  { incident, origin }: { incident: Incident; origin: Origin | null },
  { findings, affected_services, checks, service_names }: Assessment,
): Promise<Advice | null> {
  const runbook = chooseRunbook(await catalog.runbooks(), {
    named: incident.runbook,
    url: origin?.runbook_url ?? null,
    alertName: origin?.alert_name ?? null,
    text: [incident.title, incident.summary, ...checks, ...findings.slice(0, 5).map((finding) => finding.text)].join(
      "\n",
    ),
  });
  if (!runbook) return null;
  const [cause = incident.service] = affected_services;
  const safe = {
    ...runbook,
    content: redact(fillPlaceholders(runbook.content, cause, { incident, origin, service_names })),
  };
  const steps = nextSteps(safe).map((step) => excerpt(step, 1000));
  return { slug: runbook.slug, steps: steps.filter(Boolean), excerpt: runbookExcerpt(safe, RUNBOOK_EXCERPT_CHARS) };
}

const BLIND = "no error or latency metric was found: add one to its file, named like error_rate or latency_p95";

/** A live source tells this itself, with its own cure. A database's metrics are seldom of requests. */
function withBlindnessTold({ service, states, metrics }: OwnReading): SourceState[] {
  if (metrics.some(({ item }) => showsRequests(item)) || service.external || service.kind === NODE || isServer(service))
    return states;
  const isOfFolder = ({ name, status }: SourceState) => name === `metrics/${service.name}` && status === "ok";
  return states.map((state) => (isOfFolder(state) ? withWarnings(state, [BLIND]) : state));
}

/** Every service that the ranking should know. One that was not read has no states, and so is no gap. */
function readingsOf(
  services: Service[],
  read: Map<Slug, OwnReading>,
  discovery: Discovery,
  cluster: Awaited<ReturnType<typeof readCluster>>,
  own: Slug,
): ServiceReading[] {
  const spans = groupBy(discovery.spans, ({ item }) => item.service);
  return services.map((service) => {
    const reading = read.get(service.name) ?? { service, states: [], logs: null, metrics: [], changes: [] };
    // Traces and the cluster are read for the incident's service, so how that went counts among its sources.
    const states =
      service.name === own
        ? [...withBlindnessTold(reading), ...discovery.traceStates, ...cluster.gaps]
        : reading.states;
    return { ...reading, ...cluster.of(service), service, states, spans: spans.get(service.name) ?? [] };
  });
}

/** Unread services are no gap while nothing points to them, unless the run wanted them and had to leave off. */
function unreadState(count: number, leftOff: boolean): SourceState[] {
  if (count <= 0) return [];
  const unread = `${plural(count, "service")} further from the alert ${count === 1 ? "was" : "were"} not read`;
  return leftOff
    ? [{ name: "far-services", status: "truncated", detail: `${unread}, for lack of time or memory` }]
    : [{ name: "far-services", status: "ok", detail: `${unread}, since no evidence points there` }];
}

/** Each step follows one more call, or one more lead. The last takes in all dependencies that are left. */
const MAX_STEPS = 8;
/** Far services are read this many at a time, so that another run's near ones do not wait behind them all. */
const FAR_AT_ONCE = 16;
/** No more far services are read once a run holds this much. */
const MAX_READ_BYTES = 128 * 1024 * 1024;

const bytesOf = ({ logs, metrics }: OwnReading): number =>
  bytesOfLogs(logs) + sum(metrics.map(({ item }) => 16 * item.times.length));

/** Reads outwards from the alerting service, and weighs what it has after each step, until that is enough. */
async function readOutwards(reader: EvidenceReader, context: RunToolContext) {
  const { incident, origin } = context.run;
  const window = windowOf(context.run);
  const discovery = await discover(reader, { window, focus: incident.service }, context);
  const problems = await reader.sources.catalog.problems();
  let services = nearestFirst(incident, discovery.known);
  const read = new Map<Slug, OwnReading>();
  let leftOff = false;
  const cluster = await readCluster(reader, { services, window }, context);

  async function take({ names, isFar }: Step): Promise<void> {
    const targets = services.filter(({ name }) => names.includes(name));
    const until = performance.now() + reader.timeoutS * SECOND;
    while (targets.length > 0) {
      leftOff ||= isFar && (performance.now() > until || sum([...read.values()].map(bytesOf)) > MAX_READ_BYTES);
      if (isFar && leftOff) return;
      const some = { services: targets.splice(0, isFar ? FAR_AT_ONCE : targets.length), window, afresh: false };
      for (const reading of await readServices(reader, some, context)) read.set(reading.service.name, reading);
    }
  }

  await take({ names: firstToRead(incident.service, services, reader.sources.logs), isFar: false });
  for (let steps = 1; ; steps++) {
    const readings = readingsOf(services, read, discovery, cluster, incident.service);
    const states = [
      ...unreadState(discovery.known.length - read.size, leftOff),
      ...cluster.states.filter((state) => !cluster.gaps.includes(state)),
      ...discovery.finderStates,
      ...problems,
    ];
    const gathered: Gathered = { incident, window, readings, states, subject: origin?.kind };
    await giveWay();
    const evidence = await prepareEvidence(gathered);
    const { assessment, sampled } = await assess(evidence);
    const hosts = unknownHosts(evidence);
    context.signal?.throwIfAborted();
    // A host that errors name is a service too. Whatever the sources hold under its name is read, which is often nothing.
    const strangers = hosts.services.length > 0 && steps < MAX_STEPS ? learn(discovery, hosts, context) : null;
    if (strangers) services = nearestFirst(incident, discovery.known);
    const step = strangers
      ? { names: strangers, isFar: false }
      : steps <= MAX_STEPS && nextToRead(incident.service, services, read, assessment, steps === MAX_STEPS);
    if (!step || (step.isFar && leftOff)) return { discovery, gathered, evidence, read, assessment, sampled };
    await take(step);
  }
}

/** All that a run would read for its incident, for a script that studies the ranking. */
export const gatherEvidence = async (reader: EvidenceReader, context: RunToolContext): Promise<Gathered> =>
  (await readOutwards(reader, context)).gathered;

/** In place of a ranking, when there is nothing that a run could read. */
const NO_SOURCE = {
  hypothesis: "No source is set, so no logs, metrics or traces were read, and nothing is known of the cause.",
  checks: ["Set AGENT_DATA_DIR or a live source, such as AGENT_PROMETHEUS_URL, and check it with triage doctor."],
  sources: [{ name: "sources", status: "empty", detail: "no source is set" }],
} satisfies Partial<Assessment>;

const hasNoSource = ({ logs, metrics, traces, clusters }: Sources) =>
  [logs, metrics, traces, clusters].every((sources) => sources.length === 0);

/** Reads the services that could matter to the run's incident, ranks the suspects and chooses a runbook. */
export async function gather(reader: EvidenceReader, context: RunToolContext, interpret?: Interpreter) {
  const { catalog } = reader.sources;
  const { discovery, gathered, evidence, read, ...first } = await readOutwards(reader, context);
  const { assessment, sampled } =
    (interpret && (await reassess(gathered, evidence, first.assessment, interpret))) ?? first;
  // Only a model is shown these.
  const changes = interpret ? changesNearOnset(evidence, assessment) : [];
  await context.run.scope.keepSamples([...changes, ...sampled]);
  const service_names = serviceNames(gathered.readings.map(({ service }) => service));
  const advice = await adviceFor(catalog, context.run, { ...assessment, service_names });
  const listed = new Set(discovery.listed.map(({ name }) => name));
  const learned = gathered.readings
    .map(({ service }) => service.name)
    .filter((name, index) => !listed.has(name) && (index < MAX_SERVICES || read.has(name)));
  const unset = hasNoSource(reader.sources) && { ...NO_SOURCE, sources: [...NO_SOURCE.sources, ...assessment.sources] };
  return { assessment: { ...assessment, learned, service_names, ...unset }, advice, changes };
}
