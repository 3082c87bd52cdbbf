import type { Run, Usage } from "../../domain/run.js";
import { spendTokens, tokensSpent } from "../../store/records/token-spend.js";
import type { RunContext } from "../context.js";

/** Decided when a run begins, not when it is queued: a storm is queued before any of it has cost a token. */
export async function chooseAnalyst(
  { config, store, telemetry }: RunContext,
  { analyst, entrypoint, incident_id, run_id }: Run,
): Promise<Pick<Run, "analyst" | "entrypoint">> {
  if (analyst === "rules") return { analyst, entrypoint };
  if (config.AGENT_MODEL_PROVIDER !== "none") {
    const cap = config.AGENT_HOURLY_TOKEN_CAP;
    if (cap === undefined || (await tokensSpent(store)) < cap) return { analyst, entrypoint };
    telemetry.log.warn(
      { run_id, incident_id },
      `The hourly token cap is spent; ${incident_id} goes to the rules analyst.`,
    );
  }
  return { analyst: "rules", entrypoint: entrypoint === "agent" ? "workflow" : entrypoint };
}

export async function chargeTokens({ config, store }: RunContext, usage: Usage): Promise<void> {
  const tokens = usage.input_tokens + usage.output_tokens;
  if (config.AGENT_HOURLY_TOKEN_CAP !== undefined && tokens > 0) await spendTokens(store, tokens);
}
