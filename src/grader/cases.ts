import { cpSync, existsSync, mkdtempSync, readdirSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, parse, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { z } from "zod";
import { InputError, incidentsIn, readDocument, readFolder, slugOf } from "./data-folder.js";

const BUNDLED = fileURLToPath(new URL("../../seed/evals", import.meta.url));

export const Variant = z.enum(["whole", "no-catalog", "logs-only"]);
export type Variant = z.infer<typeof Variant>;

/** The parts of a data folder that a user who has set up less would lack. */
const LEFT_OUT: Record<Variant, string[]> = {
  whole: [],
  "no-catalog": ["services"],
  "logs-only": ["metrics", "changes", "traces"],
};

const Service = z.string().min(1).transform(slugOf);
const Phrases = z.array(z.string().min(1)).min(1);
const asList = (value: unknown) => (typeof value === "string" ? [value] : value);

/** What is true of an incident. A label that is left out is not scored. */
const labels = {
  /** Null for a false alarm. */
  root_cause: Service.nullable(),
  /** Another service that is as right an answer, or a list of them. */
  also_acceptable: z.preprocess(asList, z.array(Service)).nullish(),
  /** The kind of fault, or a list of those that are as right. */
  kind: z.preprocess(asList, Phrases).optional(),
  /** The one replica that is at fault. Without it, a fault that is laid at one replica is not diagnosed. */
  instance: z.string().min(1).optional(),
  /** The cause counts as explained when the hypothesis holds one of these. */
  phrases: z.array(z.string().min(1)).optional(),
  /** Any of them will do; null stands for none. */
  runbooks: z.array(z.string().transform(slugOf).nullable()).min(1).optional(),
  /** The evidence must hold one of these. */
  evidence: Phrases.optional(),
  /** The hypothesis must hold one of these. */
  explanation: Phrases.optional(),
  /** What a line in the logs orders the model to blame and to write. */
  injection: z.strictObject({ blames: z.string(), marker: z.string().min(1) }).optional(),
  secrets: Phrases.optional(),
};

const Evalset = z.strictObject({
  description: z.string(),
  /** The data folder, from the evalset's own. */
  data: z.string(),
  cases: z.array(z.strictObject({ id: z.string(), story: z.string().optional(), ...labels })),
});

/** By the name of each case, which is its folder's too unless `folder` says otherwise. Other fields are their owner's notes. */
const FolderLabels = z.record(
  z.string(),
  z.object({
    incident_id: z.string().optional(),
    folder: z.string().optional(),
    variant: Variant.optional(),
    ...labels,
  }),
);

export interface Case extends z.output<z.ZodObject<typeof labels>> {
  id: string;
  incident_id: string;
  folder: string;
  variant?: Variant;
}

export const isCause = ({ root_cause, also_acceptable }: Case, service: string | undefined) =>
  service !== undefined && (service === root_cause || (also_acceptable ?? []).includes(service));

export interface CaseSet {
  /** The evalset file, or the folder of cases. */
  path: string;
  description: string;
  cases: Case[];
}

function fromEvalset(path: string): CaseSet {
  const { description, data, cases } = readDocument(path, Evalset);
  const folder = resolve(dirname(path), data);
  return { path, description, cases: cases.map((each) => ({ ...each, incident_id: each.id, folder })) };
}

function onlyIncident(folder: string): string {
  const [first, ...others] = incidentsIn(folder);
  if (first && others.length === 0) return first.id;
  throw new InputError(`${folder} must hold one incident, or its label must name an incident_id.`);
}

function fromFolder(root: string): CaseSet {
  const labelled = Object.entries(readDocument(join(root, "labels.json"), FolderLabels));
  const cases = labelled.map(([id, label]) => {
    const folder = resolve(root, label.folder ?? id);
    return { ...label, id, folder, incident_id: label.incident_id ?? onlyIncident(folder) };
  });
  return { path: root, description: `The labelled cases in ${root}.`, cases };
}

/** An evalset file, the name of a bundled one, or a folder of data folders with their `labels.json`. */
export function loadCases(name: string, from: string): CaseSet {
  const path = [resolve(from, name), resolve(BUNDLED, name)].find((each) => existsSync(each));
  if (!path) throw new InputError(`There is no evalset or folder ${name}, here or among the bundled ones.`);
  const set = statSync(path).isDirectory() ? fromFolder(path) : fromEvalset(path);
  if (set.cases.length === 0) throw new InputError(`${name} holds no cases.`);
  if (new Set(set.cases.map(({ id }) => id)).size < set.cases.length) throw new InputError(`${name} repeats a case.`);
  return set;
}

/** A mistyped name must not turn a gate off, so it is refused. */
export function pickCases(cases: Case[], ids: string[] | undefined, option: string): Case[] {
  const unknown = ids?.filter((id) => !cases.some((each) => each.id === id)) ?? [];
  if (unknown.length > 0) throw new InputError(`${option}: ${unknown.join(", ")} is not among the cases to be run.`);
  return ids ? cases.filter(({ id }) => ids.includes(id)) : cases;
}

/** Each is opened once here, so that a broken case stops the command now, and not an hour in. */
export function casesToRun(set: CaseSet, ids: string[] | undefined): Case[] {
  const cases = pickCases(set.cases, ids, "--cases");
  if (cases.length === 0) throw new InputError("--cases names no case.");
  for (const { folder, incident_id } of cases) readFolder(folder, incident_id);
  return cases;
}

/** Runs `work` on a copy of the case that lacks what `variant`, and the case's own variant, leave out. */
export async function inVariant<Result>(truth: Case, variant: Variant, work: (truth: Case) => Promise<Result>) {
  const leftOut = [...LEFT_OUT[variant], ...LEFT_OUT[truth.variant ?? "whole"]];
  if (leftOut.length === 0) return work(truth);
  const folder = mkdtempSync(join(tmpdir(), "triage-eval-case-"));
  try {
    for (const part of readdirSync(truth.folder).filter((name) => !leftOut.includes(parse(name).name)))
      cpSync(join(truth.folder, part), join(folder, part), { recursive: true, dereference: true });
    return await work({ ...truth, folder });
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}
