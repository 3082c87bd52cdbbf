import type { Config } from "../../config/config.js";
import type { Sources } from "../ports.js";
import type { Probe } from "./probe.js";

export type { Probe } from "./probe.js";

export interface LiveSources extends Pick<Sources, "logs" | "metrics" | "changes" | "events"> {
  probes: Probe[];
}

/** The sources that the settings ask for. Nothing is contacted until a read or a probe. */
export async function liveSources(_config: Config): Promise<LiveSources> {
  return { logs: [], metrics: [], changes: [], events: [], probes: [] };
}
