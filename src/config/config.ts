import type { z } from "zod";
import { crossFieldProblems, type Environment, RETIRED_SETTING } from "./rules.js";
import { Secret } from "./secret.js";
import { Settings } from "./settings.js";

/** Every setting under its variable's name, parsed and frozen. */
export type Config = Readonly<
  z.output<typeof Settings> & {
    /** The standard `OTEL_*` variables, which the SDK parses. */
    otel: Readonly<Record<string, string | Secret>>;
  }
>;

export class ConfigError extends Error {
  override readonly name = "ConfigError";

  constructor(readonly problems: readonly string[]) {
    super(["Agent configuration is invalid:", ...problems.map((problem) => `- ${problem}`)].join("\n"));
  }
}

const isSetting = (name: string) => Object.hasOwn(Settings.shape, name);

function otelVariables(env: Environment): Config["otel"] {
  const entries = Object.entries(env).flatMap(([name, value]): [string, string | Secret][] =>
    name.startsWith("OTEL_") && !isSetting(name) && value
      ? [[name, name.endsWith("_HEADERS") ? new Secret(value) : value]]
      : [],
  );
  return Object.freeze(Object.fromEntries(entries));
}

/** Parses the variables, or throws a `ConfigError` with every problem. It touches no file and no socket. */
export function loadConfig(env: Environment, { worker = false }: { worker?: boolean } = {}): Config {
  const parsed = Settings.safeParse(env);
  const problems = [
    ...(parsed.error?.issues ?? []).map((issue) => `${issue.path.join(".")}: ${issue.message}`),
    ...crossFieldProblems(env, worker),
  ];
  if (!parsed.success || problems.length > 0) throw new ConfigError(problems);
  return Object.freeze({ ...parsed.data, otel: otelVariables(env) });
}

/** `AGENT_*` variables that mean nothing here: most likely misspelt. */
export const unknownVariables = (env: Environment): string[] =>
  Object.keys(env).filter((name) => name.startsWith("AGENT_") && !isSetting(name) && name !== RETIRED_SETTING);

/** The text of every secret, so that output can be checked for them. */
export const secretValues = (config: Config): string[] =>
  [...Object.values(config), ...Object.values(config.otel), ...(config.AGENT_API_TOKENS ?? []).map((api) => api.token)]
    .filter((value) => value instanceof Secret)
    .map((value) => value.reveal());

export const traceUrl = (config: Config, traceId: string): string | null =>
  config.AGENT_JAEGER_URL ? `${config.AGENT_JAEGER_URL.replace(/\/+$/, "")}/trace/${traceId}` : null;
