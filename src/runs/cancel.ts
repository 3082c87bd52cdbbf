import { Refusal } from "../domain/errors.js";
import type { RunId } from "../domain/ids.js";
import { isFinished, type Run } from "../domain/run.js";
import { excerpt } from "../evidence/redact.js";
import { audited, MAX_ACTOR_LENGTH, withAction } from "./approval/audited.js";
import type { RunContext } from "./context.js";
import { movedTo, reviseRun } from "./revise.js";
import { discardCheckpoints } from "./worker/checkpoints.js";

/** Takes the run from whoever holds it; they find out at their next heartbeat or commit. Cancelling twice is harmless. */
export async function cancelRun(context: RunContext, id: RunId, by: string): Promise<Run> {
  const actor = excerpt(by, MAX_ACTOR_LENGTH);
  const { record } = await reviseRun(context, id, (record) => {
    const { status, action } = record.run;
    if (status === "cancelled") return null;
    if (isFinished(status)) throw new Refusal("conflict", `Run ${id} has already ended as ${status}.`);
    if (action?.status === "executing") {
      throw new Refusal("conflict", `Run ${id} is executing ${action.name}, which cannot be called back.`);
    }
    const isPending = action?.status === "proposed" || action?.status === "approved";
    const result = `Not run: ${actor} cancelled the run.`;
    const settled = isPending ? withAction(record, { ...action, status: "rejected", result }) : record;
    return audited(movedTo("cancelled", settled), "cancelled", `The run was ${status}.`, actor);
  });
  await discardCheckpoints(context, id);
  return record.run;
}
