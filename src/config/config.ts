import { readFileSync } from "node:fs";
import { isIPv4 } from "node:net";
import { parse } from "dotenv";
import type { z } from "zod";
import { codeOf } from "../domain/errors.js";
import { listed, quoted } from "../domain/text.js";
import { SECOND } from "../domain/time.js";
import { decodeText } from "../io/text-file.js";
import { Settings } from "./settings.js";
import { Secret } from "./values.js";

export type Environment = Readonly<Record<string, string | undefined>>;

const RETIRED_SETTING = "AGENT_GATEWAY_ENABLED";

export const isLoopback = (host: string): boolean =>
  ["localhost", "::1", "[::1]"].includes(host.toLowerCase()) || (isIPv4(host) && host.startsWith("127."));

/** With no way to sign in, the service listens on loopback only, and whoever reaches it may do everything. */
export const isOpen = (settings: { AGENT_API_TOKENS?: unknown; AGENT_OIDC_ISSUER?: unknown }): boolean =>
  settings.AGENT_API_TOKENS === undefined && settings.AGENT_OIDC_ISSUER === undefined;

/** Each rule parses only the variables that it needs, so that an error in another field never hides it. */
const valid = <Value>(schema: z.ZodType<Value>, text: string | undefined) => schema.safeParse(text).data;
const { shape } = Settings;

function geminiProblem(env: Environment): string | false {
  const hasKey = Boolean(env.GOOGLE_API_KEY?.trim());
  const vertex = "GOOGLE_GENAI_USE_ENTERPRISE=true";
  const missing = ["GOOGLE_CLOUD_PROJECT", "GOOGLE_CLOUD_LOCATION"].filter((name) => !env[name]?.trim()).join(" and ");
  if (!valid(shape.GOOGLE_GENAI_USE_ENTERPRISE, env.GOOGLE_GENAI_USE_ENTERPRISE)) {
    return !hasKey && `needs GOOGLE_API_KEY, or ${vertex} with GOOGLE_CLOUD_PROJECT and GOOGLE_CLOUD_LOCATION`;
  }
  if (hasKey) return `takes GOOGLE_API_KEY or ${vertex}, not both; unset one`;
  return missing && `with ${vertex} needs ${missing}; or use GOOGLE_API_KEY instead`;
}

const SIGN_ON = ["AGENT_OIDC_ISSUER", "AGENT_OIDC_CLIENT_ID", "AGENT_OIDC_CLIENT_SECRET", "AGENT_OIDC_ROLES"];

/** Half of these settings must not start a service that is open to all. */
function* signOnProblems(env: Environment): Iterable<string> {
  const given = SIGN_ON.filter((name) => env[name] !== undefined);
  const missing = [...SIGN_ON, "AGENT_PUBLIC_URL"].filter((name) => env[name] === undefined);
  if (given.length > 0 && missing.length > 0)
    yield `${given[0]} is for single sign-on, which also needs ${listed(missing, missing.length)}; or unset ${listed(given, given.length)}`;
  const issuer = URL.parse(env.AGENT_OIDC_ISSUER ?? "");
  if (issuer?.protocol === "http:" && !isLoopback(issuer.hostname))
    yield "AGENT_OIDC_ISSUER is sent the client's secret, so it must begin with https:// unless it is on loopback";
}

function slackProblem(env: Environment): string | false {
  const needed = ["AGENT_SLACK_BOT_TOKEN", "AGENT_SLACK_CHANNEL"];
  const given = [...needed, "AGENT_SLACK_APP_TOKEN", "AGENT_SLACK_ROUTES"].filter((name) => env[name] !== undefined);
  const missing = needed.filter((name) => env[name] === undefined);
  return (
    given.length > 0 &&
    missing.length > 0 &&
    `${given[0]} is for the Slack app, which also needs ${listed(missing)}; or unset ${listed(given)}`
  );
}

