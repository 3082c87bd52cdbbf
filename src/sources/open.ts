import type { Config } from "../config/config.js";
import type { Store } from "../store/port.js";
import { folderSources } from "./folder/index.js";
import { liveSources } from "./live/index.js";
import type { Sources } from "./ports.js";
import { incidentSource } from "./stored/incidents.js";
import { withStore } from "./stored/index.js";

/** The data folder, the live sources that the settings ask for and, if there is a store, what it holds. */
export async function openSources(config: Config, store: Store | null): Promise<Sources> {
  const folder = folderSources(config);
  const live = await liveSources(config);
  const sources: Sources = {
    catalog: folder.catalog,
    incidents: incidentSource(folder.catalog, null),
    logs: [folder.logs, ...live.logs],
    metrics: [folder.metrics, ...live.metrics],
    changes: [folder.changes, ...live.changes],
    events: live.events,
  };
  return store ? withStore(sources, store) : sources;
}
