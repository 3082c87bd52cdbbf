// Writes the demo shop's logs and metrics around each incident of seed/incidents.yaml, the same every time.
// Usage: node scripts/generate-seed.mjs [FOLDER]
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { gzipSync } from "node:zlib";
import { parse } from "yaml";
import { FAULTS } from "./seed/faults.mjs";
import { seededRandom } from "./seed/random.mjs";
import { SHOP } from "./seed/shop.mjs";

const SEED = fileURLToPath(new URL("../seed", import.meta.url));
const [FIRST_SECOND, LAST_SECOND] = [-70 * 60, 10 * 60];
const ROTATED_AT = Date.parse("2026-07-12T00:00:00Z");

const incidents = parse(readFileSync(join(SEED, "incidents.yaml"), "utf8"));

const faultsOf = (incident, service, kind) =>
  FAULTS[incident.id].filter((fault) => fault.service === service && fault.kind === kind);

function metricAt(incident, service, name, second, random) {
  const [usual, noise] = SHOP[service].metrics[name];
  const shift = faultsOf(incident, service, "metrics").find(({ from, levels }) => second >= from && name in levels);
  if (!shift) return usual + (random.between(-noise, noise) + random.between(-noise, noise)) / 2;
  const level = shift.levels[name];
  if (typeof level === "function") return level(second - shift.from);
  return level === 100 ? level : level * random.between(0.96, 1.03);
}

function metricRows(incident, service) {
  const random = seededRandom(`${incident.id} ${service} metrics`);
  const rows = [];
  for (let second = FIRST_SECOND; second <= LAST_SECOND; second += 60) {
    const time = new Date(Date.parse(incident.opened_at) + second * 1000).toISOString().replace(".000", "");
    const values = Object.keys(SHOP[service].metrics).map((name) => metricAt(incident, service, name, second, random));
    rows.push([time, ...values.map((value) => Number(value.toFixed(value < 10 ? 1 : 0)))].join(","));
  }
  return rows;
}

function logEntries(incident, service) {
  const random = seededRandom(`${incident.id} ${service} logs`);
  const routine = Object.entries(SHOP[service].statements).map(([name, statement]) => ({
    ...statement,
    from: FIRST_SECOND + random.between(0, statement.every),
    until: faultsOf(incident, service, "stop").find(({ statements }) => statements.includes(name))?.from,
  }));
  return [...routine, ...faultsOf(incident, service, "log")].flatMap(({ from, until = LAST_SECOND, every, write }) => {
    const entries = [];
    for (let second = from; second < until; second += every * random.between(0.5, 1.5)) {
      const time = Math.round(Date.parse(incident.opened_at) + second * 1000) + random.integer(0, 999);
      const took = Math.round(metricAt(incident, service, "latency_p95_ms", second, random) * random.between(0.4, 1));
      entries.push({ time, text: SHOP[service].format(time, write(random, took), random) });
    }
    return entries;
  });
}

function save(name, lines) {
  const path = join(process.argv[2] ?? SEED, name);
  const text = `${lines.join("\n")}\n`;
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, name.endsWith(".gz") ? gzipSync(text) : text);
}

for (const [service, { metrics, format }] of Object.entries(SHOP)) {
  const header = ["time", ...Object.keys(metrics)].join(",");
  save(`metrics/${service}.csv`, [header, ...incidents.flatMap((incident) => metricRows(incident, service))]);
  if (!format) continue;

  const entries = incidents.flatMap((incident) => logEntries(incident, service)).sort((a, b) => a.time - b.time);
  const fileOf = ({ time }) =>
    service === "storefront" ? `storefront/access.log${time < ROTATED_AT ? ".1.gz" : ""}` : `${service}.log`;
  for (const file of new Set(entries.map(fileOf))) {
    const lines = entries.filter((entry) => fileOf(entry) === file).map(({ text }) => text);
    save(`logs/${file}`, lines);
  }
}
