import { problemsOf } from "../../src/detect/cluster/index.js";
import { prepareEvidence } from "../../src/detect/evidence.js";
import { Assessment } from "../../src/domain/assessment.js";
import { bareService } from "../../src/domain/catalog.js";
import { windowAround } from "../../src/domain/time.js";
import { collectLogs } from "../../src/gather/log-reading.js";
import { assess } from "../../src/report/assess.js";
import { folderLogs } from "../../src/sources/folder/logs.js";
import { measured } from "../../src/sources/measures.js";
import { clusterOf } from "../cluster/objects.js";
import { scratchFolder } from "./scratch.js";

const OPENED_AT = "2026-03-04T10:00:00Z";
export const window = windowAround(Date.parse(OPENED_AT));

/** Times are given in seconds from the alert. */
export const ms = (second) => window.at + Math.round(second * 1000);
export const iso = (second) => new Date(ms(second)).toISOString();

export const range = (from, to, step) =>
  Array.from({ length: Math.floor((to - from) / step) + 1 }, (_, index) => from + index * step);

export const line = (second, text) => `${iso(second)} ${text}`;
export const lines = (from, to, step, text) => range(from, to, step).map((second) => line(second, text));
export const chatter = (from = -3600, to = 300) => lines(from, to, 15, "INFO served request in 21ms");

/** An hour of samples with a little jitter, unless `exact`. */
export function series(name, level, { step = 60, from = -3600, to = 300, exact = false } = {}) {
  const seconds = range(from, to, step);
  const jitter = (index) => (exact ? 1 : 1 + 0.02 * Math.sin(index * 2.4));
  return { name, times: seconds.map(ms), values: seconds.map((second, index) => level(second) * jitter(index)) };
}

export const flat = (value) => () => value;
export const jump =
  (usual, level, onset = -120) =>
  (second) =>
    second >= onset ? level : usual;

export const incidentOn = (service) => ({
  id: "INC-001",
  service,
  title: "Requests fail",
  summary: "",
  severity: "SEV2",
  status: "open",
  runbook: null,
  opened_at: OPENED_AT,
  resolved_at: null,
});

/** The evidence of services given as `{calls, status, log, replicas, metrics, changes, objects, states}`. The first one alerts. */
export async function gathered(estate) {
  const files = Object.entries(estate)
    .flatMap(([name, { log, replicas = {} }]) => [
      [name, log],
      ...Object.entries(replicas).map(([one, own]) => [`${name}/${one}`, own]),
    ])
    .flatMap(([path, log]) => (log ? [[`logs/${path}.log`, log.flat().sort().join("\n")]] : []));
  const sources = { logs: [folderLogs(scratchFolder(Object.fromEntries(files)), "UTC")] };
  const readings = await Promise.all(
    Object.entries(estate).map(async ([name, given]) => {
      const {
        calls = [],
        status = null,
        metrics = [],
        changes = [],
        objects = [],
        states = [],
        log,
        replicas,
        ...described
      } = given;
      const service = { ...bareService(name), ...described, status, depends_on: calls };
      const read = await collectLogs(sources, { service, window, origin: null, signal: new AbortController().signal });
      return {
        service,
        states: [...read.states, ...states],
        logs: read.logs,
        metrics: measured(metrics).map((one) => ({ source: `metrics/${name}`, item: one })),
        changes: changes.map(([second, summary, kind = "deploy"]) => ({
          source: `changes/${name}`,
          item: { service: name, at: iso(second), summary, kind },
        })),
        problems: problemsOf(clusterOf(objects), { since: window.from, at: window.at }).map((item) => ({
          source: "kubernetes",
          item,
        })),
        nodes: new Map(),
      };
    }),
  );
  return { incident: incidentOn(Object.keys(estate)[0]), window, readings };
}

export async function assessed(estate, { title, ...more } = {}) {
  const read = await gathered(estate);
  if (title) read.incident.title = title;
  const { assessment } = await assess(await prepareEvidence({ ...read, ...more }));
  return Assessment.parse(assessment);
}
export const causeOf = async (estate) => (await assessed(estate)).affected_services[0];
