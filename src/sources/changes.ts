import type { Config } from "../config/config.js";
import { type Change, FAILED_DEPLOY, repositoryOf } from "../domain/catalog.js";
import { DataError, Unavailable } from "../domain/errors.js";
import { groupBy } from "../domain/statistics.js";
import { clip, listed, quoted } from "../domain/text.js";
import { MINUTE } from "../domain/time.js";
import { conflictsOf, mixtureOf, type Place, placeOfAlert, stageOf } from "../estate/place.js";
import type { Store } from "../store/port.js";
import { changedServices, loadChanges } from "../store/records/changes.js";
import { readReport, targetOf } from "./live/source.js";
import type { Source, Sourced } from "./ports.js";

/** Changes that were reported to the service: which of them a run may see, and which are one rollout. */

const MAX_CHANGES = 200;

const placeOfChange = ({ namespace, cluster, environment }: Change): Place => ({
  namespace: namespace ?? null,
  cluster: cluster ?? null,
  environment: environment ?? null,
  group: null,
});

/** `prod` takes in `production-eu`, which does not take in `production-us`. */
const isWithin = (a: Place, b: Place) =>
  stageOf(a) !== null &&
  stageOf(a) === stageOf(b) &&
  [a, b].some(({ environment }) => !/[^a-z]/i.test(environment ?? ""));

/** Senders report every stage, and few alerts name theirs. One that does not is taken to be from production. */
function isAt(place: Place, home: Place): boolean {
  if (conflictsOf(place, home).some((part) => part !== "environment" || !isWithin(place, home))) return false;
  const stageIn = (where: Place) => stageOf({ namespace: where.namespace }) ?? stageOf(where);
  return [null, stageIn(home) ?? "prod"].includes(stageIn(place));
}

const nameOf = ({ environment, cluster, namespace }: Place) =>
  quoted([environment, cluster, namespace].filter(Boolean).join("/"));

/** A service with no change in the window is not covered. */
export const storedChanges = (store: Store, config: Config): Source<Change> => ({
  services: () => changedServices(store),
  async read(request) {
    const report = readReport("reported-changes", request);
    let newest: Change[];
    try {
      newest = await loadChanges(store, request.service.name, request.window, MAX_CHANGES + 1);
    } catch (error) {
      if (!(error instanceof Unavailable || error instanceof DataError)) throw error;
      return { state: { ...report.state(0), status: "failed", detail: error.message }, items: [] };
    }
    if (newest.length === 0) return null;
    if (newest.length > MAX_CHANGES) report.cut(`only the newest ${MAX_CHANGES} were read`);

    const { namespace, cluster } = targetOf(request);
    const home = {
      ...placeOfAlert(request.origin),
      namespace: namespace ?? config.AGENT_KUBERNETES_NAMESPACE ?? null,
      cluster: cluster ?? config.AGENT_KUBERNETES_CLUSTER ?? null,
    };
    const byPlace = groupBy(newest.slice(0, MAX_CHANGES).reverse(), (change) => isAt(placeOfChange(change), home));
    const items = byPlace.get(true) ?? [];
    const elsewhere = new Set(byPlace.get(false)?.map((change) => nameOf(placeOfChange(change))));
    const leftOut = elsewhere.size > 0 ? `changes in ${listed([...elsewhere])} were left out, as made elsewhere` : "";
    const mixture = mixtureOf(items.map(placeOfChange));
    if (mixture) report.note(`its changes ${mixture}`);
    return { state: report.state(items.length, leftOut), items };
  },
});

type Report = Sourced<Change>;

/** How far apart two senders may date one rollout: if both name its commit, and if only the time ties them. */
const APART = { byCommit: 30 * MINUTE, byTime: 5 * MINUTE };

const isOfCluster = ({ source }: Report) => /^[^/]*-rollouts\//.test(source);
const senderOf = ({ source, item }: Report) => item.sender ?? source;
const distance = (a: Report, b: Report) => Math.abs(Date.parse(a.item.at) - Date.parse(b.item.at));

