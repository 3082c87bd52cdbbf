import { z } from "zod";
import { type FaultKind, MECHANISMS } from "../domain/mechanisms.js";

/**
 * How stored formats grow. Each kind of record has a list of steps: the first leads from format 1 to format 2, and so
 * on. To change a schema, append a step to the list of every kind that holds it. Never edit or reorder a released step.
 * A kind that has no list here gets one, as the last argument of its `recordCodec`, and a place in `STORE_FORMAT`.
 */

/** From the format before to this one. What it gives is parsed afterwards, so it need not check its input. */
export type Migration = (data: unknown) => unknown;

/** An outbox message holds a whole run at `run`, as a run's record does, so a step for a field of `Run` goes in both. */
const RUN_FIELDS = [
  added("run.handoffs", []),
  added("run.questions", []),
  added("run.outage_id", null),
  added("run.similar", []),
  added("run.trigger", "request"),
  added("run.outage_report", null),
  added("run.model_skipped", false),
  added("run.shared_action", null),
  added("run.severity_rise", null),
  added("run.service_names", {}),
  added("run.action.verification.watch", null),
  added("run.repeated_at", null),
  added("run.recovery", null),
  added("run.rules_hypothesis"),
  added("run.later_alert", null),
  added("run.fault", null),
  added("run.other_faults", []),
  added("run.runbook_url", null),
];

/** The steps since, which follow one that only a run's record has. */
const LATER_RUN_FIELDS = [
  added("run.conclusion", null),
  added("run.action.place"),
  ...["fault.by", "overruled", "dissent", "handoffs.*.test"].map((path) => added(`run.${path}`)),
];

export const RUN_MIGRATIONS: Migration[] = [
  renamed("deliveries", "attempts"),
  ...RUN_FIELDS,
  added("origin.kind"),
  ...LATER_RUN_FIELDS,
];

export const ALERT_MIGRATIONS: Migration[] = [
  added("about"),
  added("ends_at"),
  added("never_repeats"),
  added("changed_at"),
];

export const OUTBOX_MIGRATIONS: Migration[] = [...RUN_FIELDS, ...LATER_RUN_FIELDS];

export const INCIDENT_MIGRATIONS: Migration[] = [
  added("severity_rise"),
  added("firing_kinds", []),
  added("untriaged", []),
  added("leading"),
  added("alerts_left_out"),
  added("origin.kind"),
  added("firings"),
  added("follows"),
  added("quiet"),
  added("deferred"),
];

/** Only Slack was told of outages. A second cause was only a name, so at worst it is reported once more. */
export const OUTAGE_MIGRATIONS: Migration[] = [
  (data) =>
    changeAt(data, [], ({ second_causes, told, ...record }) => {
      const report = isPlainObject(record.outage) && record.outage.report;
      const slack = isPlainObject(told) && report ? { slack: { ...told, report, other_faults: [] } } : {};
      return { ...record, faults: [], other_faults: [], told: slack };
    }),
  added("handling", { conclusion: null, acknowledged: null, owner: null }),
];

export const REVIEW_MIGRATIONS: Migration[] = [
  added("acknowledged", null),
  added("owner", null),
  added("resolved_by", null),
  added("detached", false),
  added("outage_id", null),
  added("first_suspect.culprit"),
  added("conclusion.note_by"),
];

export const CHANGE_MIGRATIONS: Migration[] = [
  ...["namespace", "cluster", "environment", "commit", "author", "url", "sender", "rollout"].map((name) => added(name)),
];

/**
 * For the graph's state in checkpoints, with paths such as `assessment.findings.*.unit`. A step is shown one channel at
 * a time, so it cannot move a value between channels. A new channel needs a step too, for the whole states that wait in a `Send`.
 */
export const STATE_MIGRATIONS: Migration[] = [
  added("assessment.checks", []),
  added("assignment", null),
  added("handoffs", []),
  added("assessment.service_names"),
  added("assessment.fault"),
  added("similar", []),
  added("repeated_at", null),
  added("assessment.recovery"),
  added("patients", null),
  added("assessment.second_cause"),
  added("outcome.rules_hypothesis"),
  (data) => changeAt(data, ["assessment"], withFaultAsValue),
  added("origin.kind"),
  added("verdict", null),
  ...["assessment.fault.by", "outcome.dissent", "handoffs.*.test", "assignment.suspect"].map((path) => added(path)),
];

