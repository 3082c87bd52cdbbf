import type { Config } from "../../config/config.js";
import { BUNDLED_DATA_DIR } from "../../config/settings.js";
import { messageOf } from "../../domain/errors.js";
import { plural } from "../../domain/text.js";
import { folderSources } from "../../sources/folder/index.js";
import { openStore } from "../../store/open.js";
import type { Store } from "../../store/port.js";
import type { Diagnosis } from "./diagnosis.js";

const PROBE_KEY = "doctor/probe";

export async function checkStore(config: Config): Promise<Diagnosis> {
  const name = "store";
  const kind = config.AGENT_REDIS_URL ? "Redis" : `SQLite in ${config.AGENT_STATE_DIR}`;
  let store: Store | undefined;
  try {
    store = await openStore(config, { warn() {} });
    await store.commit({ put: [{ key: PROBE_KEY, value: "" }] });
    await store.commit({ delete: [PROBE_KEY] });
    const warnings = await store.warnings();
    if (warnings.length > 0)
      return { name, status: "warning", detail: `${kind} works, but can lose runs`, cure: warnings.join(" ") };
    return { name, status: "ok", detail: `${kind} can be written` };
  } catch (error) {
    const cure = config.AGENT_REDIS_URL
      ? "Start Redis, or correct AGENT_REDIS_URL."
      : "Set AGENT_STATE_DIR to a folder that this user can write.";
    return { name, status: "failed", detail: messageOf(error), cure };
  } finally {
    await store?.close();
  }
}

export async function checkDataFolder(config: Config): Promise<Diagnosis> {
  const name = "data folder";
  const { catalog, changes } = folderSources(config);
  try {
    const services = await catalog.services();
    const counts = [
      plural(services.length, "service"),
      plural((await catalog.incidents()).length, "incident"),
      plural((await catalog.runbooks()).length, "runbook"),
      plural((await catalog.actions()).length, "action"),
    ];
    // The list of changes is parsed at its first read.
    const [service] = services;
    if (service)
      await changes.read({
        service,
        window: { from: 0, at: 0, to: 0 },
        origin: null,
        signal: new AbortController().signal,
      });
    const demo = config.AGENT_DATA_DIR === BUNDLED_DATA_DIR ? " (the demo shop; set AGENT_DATA_DIR for your own)" : "";
    return { name, status: "ok", detail: counts.join(", ") + demo };
  } catch (error) {
    return {
      name,
      status: "failed",
      detail: messageOf(error),
      cure: "Correct that, or point AGENT_DATA_DIR at another folder.",
    };
  }
}
