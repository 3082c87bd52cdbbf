import type { Config } from "../config/config.js";
import type { Tool } from "../engine/tool.js";
import type { Sources } from "../sources/ports.js";

export function readTools(_sources: Sources, _config: Config): Tool[] {
  return [];
}
