import type { Store } from "../../store/port.js";
import type { Sources } from "../ports.js";
import { storedChanges } from "./changes.js";
import { incidentSource } from "./incidents.js";

/** `sources`, with the incidents and changes of the store too. */
export const withStore = (sources: Sources, store: Store): Sources => ({
  ...sources,
  incidents: incidentSource(sources.catalog, store),
  changes: [...sources.changes, storedChanges(store)],
});
