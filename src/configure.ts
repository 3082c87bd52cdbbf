import { z } from "zod";
import { type Config, type Environment, loadConfig } from "./config/config.js";
import { Settings } from "./config/settings.js";
import { optional, secret } from "./config/values.js";
import { DESTINATIONS } from "./notify/destinations.js";

/** The table of settings, with those that each destination declares after the kill switch. */
export function allSettings(): typeof Settings {
  const table = Object.entries(Settings.shape);
  const first = table.slice(0, table.findIndex(([name]) => name === "AGENT_WRITES_DISABLED") + 1);
  const declared = DESTINATIONS.flatMap(({ setting, options = [] }) => [
    [setting.name, optional(secret(setting.parse), setting.example, `Secret. ${setting.help}`)] as const,
    ...options.map(({ name, parse, example, help }) => [name, optional(parse, example, help)] as const),
  ]);
  return z.object({ ...Object.fromEntries([...first, ...declared]), ...Settings.shape });
}

/** Parses the variables, or throws a `ConfigError` with every problem. It touches no file and no socket. */
export const configure = (env: Environment, { worker }: { worker?: boolean } = {}): Config =>
  loadConfig(env, { worker, settings: allSettings() });
