import { z } from "zod";
import { Assessment, Observation } from "../domain/assessment.js";
import { RunId, Slug } from "../domain/ids.js";
import { Incident, Origin } from "../domain/incident.js";
import { Analyst, DegradedReason, Entrypoint, NO_USAGE, Outcome, Usage } from "../domain/run.js";

/** What a run starts from. */
export const RunInput = z.strictObject({
  run_id: RunId,
  entrypoint: Entrypoint,
  /** `rules` with no model, or past the hourly token cap. */
  analyst: Analyst,
  incident: Incident,
  origin: Origin.nullable(),
});
export type RunInput = z.infer<typeof RunInput>;
export { Assessment, DegradedReason, NO_USAGE, Observation, Outcome, Slug, Usage };