/** The kinds that the signals of a fault with no error text stood for. */
const KIND_OF_SIGNAL: Record<string, FaultKind> = {
  ...Object.fromEntries(
    ["crash", "restart", "restarts", "down", "silence", "stopped-reporting", "platform-state"].map((name) => [
      name,
      "crash",
    ]),
  ),
  latency: "slow",
  "slow-hop": "network",
  "slow-link": "network",
  cpu: "cpu",
  memory: "memory",
  disk: "disk",
};

const FaultBySigns = z.object({
  fault: z.object({ service: z.string(), signs: z.array(z.string()) }),
  findings: z.array(
    z.object({ kind: z.string(), suspect: z.string(), weight: z.number(), text: z.string(), time: z.unknown() }),
  ),
});

/**
 * A fault was a service and its signs, each of which began with a mechanism or a signal. The rest is in the findings,
 * of which the first was its main one. A second cause was only a name, which the hypothesis still gives.
 */
function withFaultAsValue({ second_cause, ...assessment }: Fields): Fields {
  const old = FaultBySigns.safeParse(assessment).data;
  if (!old) return { ...assessment, fault: null, other_faults: [] };
  const { service, signs } = old.fault;
  const findings = old.findings.filter(({ suspect }) => suspect === service);
  const [named = ""] = signs[0]?.split(":") ?? [];
  const logged = findings[0]?.kind === "log" ? MECHANISMS.find(({ name }) => name === named) : undefined;
  const change = findings.find(({ kind, weight }) => kind === "change" && weight >= 0.5);
  const fault = {
    entity: "service",
    name: service,
    service,
    kind: logged?.kind ?? KIND_OF_SIGNAL[named] ?? "errors",
    began_at: findings[0]?.time ?? null,
    change: change ? { kind: "other", at: change.time, summary: change.text.replace(/^.*? UTC: /, "") } : null,
    signs: signs.map((sign) => ({ sign, own: true })),
  };
  return { ...assessment, fault, other_faults: [] };
}

/** It grows with every step of any kind. */
export const STORE_FORMAT = [
  RUN_MIGRATIONS,
  ALERT_MIGRATIONS,
  OUTBOX_MIGRATIONS,
  INCIDENT_MIGRATIONS,
  OUTAGE_MIGRATIONS,
  CHANGE_MIGRATIONS,
  REVIEW_MIGRATIONS,
  STATE_MIGRATIONS,
].flat().length;

type Fields = Record<string, unknown>;

export function isPlainObject(value: unknown): value is Fields {
  if (typeof value !== "object" || value === null) return false;
  const prototype = Object.getPrototypeOf(value);
  return prototype === Object.prototype || prototype === null;
}

/** A copy in which each object at `path` is changed. `*` is every item of a list; what is null or absent is passed by. */
function changeAt(data: unknown, [next, ...rest]: string[], change: (fields: Fields) => Fields): unknown {
  if (next === "*") return Array.isArray(data) ? data.map((item) => changeAt(item, rest, change)) : data;
  if (!isPlainObject(data)) return data;
  if (next === undefined) return change(data);
  return Object.hasOwn(data, next) ? { ...data, [next]: changeAt(data[next], rest, change) } : data;
}

/** Applies `change` to each object that holds the field at `path`. */
function atField(path: string, change: (fields: Fields, name: string) => Fields): Migration {
  const parents = path.split(".");
  const name = parents.pop() ?? path;
  return (data) => changeAt(data, parents, (fields) => change(fields, name));
}

/** A new field, and the value that it has in older data. Give none for an optional field. */
export function added(path: string, value?: unknown): Migration {
  return atField(path, (fields, name) =>
    value === undefined || Object.hasOwn(fields, name) ? fields : { [name]: structuredClone(value), ...fields },
  );
}

/** The field at `path` is now called `newName`. */
export function renamed(path: string, newName: string): Migration {
  return atField(path, (fields, oldName) =>
    Object.fromEntries(Object.entries(fields).map(([name, value]) => [name === oldName ? newName : name, value])),
  );
}

export const latestFormat = (steps: Migration[]): number => steps.length + 1;

/** Data of any format so far in today's, or why it cannot be. */
export function toLatestFormat(
  { format, data }: { format: number; data: unknown },
  steps: Migration[],
): { data: unknown } | { problem: string } {
  const latest = latestFormat(steps);
  if (format > latest) {
    return { problem: `it has format ${format} and this release reads up to ${latest}; upgrade triage-graph` };
  }
  return { data: steps.slice(format - 1).reduce((older, step) => step(older), data) };
}
