import type { RunId } from "../../domain/ids.js";
import type { Run } from "../../domain/run.js";
import { expiryReason, hasExpired } from "../../tools/actions/clearance.js";
import type { RunContext } from "../context.js";
import { movedTo, reviseRun } from "../revise.js";
import { settled } from "./audited.js";

/** If the run awaits a proposal that has expired, records that and gives the run, now `queued` to be finished. */
export async function expireProposal(context: RunContext, id: RunId): Promise<Run | null> {
  const { record, changed } = await reviseRun(context, id, (record) => {
    const { status, action } = record.run;
    if (status !== "awaiting_approval" || !action || !hasExpired(action)) return null;
    return settled(movedTo("queued", record), action, "expired", `Not run: ${expiryReason(action)}`);
  });
  return changed ? record.run : null;
}