function* crossFieldProblems(env: Environment, isWorker: boolean): Iterable<string> {
  const provider = valid(shape.AGENT_MODEL_PROVIDER, env.AGENT_MODEL_PROVIDER);
  const host = valid(shape.AGENT_HOST, env.AGENT_HOST);
  if (env[RETIRED_SETTING] !== undefined)
    yield `${RETIRED_SETTING} is retired; unset it, and point OPENAI_BASE_URL at the gateway to use one`;
  for (const name of ["OPENAI_BASE_URL", "OPENAI_API_KEY"]) {
    if (provider === "openai-compatible" && env[name]?.trim() === "")
      yield `AGENT_MODEL_PROVIDER=openai-compatible needs a non-blank ${name}; give it a value, unset it for the default, or choose another provider`;
  }
  const ofGemini = provider === "gemini" && geminiProblem(env);
  if (ofGemini) yield `AGENT_MODEL_PROVIDER=gemini ${ofGemini}`;
  if (
    provider === "none" &&
    env.AGENT_ENTRYPOINT !== undefined &&
    valid(shape.AGENT_ENTRYPOINT, env.AGENT_ENTRYPOINT) === "agent"
  )
    yield "AGENT_ENTRYPOINT=agent lets a model choose the tools, so it cannot run with AGENT_MODEL_PROVIDER=none; set AGENT_ENTRYPOINT to workflow or coordinator, or choose a provider";
  if (host && !isLoopback(host) && isOpen(env))
    yield `AGENT_HOST=${quoted(host)} is not loopback; set AGENT_API_TOKENS or AGENT_OIDC_ISSUER, or listen on 127.0.0.1`;
  yield* signOnProblems(env);
  const ofSlack = slackProblem(env);
  if (ofSlack) yield ofSlack;
  if (isWorker && env.AGENT_REDIS_URL === undefined)
    yield "triage worker needs AGENT_REDIS_URL; set it, or run triage serve, which has a worker of its own";
}

/** Every setting under its variable's name, parsed and frozen. */
export type Config = Readonly<
  z.output<typeof Settings> & {
    /** The standard `OTEL_*` variables, which the SDK parses. */
    otel: Readonly<Record<string, string | Secret>>;
    /**
     * Whose data folder is read. With no `AGENT_DATA_DIR` it is nobody's, but until a live source is set the bundled
     * demo is there to be tried. The demo is an estate of its own, and serves only its own incidents.
     */
    dataFolder: "own" | "demo" | "none";
    /** No setting asks for a model, so the default one is used only if its server is running. */
    modelIsOptional: boolean;
  }
>;

export class ConfigError extends Error {
  override readonly name = "ConfigError";

  constructor(readonly problems: readonly string[]) {
    super(["Agent configuration is invalid:", ...problems.map((problem) => `- ${problem}`)].join("\n"));
  }
}

export const hasLiveSource = (settings: z.output<typeof Settings>): boolean =>
  settings.AGENT_KUBECONFIG !== undefined ||
  (["PROMETHEUS", "LOKI", "OPENSEARCH", "TRACES", "KUBERNETES"] as const).some((name) => settings[`AGENT_${name}_URL`]);

/** Services whose chat models have far more room than the 4,096 tokens that a local server gives by default. */
const HOSTED = [
  "api.openai.com",
  "openai.azure.com",
  "services.ai.azure.com",
  "cognitiveservices.azure.com",
  "api.anthropic.com",
  "openrouter.ai",
  "api.deepseek.com",
  "generativelanguage.googleapis.com",
  "api.mistral.ai",
  "api.x.ai",
];
const HOSTED_WINDOW = "128000";

function isHosted({ AGENT_MODEL_PROVIDER: provider = "openai-compatible", OPENAI_BASE_URL: url = "" }: Environment) {
  if (provider.trim() !== "openai-compatible") return provider.trim() === "gemini";
  const host = URL.canParse(url) ? new URL(url).hostname : "";
  return HOSTED.some((name) => host === name || host.endsWith(`.${name}`));
}

/** Gives a hosted model a window of its size, unless `AGENT_CONTEXT_TOKENS` is set. Any other server may be a small one. */
export const withHostedWindow = (env: Environment): Environment =>
  env.AGENT_CONTEXT_TOKENS === undefined && isHosted(env) ? { ...env, AGENT_CONTEXT_TOKENS: HOSTED_WINDOW } : env;

const isSetting = (name: string) => Object.hasOwn(Settings.shape, name);

function otelVariables(env: Environment): Config["otel"] {
  const entries = Object.entries(env).flatMap(([name, value]): [string, string | Secret][] =>
    name.startsWith("OTEL_") && !isSetting(name) && value
      ? [[name, name.endsWith("_HEADERS") ? new Secret(value) : value]]
      : [],
  );
  return Object.freeze(Object.fromEntries(entries));
}

