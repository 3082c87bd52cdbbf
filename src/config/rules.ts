import { isIPv4 } from "node:net";
import type { z } from "zod";
import { quoted } from "../domain/text.js";
import { Settings } from "./settings.js";

export type Environment = Readonly<Record<string, string | undefined>>;

export const RETIRED_SETTING = "AGENT_GATEWAY_ENABLED";

export const isLoopback = (host: string): boolean =>
  ["localhost", "::1", "[::1]"].includes(host.toLowerCase()) || (isIPv4(host) && host.startsWith("127."));

/** Each rule parses only the variables that it needs, so that an error in another field never hides it. */
const valid = <Value>(schema: z.ZodType<Value>, text: string | undefined) => schema.safeParse(text).data;
const { shape } = Settings;

function openAiProblems(env: Environment): string[] {
  return (["OPENAI_BASE_URL", "OPENAI_API_KEY"] as const)
    .filter((name) => env[name]?.trim() === "")
    .map(
      (name) =>
        `AGENT_MODEL_PROVIDER=openai-compatible needs a non-blank ${name}; give it a value, unset it for the default, or choose another provider`,
    );
}

function geminiProblems(env: Environment): string[] {
  const hasKey = Boolean(env.GOOGLE_API_KEY?.trim());
  const usesVertex = valid(shape.GOOGLE_GENAI_USE_ENTERPRISE, env.GOOGLE_GENAI_USE_ENTERPRISE) === true;
  const missing = ["GOOGLE_CLOUD_PROJECT", "GOOGLE_CLOUD_LOCATION"].filter((name) => !env[name]?.trim()).join(" and ");
  if (hasKey && usesVertex) {
    return [
      "AGENT_MODEL_PROVIDER=gemini takes GOOGLE_API_KEY or GOOGLE_GENAI_USE_ENTERPRISE=true, not both; unset one",
    ];
  }
  if (usesVertex && missing) {
    return [
      `AGENT_MODEL_PROVIDER=gemini with GOOGLE_GENAI_USE_ENTERPRISE=true needs ${missing}; or use GOOGLE_API_KEY instead`,
    ];
  }
  if (hasKey || usesVertex) return [];
  return [
    "AGENT_MODEL_PROVIDER=gemini needs GOOGLE_API_KEY, or GOOGLE_GENAI_USE_ENTERPRISE=true with GOOGLE_CLOUD_PROJECT and GOOGLE_CLOUD_LOCATION",
  ];
}

const AGENT_NEEDS_MODEL =
  "AGENT_ENTRYPOINT=agent lets a model choose the tools, so it cannot run with AGENT_MODEL_PROVIDER=none; set AGENT_ENTRYPOINT to workflow or coordinator, or choose a provider";

export function crossFieldProblems(env: Environment, isWorker: boolean): string[] {
  const problems: string[] = [];
  const provider = valid(shape.AGENT_MODEL_PROVIDER, env.AGENT_MODEL_PROVIDER);
  const host = valid(shape.AGENT_HOST, env.AGENT_HOST);
  if (env[RETIRED_SETTING] !== undefined) {
    problems.push(`${RETIRED_SETTING} is retired; unset it, and point OPENAI_BASE_URL at the gateway to use one`);
  }
  if (provider === "openai-compatible") problems.push(...openAiProblems(env));
  if (provider === "gemini") problems.push(...geminiProblems(env));
  if (provider === "none" && valid(shape.AGENT_ENTRYPOINT, env.AGENT_ENTRYPOINT) === "agent") {
    problems.push(AGENT_NEEDS_MODEL);
  }
  if (host && !isLoopback(host) && env.AGENT_API_TOKENS === undefined) {
    problems.push(`AGENT_HOST=${quoted(host)} is not loopback; set AGENT_API_TOKENS, or listen on 127.0.0.1`);
  }
  if (isWorker && env.AGENT_REDIS_URL === undefined) {
    problems.push("triage worker needs AGENT_REDIS_URL; set it, or run triage serve, which has a worker of its own");
  }
  return problems;
}
