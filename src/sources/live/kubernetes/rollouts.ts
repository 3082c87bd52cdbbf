import type { Slug } from "../../../domain/ids.js";
import type { Change } from "../../../domain/service.js";
import { clip, oneLine } from "../../../domain/text.js";
import { type TimeWindow, toTimestamp } from "../../../domain/time.js";
import type { Pod, Revision } from "./objects.js";
import type { Workload } from "./workload.js";

function difference(revision: Revision, previous: Revision | undefined): string {
  const added = revision.images.filter((image) => !previous?.images.includes(image)).join(", ");
  const removed = previous?.images.filter((image) => !revision.images.includes(image)).join(", ");
  if (added) return removed ? `image ${added}, was ${removed}` : `image ${added}`;
  return revision.restartedAt === previous?.restartedAt ? "same images, changed pod template" : "restarted";
}

/** When the oldest living pod of a revision was made; Infinity if it has none. */
function firstPodTime({ metadata: { name, namespace } }: Revision, pods: Pod[]): number {
  return pods.reduce((first, { metadata }) => {
    const hash = metadata.labels["controller-revision-hash"];
    const belongs = hash ? name.endsWith(hash) : metadata.ownerReferences[0]?.name === name;
    return belongs && metadata.namespace === namespace ? Math.min(first, metadata.creationTimestamp ?? first) : first;
  }, Infinity);
}

/** The revisions of each of the workload's controllers, in order, under a name like `Deployment shop/checkout`. */
function histories(revisions: Revision[], workload: Workload): Map<string, Revision[]> {
  const byController = new Map<string, Revision[]>();
  for (const revision of revisions.toSorted((a, b) => a.number - b.number)) {
    const [owner] = revision.metadata.ownerReferences;
    if (!owner || !workload.names.has(owner.name)) continue;
    const controller = `${owner.kind} ${revision.metadata.namespace}/${owner.name}`;
    const history = byController.get(controller) ?? [];
    history.push(revision);
    byController.set(controller, history);
  }
  return byController;
}

/** The rollouts within the window, newest first. */
export function rollouts(service: Slug, workload: Workload, revisions: Revision[], window: TimeWindow): Change[] {
  const changes = [...histories(revisions, workload)].flatMap(([controller, history]) =>
    history.flatMap((revision, index): Change[] => {
      const previous = history[index - 1];
      const created = revision.metadata.creationTimestamp ?? 0;
      // A rollback renumbers an old revision, which keeps its creation time. Its pods tell when it came back.
      const isRollback = created < (previous?.metadata.creationTimestamp ?? 0);
      const time = isRollback ? firstPodTime(revision, workload.pods) : created;
      if (time < window.from || time > window.to) return [];
      const what = `${controller} rolled ${isRollback ? "back, as" : "out"} revision ${revision.number}`;
      const summary = clip(oneLine(`${what}: ${difference(revision, previous)}`), 500);
      return [{ service, at: toTimestamp(time), summary, kind: isRollback ? "rollback" : "deploy" }];
    }),
  );
  return changes.sort((a, b) => b.at.localeCompare(a.at));
}
