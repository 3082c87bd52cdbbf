// The traffic that a stack gets, the meters that watch it and the alert rules that read the meters.
// A meter is a function of (machine, service or replica, seconds since its last reading) that returns named numbers.
import { readdirSync, readFileSync } from "node:fs";
import { request as send } from "node:http";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { markLogs } from "./cut.mjs";
import { LOGS } from "./machine.mjs";

const SLOW_MS = 1400;
const RECENT_MS = 10_000;
const TICKS_PER_SECOND = 100;
const PAGE_BYTES = 4096;

export const upTo = (limit) => 1 + Math.floor(Math.random() * limit);
export const oneOf = (choices) => choices[upTo(choices.length) - 1];

export class Traffic {
  /** When a request ended in a 5xx, got no answer or was slow. */
  failures = [];
  #sent = [];
  #waiting = new Set();
  #extra = [];

  constructor(entry, load, standingFailures = 0) {
    this.entry = entry;
    this.standingFailures = standingFailures;
    for (const stream of load) this.#flow({ ...stream });
  }

  add(streams) {
    this.#extra = streams.map((stream) => ({ ...stream }));
    for (const stream of this.#extra) this.#flow(stream);
  }

  backToNormal() {
    for (const stream of this.#extra) stream.ended = true;
  }

  isWell() {
    const now = Date.now();
    const stuck = [...this.#waiting].filter((request) => now - request.began > SLOW_MS).length;
    return this.isUsualSince(now - (this.standingFailures ? RECENT_MS : 1000), stuck);
  }

  /** Whether the failures since `from`, with `more` added, are within three standard deviations of the standing rate. */
  isUsualSince(from, more = 0) {
    const since = (times) => times.filter((at) => at >= from).length;
    const expected = since(this.#sent) * this.standingFailures;
    return since(this.failures) + more <= expected + 3 * Math.sqrt(expected);
  }

  async #flow(stream) {
    while (!stream.ended) {
      this.#send(stream);
      await sleep(((0.3 + 1.4 * Math.random()) * 1000) / stream.perSecond);
    }
  }

  #send({ path, method = "GET", agent = "Mozilla/5.0", body }) {
    const request = { began: Date.now() };
    const end = (failed) => {
      if (!this.#waiting.delete(request)) return;
      if (failed || Date.now() - request.began > SLOW_MS) this.failures.push(Date.now());
    };
    this.#waiting.add(request);
    this.#sent.push(request.began);
    const headers = { "user-agent": agent, ...(body && { "content-type": "application/json" }) };
    const settings = { method, agent: false, headers, signal: AbortSignal.timeout(20_000) };
    send(this.entry + path(), settings, (reply) => end(reply.resume().statusCode >= 500))
      .on("error", () => end(true))
      .end(body && JSON.stringify(body()));
  }
}

/** Adds the label `instance` to each column, before any labels that it has. */
function ofInstance(name, values) {
  const label = `{instance="${name}"`;
  const labelled = (column) => (column.includes("{") ? column.replace("{", `${label},`) : `${column}${label}}`);
  return Object.fromEntries(Object.entries(values).map(([column, value]) => [labelled(column), value]));
}

export class Monitor {
  /** By service, its readings so far: {at, values}. */
  rows = {};
  /** How long each log was at each reading. */
  marks = [markLogs()];

  constructor(machine, meters, seconds) {
    for (const name of Object.keys(meters)) this.rows[machine.serviceOf(name)] = [];
    let last = Date.now();
    setInterval(() => {
      const at = Date.now();
      const elapsed = (at - last) / 1000;
      last = at;
      this.marks.push(markLogs());
      for (const [service, rows] of Object.entries(this.rows)) {
        const names = Object.keys(meters).filter((name) => machine.serviceOf(name) === service);
        const readings = names.flatMap((name) =>
          meters[name].map(async (meter) => {
            const values = await meter(machine, name, elapsed);
            return name === service ? values : ofInstance(name, values);
          }),
        );
        Promise.all(readings).then((all) => rows.push({ at, values: Object.assign({}, ...all) }));
      }
    }, seconds * 1000);
  }
}

/** Turns a counter into a rate. Its first reading, and the first after a reset, give nothing. */
export function rate() {
  let last;
  return (count, seconds) => {
    const perSecond = count >= last ? (count - last) / seconds : undefined;
    last = count;
    return perSecond;
  };
}

/** CPU, memory and descriptors of all of a program's processes, under the three given column names. */
export function processMeter([cpu, memory, descriptors]) {
  const cpuRate = rate();
  return (machine, service, seconds) => {
    const total = { ticks: 0, pages: 0, files: 0 };
    for (const pid of readdirSync("/proc").filter((entry) => /^\d+$/.test(entry))) {
      try {
        // The fields of proc_pid_stat(5), counted from the one after the command's name.
        const stat = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ")[1].split(" ").map(Number);
        if (stat[3] !== machine.pid(service)) continue;
        total.ticks += stat[11] + stat[12];
        total.pages += stat[21];
        total.files += readdirSync(`/proc/${pid}/fd`).length;
      } catch {
        // The process ended between the listing and the reading.
      }
    }
    if (total.pages === 0) return {};
    const cores = cpuRate(total.ticks / TICKS_PER_SECOND, seconds);
    return { [cpu]: cores, [memory]: total.pages * PAGE_BYTES, [descriptors]: total.files };
  };
}

/** Reads a program's Prometheus page. A counter NAME_total becomes NAME_per_second. */
export function scrapeMeter(port) {
  const rates = {};
  return async (_machine, _name, seconds) => {
    const page = await fetch(`http://127.0.0.1:${port}/metrics`, { signal: AbortSignal.timeout(4000) })
      .then((reply) => reply.text())
      .catch(() => "");
    const values = { up: page ? 1 : 0 };
    for (const [, metric, labels = "", value] of page.matchAll(/^(\w+)(\{.*\})? (\S+)$/gm)) {
      const column = metric.replace(/_total$/, "_per_second") + labels;
      rates[column] ??= metric.endsWith("_total") ? rate() : (level) => level;
      values[column] = rates[column](Number(value), seconds);
    }
    return values;
  };
}

/** Rates and latency from an access log. `pattern` captures `status`, and the time taken as `ms`, `us` or `s`. */
export function requestMeter(file, pattern) {
  let offset = 0;
  return (machine, name, seconds) => {
    const log = readFileSync(join(LOGS, machine.serviceOf(name), file));
    const requests = [...log.subarray(offset).toString().matchAll(pattern)].map((match) => match.groups);
    offset = log.length;
    const times = requests.map(({ ms, us, s }) => Number(ms ?? (us ? us / 1000 : s * 1000))).sort((a, b) => a - b);
    const perSecond = (digit) => requests.filter(({ status }) => status.startsWith(digit)).length / seconds;
    return {
      requests_per_second: requests.length / seconds,
      http_4xx_per_second: perSecond("4"),
      http_5xx_per_second: perSecond("5"),
      latency_p95_ms: times[Math.ceil(times.length * 0.95) - 1],
    };
  };
}

const recent = (rows) => rows.filter((row) => row.at > Date.now() - 21_000);
const sum = (values) => values.reduce((total, value) => total + value, 0);

/** The last 20 seconds of a metric's readings, under any labels. */
function lately(rows, metric) {
  const cells = recent(rows).flatMap((row) => Object.entries(row.values));
  const named = cells.filter(([column]) => column === metric || column.startsWith(`${metric}{`));
  return named.map(([, value]) => value).filter(Number.isFinite);
}

export function errorAlert(service, title, severity = "SEV2", percent = 5) {
  const fires = (rows) =>
    100 * sum(lately(rows, "http_5xx_per_second")) > percent * sum(lately(rows, "requests_per_second"));
  const summary = `More than ${percent}% of requests to ${service} ended in a 5xx.`;
  return { service, title, severity, summary, fires };
}

/** Fires when the mean of the last 20 seconds, over all replicas, is above `limit`. */
export function levelAlert(service, title, column, limit, severity = "SEV2") {
  const fires = (rows) => {
    const values = lately(rows, column);
    return sum(values) > limit * values.length;
  };
  return { service, title, severity, summary: `${column} of ${service} is above ${limit}.`, fires };
}

/** Fires when a rate, summed over all replicas, has been below `limit` on average for the last 20 seconds. */
export function dropAlert(service, title, column, limit, severity = "SEV2") {
  const fires = (rows) => sum(lately(rows, column)) < limit * recent(rows).length;
  return { service, title, severity, summary: `${column} of ${service} is below ${limit}.`, fires };
}
