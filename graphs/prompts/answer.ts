import type { ToolSpec } from "../../src/engine/model/chat.js";
import type { TriageState } from "../../src/engine/state.js";

export const ANSWER_TOOL = "set_model_response";

/** What the prompt showed. Listing it in the schema keeps a server that constrains its output from naming anything else. */
export interface Choices {
  services: string[];
  evidence: string[];
  runbooks: string[];
}

const text = (options?: string[]) => ({ type: "string", ...(options?.length && { enum: options }) });
const list = (items: object, minItems: number, maxItems: number) => ({ type: "array", items, minItems, maxItems });

/**
 * The report as a model is asked for it. It is narrower than the check, which is the only judge; the lengths stop a
 * small model that repeats itself, or cites all that it was shown.
 */
export function answerSpec({ incident }: TriageState, choices?: Choices): ToolSpec {
  const runbook = choices?.runbooks.length ? { enum: [...choices.runbooks, null] } : {};
  const properties = {
    incident_id: text([incident.id]),
    severity: text([incident.severity]),
    affected_services: list(text(choices?.services), 1, 5),
    hypothesis: { type: "string", minLength: 1, maxLength: 500 },
    evidence: list(text(choices?.evidence), 1, 4),
    recommended_runbook: choices?.runbooks.length === 0 ? { type: "null" } : { type: ["string", "null"], ...runbook },
    proposed_actions: list({ type: "string", minLength: 1, maxLength: 300 }, 1, 3),
  };
  return {
    name: ANSWER_TOOL,
    description: "Give the final triage report.",
    parameters: { type: "object", properties, required: Object.keys(properties), additionalProperties: false },
  };
}
