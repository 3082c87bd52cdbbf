import type { Action } from "../../domain/action.js";
import type { AuditEntry } from "../../domain/audit.js";
import { toTimestamp } from "../../domain/time.js";
import { auditBatch } from "../../store/records/audit.js";
import type { RunRecord } from "../../store/records/runs.js";
import type { Revision } from "../revise.js";

export const MAX_ACTOR_LENGTH = 200;
export const MAX_REASON_LENGTH = 2000;

export const withAction = (record: RunRecord, action: Action): RunRecord => ({
  ...record,
  run: { ...record.run, action },
});

/** A revision that is committed together with its audit entry. */
export function audited(record: RunRecord, event: AuditEntry["event"], detail: string, actor = "triage"): Revision {
  const { run_id, incident_id, action } = record.run;
  const subject = action && { id: action.id, name: action.name, service: action.service };
  const at = toTimestamp(Date.now());
  return { record, also: auditBatch({ at, event, actor, run_id, incident_id, action: subject, detail }) };
}

/** The action's last status, and what came of it. */
export const settled = (
  record: RunRecord,
  action: Action,
  status: "expired" | "succeeded" | "failed" | "unknown",
  result: string,
): Revision => audited(withAction(record, { ...action, status, result }), status, result);

export const INTERRUPTED =
  "The worker stopped while this was executing, so it may or may not have taken effect. It will not be repeated: check the service.";
