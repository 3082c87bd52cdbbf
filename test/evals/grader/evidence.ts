import type { DataFolder } from "./data/folder.js";
import { logsAreEmpty, logsHold } from "./data/logs.js";
import { metricsHold } from "./data/metrics.js";

/** Traces a line of a report's evidence back to the data folder. The run's own citations are never consulted. */

const SHIFT = /^[a-z0-9-]+: (.{1,100}?) (rose|fell) from (-?[\d,.e+-]+) to (-?[\d,.e+-]+)( a second)? /;
const STATUS = /^[a-z0-9-]+ is (?:marked )?(operational|degraded|down|of unknown status)\b/;
/** A long text is shortened in a report, so only its opening is compared. */
const OPENING_CHARS = 100;

const plain = (text: string) => text.replace(/\s+/g, " ").trim().replace(/\.$/, "").toLowerCase();
const quotes = (line: string, text: string) => plain(line).includes(plain(text).slice(0, OPENING_CHARS));

function isShift(data: DataFolder, service: string, line: string): boolean {
  const [, metric, direction, ...rest] = SHIFT.exec(line) ?? [];
  const [from = 0, to = 0] = rest.map((figure) => Number(figure?.replaceAll(",", "")));
  if (!metric || (direction === "rose") !== to > from) return false;
  return metricsHold(data, { service, metric, from, to, perSecond: rest[2] !== undefined });
}

function isStatus({ catalog }: DataFolder, service: string, line: string): boolean {
  const status = catalog.find(({ name }) => name === service)?.status ?? "of unknown status";
  return STATUS.exec(line)?.[1] === status.toLowerCase();
}

const isChange = ({ changes, isNear }: DataFolder, service: string, line: string) =>
  changes.some((change) => change.service === service && isNear(change.at) && quotes(line, change.summary));

/** `service: headline: quote`, a sentence with quotations in it, or the claim that the log is empty. */
async function isAboutLogs({ logs }: DataFolder, service: string, line: string): Promise<boolean> {
  const paths = logs.get(service) ?? [];
  const rest = line.slice(service.length).replace(/^:? /, "");
  if (rest.startsWith("logged nothing")) return logsAreEmpty(paths);
  const quoted = rest.startsWith('"')
    ? (rest.match(/"[^"]+"/g) ?? [])
    : [rest.includes(": ") ? rest.slice(rest.indexOf(": ") + 2) : rest];
  const found = await Promise.all(quoted.map((quote) => logsHold(paths, quote)));
  return found.length > 0 && found.every(Boolean);
}

export async function isInData(data: DataFolder, line: string): Promise<boolean> {
  const { incident, services, logs } = data;
  if (line.startsWith(incident.id)) return quotes(line, incident.title);
  const service = /^[a-z0-9-]+/.exec(line)?.[0] ?? "";
  const isAboutService =
    services.has(service) &&
    ([isShift, isStatus, isChange].some((holds) => holds(data, service, line)) ||
      (await isAboutLogs(data, service, line)));
  return isAboutService || logsHold([...logs.values()].flat(), line);
}
