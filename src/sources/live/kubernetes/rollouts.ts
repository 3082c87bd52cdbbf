import type { Slug } from "../../../domain/ids.js";
import type { Change } from "../../../domain/service.js";
import { clip, oneLine } from "../../../domain/text.js";
import { type TimeWindow, toTimestamp } from "../../../domain/time.js";
import type { Revision } from "./objects.js";
import type { Workload } from "./workload.js";

function difference(revision: Revision, previous: Revision | undefined): string {
  const added = revision.images.filter((image) => !previous?.images.includes(image)).join(", ");
  const removed = previous?.images.filter((image) => !revision.images.includes(image)).join(", ");
  if (added) return removed ? `image ${added}, was ${removed}` : `image ${added}`;
  return revision.restartedAt === previous?.restartedAt ? "same images, changed pod template" : "restarted";
}

/**
 * A rollback renumbers an old revision, which keeps its creation time. The revision that it replaced was last written
 * when the rollback emptied it; the one that came back is written again whenever it is scaled.
 */
const rollbackTime = (revision: Revision, replaced: Revision | undefined) =>
  (replaced?.scaledToZero ? replaced : revision).lastWritten;

/** The revisions of each of the workload's controllers, in order, under a name like `Deployment shop/checkout`. */
function histories(revisions: Revision[], workload: Workload): Map<string, Revision[]> {
  const byController = new Map<string, Revision[]>();
  for (const revision of revisions.toSorted((a, b) => a.number - b.number)) {
    const { owner, namespace } = revision;
    if (!owner || !workload.names.has(owner.name)) continue;
    const controller = `${owner.kind} ${namespace}/${owner.name}`;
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
      const isRollback = revision.renumbered || revision.created < (previous?.created ?? 0);
      const time = isRollback ? rollbackTime(revision, previous) : revision.created;
      if (time < window.from || time > window.to) return [];
      const what = `${controller} rolled ${isRollback ? "back, as" : "out"} revision ${revision.number}`;
      const summary = clip(oneLine(`${what}: ${difference(revision, previous)}`), 500);
      return [{ service, at: toTimestamp(time), summary, kind: isRollback ? "rollback" : "deploy" }];
    }),
  );
  return changes.sort((a, b) => b.at.localeCompare(a.at));
}
