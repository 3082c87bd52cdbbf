import { isWithdrawn } from "../actions/approval.js";
import { needFor } from "../actions/need.js";
import { passOver } from "../domain/errors.js";
import type { IncidentId } from "../domain/ids.js";
import type { Run } from "../domain/run.js";
import { withdrawProposal } from "../runs/decide.js";
import type { AppContext } from "../runs/revise.js";
import { enqueue, ensureRun } from "../runs/submit.js";
import type { Store } from "../store/port.js";
import { loadOutages, outageIdsOf } from "../store/records/outages.js";
import { correctedIncidents, correctedMark } from "../store/records/reviews.js";
import { hasActiveRun, loadActiveRun, loadLatestRuns, loadRun, type StoredRun } from "../store/records/runs.js";

/** Keeps proposals true to the incidents that they serve, as those end, reopen or are put down to another cause. */

/** The run that `own` gives for each incident, and those that proposed for their outages. */
async function runsServing(
  { store, telemetry }: AppContext,
  ids: IncidentId[],
  own: (store: Store, id: IncidentId) => Promise<StoredRun | null | undefined>,
): Promise<Run[]> {
  const skip = passOver(telemetry.log);
  const outageIds = new Set((await Promise.all(ids.map((id) => outageIdsOf(store, id)))).flat());
  const outages = (await loadOutages(store, [...outageIds]).catch(skip)) ?? [];
  const proposers = outages.flatMap(({ record }) => record.proposals.map(({ run_id }) => run_id));
  const reads = [...ids.map((id) => own(store, id)), ...proposers.map((id) => loadRun(store, id))];
  const runs = (await Promise.all(reads.map((read) => read.catch(skip)))).flatMap((each) => each?.record.run ?? []);
  return [...new Map(runs.map((run) => [run.run_id, run])).values()];
}

const latestRun = async (store: Store, id: IncidentId) => (await loadLatestRuns(store, id, 1))[0];

/** Withdraws those that no incident needs any more. The change is committed, so a row that cannot be read refuses nothing. */
export async function withdrawProposals(context: AppContext, ids: IncidentId[]): Promise<void> {
  const withdraw = (run: Run) => withdrawProposal(context, run).catch(passOver(context.telemetry.log));
  const withdrawn = await Promise.all((await runsServing(context, ids, loadActiveRun)).map(withdraw));
  await enqueue(
    context,
    withdrawn.flatMap((run) => run ?? []),
  );
}

/**
 * A withdrawn proposal that is needed again is made anew by a triage, which first looks whether the trouble is still
 * there. False if that must wait for another run to end.
 */
async function proposeAgain(context: AppContext, run: Run): Promise<boolean> {
  const need = run.action && isWithdrawn(run) ? await needFor(context, run, run.action) : null;
  if (!need || "lapsed" in need) return true;
  if (!run.finished_at) return false;
  const latest = await latestRun(context.store, need.by);
  if (latest && Date.parse(latest.record.run.created_at) > Date.parse(run.finished_at)) return true;
  if (await hasActiveRun(context.store, need.by)) return false;
  await enqueue(context, [await ensureRun(context, { incident_id: need.by, entrypoint: run.entrypoint })]);
  return true;
}

/** For a worker, since the command that made a correction may have no model, and may have died before it withdrew anything. */
export async function reviewProposals(context: AppContext): Promise<void> {
  const { ids, unmark } = await correctedIncidents(context.store);
  if (ids.length === 0) return;
  await withdrawProposals(context, ids);
  const waiting: Run[] = [];
  for (const run of await runsServing(context, ids, latestRun)) {
    if ((await proposeAgain(context, run).catch(passOver(context.telemetry.log))) === false) waiting.push(run);
  }
  await context.store.commit({ ...unmark, put: waiting.map(({ incident_id }) => correctedMark(incident_id)) });
}
