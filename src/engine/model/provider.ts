import type { Config } from "../../config/config.js";
import { withDeadline } from "../deadline.js";
import type { ChatRequest, Provider, Reply } from "./chat.js";
import { ModelFailure } from "./failure.js";
import { tidyReply } from "./reply-text.js";

/** Loads only the configured provider's client. */
export const loadProvider = async (config: Config): Promise<Provider> =>
  config.AGENT_MODEL_PROVIDER === "gemini"
    ? (await import("./gemini-provider.js")).geminiProvider(config)
    : (await import("./openai-provider.js")).openAiProvider(config);

/** One request, under a deadline that covers the reply's body and a client that ignores its signal. */
export async function attempt(
  provider: Provider,
  request: ChatRequest,
  { maxTokens, seconds, signal }: { maxTokens: number; seconds: number; signal?: AbortSignal },
): Promise<Reply | ModelFailure> {
  const late = () => new ModelFailure(`no reply within ${seconds} s (AGENT_MODEL_TIMEOUT_S)`);
  const send = (deadline: AbortSignal) =>
    new Promise<Reply>((resolve, reject) => {
      deadline.addEventListener("abort", () => reject(deadline.reason));
      provider.send(request, { maxTokens, signal: deadline }).then(resolve, reject);
    });
  try {
    return tidyReply(await withDeadline({ seconds, late, signal }, send));
  } catch (error) {
    if (error instanceof ModelFailure) return error;
    throw error;
  }
}
