import type { RunId } from "../domain/ids.js";
import { isFinished, type Run } from "../domain/run.js";
import { loadRun } from "../store/records/runs.js";
import type { RunContext } from "./context.js";
import { pause } from "./pause.js";
import { requireRun } from "./revise.js";

const POLL_MS = 250;

/** Polls the store, which is the only thing that every process shares. */
export async function* watchRun(context: RunContext, id: RunId, signal: AbortSignal): AsyncGenerator<Run> {
  let seen = await requireRun(context, id);
  yield seen.record.run;
  while (!isFinished(seen.record.run.status) && (await pause(POLL_MS, signal))) {
    const changed = await loadRun(context.store, id, seen.version);
    if (!changed) continue;
    seen = changed;
    yield seen.record.run;
  }
}
