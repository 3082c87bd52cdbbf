import { addUsage } from "../domain/run.js";
import type { ChatRequest, Reply } from "./model/chat.js";
import type { Model } from "./model/model.js";
import type { Failure, StateUpdate } from "./state.js";
import type { NodeContext } from "./typed-node.js";

export type Consulted = { spent: StateUpdate } & ({ reply: Reply } | { failure: Failure });

/** One model call from a node, which must put `spent` in its update. `callId` is unique in the run. */
export async function consult(
  model: Model | null,
  callId: string,
  request: ChatRequest,
  { signal, step }: NodeContext,
): Promise<Consulted> {
  // A run submitted by a process with a model can reach a worker that has none.
  if (!model)
    return { spent: {}, failure: { reason: "model_unavailable", detail: "AGENT_MODEL_PROVIDER is none here." } };
  const asked = await model.ask(request, signal);
  if ("failure" in asked) {
    step.errors = [...step.errors, asked.failure.detail];
    return { spent: {}, failure: asked.failure };
  }
  step.usage = addUsage(step.usage, asked.reply.usage);
  return { spent: { model_calls: [{ id: callId, usage: asked.reply.usage }] }, reply: asked.reply };
}
