import { redact } from "../../safety/redact.js";
import { openStore } from "../../store/open.js";
import { checkCollector, checkDelivery, checkDestinations, checkStore } from "../doctor/backends.js";
import { checkChangeSenders } from "../doctor/changes.js";
import { type Diagnosis, render } from "../doctor/diagnosis.js";
import { checkModel } from "../doctor/model.js";
import { checkSignOn } from "../doctor/sign-on.js";
import { checkSignals, renderSignals, type SignalTable } from "../doctor/signals.js";
import { checkDataFolder, checkLiveSources, LIVE_SOURCES } from "../doctor/sources.js";
import type { Invocation } from "../invocation.js";
import { EXIT, printJson } from "../output.js";

export async function doctorCommand({ config, json }: Invocation): Promise<number> {
  const checks: Diagnosis[] = [];
  /** Shows what was found as soon as it is known, and gives whether the part works at all. */
  function report(found: Diagnosis | Diagnosis[]): boolean {
    const safe = [found].flat().map((each) => ({ ...each, detail: redact(each.detail) }));
    if (!json) process.stdout.write(safe.map(render).join(""));
    checks.push(...safe);
    return safe[0]?.status !== "failed";
  }

  const folderWorks = report(await checkDataFolder(config));
  const storeWorks = report(await checkStore(config));
  if (storeWorks) report(await checkDelivery(config));
  report(await checkDestinations(config));
  if (config.AGENT_SLACK_BOT_TOKEN) report(await (await import("../doctor/slack.js")).checkSlackApp(config));
  const live = await checkLiveSources(config);
  report(live);
  let signals: SignalTable | null = null;
  if (folderWorks && !live.some(({ name, status }) => name === LIVE_SOURCES && status === "failed")) {
    // The store holds the changes that were reported through the API.
    const store = storeWorks ? await openStore(config, { warn() {} }) : null;
    const found = await checkSignals(config, store).finally(() => store?.close());
    report(found.checks);
    signals = found.table;
    if (!json) process.stdout.write(renderSignals(signals));
  }
  report(await checkSignOn(config));
  if (storeWorks) report(await checkChangeSenders(config, signals));
  report(await checkCollector(config));
  // The model comes last, since it can take a minute.
  report(await checkModel(config));

  const ok = checks.every(({ status }) => status !== "failed");
  if (json) printJson({ ok, checks, signals });
  return ok ? EXIT.done : EXIT.failed;
}
