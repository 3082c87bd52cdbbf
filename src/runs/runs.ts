import type { DataError } from "../domain/errors.js";
import { listAudit } from "../store/records/audit.js";
import { listRuns } from "../store/records/runs.js";
import type { Runs } from "./api.js";
import { decideRun } from "./approval/decide.js";
import { enqueue } from "./backlog.js";
import { cancelRun } from "./cancel.js";
import type { RunContext } from "./context.js";
import { decideHere, triageHere } from "./in-process.js";
import { requireRun } from "./revise.js";
import { submitRun } from "./submit.js";
import { watchRun } from "./watch.js";
import type { Runner } from "./worker/runner.js";

export function createRuns(context: RunContext, runner: Runner): Runs {
  const warn = (error: DataError) => context.telemetry.log.warn(error.message);
  return {
    submit: (request) => submitRun(context, request),
    triage: (request, options) => triageHere(context, runner, request, options),
    get: async (id) => (await requireRun(context, id)).record.run,
    list: (query) => listRuns(context.store, query, warn),
    watch: (id, signal) => watchRun(context, id, signal),
    decide: (id, decision) =>
      decideRun(context, id, decision, async (run) => {
        await enqueue(context, [run]);
        return run;
      }),
    decideAndFinish: (id, decision, options) => decideHere(context, runner, id, decision, options),
    cancel: (id, by) => cancelRun(context, id, by),
    audit: (query) => listAudit(context.store, query, warn),
  };
}
