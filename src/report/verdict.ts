import { z } from "zod";
import { type Assessment, type Finding, isIncomplete, type Observation, TELLING_WEIGHT } from "../domain/assessment.js";
import type { FieldProblem } from "../domain/errors.js";
import { Entity, type Fault } from "../domain/fault.js";
import type { Slug } from "../domain/ids.js";
import type { Incident } from "../domain/incident.js";
import { explains, FaultKind, mechanismOf } from "../domain/mechanisms.js";
import type { Verdict } from "../domain/run.js";
import { quoted } from "../domain/text.js";
import { MINUTE } from "../domain/time.js";
import { serviceEntity } from "../estate/estate.js";
import { namedIn } from "./claims.js";

/**
 * The division of work between the diagnosis and a model. Where the diagnosis is sure, a model only explains it. Where
 * it is not, a model's answer stands if what it cites bears it out, and code says how far to trust it.
 */

/** What a model may add to the seven fields of its report. */
export const StatedFault = z.strictObject({
  entity: Entity.shape.entity.default("service"),
  name: z.string().max(200).nullish(),
  kind: z.enum([...FaultKind.options, "none"]),
});
export type StatedFault = z.infer<typeof StatedFault>;

/** What a model's answer says of the cause. */
export interface Claim {
  /** The first of its affected services. */
  blamed: Slug;
  stated: StatedFault | null;
  cited: Observation[];
}

/** Small models call a service a replica or a host. The name of a real one is more than a word. */
const PART_NAME = /^(?=.*[a-z])(?=.*[\d.-])\w[\w.-]{1,119}$/i;

/** The replica, node or outside host that is blamed in place of a service. */
function partOf({ blamed, stated }: Claim): Entity | null {
  const { entity = "service", name } = stated ?? {};
  if (entity === "service" || stated?.kind === "none" || !name || name === blamed || !PART_NAME.test(name)) return null;
  return { entity, name, service: entity === "instance" ? blamed : null };
}

/** `api-1` is not named by `api-12`, and a full stop may follow a name. */
const namesPart = ({ source, text }: Observation, { name }: Entity): boolean =>
  `${source} ${text}`.split(/[^\w.-]+/).some((word) => [name, `${name}.`].includes(word));

/** The cited lines that come from what is blamed, name it, or count against it. */
function linesAbout(claim: Claim, { findings }: Assessment): Observation[] {
  const { blamed, cited } = claim;
  const part = partOf(claim);
  return cited.filter(
    (line) =>
      line.kind !== "incident" &&
      (namedIn(`${line.source} ${line.text}`, [blamed]).length > 0 ||
        (part && namesPart(line, part)) ||
        findings.some(({ suspect, text }) => suspect === blamed && text === line.text)),
  );
}

/** Every service between a cause and its users shows these. */
const SYMPTOMS = ["failed-requests", "traffic", "chronic-errors"];

/** A failed call to the diagnosis's cause is one too. */
function isSymptom({ text }: Observation, blamed: Slug, { findings, affected_services: [cause] }: Assessment): boolean {
  const isCallToCause = ({ signal, suspect, source }: Finding) =>
    signal === "failed-calls" && suspect === cause && cause !== blamed && namedIn(source, [blamed]).length > 0;
  return findings.some((each) => each.text === text && (SYMPTOMS.includes(each.signal) || isCallToCause(each)));
}

/** A model may leave the ranking on evidence about what it blames. Against a likely cause, a symptom is not enough. */
function unsupported(claim: Claim, assessment: Assessment): FieldProblem[] {
  const { blamed } = claim;
  const [cause] = assessment.affected_services;
  const about = linesAbout(claim, assessment);
  const isTelling = (line: Observation) => assessment.confidence === "low" || !isSymptom(line, blamed, assessment);
  if (blamed === cause || about.some(isTelling)) return [];
  const message =
    about.length > 0
      ? `it shows only that ${blamed} suffers; put ${cause} first, or cite a fault of ${blamed}'s own`
      : `none of it is about ${blamed}; cite an observation that is, or put ${cause} first`;
  return [{ field: "evidence", message }];
}

/**
 * A service is the cause only with a tie to the alert. A model may have found one that code did not: a line of a tied
 * service that names it. Against high confidence no tie is asked for, since the answer is then only a dissent.
 */
function untied({ blamed, cited }: Claim, { affected_services, ties, confidence }: Assessment): FieldProblem[] {
  if (!ties || confidence === "high" || [...ties.known, ...ties.guessed].includes(blamed)) return [];
  const showsTie = ({ kind, source, text }: Observation) =>
    kind !== "incident" && namedIn(source, ties.known).length > 0 && namedIn(text, [blamed]).length > 0;
  if (cited.some(showsTie)) return [];
  const message = `${blamed} has no known tie to the alert; put ${affected_services[0]} first, and say only that ${blamed} is also failing`;
  return [{ field: "affected_services", message }];
}