/** The cluster saw the rollout itself, and a sender that names a namespace made it. Any other only asked for it. */
const remoteness = (report: Report) => (isOfCluster(report) ? 0 : report.item.namespace ? 1 : 2);

/** An image's tag often holds the commit. What follows `was` is the image before. */
const namesCommit = ({ item: { commit, summary } }: Report, { item: other }: Report) =>
  other.commit !== undefined && (commit ?? summary.replace(/, was [^;]*/g, "")).includes(other.commit.slice(0, 7));

const shareCommit = (a: Report, b: Report) => namesCommit(a, b) || namesCommit(b, a);

const differ = (a: string | undefined, b: string | undefined) => a !== undefined && b !== undefined && a !== b;

const areTwo = (a: Report, b: Report) =>
  senderOf(a) === senderOf(b) || differ(a.item.namespace, b.item.namespace) || differ(a.item.cluster, b.item.cluster);

function mayBeOne(a: Report, b: Report): boolean {
  if (areTwo(a, b)) return false;
  if (shareCommit(a, b)) return distance(a, b) <= APART.byCommit;
  // The code's repository and that of its manifests each have a commit for one rollout. One repository has not two.
  if (a.item.commit && b.item.commit && !differ(repositoryOf(a.item), repositoryOf(b.item))) return false;
  return distance(a, b) <= APART.byTime && a.item.kind !== "config" && b.item.kind !== "config";
}

/**
 * A sender reports a rollout as it begins and as it ends. The end is dated by the request, which may have had to wait.
 * Of two with one date, that which saw a workload change says more.
 */
function lastWord(reports: Report[]): Report {
  const lateness = ({ item }: Report) => Date.parse(item.at) + (item.kind === "deploy" ? 0.5 : 0);
  const last = reports.reduce((a, b) => (lateness(b) > lateness(a) ? b : a));
  const hasFailed = reports.some(({ item }) => item.kind === FAILED_DEPLOY);
  return hasFailed ? { ...last, item: { ...last.item, kind: FAILED_DEPLOY } } : last;
}

/** Its time and kind are from the nearest witness, and its commit from the farthest, which knows the code's own. */
function asOne(reports: Report[]): Report {
  const nearest = reports.toSorted((a, b) => remoteness(a) - remoteness(b) || a.item.at.localeCompare(b.item.at));
  return nearest.reduce(({ source, item }, { item: other }) => {
    const isSameCommit = !other.commit || other.commit === item.commit;
    const { commit, author, url } = isSameCommit ? { ...other, ...item } : other;
    const sender = [item.sender, other.sender].filter(Boolean).join(", ") || undefined;
    const summary = clip(`${item.summary}; ${other.summary}`, 2000);
    return { source, item: { ...other, ...item, summary, sender, commit, author, url } };
  });
}

/** One service's changes, with each rollout once, however many reported it. The surest and closest pairs join first. */
export function mergeReports(all: Report[]): Report[] {
  const byRole = groupBy(all, (each) => isOfCluster(each) || Boolean(each.item.sender ?? each.item.commit));
  const bySender = groupBy(byRole.get(true) ?? [], (report) => {
    const { sender, rollout, namespace } = report.item;
    return rollout ? `${sender} ${rollout} ${namespace}` : report;
  });
  const reports = [...bySender.values()].map(lastWord);
  const groups = new Map(reports.map((report) => [report, [report]]));
  const pairs = reports
    .flatMap((a, index) => reports.slice(index + 1).flatMap((b) => (mayBeOne(a, b) ? { a, b } : [])))
    .map(({ a, b }) => ({ a, b, doubt: distance(a, b) + (shareCommit(a, b) ? 0 : APART.byTime) }))
    .sort((x, y) => x.doubt - y.doubt);
  for (const { a, b } of pairs) {
    const [ours = [], theirs = []] = [groups.get(a), groups.get(b)];
    if (ours.some((one) => theirs.some((other) => areTwo(one, other)))) continue;
    const joined = [...ours, ...theirs];
    for (const report of joined) groups.set(report, joined);
  }
  return [...(byRole.get(false) ?? []), ...[...new Set(groups.values())].map(asOne)];
}
