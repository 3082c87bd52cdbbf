import type { Observation } from "../domain/assessment.js";
import type { Incident, Origin } from "../domain/incident.js";

export interface ToolContext {
  /** The incident being triaged, when the call is part of a run. */
  run?: { incident: Incident; origin: Origin | null };
  signal?: AbortSignal;
}

export interface ToolOutput {
  /** What the caller is given, redacted. A refusal is `{error}`. */
  result: Record<string, unknown>;
  refused: boolean;
  observations: Observation[];
}

export interface Tool {
  name: string;
  description: string;
  /** The JSON Schema of its arguments. */
  parameters: Record<string, unknown>;
  /** Parses `args` itself. Bad arguments and failed reads come back as refusals; it throws only when `signal` fires. */
  call(args: unknown, context: ToolContext): Promise<ToolOutput>;
}
