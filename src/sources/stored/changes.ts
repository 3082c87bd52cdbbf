import { DataError, Unavailable } from "../../domain/errors.js";
import type { Change } from "../../domain/service.js";
import type { Store } from "../../store/port.js";
import { loadChanges } from "../../store/records/changes.js";
import type { Source } from "../ports.js";

const MAX_CHANGES = 200;

/** The changes that were reported through the API. A service with none in the window is not covered. */
export const storedChanges = (store: Store): Source<Change> => ({
  async read({ service, window }) {
    const name = `reported-changes/${service.name}`;
    try {
      const newest = await loadChanges(store, service.name, window, MAX_CHANGES + 1);
      if (newest.length === 0) return null;
      const items = newest.slice(0, MAX_CHANGES).reverse();
      if (newest.length <= MAX_CHANGES) return { state: { name, status: "ok" }, items };
      return { state: { name, status: "truncated", detail: `only the newest ${MAX_CHANGES} were read` }, items };
    } catch (error) {
      if (!(error instanceof Unavailable || error instanceof DataError)) throw error;
      return { state: { name, status: "failed", detail: error.message }, items: [] };
    }
  },
});
