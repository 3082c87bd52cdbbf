import { DataError } from "../domain/errors.js";
import { isFinished, type Run } from "../domain/run.js";
import { loadIncidents } from "../store/records/incidents.js";
import { loadActiveRun, runBatch } from "../store/records/runs.js";
import type { RunRequest } from "./api.js";
import { backlogFull, backlogRoom, enqueue } from "./backlog.js";
import type { RunContext } from "./context.js";
import { requireIncident } from "./incidents.js";
import { newRun } from "./new-run.js";

/** Each lost race means that a whole other run began and ended in between, so a few tries are plenty. */
const MAX_TRIES = 10;

/** The incident's active run, or a new one that is stored but not queued. `admit` may throw to refuse a new one. */
export async function ensureRun(
  context: RunContext,
  { incident_id, entrypoint }: RunRequest,
  admit?: () => Promise<void>,
): Promise<Run> {
  const { config, store } = context;
  const [stored] = await loadIncidents(store, [incident_id]);
  const subject = stored?.record ?? { incident: await requireIncident(context, incident_id), origin: null };
  for (let tries = 0; tries < MAX_TRIES; tries += 1) {
    const active = (await loadActiveRun(store, incident_id))?.record.run;
    if (active && !isFinished(active.status)) return active;
    await admit?.();
    const record = await newRun(config, subject, { cause: "submit", entrypoint });
    if (await store.commit(runBatch(null, record))) return record.run;
  }
  throw new DataError(`The stored row "active-run/${incident_id}" names no active run; delete it.`);
}

export async function submitRun(context: RunContext, request: RunRequest): Promise<Run> {
  const run = await ensureRun(context, request, async () => {
    if ((await backlogRoom(context)) <= 0) throw backlogFull(context);
  });
  if (run.status === "queued") await enqueue(context, [run]);
  return run;
}
