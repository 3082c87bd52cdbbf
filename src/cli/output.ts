import { type Config, traceUrl } from "../config/config.js";
import type { Run } from "../domain/run.js";
import { renderRun } from "./render/run.js";

/** JSON leaves some characters raw that a terminal would act on. */
export function printJson(value: unknown): void {
  const escaped = (character: string) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  process.stdout.write(
    `${JSON.stringify(value, null, 2).replace(/[\u007f-\u009f\u202a-\u202e\u2066-\u2069]/g, escaped)}\n`,
  );
}

export function printRun(run: Run, { config, json }: { config: Config; json: boolean }): void {
  if (json) printJson(run);
  else process.stdout.write(renderRun(run, traceUrl(config, run.trace_id)));
}
