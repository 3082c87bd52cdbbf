import type { Finding } from "../../domain/assessment.js";
import type { Slug } from "../../domain/ids.js";
import { timestampOrNull } from "../../domain/time.js";
import type { Clue } from "../signals/clue.js";
import { groupBy, highest } from "../statistics.js";
import { repeated } from "./scores.js";
import type { Verdict } from "./verdict.js";

/** Fainter clues are noise to a reader, though they may still tip a score. */
const FAINTEST = 0.02;
/** How a fault looks in the services that it spreads to. */
const SYMPTOMS = ["failed-calls", "new-errors", "error-rate", "latency"];

const firstOfEach = (clues: Clue[], keyOf: (clue: Clue) => string): Clue[] =>
  [...groupBy(clues, keyOf).values()].flatMap((same) => same.slice(0, 1));

/** Strongest first, but a second clue of one signal gives way to the first of another. */
const varied = (clues: Clue[]): Clue[] =>
  [...groupBy(clues, ({ suspect, signal }) => `${suspect} ${signal}`).values()]
    .flatMap((alike) => alike.map((clue, rank) => ({ clue, worth: clue.weight * repeated(rank) })))
    .sort((a, b) => b.worth - a.worth)
    .map(({ clue }) => clue);

/** The case against the cause. What it wrote itself and what was done to it come early, even if they weigh less. */
function caseAgainst(own: Clue[]): Clue[] {
  const strong = own.filter(({ weight }) => weight >= (own[0]?.weight ?? 0) / 10);
  const firstHand = strong.filter(({ suspect, witness, kind }) => suspect === witness && kind !== "status");
  const lines = firstHand.filter(({ signal }) => signal === "crash" || signal === "new-errors");
  // Of its errors, the first is the likeliest to say why; later ones follow from it.
  const firstLine = highest(
    lines.filter(({ weight }) => weight >= (lines[0]?.weight ?? 0) * 0.75),
    ({ time }) => -(time ?? Number.MAX_VALUE),
  );
  const change = strong.find(({ kind }) => kind === "change");
  const metric = strong.find(({ kind }) => kind === "metric");
  const strongest = firstHand.find(({ kind }) => kind !== "change") ?? own[0];
  const opener = firstLine && firstLine.weight >= (strongest?.weight ?? 0) / 3 ? firstLine : strongest;
  return [...new Set([opener, change, firstLine, metric, lines[0], ...strong])].filter((clue) => clue !== undefined);
}

/**
 * The clues as a reader needs them: the cause, how it shows on the way to the alert, its rivals, and then the rest.
 * They must come strongest first.
 */
export function inReadingOrder(clues: Clue[], { cause, way, standings }: Verdict, alerting: Slug): Clue[] {
  const telling = varied(
    firstOfEach(
      clues.filter(({ weight }) => weight >= FAINTEST),
      ({ suspect, topic }) => `${suspect} ${topic}`,
    ),
  );
  const against = (service: Slug) => telling.filter(({ suspect }) => suspect === service);
  const lead = caseAgainst(against(cause.service));
  const affected = way ?? [cause.service, alerting];
  const symptoms = affected
    .slice(1)
    .flatMap(
      (service) =>
        telling.find(
          ({ witness, suspect, signal }) =>
            witness === service && affected.includes(suspect) && SYMPTOMS.includes(signal),
        ) ?? [],
    );
  const rivals = standings.slice(1, 4).flatMap(({ service }) => against(service).slice(0, 1));
  const ordered = [...lead.slice(0, 3), ...symptoms.slice(-2), ...lead.slice(3, 5), ...symptoms, ...rivals, ...telling];
  // One line can count against several services. It is shown once, for the first.
  return firstOfEach(ordered, ({ text }) => text);
}

export const toFinding = ({ kind, source, time, text, suspect, signal, weight, chart }: Clue): Finding => ({
  kind,
  source,
  time: timestampOrNull(time),
  text,
  suspect,
  signal,
  weight: Number(weight.toFixed(2)),
  chart,
});
