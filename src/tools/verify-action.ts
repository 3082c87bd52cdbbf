import type { Action, Verification } from "../domain/action.js";
import { checkRecovery } from "../evidence/recovery.js";
import { windowAround } from "../evidence/window.js";
import type { EvidenceReader } from "./evidence-reader.js";
import { type RunContext, readEvidence } from "./gather.js";
import { knownServices } from "./known-services.js";

/** Reads the action's target and the incident's service again, up to now, and says whether the symptom has gone. */
export async function verifyAction(reader: EvidenceReader, action: Action, context: RunContext): Promise<Verification> {
  const { incident } = context.run;
  const now = Date.now();
  const around = windowAround(Date.parse(incident.opened_at));
  const window = { ...around, to: Math.max(around.to, now) + 1 };
  const known = await knownServices(reader.sources.catalog, context.run);
  const services = known.filter(({ name }) => name === action.service || name === incident.service);
  const evidence = await readEvidence(reader, { services, window }, context);
  return checkRecovery({
    incident,
    window,
    evidence,
    actedAt: action.executed_at ? Date.parse(action.executed_at) : now,
  });
}
