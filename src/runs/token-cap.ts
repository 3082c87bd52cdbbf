import { z } from "zod";
import { MODEL_SOURCE, type Run, type Usage } from "../domain/run.js";
import { HOUR } from "../domain/time.js";
import { hasNoModel, howToAddModel } from "../models/presence.js";
import { recordCodec } from "../store/codec.js";
import type { Store } from "../store/port.js";
import { commitRetrying, recordBatch } from "../store/records/rows.js";
import type { AppContext } from "./revise.js";

const KEY = "token-spend";
const codec = recordCodec("token count", z.strictObject({ hour: z.int(), tokens: z.number() }));

/** What every process has spent in this hour of the clock. */
async function loadSpend(store: Store) {
  const [stored = null] = await codec.load(store, [KEY]);
  const hour = Math.floor(Date.now() / HOUR);
  return { stored, spend: stored && stored.record.hour >= hour ? stored.record : { hour, tokens: 0 } };
}

export const isCapSpent = async ({ config: { AGENT_HOURLY_TOKEN_CAP: cap }, store }: AppContext): Promise<boolean> =>
  cap !== undefined && (await loadSpend(store)).spend.tokens >= cap;

/** Decided when a run begins, not when it is queued: a storm is queued before any of it has cost a token. */
export async function chooseAnalyst(
  context: AppContext,
  { analyst, entrypoint, incident_id, run_id, sources }: Run,
): Promise<Partial<Run>> {
  const { config, telemetry } = context;
  if (analyst === "rules") return {};
  const byRules = { analyst: "rules", entrypoint: entrypoint === "agent" ? "workflow" : entrypoint } as const;
  if (await hasNoModel(config)) {
    const absence = { name: MODEL_SOURCE, status: "empty", detail: howToAddModel(config) } as const;
    return config.modelIsOptional ? { ...byRules, sources: [...sources, absence] } : byRules;
  }
  if (!(await isCapSpent(context))) return {};
  telemetry.log.warn(
    { run_id, incident_id },
    `The hourly token cap is spent; ${incident_id} goes to the rules analyst.`,
  );
  return byRules;
}

export async function chargeTokens({ config, store }: AppContext, usage: Usage): Promise<void> {
  const tokens = usage.input_tokens + usage.output_tokens;
  if (config.AGENT_HOURLY_TOKEN_CAP === undefined || tokens === 0) return;
  await commitRetrying(store, async () => {
    const { stored, spend } = await loadSpend(store);
    const after = { ...spend, tokens: spend.tokens + tokens };
    return recordBatch({ key: KEY, value: codec.encode(after) }, stored, after);
  });
}
