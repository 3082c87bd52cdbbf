import { z } from "zod";
import { Slug } from "./ids.js";
import { FaultKind } from "./mechanisms.js";
import { MINUTE, Timestamp } from "./time.js";

/** Something that can be at fault. */
export const Entity = z.strictObject({
  /** An `instance` is one replica of a service, and an `external` host is one that someone else runs. */
  entity: z.enum(["service", "instance", "node", "external"]),
  name: z.string(),
  /** The service that it is, or is a replica of. Null for a node, and for a host that no catalog lists. */
  service: Slug.nullable(),
});
export type Entity = z.infer<typeof Entity>;

/** What a change was, which decides what undoes it. */
export const ChangeKind = z.enum(["release", "flag", "migration", "setting", "other"]);
export type ChangeKind = z.infer<typeof ChangeKind>;

/** What broke, how, and since when. */
export const Fault = z.strictObject({
  ...Entity.shape,
  kind: FaultKind,
  began_at: Timestamp.nullable(),
  /** The change to it that may well have caused this. */
  change: z.strictObject({ kind: ChangeKind, at: Timestamp, summary: z.string() }).nullable(),
  /**
   * What tells it from other faults of its kind, and stays the same when it comes back: a mechanism with a log pattern,
   * or a signal with what it was seen in. The most telling is first. `own` is false for one seen only by a caller.
   */
  signs: z
    .array(z.strictObject({ sign: z.string(), own: z.boolean() }))
    .describe("Compare them for equality; their wording is no contract."),
  by: z
    .enum(["model", "model_reading"])
    .optional()
    .describe(
      "Absent if code alone found it. `model`: it is a model's answer. `model_reading`: code found it, from a model's reading of an error that no table knows.",
    ),
});
export type Fault = z.infer<typeof Fault>;

/** A node or an outside host fails all that use it, in any namespace, and nothing that is done to those mends it. */
export const isBeyondServices = ({ entity }: Entity): boolean => entity === "node" || entity === "external";

/** What a fault is filed under. A replica's is under its service, since callers see only that, and replicas come and go. */
export const ownerOf = ({ service, name }: Entity): string => service ?? name;

function isSameEntity(a: Entity, b: Entity): boolean {
  if (a.entity === "instance" && b.entity === "instance" && a.name !== b.name) return false;
  return ownerOf(a) === ownerOf(b) && (a.entity === "node") === (b.entity === "node");
}

/** Two runs may each see another side of one fault, and it then began at about the same time for both. */
const SAME_ONSET_MS = 2 * MINUTE;

/** Callers word one fault in as many ways as there are callers, so only a service's own signs tell two of a kind apart. */
const hasOwnSigns = (fault: Fault) => !isBeyondServices(fault) && fault.signs[0]?.own === true;

/** Whether `fault` is the one that is `known`. */
export function isSameFault(fault: Fault, known: Fault): boolean {
  if (!isSameEntity(fault, known)) return false;
  if (known.signs.some(({ sign }) => sign === fault.signs[0]?.sign)) return true;
  if (fault.kind === known.kind && !hasOwnSigns(fault) && !hasOwnSigns(known)) return true;
  return Math.abs(Date.parse(fault.began_at ?? "") - Date.parse(known.began_at ?? "")) <= SAME_ONSET_MS;
}

export const isAmong = (fault: Fault, known: Fault[]): boolean => known.some((each) => isSameFault(fault, each));

/** It bounds a stored list. A fault that is dropped from one is at worst reported again. */
const MAX_KNOWN = 10;

/** `known`, and those of `faults` that are not among them. */
export const withFaults = (known: Fault[], faults: Fault[]): Fault[] =>
  [...known, ...faults.filter((fault) => !isAmong(fault, known))].slice(-MAX_KNOWN);
