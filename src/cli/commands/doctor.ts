import type { Config } from "../../config/config.js";
import { messageOf } from "../../domain/errors.js";
import { SECOND } from "../../domain/time.js";
import { redact } from "../../evidence/redact.js";
import { liveSources } from "../../sources/live/index.js";
import { checkCollector } from "../doctor/collector.js";
import type { Diagnosis } from "../doctor/diagnosis.js";
import { checkModel } from "../doctor/model.js";
import { checkDataFolder, checkStore } from "../doctor/storage.js";
import { EXIT } from "../exit.js";
import type { Invocation } from "../invocation.js";
import { printJson } from "../output.js";
import { colors, paragraph } from "../render/layout.js";

async function checkLiveSources(config: Config): Promise<Diagnosis[]> {
  const name = "live sources";
  try {
    const { probes } = await liveSources(config);
    if (probes.length === 0) return [{ name, status: "skipped", detail: "none is set" }];
    const signal = AbortSignal.timeout(Math.ceil(config.AGENT_TOOL_TIMEOUT_S * SECOND));
    return await Promise.all(
      probes.map(async (probe): Promise<Diagnosis> => {
        const { ok, detail, cure } = await probe.check(signal);
        return { name: probe.name, status: ok ? "ok" : "failed", detail, cure };
      }),
    );
  } catch (error) {
    return [{ name, status: "failed", detail: messageOf(error), cure: "Correct that source's settings." }];
  }
}

const PAINT = { ok: colors.green, warning: colors.yellow, failed: colors.red, skipped: colors.dim };

function render({ name, status, detail, cure }: Diagnosis): string {
  const lead = status.padEnd(9);
  const line = paragraph(`${name}: ${detail}`, lead).replace(status, PAINT[status](status));
  return cure ? `${line}\n${paragraph(cure, `${" ".repeat(lead.length)}> `)}\n` : `${line}\n`;
}

export async function doctorCommand({ config, json }: Invocation): Promise<number> {
  const checks: Diagnosis[] = [];
  // The model comes last, since it can take a minute.
  for (const check of [checkDataFolder, checkStore, checkLiveSources, checkCollector, checkModel]) {
    const found = [await check(config)].flat().map((each) => ({ ...each, detail: redact(each.detail) }));
    if (!json) process.stdout.write(found.map(render).join(""));
    checks.push(...found);
  }
  const ok = checks.every(({ status }) => status !== "failed");
  if (json) printJson({ ok, checks });
  return ok ? EXIT.done : EXIT.failed;
}
