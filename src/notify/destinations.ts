import type { Config } from "../config/config.js";
import { Secret } from "../config/values.js";
import type { Destination } from "./destination.js";
import * as listed from "./list.js";

export const DESTINATIONS: Destination[] = Object.values(listed);

export type Configured = Destination & { secret: Secret; values: Record<string, string | undefined> };

/** Those whose setting is set. */
export const destinationsOf = (config: Readonly<Record<string, unknown>> & Config): Configured[] =>
  DESTINATIONS.flatMap((destination) => {
    const secret = config[destination.setting.name];
    const values = Object.fromEntries((destination.options ?? []).map(({ name }) => [name, config[name]?.toString()]));
    return secret instanceof Secret ? { ...destination, secret, values } : [];
  });

/** Those of them that people read. */
export const readersOf = (config: Config): Configured[] => destinationsOf(config).filter(({ brief }) => brief);
