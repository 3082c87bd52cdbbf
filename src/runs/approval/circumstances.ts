import type { Run } from "../../domain/run.js";
import type { Circumstances } from "../../tools/actions/clearance.js";
import type { RunContext } from "../context.js";

/** Read afresh each time. An incident that has left the data folder is taken as it stood at the submit. */
export const circumstancesOf = async ({ config, sources }: RunContext, run: Run): Promise<Circumstances> => ({
  declared: await sources.catalog.actions(),
  incident: (await sources.incidents.get(run.incident_id)) ?? run.incident,
  writesDisabled: config.AGENT_WRITES_DISABLED,
});
