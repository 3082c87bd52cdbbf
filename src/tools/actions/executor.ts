import { stripVTControlCharacters } from "node:util";
import { messageOf } from "../../domain/errors.js";
import { clip } from "../../domain/text.js";
import { redact } from "../../evidence/redact.js";
import type { Attempt, AttemptLimits } from "./attempt.js";
import type { Clearance } from "./clearance.js";
import { runCommand } from "./command.js";
import { credentialsOf } from "./effect.js";
import { sendRequest } from "./request.js";

const MAX_RESULT_LENGTH = 4000;
/** Masking anything shorter would shred ordinary output. */
const MIN_SECRET_LENGTH = 4;

interface ExecuteOptions extends AttemptLimits {
  /** Masked wherever they appear in the output. */
  secrets: string[];
  resolveIncident(): Promise<void>;
}

async function attempt({ effect, actionId }: Clearance, options: ExecuteOptions): Promise<Attempt> {
  options.signal.throwIfAborted();
  switch (effect.kind) {
    case "command":
      return runCommand(effect.argv, actionId, options);
    case "http":
      return sendRequest(effect, actionId, options);
    case "resolve_incident":
      await options.resolveIncident();
      return { status: "succeeded", summary: "The incident is marked as resolved.", output: "" };
    case "simulated":
      return { status: "succeeded", summary: "Simulated: nothing was changed.", output: "" };
  }
}

function presentable(text: string, secrets: string[]): string {
  const plain = stripVTControlCharacters(text).replace(/(?![\n\t])\p{Cc}/gu, "");
  const masked = secrets
    .filter((secret) => secret.length >= MIN_SECRET_LENGTH)
    .reduce((rest, secret) => rest.replaceAll(secret, "[REDACTED]"), plain);
  return clip(redact(masked).trim(), MAX_RESULT_LENGTH);
}

/** Tries the action once, and never throws. The result is fit to be stored and shown. */
export async function executeAction(
  clearance: Clearance,
  options: ExecuteOptions,
): Promise<{ status: Attempt["status"]; result: string }> {
  const { status, summary, output } = await attempt(clearance, options).catch(
    (error): Attempt => ({ status: "failed", summary: `Could not be started: ${messageOf(error)}`, output: "" }),
  );
  const secrets = [...options.secrets, ...credentialsOf(clearance.effect)];
  return { status, result: presentable(`${summary}\n${output}`, secrets) };
}
