import { detect } from "../detect/detect.js";
import type { Evidence } from "../detect/evidence.js";
import { type Blame, isWordless } from "../diagnose/blame.js";
import { type Diagnosis, diagnose } from "../diagnose/diagnose.js";
import type { Tie } from "../diagnose/ties.js";
import { type Assessment, type Finding, TELLING_WEIGHT } from "../domain/assessment.js";
import { type Slug, UNKNOWN_SERVICE } from "../domain/ids.js";
import { groupBy } from "../domain/statistics.js";
import { timestampOrNull } from "../domain/time.js";
import { describe } from "./anomalies.js";
import { undoSteps } from "./cluster.js";
import { checksFor } from "./faults.js";
import { hypothesisOf } from "./hypothesis.js";
import type { Sampled } from "./samples.js";

/** Fainter evidence is noise to a reader, though it may still tip a score. */
const FAINTEST = 0.02;

/** An error or a shift that hardly stands out from its own past. */
const isStray = ({ anomaly: { type, strength }, weight }: Blame): boolean =>
  weight < TELLING_WEIGHT && (type === "error" ? strength < 0.25 : type === "shift" && strength < 0.1);

const firstOfEach = (blames: Blame[], keyOf: (blame: Blame) => string): Blame[] =>
  [...groupBy(blames, keyOf).values()].flatMap((same) => same.slice(0, 1));

/** Strongest first, but a second of one signal gives way to the first of another. */
const varied = (blames: Blame[]): Blame[] =>
  [...groupBy(blames, ({ service, signal }) => `${service} ${signal}`).values()]
    .flatMap((alike) => alike.map((blame, place) => ({ blame, worth: blame.weight / 4 ** place })))
    .sort((a, b) => b.worth - a.worth)
    .map(({ blame }) => blame);

/** The evidence as a reader needs it: the cause, how it shows on the way to the alert, its rivals, and then the rest. */
function inReadingOrder({ blames, cause, others, suspects, history }: Diagnosis, affected: Slug[]): Blame[] {
  const past = new Set(history.map(({ anomaly }) => anomaly));
  const current = blames.filter(
    (blame) => blame.weight >= FAINTEST && !isWordless(blame) && !isStray(blame) && !past.has(blame.anomaly),
  );
  const telling = varied(firstOfEach(current, ({ service, anomaly }) => `${service} ${anomaly.topic}`));
  const own = telling.filter((blame) => cause.blames.includes(blame));
  const strong = own.filter(({ weight }) => weight >= (own[0]?.weight ?? 0) / 10);
  const change = strong.find(({ grade }) => grade === "change");
  const ownWords = own.find(({ anomaly }) => "log" in anomaly && anomaly.service === cause.service);
  const lead = [
    ...new Set([cause.main, change, ...others.map(({ main }) => main), cause.first, ownWords, ...strong]),
  ].flatMap((one) => one ?? []);
  const symptoms = affected
    .slice(1)
    .flatMap(
      (name) =>
        telling.find(
          ({ anomaly, service }) => anomaly.service === name && anomaly.shows && affected.includes(service),
        ) ?? [],
    );
  const rivals = suspects.slice(1, 4).flatMap(({ main }) => main ?? []);
  const ordered = [...lead.slice(0, 3), ...symptoms.slice(-2), ...lead.slice(3, 5), ...symptoms, ...rivals, ...telling];
  // One line can count against several services. It is shown once, for the first.
  return firstOfEach(ordered, ({ anomaly }) => anomaly.topic);
}

function toFinding({ anomaly, service, signal, weight }: Blame): Finding & Sampled {
  const { kind, text, chart = null, sample } = describe(anomaly);
  const [source, time] = [anomaly.source, timestampOrNull(anomaly.began)];
  return { kind, source, time, text, suspect: service, signal, weight: Number(weight.toFixed(2)), chart, sample };
}

const MAX_FINDINGS = 24;
const MAX_SUSPECTS = 10;
const MAX_AFFECTED = 12;

/** Detects, diagnoses, and puts the result into words. `sampled` has the findings with what lies behind them. */
export async function assess(evidence: Evidence): Promise<{ assessment: Assessment; sampled: Sampled[] }> {
  const scene = await detect(evidence);
  const diagnosis = diagnose(scene);
  const {
    cause,
    others,
    way,
    ended,
    confidence,
    faults: [fault = null, ...other_faults],
  } = diagnosis;
  const alerting = scene.alert.service;

  const suspects = diagnosis.suspects
    .slice(0, MAX_SUSPECTS)
    .map(({ service, score }) => ({ service, score: Number((1 - Math.exp(-score)).toFixed(2)) }));
  const causes = [cause, ...others];
  const hit = causes.flatMap(({ blames }) => blames.map(({ service }) => service));
  const onTheWay = [
    ...new Set([...causes.map(({ service }) => service), ...(way ?? []), ...hit, ...diagnosis.suffering]),
  ].slice(0, MAX_AFFECTED - 1);
  const affected = [...new Set(alerting === UNKNOWN_SERVICE ? onTheWay : [...onTheWay, alerting])];
  const ordered = inReadingOrder(diagnosis, affected);
  const sampled = ordered.slice(0, MAX_FINDINGS).map(toFinding);
  const shown = new Set([...affected, ...suspects.map(({ service }) => service)]);
  const tied = (how: Tie) => [...diagnosis.ties].flatMap(([service, tie]) => (tie === how ? service : []));
  const { anomaly } = cause.main ?? {};
  const undo = fault?.change?.kind === "release" && anomaly?.type === "cluster" ? undoSteps(anomaly.problem) : [];
  const assessment = {
    suspects,
    confidence,
    hypothesis: hypothesisOf(diagnosis, scene, evidence),
    checks:
      ended === null ? [...undo, ...causes.flatMap(({ entity, main }) => (main ? checksFor(entity, main) : []))] : [],
    fault,
    other_faults,
    affected_services: affected,
    ties: { known: tied("known"), guessed: tied("guessed") },
    findings: sampled.map(({ sample, ...finding }) => finding),
    omitted: ordered.length - sampled.length,
    sources: evidence.states,
    dependencies: [...shown].flatMap((caller) =>
      scene.estate.callees(caller).flatMap((callee) => (shown.has(callee) ? { caller, callee } : [])),
    ),
  };
  return { assessment, sampled };
}
