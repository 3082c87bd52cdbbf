import { z } from "zod";
import { type Incident, Severity } from "./incident.js";
import { HOUR, Timestamp } from "./time.js";

/** An alert that begins again within this time of its last beginning has come back, and is no new trouble. */
export const RETURNS_WITHIN_MS = HOUR;
const FLAPS_FROM = 3;

/** How often one kind of alert has begun on a workload, each time soon after the last. The times are its sender's. */
export const Firings = z.strictObject({
  kind: z.string(),
  severity: Severity,
  count: z.int(),
  first_at: Timestamp,
  last_at: Timestamp,
});
export type Firings = z.infer<typeof Firings>;

export const isFlapping = ({ count }: Firings): boolean => count >= FLAPS_FROM;

/** `firings` go on counting from the workload's earlier incidents. */
interface Counted {
  incident: Incident;
  firings?: Firings[];
}

/** Those that have begun within this incident. */
export const ownFirings = ({ incident, firings = [] }: Counted): Firings[] =>
  firings.filter(({ last_at }) => Date.parse(last_at) >= Date.parse(incident.opened_at));

/** The alert of these incidents that has come back most often, if it flaps. */
export const flappingOf = (...records: Counted[]): Firings | null =>
  records
    .flatMap(ownFirings)
    .filter(isFlapping)
    .sort((a, b) => b.count - a.count)[0] ?? null;

const MAX_KINDS = 20;

/** With one more beginning, which is then the first of the list. Those that are too long ago to return are dropped. */
export function withFiring(
  firings: Firings[] = [],
  { kind, severity, at }: Pick<Firings, "kind" | "severity"> & { at: string },
): [Firings, ...Firings[]] {
  const recent = firings.filter(({ last_at }) => Math.abs(Date.parse(at) - Date.parse(last_at)) <= RETURNS_WITHIN_MS);
  const own = recent.find((each) => each.kind === kind && each.severity === severity);
  const begun = { kind, severity, count: (own?.count ?? 0) + 1, first_at: own?.first_at ?? at, last_at: at };
  return [begun, ...recent.filter((each) => each !== own).slice(0, MAX_KINDS - 1)];
}
