import type { Callee } from "../detect/callee.js";
import type { Change } from "../detect/changes.js";
import type { ErrorLines } from "../detect/errors.js";
import type { Blame } from "../diagnose/blame.js";
import type { Entity } from "../domain/fault.js";
import { listed } from "../domain/text.js";
import { DNS } from "../estate/estate.js";
import { excerpt } from "../safety/redact.js";
import { describe } from "./anomalies.js";
import { describeProblem } from "./cluster.js";

/** What we infer from an anomaly, in words: what is wrong with a suspect, why we think so, and what to check. */

const GOING_BY: Record<Callee["by"], string> = {
  address: "its address in the catalog",
  host: "the host name",
  library: "the client library",
  name: "the name in it",
  port: "the port",
  database: "the kind of error",
  route: "the path that was called",
  model: "the model's reading",
};

const DID: Record<Change["by"], string> = {
  record: "was changed",
  reload: "reloaded its settings",
  start: "started afresh",
};

function calleeReason({ mechanism: { side, relayed }, error: { callee } }: ErrorLines): string {
  const role = relayed || side === "request" ? "the answer of" : side ? "a call to" : "about";
  return callee ? `which is taken to be ${role} ${callee.service}, going by ${GOING_BY[callee.by]}` : "";
}

function reasonOf({ anomaly, inference }: Blame): string {
  switch (inference?.by) {
    case "callee":
      return anomaly.type === "error" ? calleeReason(anomaly) : "";
    case "client":
      return "going by the name in it";
    case "change":
      return `which began just after ${inference.change.service} ${DID[inference.change.by]}`;
    case "unseen":
      return `which may be a call to ${inference.among.join(" or ")}, since nothing was read that would show it`;
    case "names":
      return inference.names.length > 1
        ? `and look-ups fail for ${listed(inference.names.map((name) => excerpt(name, 80)))} alike`
        : "and look-ups fail in other services too";
    case "node":
      return `and ${listed(inference.among)} all run there, while services on other nodes are not slow by themselves${inference.rival ? `. A slow network at ${excerpt(inference.rival, 120)}, where their callers run, would look the same` : ""}`;
    case "workers":
      return `and nothing was read that shows ${inference.among.join(" or ")}, which should empty it, at work`;
    case "health":
      return `while ${inference.callee} shows no trouble, and no other caller reports any`;
    case "queue":
      return `and ${describe(inference.queue).clause}`;
    default:
      return "";
  }
}

/** The anomaly as a clause in a sentence about `subject`, with the reason why it counts against that. */
export function because(subject: Entity, blame: Blame): string {
  const { clause } = describe(blame.anomaly);
  const owner = `${subject.name}'s `;
  return [clause.startsWith(owner) ? `its ${clause.slice(owner.length)}` : clause, reasonOf(blame)]
    .filter(Boolean)
    .join(", ");
}

const fillIn = (words: string, name: string, { anomaly }: Blame): string =>
  words.replaceAll("{service}", () => name).replaceAll("{witness}", anomaly.service);

const addressIn = ({ error: { address } }: ErrorLines): string =>
  address ? excerpt(`${address.host}${address.port ? `:${address.port}` : ""}`, 120) : "";

function misdirection(lines: ErrorLines): string {
  const {
    rightPorts,
    error: { address, callee },
  } = lines;
  if (callee && rightPorts.length > 0)
    return `is calling ${callee.service} on the wrong port (${address?.port}, where its log says that it listens on ${listed(rightPorts.map(String))})`;
  return `is calling the wrong address${address ? ` (${addressIn(lines)})` : ""} since it was changed${callee ? `, while ${callee.service} went on working` : ""}`;
}

const USED: Record<string, string> = { cpu: "CPU", memory: "memory", disk: "disk" };

/** What is wrong, as it follows the suspect's name. */
function troubleOf(blame: Blame): string {
  const { anomaly, mechanism, inference, explains } = blame;
  if (anomaly.type === "change") return `${DID[anomaly.by]} shortly before the alert`;
  if (anomaly.type === "cluster") return describeProblem(anomaly.problem, anomaly.source).claim;
  if (anomaly.type === "marked") return `is ${anomaly.listed.status}`;
  // A resource that has only risen is not known to be short.
  if (anomaly.type === "shift" && !explains && USED[anomaly.shift.kind])
    return `is using more ${USED[anomaly.shift.kind]} than before`;
  if (inference?.by === "health") return `cannot reach ${inference.callee}`;
  if (inference?.by === "queue" && inference.isInServer) return `${mechanism.means} from ${inference.queue.service}`;
  if (anomaly.type === "process" && mechanism.name === "stopped" && anomaly.ended !== null)
    return "was stopped for a while";
  if (anomaly.type === "error" && mechanism.name === "wrong-address") return misdirection(anomaly);
  if (anomaly.type === "error" && inference?.by === "unplaced")
    return `calls something${anomaly.error.address ? ` at ${addressIn(anomaly)}` : ""} that ${mechanism.means}`;
  return fillIn(mechanism.means, blame.service, blame);
}

const isUnlisted = ({ entity, name, service }: Entity) =>
  entity === "external" && service === null && name !== DNS.name;

/** "orders is out of connections: orders logged “…”." */
export function claimOf(entity: Entity, blame: Blame): string {
  const name = excerpt(entity.name, 120);
  const subject = {
    service: name,
    instance: `${name}, alone among the replicas of ${entity.service},`,
    node: `the node ${name}`,
    external: isUnlisted(entity)
      ? `${blame.service} calls ${name}, which seems to be an outside provider and`
      : entity.service
        ? `${name}, an outside provider,`
        : name,
  }[entity.entity];
  return `${subject} ${troubleOf(blame)}: ${because(entity, blame)}.`;
}

/** What to check next. */
export function checksFor(entity: Entity, blame: Blame): string[] {
  const { anomaly, mechanism, inference, service } = blame;
  const name = excerpt(entity.name, 120);
  if (isUnlisted(entity))
    return [
      `Look at the status page of the provider at ${name}.`,
      `Try that address from where ${service} runs, in case a proxy or a firewall is in the way.`,
    ];
  if (entity.entity === "external" && entity.service)
    return [
      `Look at the status page of ${name}, and contact its support.`,
      "Until it is back, fail fast or fall back in its callers.",
    ];
  if (anomaly.type === "change") return [];
  if (anomaly.type === "cluster") return describe(anomaly).steps ?? [];
  if (inference?.by === "unplaced")
    return [`Find what ${service} calls there, and check that it is up and that the address is right.`];
  const drain =
    entity.entity === "instance"
      ? [`Take ${name} out of service, and compare it and its host with the other replicas.`]
      : [];
  return [...drain, ...(describe(anomaly).steps ?? []), ...mechanism.checks.map((check) => fillIn(check, name, blame))];
}