/** Parses the variables, or throws a `ConfigError` with every problem. `configure` adds those of the destinations. */
export function loadConfig(env: Environment, { worker = false, settings = Settings } = {}): Config {
  const parsed = settings.safeParse(withHostedWindow(env));
  const problems = [
    ...(parsed.error?.issues ?? []).map((issue) => `${issue.path.join(".")}: ${issue.message}`),
    ...crossFieldProblems(env, worker),
  ];
  if (!parsed.success || problems.length > 0) throw new ConfigError(problems);
  const dataFolder = env.AGENT_DATA_DIR !== undefined ? "own" : hasLiveSource(parsed.data) ? "none" : "demo";
  const AGENT_LOG_TIME_ZONE = parsed.data.AGENT_LOG_TIME_ZONE ?? parsed.data.AGENT_LOG_TIMEZONE;
  const hasNoModel = parsed.data.AGENT_MODEL_PROVIDER === "none" && env.AGENT_ENTRYPOINT === undefined;
  const AGENT_ENTRYPOINT = hasNoModel ? "workflow" : parsed.data.AGENT_ENTRYPOINT;
  const modelIsOptional = (env.AGENT_MODEL_PROVIDER ?? env.AGENT_MODEL ?? env.OPENAI_BASE_URL) === undefined;
  const derived = { otel: otelVariables(env), dataFolder, modelIsOptional } as const;
  return Object.freeze({ ...parsed.data, AGENT_ENTRYPOINT, AGENT_LOG_TIME_ZONE, ...derived });
}

/** `AGENT_*` variables that mean nothing here: most likely misspelt. */
export const unknownVariables = (env: Environment, settings = Settings): string[] =>
  Object.keys(env).filter(
    (name) => name.startsWith("AGENT_") && !Object.hasOwn(settings.shape, name) && name !== RETIRED_SETTING,
  );

/** The text of every secret, so that output can be checked for them. */
export const secretValues = (config: Config): string[] =>
  [...Object.values(config), ...Object.values(config.otel), ...(config.AGENT_API_TOKENS ?? []).map((api) => api.token)]
    .filter((value) => value instanceof Secret)
    .map((value) => value.reveal());

/** The time between a process's heartbeats. Every other time that concerns a lease is a count of these. */
export const heartbeatMs = (config: { AGENT_LEASE_S: number }): number =>
  Math.round((config.AGENT_LEASE_S * SECOND) / BEATS_IN_A_LEASE);

export const BEATS_IN_A_LEASE = 8;

/** The settings of single sign-on, if it is set up. */
export function signOnOf(config: Config) {
  const { AGENT_OIDC_ISSUER: issuer, AGENT_OIDC_CLIENT_ID: clientId, AGENT_OIDC_CLIENT_SECRET: clientSecret } = config;
  const { AGENT_OIDC_ROLES: roles, AGENT_OIDC_GROUPS_CLAIM: groupsClaim, AGENT_PUBLIC_URL: address } = config;
  if (!issuer || !clientId || !clientSecret || !roles || !address) return undefined;
  const root = new URL(address).href.replace(/\/+$/, "");
  return { issuer, clientId, clientSecret, roles, groupsClaim, root, redirectUri: `${root}/sign-in/callback` };
}
export type SignOn = NonNullable<ReturnType<typeof signOnOf>>;

export const traceUrl = (config: Config, traceId: string): string | null =>
  config.AGENT_JAEGER_URL ? `${config.AGENT_JAEGER_URL.replace(/\/+$/, "")}/trace/${traceId}` : null;

const MAX_BYTES = 1024 * 1024;

/** The variables in a `.env` file; none if there is no such file. */
export function readEnvFile(path: string): Environment {
  let bytes: Buffer;
  try {
    bytes = readFileSync(path);
  } catch (error) {
    const code = codeOf(error);
    // A folder of that name is a Python virtual environment.
    if (code === "ENOENT" || code === "EISDIR") return {};
    throw new ConfigError([`.env: cannot be read (${code})`]);
  }
  if (bytes.length > MAX_BYTES) throw new ConfigError([".env: is larger than 1 MB"]);
  return parse(decodeText(bytes, ".env"));
}

/** The SDK would send to localhost by default; here a signal is sent only when a variable asks for it. */
export function exportersOf(otel: Config["otel"], signal: "TRACES" | "METRICS"): string[] {
  const named = otel[`OTEL_${signal}_EXPORTER`]?.toString().split(",");
  const endpoint = otel[`OTEL_EXPORTER_OTLP_${signal}_ENDPOINT`] ?? otel.OTEL_EXPORTER_OTLP_ENDPOINT;
  const implied = signal === "TRACES" && otel.OTEL_EXPORTER_ZIPKIN_ENDPOINT ? ["zipkin"] : [];
  return (named ?? (endpoint ? ["otlp"] : implied)).map((name) => name.trim()).filter((name) => name !== "none");
}
