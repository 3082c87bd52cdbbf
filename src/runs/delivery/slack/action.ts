import type { Action, ActionStatus, Verification } from "../../../domain/action.js";
import type { RunId } from "../../../domain/ids.js";
import { type Block, heading, lines } from "./blocks.js";

export const ACTION_HEADLINES: Record<ActionStatus, string> = {
  proposed: "An action is waiting for approval",
  approved: "The action was approved",
  rejected: "The action was rejected",
  expired: "The action expired and did not run",
  executing: "The action was started; check whether it took effect",
  succeeded: "The action succeeded",
  failed: "The action failed",
  unknown: "The action was interrupted; check whether it took effect",
};

const SYMPTOMS: Record<Verification["symptom"], string> = {
  gone: "The symptom is gone",
  remains: "The symptom remains",
  unknown: "It is not known whether the symptom is gone",
};

const nameOf = ({ name, service, simulated }: Action) => `${name} on ${service}${simulated ? " (simulated)" : ""}`;

export const waitingAction = (action: Action, runId: RunId): Block[] => [
  heading(ACTION_HEADLINES.proposed),
  ...lines(
    [
      nameOf(action),
      `Runs: ${action.effect}`,
      `Why: ${action.reason}`,
      `Decide by ${action.expires_at}, in the console or with: triage approve ${runId} --reason "…"`,
    ],
    500,
  ),
];

export function actionOutcome(action: Action): Block[] {
  const { decision, result, verification } = action;
  const account = [
    nameOf(action),
    decision ? `Decided by ${decision.by}: ${decision.reason}` : "",
    result ? `Result: ${result}` : "",
    verification ? `${SYMPTOMS[verification.symptom]}: ${verification.detail}` : "",
  ];
  return [heading(ACTION_HEADLINES[action.status]), ...lines(account, 500)];
}
