import { schemaMetaRegistry, withLangGraph } from "@langchain/langgraph/zod";
import { z } from "zod";
import { Assessment } from "../domain/assessment.js";
import { RunId } from "../domain/ids.js";
import { Incident, Origin } from "../domain/incident.js";
import {
  Analyst,
  addUsage,
  DegradedReason,
  Entrypoint,
  Handoff,
  NO_USAGE,
  OutcomeFields,
  SimilarIncident,
  Usage,
  Verdict,
} from "../domain/run.js";
import { Timestamp } from "../domain/time.js";
import { Message } from "../models/chat.js";
import { Citable } from "../report/citations.js";
import { Advice } from "../report/rules-analyst.js";

/** What a run starts from. */
export const RunInput = z.strictObject({
  run_id: RunId,
  entrypoint: Entrypoint,
  /** `rules` with no model, or past the hourly token cap. */
  analyst: Analyst,
  incident: Incident,
  origin: Origin.nullable(),
  repeated_at: Timestamp.nullable().optional(),
});
export type RunInput = z.infer<typeof RunInput>;

const Failure = z.strictObject({ reason: DegradedReason, detail: z.string() });
export type Failure = z.infer<typeof Failure>;

/** An answer that the check refused. */
const Rejection = z.strictObject({ answer: z.string(), reason: DegradedReason, errors: z.array(z.string()) });
export type Rejection = z.infer<typeof Rejection>;

/** What a node of a user's graph has to tell the model that writes the report. */
const Note = z.strictObject({ id: z.string(), text: z.string(), failure: Failure.nullable() });

/** Appending would repeat items whenever a subgraph hands its whole state back, so lists that grow merge by id. */
function mergeById<Item extends { id: string }>(current: Item[], added: Item[] = []): Item[] {
  return added.length === 0 ? current : [...new Map([...current, ...added].map((item) => [item.id, item])).values()];
}

function growingList<Item extends { id: string }>(item: z.ZodType<Item, Item>): z.ZodType<Item[], Item[]> {
  const list: z.ZodType<Item[], Item[]> = z.array(item);
  return withLangGraph<Item[], Item[], typeof list>(list, { reducer: { fn: mergeById }, default: () => [] });
}

/** A channel that nobody has written would cost LangGraph an exception at every read. */
export function startingAs<Value>(start: NoInfer<Value>, schema: z.ZodType<Value>): z.ZodType<Value> {
  schemaMetaRegistry.extend(schema, () => ({ default: () => start }));
  return schema;
}

/*
 * Each graph has a state of its own, made of these channels and any that only it needs. Checkpoints outlive an upgrade:
 * a new channel, or a new field within one, needs a step in `STATE_MIGRATIONS`.
 */

/** The incident, and what code made of it. */
export const IncidentState = z.object({
  incident: RunInput.shape.incident,
  origin: RunInput.shape.origin,
  /** When the run was asked for, if its incident had been triaged before. */
  repeated_at: startingAs(null, Timestamp.nullable()),
  assessment: startingAs(null, Assessment.nullable()),
});
export type IncidentState = z.infer<typeof IncidentState>;

/** A model that reads with tools until it can answer. */
export const AgentState = IncidentState.extend({
  /** All that may be cited. */
  observations: growingList(Citable),
  /** Ids of the observations that a model picked out, the most telling first. */
  focus: startingAs([], z.array(z.string())),
  /** Outside text that tried to give the model orders; the id is the text. */
  flagged: growingList(z.strictObject({ id: z.string() })),
  model_calls: growingList(z.strictObject({ id: z.string(), usage: Usage })),
  /** The turns of one tool loop, after its opening prompt. */
  transcript: startingAs([], z.array(Message)),
  /** The answer that awaits its check. */
  answer: startingAs(null, z.string().nullable()),
  /** Why no further answer will come. */
  failure: startingAs(null, Failure.nullable()),
});
export type AgentState = z.infer<typeof AgentState>;
export type AgentUpdate = Partial<AgentState>;

/** An agent whose answer is checked. */
export const AnswerState = AgentState.extend({
  /** The count of answers judged lives here, so that no crash can buy a third. */
  rejections: startingAs([], z.array(Rejection).max(2)),
});
export type AnswerState = z.infer<typeof AnswerState>;

/** What the model that writes the report is told besides the evidence. */
export const Background = z.object({
  /** The runbook that code chose, if any. */
  advice: startingAs(null, Advice.nullable()),
  /** Resolved incidents that had the same fault. */
  similar: startingAs([], z.array(SimilarIncident)),
  notes: growingList(Note),
  handoffs: growingList(Handoff),
});
export type Background = z.infer<typeof Background>;

/** The state of the root graph, ours or a user's. */
export const TriageState = z.object({
  ...RunInput.shape,
  ...AnswerState.shape,
  ...Background.shape,
  outcome: startingAs(null, OutcomeFields.nullable()),
  /** A model's answer, where it takes the place of the assessment's fault and confidence. */
  verdict: startingAs(null, Verdict.nullable()),
});
export type TriageState = z.infer<typeof TriageState>;

const GROWING_LISTS = ["observations", "flagged", "model_calls", "notes", "handoffs"] as const;
export type GrowingLists = Partial<Record<(typeof GROWING_LISTS)[number], { id: string }[]>>;

/** The state as LangGraph's channels will hold it after `update`. */
export function applyUpdate<State extends GrowingLists>(state: State, update: Partial<State> | AgentUpdate): State {
  const added: GrowingLists = update;
  const lists = GROWING_LISTS.flatMap((key) => (state[key] ? [[key, mergeById(state[key], added[key])]] : []));
  return { ...state, ...update, ...Object.fromEntries(lists) };
}

export const totalUsage = (calls: TriageState["model_calls"]): Usage =>
  calls.map((call) => call.usage).reduce(addUsage, NO_USAGE);

/** For nodes that come after the evidence is gathered. */
export function assessmentOf(state: IncidentState): Assessment {
  if (!state.assessment) throw new Error("the state has no assessment: the evidence must be gathered first");
  return state.assessment;
}
