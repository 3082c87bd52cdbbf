import type { Config } from "../../config/config.js";
import { plural } from "../../domain/text.js";
import { type ChatRequest, ModelFailure, type Provider, type Reply, type ToolSpec } from "../../models/chat.js";
import { attempt, loadProvider } from "../../models/model.js";
import { hasNoModel, howToAddModel } from "../../models/presence.js";
import { cureFor, LARGER_WINDOW } from "../../models/refusals.js";
import { replyTokens } from "../../models/window.js";
import { about, type Diagnosis } from "./diagnosis.js";

const MAX_PROBED_TOKENS = 16_384;

const BRIEF_REPLY_TOKENS = 16;

type Ask = (content: string, tools?: ToolSpec[]) => Promise<Reply | ModelFailure>;

/** Where only the prompt matters, a brief reply spares a slow model. One that reasons may refuse so small a cap. */
function promptSender(
  provider: Provider,
  { AGENT_CONTEXT_TOKENS: window, AGENT_MODEL_TIMEOUT_S: seconds }: Config,
): Ask {
  let needsRoom = false;
  return async (content, tools = []) => {
    const request: ChatRequest = { messages: [{ role: "user", content }], tools };
    const send = (maxTokens: number) => attempt(provider, request, { maxTokens, seconds });
    if (!needsRoom && tools.length === 0) {
      const brief = await send(BRIEF_REPLY_TOKENS);
      needsRoom =
        brief instanceof ModelFailure
          ? brief.http.status === 400 && !brief.overflowed
          : brief.cutOff && brief.usage.input_tokens === 0;
      if (!needsRoom) return brief;
    }
    // The longest prompt leaves a tenth of the window.
    return send(Math.max(replyTokens(window, request), Math.floor(window * 0.09)));
  };
}

async function checkToolCalling(ask: Ask, provider: Provider, config: Config): Promise<Diagnosis> {
  const found = about("tool calling");
  const parameters = { type: "object", properties: { service: { type: "string" } }, required: ["service"] };
  const tool = { name: "get_status", description: "Get a service's status.", parameters };
  const reply = await ask("Call get_status for the service named checkout.", [tool]);
  if (!(reply instanceof ModelFailure) && reply.calls.some((call) => call.name === tool.name)) {
    return found("ok", "the model called the tool that it was offered");
  }
  const status = config.AGENT_ENTRYPOINT === "workflow" ? "warning" : "failed";
  if (reply instanceof ModelFailure) return found(status, reply.message, cureFor(reply, provider));
  if (reply.cutOff) return found(status, "the model ran out of tokens before it made a call", LARGER_WINDOW);
  return found(
    status,
    "the model did not call the tool that it was offered",
    "Use a model that is trained to call tools (llama.cpp also needs --jinja), or AGENT_ENTRYPOINT=workflow, which needs none.",
  );
}

/** A server may cut a long prompt without a word, so this sends one of known length and reads how much was counted. */
async function checkWindow(ask: Ask, { AGENT_CONTEXT_TOKENS: wanted }: Config): Promise<Diagnosis> {
  const found = about("context window");
  const cure = `Give the server a window of ${wanted} tokens (OLLAMA_CONTEXT_LENGTH for Ollama, -c for llama.cpp), or lower AGENT_CONTEXT_TOKENS. If it was only slow, raise AGENT_MODEL_TIMEOUT_S.`;
  const send = (words: number) => ask(`${"log ".repeat(words)}\nReply with the word OK.`);
  const tokensIn = (reply: Reply | ModelFailure) => (reply instanceof ModelFailure ? 0 : reply.usage.input_tokens);
  const short = tokensIn(await send(1));
  const tokensAWord = (tokensIn(await send(101)) - short) / 100;
  if (short === 0 || tokensAWord < 0.2) {
    return found("warning", "the server does not count tokens, so its window cannot be measured", cure);
  }
  const target = Math.floor(Math.min(wanted, MAX_PROBED_TOKENS) * 0.9);
  const long = await send(Math.max(1, Math.ceil((target - short) / tokensAWord)));
  if (long instanceof ModelFailure) return found("failed", long.message, cure);
  const counted = tokensIn(long);
  return counted >= target * 0.95
    ? found("ok", `it read a prompt of ${plural(counted, "token")} whole`)
    : found("failed", `it read only ${counted} of the ${target} tokens that it was sent`, cure);
}

export async function checkModel(config: Config): Promise<Diagnosis[]> {
  const found = about("model");
  if (config.AGENT_MODEL_PROVIDER === "none") {
    return [found("skipped", "the provider is none, so the rules analyst writes the reports")];
  }
  if (await hasNoModel(config)) {
    return [
      found("warning", "none is configured or running, so the rules analyst writes the reports", howToAddModel(config)),
    ];
  }
  const provider = await loadProvider(config);
  const ask = promptSender(provider, config);
  const greeting = await ask("Reply with the word OK.");
  if (greeting instanceof ModelFailure) return [found("failed", greeting.message, cureFor(greeting, provider))];
  return [
    found("ok", `${config.AGENT_MODEL} answers`),
    await checkToolCalling(ask, provider, config),
    await checkWindow(ask, config),
  ];
}
