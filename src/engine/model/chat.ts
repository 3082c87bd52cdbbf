import { z } from "zod";
import type { Usage } from "../../domain/run.js";

export const ToolCall = z.strictObject({
  id: z.string(),
  name: z.string(),
  /** As the model wrote them: broken JSON stays broken, so that it is refused rather than guessed at. */
  arguments: z.string(),
  /** Gemini refuses a turn whose earlier calls come back without their signatures. */
  signature: z.string().optional(),
});
export type ToolCall = z.infer<typeof ToolCall>;

export const Message = z.discriminatedUnion("role", [
  z.strictObject({ role: z.enum(["system", "user"]), content: z.string() }),
  z.strictObject({ role: z.literal("assistant"), content: z.string(), calls: z.array(ToolCall) }),
  z.strictObject({ role: z.literal("tool"), content: z.string(), call_id: z.string(), name: z.string() }),
]);
export type Message = z.infer<typeof Message>;

export interface ToolSpec {
  name: string;
  description: string;
  /** The JSON Schema of its arguments. */
  parameters: Record<string, unknown>;
}

export interface ChatRequest {
  messages: Message[];
  tools: ToolSpec[];
  /** Stops a model that rambles sooner than the window would. */
  maxReplyTokens?: number;
  /**
   * Asks for this one answer, in place of `tools`: as output constrained to its schema where the server can do that,
   * and as a forced call where it cannot.
   */
  answer?: ToolSpec & { schemaName: string };
}

export interface Reply {
  content: string;
  calls: ToolCall[];
  /** The token limit ended it. */
  cutOff: boolean;
  usage: Usage;
}

export interface Provider {
  /** As the GenAI conventions name it. */
  name: string;
  /** How a person can get this model to answer. */
  cure: string;
  /** One attempt, which the caller may repeat. Throws a `ModelFailure`. */
  send(request: ChatRequest, options: { maxTokens: number; signal: AbortSignal }): Promise<Reply>;
}

export const newCallId = (): string => `call_${crypto.randomUUID().replaceAll("-", "").slice(0, 16)}`;