/** Why what an answer cites does not bear out what it blames. */
export function blameProblems(claim: Claim, assessment: Assessment): FieldProblem[] {
  if (claim.stated?.kind === "none") return [];
  const part = partOf(claim);
  const isUnseen = part && part.name !== assessment.fault?.name && !claim.cited.some((line) => namesPart(line, part));
  const message = `no cited line names ${quoted(part?.name ?? "")}; cite one that does, or blame the service`;
  return [
    ...unsupported(claim, assessment),
    ...untied(claim, assessment),
    ...(isUnseen ? [{ field: "fault.name", message }] : []),
  ];
}

/** A line from longer before the alert is no sign of what set it off. */
const RECENT_MS = 20 * MINUTE;

/** Never "high", since nothing has checked the reasoning. "Medium" takes two sources that agree, and none unread. */
function confidenceOf(about: Observation[], blamed: Slug, assessment: Assessment, { opened_at }: Incident) {
  const { ties, sources } = assessment;
  const isRecent = ({ time }: Observation) => time === null || Date.parse(opened_at) - Date.parse(time) <= RECENT_MS;
  const telling = about.filter((line) => isRecent(line) && !isSymptom(line, blamed, assessment));
  const isBorneOut =
    new Set(telling.map(({ source }) => source)).size >= 2 &&
    telling.some(({ kind }) => kind !== "change" && kind !== "status") &&
    (!ties || ties.known.includes(blamed)) &&
    !sources.some(isIncomplete);
  return isBorneOut ? "medium" : "low";
}

/** Where the table knows the words of a cited line and code read them so, the table is the better reader. */
function kindOf(about: Observation[], stated: FaultKind | undefined, known: Fault | undefined): FaultKind {
  const logged = about.filter(({ kind }) => kind === "log");
  const worded = logged.flatMap(({ text }) => mechanismOf(text)?.mechanism ?? []);
  if (known && worded.some((mechanism) => explains(mechanism) && mechanism.kind === known.kind)) return known.kind;
  if (stated && stated !== "unknown") return stated;
  return known?.kind ?? (worded.find(explains) ?? worded[0])?.kind ?? (logged.length > 0 ? "errors" : "unknown");
}

/** What an answer that passed its check does to the diagnosis. */
export type Standing =
  | { is: "agreement" }
  /** It is shown beneath the diagnosis. `blames` is null if the model finds nothing wrong. */
  | { is: "dissent"; blames: Entity | null }
  /** A `refinement` keeps the service, and says more of how it fails or in which replica. */
  | { is: "refinement" | "correction"; verdict: Verdict };

/** Requests have begun to fail, or a program says in so many words what is wrong. */
const showsHarm = ({ kind, signal, text, weight }: Finding): boolean => {
  const worded = kind === "log" && weight >= TELLING_WEIGHT ? mechanismOf(text) : null;
  return signal === "failed-requests" || (worded !== null && explains(worded.mechanism));
};

/** That nothing is wrong is a claim too: it needs every source read whole, the alerting service seen, and no harm. */
function allClear({ fault, confidence, sources, findings }: Assessment, { service }: Incident): Standing {
  const isSeen = sources.some(
    ({ name, status }) =>
      status === "ok" && [`logs/${service}`, `metrics/${service}`].some((own) => name.endsWith(own)),
  );
  if (confidence === "high" || !isSeen || sources.some(isIncomplete) || (fault && findings.some(showsHarm)))
    return fault ? { is: "dissent", blames: null } : { is: "agreement" };
  return { is: fault ? "correction" : "refinement", verdict: { fault: null, confidence: "low" } };
}

export function standingOf(claim: Claim, assessment: Assessment, incident: Incident): Standing {
  const { blamed, stated } = claim;
  if (stated?.kind === "none") return allClear(assessment, incident);
  const { fault, other_faults, confidence, affected_services } = assessment;
  const isRanked = blamed === affected_services[0];
  const known = isRanked ? (fault ?? undefined) : other_faults.find(({ service }) => service === blamed);
  const { entity, name, service } = partOf(claim) ?? known ?? serviceEntity(blamed);
  const isElsewhere = !isRanked || service !== (fault ? fault.service : blamed) || (!service && name !== fault?.name);
  if (confidence === "high")
    return isElsewhere ? { is: "dissent", blames: { entity, name, service } } : { is: "agreement" };

  const about = linesAbout(claim, assessment);
  const same = known?.service === service ? known : undefined;
  const kind = kindOf(about, stated?.kind, same);
  // Seven plain fields that name the first suspect may as well say that nothing is wrong with it.
  const addsNothing = fault ? name === fault.name && kind === fault.kind : !stated || kind === "unknown";
  if (!isElsewhere && (addsNothing || about.length === 0)) return { is: "agreement" };

  const times = about.flatMap((line) => (line.kind !== "change" && line.time ? line.time : []));
  const began_at = same?.began_at ?? times.toSorted((a, b) => Date.parse(a) - Date.parse(b))[0] ?? null;
  const { change = null, signs = [] } = same ?? {};
  return {
    is: isElsewhere ? "correction" : "refinement",
    verdict: {
      fault: { entity, name, service, kind, began_at, change, signs, by: "model" },
      confidence: confidenceOf(about, blamed, assessment, incident),
    },
  };
}
