import { patternOf } from "../detect/logs/mask.js";
import type { Complaint } from "../detect/symptom.js";
import type { SourceState } from "../domain/assessment.js";
import type { Entity, Fault } from "../domain/fault.js";
import type { Slug } from "../domain/ids.js";
import { causeOfEnd } from "../domain/mechanisms.js";
import { timestampOrNull, toTimestamp } from "../domain/time.js";
import { excerpt } from "../safety/redact.js";
import { type Blame, isOwn } from "./blame.js";
import { PARAMETERS as P } from "./parameters.js";
import type { Tie } from "./ties.js";

/** Something that may be at fault, with the evidence against it. */
export interface Suspect {
  entity: Entity;
  /** Its place among the calls. For a node or an outside host, the service hit that is nearest to the alert. */
  service: Slug;
  tie: Tie;
  score: number;
  /** Strongest first. */
  blames: Blame[];
  /** The one that best says what is wrong, if any is worth a word. */
  main: Blame | undefined;
  /** The one that says when its trouble began. */
  first: Blame | undefined;
}

export interface Ranking {
  /** Strongest first, each with the weight that it keeps once time and the calls are allowed for. */
  blames: Blame[];
  /** Best first; never empty. */
  suspects: Suspect[];
  cause: Suspect;
  /** Those with a fault of their own that the cause does not explain. */
  others: Suspect[];
  /** When the strong evidence against the cause had all ended, if that was before the alert. */
  ended: number | null;
  /** From the cause to the alerting service, by its callers; null if no such way is known. */
  way: Slug[] | null;
  /** The sources, of services that could be the cause, that were not read whole. */
  gaps: SourceState[];
}

const MAX_SIGNS = 4;
const MAX_SIGN_LENGTH = 800;

/** What stays the same when a fault comes back: no times, counts or ids, and none of our own wording, which may change. */
function signOf({ anomaly }: Blame): string {
  const { signal, topic } = anomaly;
  if (!("error" in anomaly && anomaly.error)) return `${signal}: ${patternOf(topic)}`;
  const { mechanism, frame } = anomaly.error;
  // Two bugs can throw in the same words. A line's number would change with every release.
  const thrownAt = mechanism?.thrown && frame ? `${frame.place.replace(/:\d+$/, "")} ${frame.code} ` : "";
  return `${mechanism?.name ?? "error"}: ${thrownAt}${topic}`;
}

/** The most telling blame may only quote words that we do not know, or a measure that we cannot read. */
function kindOf({ blames }: Suspect, main: Blame, complaint: Complaint | null): Fault["kind"] {
  const strong = blames.filter(({ weight, grade }) => weight >= P.thin / 2 && grade !== "change");
  // However a resolver fails, what the estate suffers is that names do.
  const { anomaly, mechanism } =
    strong.find(({ inference }) => inference?.by === "names") ??
    (main.mechanism.name === "error"
      ? strong.find(({ explains, entity }) => explains && entity?.name === main.entity?.name)
      : null) ??
    main;
  if (mechanism.name === "unusual" && complaint === "slowness") return "slow";
  return causeOfEnd(anomaly.type === "process" ? anomaly.error?.mechanism : null, mechanism).kind;
}

/** Null if there is nothing against the suspect but a change. */
export function faultOf(suspect: Suspect, complaint: Complaint | null): Fault | null {
  const { entity, blames, main, first } = suspect;
  if (!main || main.grade === "change") return null;
  // The 500s and timeouts that follow any fault of the service are left out: only what tells of the same mechanism counts.
  const alike = blames.filter(
    ({ mechanism, weight, grade }) =>
      mechanism.name === main.mechanism.name && grade !== "change" && weight >= main.weight / 3,
  );
  const signs = new Map([main, ...alike].map((blame) => [excerpt(signOf(blame), MAX_SIGN_LENGTH), isOwn(blame)]));
  // A faint change is shown, but not undone.
  const changed = blames.find(({ grade, weight }) => grade === "change" && weight >= P.change / 2)?.anomaly;
  const kind = kindOf(suspect, main, complaint);
  return {
    ...entity,
    kind:
      changed?.type === "change" && changed.kind === "setting" && ["errors", "slow"].includes(kind) ? "config" : kind,
    began_at: timestampOrNull(first?.anomaly.began ?? null),
    change:
      changed?.type === "change"
        ? {
            kind: changed.kind,
            at: toTimestamp(changed.began),
            summary: excerpt(changed.by === "record" ? changed.record.summary : changed.row.sample.message, 180),
          }
        : null,
    signs: [...signs].map(([sign, own]) => ({ sign, own })).slice(0, MAX_SIGNS),
  };
}
