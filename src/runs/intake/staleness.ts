import { HOUR, toTimestamp } from "../../domain/time.js";
import { alertsSilentSince } from "../../store/records/alerts.js";
import type { RunContext } from "../context.js";
import { endEpisode } from "./episodes.js";
import { ledgerBatch, loadLedger } from "./ledger.js";

/** A silenced or deleted alert never sends its resolve, so one that has not been repeated for long enough ends here. */
export async function endStaleAlerts({ config, store }: RunContext, signal: AbortSignal): Promise<void> {
  const cutoff = Date.now() - config.AGENT_ALERT_STALE_HOURS * HOUR;
  for await (const alert of alertsSilentSince(store, cutoff)) {
    if (signal.aborted) return;
    const ledger = await loadLedger(store, [alert], []);
    const episode = ledger.episodes.get(alert);
    if (episode?.status !== "firing" || Date.parse(episode.seen_at) > cutoff) continue;
    endEpisode(ledger, episode, "stale", toTimestamp(Date.now()));
    // If another writer got there first, the next sweep looks again.
    await store.commit(ledgerBatch(ledger));
  }
}
