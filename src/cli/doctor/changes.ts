import type { Config } from "../../config/config.js";
import { listed, minute } from "../../domain/text.js";
import { openStore } from "../../store/open.js";
import { CHANGE_SENDERS, loadHeard } from "../../store/records/changes.js";
import { about, type Diagnosis } from "./diagnosis.js";
import type { SignalTable } from "./signals.js";

/** Tells of each sender that has a secret or has been heard: when it was, and whether its changes can reach a run. */
export async function checkChangeSenders(config: Config, signals: SignalTable | null): Promise<Diagnosis[]> {
  const secrets = {
    GitHub: config.AGENT_GITHUB_WEBHOOK_SECRET,
    Flux: config.AGENT_FLUX_WEBHOOK_SECRET,
    "Argo CD": null,
  };
  const known = new Set(signals?.services.map(({ service }) => service));
  const store = await openStore(config, { warn() {} });
  const all = await Promise.all(CHANGE_SENDERS.map((sender) => loadHeard(store, sender))).finally(() => store.close());
  return CHANGE_SENDERS.flatMap((sender, index) => {
    const [found, heard] = [about(`changes from ${sender}`), all[index]];
    if (!heard) {
      const cure = `Check the address and the secret at ${sender}. The service logs each webhook that it refuses, and why.`;
      return secrets[sender] ? found("warning", "its secret is set, but no webhook has been taken", cure) : [];
    }
    const when = `its last webhook came at ${minute(heard.at)}`;
    if (heard.services.length === 0) return found("ok", `${when}; none has told of a change yet`);
    const detail = `${when}; it last changed ${listed(heard.services)}`;
    if (known.size === 0 || heard.services.some((service) => known.has(service))) return found("ok", detail);
    const cure = "A run sees a change only under its service's own name. See docs/changes.md for how to give that.";
    return found("warning", `${detail}, which no source knows`, cure);
  });
}
