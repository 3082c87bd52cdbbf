import { excerpt } from "../../evidence/redact.js";
import type { RunRecord } from "../../store/records/runs.js";
import { INTERRUPTED, settled } from "../approval/audited.js";
import { movedTo, type Revision } from "../revise.js";

const MAX_ERROR_LENGTH = 2000;

/** Ends the run as `failed`, and leaves no action of its own looking as if it might still run. */
export function failure(record: RunRecord, message: string): Revision {
  const { action } = record.run;
  const failed = movedTo("failed", { ...record, run: { ...record.run, error: excerpt(message, MAX_ERROR_LENGTH) } });
  if (action?.status === "executing") return settled(failed, action, "unknown", INTERRUPTED);
  if (action?.status !== "proposed" && action?.status !== "approved") return { record: failed };
  return settled(failed, action, "expired", "Not run: the run failed.");
}
