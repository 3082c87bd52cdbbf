// Cuts one case out of a running stack and writes it as a data folder. Logs are cut by how long each file was at
// a given moment, so no line is parsed or rewritten.
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { gzipSync } from "node:zlib";
import { LOGS } from "./machine.mjs";

const WINDOW_MINUTES = [6, 7, 6, 8];

const stamp = (at) => `${new Date(at).toISOString().slice(0, 19)}Z`;
const json = (value) => `${JSON.stringify(value, null, 1)}\n`;

export function markLogs() {
  const files = readdirSync(LOGS, { recursive: true }).filter((file) => file.endsWith(".log"));
  return { at: Date.now(), sizes: new Map(files.map((file) => [file, statSync(join(LOGS, file)).size])) };
}

/** By file, the whole lines that were written between two marks. */
export function logsBetween(from, to) {
  const logs = new Map();
  for (const [file, size] of to.sizes) {
    const log = readFileSync(join(LOGS, file));
    const lineStart = (offset) => (offset ? log.lastIndexOf("\n", offset - 1) + 1 : 0);
    logs.set(file, log.subarray(lineStart(from.sizes.get(file)), lineStart(size)).toString());
  }
  return logs;
}

function csv(rows) {
  const columns = [...new Set(rows.flatMap((row) => Object.keys(row.values)))];
  const cell = (value) => (Number.isFinite(value) ? Number(value.toFixed(3)) : "");
  const lines = rows.map((row) => [stamp(row.at), ...columns.map((column) => cell(row.values[column]))]);
  const header = columns.map((column) => (/[",]/.test(column) ? `"${column.replaceAll('"', '""')}"` : column));
  return `${[["time", ...header], ...lines].join("\n")}\n`;
}

/** Every third case gets the least that an operator would write. */
function catalog(services, index) {
  if (index % 3 !== 2) return services;
  return services.map(({ name, description, owner, depends_on }) => ({ name, description, owner, depends_on }));
}

function writeLabel(file, id, { root_cause, also_acceptable, instance, fault, kind, phrases }) {
  const labels = existsSync(file) ? JSON.parse(readFileSync(file, "utf8")) : {};
  labels[id] = { root_cause, also_acceptable, instance, fault, kind, phrases };
  writeFileSync(file, json(Object.fromEntries(Object.entries(labels).sort(([a], [b]) => a.localeCompare(b)))));
}

export function writeCase(set, { id, index, scene, take, stack, monitor, changes }) {
  const write = (file, content) => {
    mkdirSync(dirname(join(set, id, file)), { recursive: true });
    writeFileSync(join(set, id, file), content);
  };
  const windowStart = take.alertAt - WINDOW_MINUTES[index % WINDOW_MINUTES.length] * 60_000;
  const from = monitor.marks.findLast((mark) => mark.at <= windowStart) ?? monitor.marks[0];
  const inWindow = ({ at }) => at > from.at && at <= take.ended.at;
  rmSync(join(set, id), { recursive: true, force: true });

  const { service, severity, title, summary } = scene.alert;
  const incident = { id: "INC-001", service, severity, status: "open", title, summary, opened_at: stamp(take.alertAt) };
  write("incidents.json", json([incident]));
  write("services.json", json(catalog(stack.services, index)));
  // The mending may be noted in the very millisecond in which the case ends.
  const known = changes.filter(({ at }) => at < take.ended.at);
  if (known.length > 0) write("changes.json", json(known.map((change) => ({ ...change, at: stamp(change.at) }))));

  const logs = logsBetween(from, take.ended);
  for (const [file, text] of logs) {
    const name = dirname(file);
    if (stack.withoutLogs.includes(name)) continue;
    const hasSeveral = [...logs.keys()].filter((other) => dirname(other) === name).length > 1;
    write(hasSeveral ? `logs/${file}.gz` : `logs/${name}.log.gz`, gzipSync(text, { level: 9 }));
  }
  for (const [name, rows] of Object.entries(monitor.rows)) write(`metrics/${name}.csv`, csv(rows.filter(inWindow)));
  writeLabel(join(set, "labels.json"), id, scene);
}
