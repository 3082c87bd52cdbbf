import { readFile, stat } from "node:fs/promises";
import { DataError, Refusal } from "../../domain/errors.js";
import { type Alert, Severity } from "../../domain/incident.js";
import { parseJson, quoted } from "../../domain/text.js";
import { toTimestamp } from "../../domain/time.js";
import type { Incidents } from "../../incidents/incidents.js";
import { decodeText } from "../../io/text-file.js";
import { parseSavedAlerts } from "../../server/webhooks/alertmanager.js";
import { choiceArgument, incidentIdArgument, timeArgument } from "../../tools/arguments.js";
import type { Invocation } from "../invocation.js";
import { EXIT, exitCodeOf } from "../output.js";
import { printRun } from "../render/run.js";
import { decideAtPrompt } from "./runs.js";

/** The commands on an incident: triaging it and writing it up. */

type RunOptions = Partial<Record<"service" | "namespace" | "cluster" | "title" | "severity" | "at" | "alert", string>>;

const MAX_ALERT_BYTES = 10 * 1024 * 1024;

async function readAlerts(file: string): Promise<Alert[]> {
  const info = await stat(file).catch(() => null);
  if (!info || info.isDirectory()) throw new Refusal("invalid", `--alert: there is no file ${quoted(file)}.`);
  if (info.size > MAX_ALERT_BYTES) throw new DataError(`${file} is larger than 10 MB.`);
  const json = parseJson(decodeText(await readFile(file), file));
  if ("error" in json) throw new DataError(`${file} is not JSON: ${json.error}`);
  try {
    return parseSavedAlerts(json.value);
  } catch (error) {
    throw error instanceof Refusal ? new DataError(`${file}: ${error.message}`) : error;
  }
}

/** Checks the call before anything is opened, and gives the way to its incident. */
async function incidentFinder(incident: string | undefined, options: RunOptions) {
  const { alert, service, namespace, cluster, title, severity, at } = options;
  const describesOne = [service, namespace, cluster, title, severity, at].some((value) => value !== undefined);
  if ([incident !== undefined, alert !== undefined, describesOne].filter(Boolean).length !== 1) {
    throw new Refusal("invalid", "Give exactly one of: an incident id, --service with --title, or --alert FILE.");
  }
  if (incident !== undefined) {
    const id = incidentIdArgument(incident);
    return async () => id;
  }
  if (alert !== undefined) {
    const alerts = await readAlerts(alert);
    return async (incidents: Incidents) => (await incidents.openFromAlerts(alerts)).id;
  }
  if (!service?.trim() || !title?.trim())
    throw new Refusal("invalid", "A new incident needs both --service and --title.");
  const opened_at = at === undefined ? undefined : toTimestamp(timeArgument("--at", at));
  const described = {
    service,
    namespace,
    cluster,
    title,
    severity: choiceArgument("--severity", Severity.options, severity),
    opened_at,
  };
  return async (incidents: Incidents) => (await incidents.open(described)).id;
}

export async function runCommand(invocation: Invocation, incident: string | undefined, options: RunOptions) {
  const findIncident = await incidentFinder(incident, options);
  return invocation.withApp(async ({ runs, incidents }, progress) => {
    const run = await runs.triage({ incident_id: await findIncident(incidents) }, progress).finally(progress.clear);
    printRun(run, invocation);
    const canAsk = !invocation.json && process.stdin.isTTY && process.stdout.isTTY;
    return exitCodeOf(run.status === "awaiting_approval" && canAsk ? await decideAtPrompt(runs, run, progress) : run);
  });
}

export async function postMortemCommand({ print, withApp }: Invocation, incidentId: string): Promise<number> {
  const id = incidentIdArgument(incidentId);
  const markdown = await withApp(({ incidents }) => incidents.postMortem(id));
  print({ incident_id: id, markdown }, markdown);
  return EXIT.done;
}
