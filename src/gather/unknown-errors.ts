import { type ErrorLines, errorLines } from "../detect/errors.js";
import { type Evidence, type Gathered, prepareEvidence } from "../detect/evidence.js";
import type { Trouble } from "../detect/logs/troubles.js";
import type { Assessment } from "../domain/assessment.js";
import type { Slug } from "../domain/ids.js";
import { MEANINGS, type Meaning, mechanismFor } from "../domain/meaning.js";
import { explains } from "../domain/mechanisms.js";
import { groupBy } from "../domain/statistics.js";
import { SECOND } from "../domain/time.js";
import { assess } from "../report/assess.js";
import { quotation } from "../report/quotes.js";
import { excerpt } from "../safety/redact.js";

/** Errors that no row of the table of mechanisms knows, and what the diagnosis becomes once a model has read them. */

export interface UnknownError {
  /** Its writer and its pattern. */
  key: string;
  writer: Slug;
  callees: Slug[];
  /** One real entry, redacted. */
  message: string;
}

/** Is given errors, the most telling first, and gives the meanings of as many as it likes, by key. */
export type Interpreter = (errors: UnknownError[]) => Promise<Map<string, Meaning>>;

/** A stray warning is not worth a question. */
const LEAST_STRENGTH = 0.3;
/** Nor is an earlier episode, whose known errors would also hide the new one's. */
const RECENT_MS = 30 * SECOND;
const MAX_MESSAGE_CHARS = 400;
const MAX_CALLEES = 12;

/** A pattern masks a quoted word, which in a script without spaces may be the whole error. */
const keyOf = (writer: Slug, { stats: { pattern, sample } }: Trouble) =>
  `${writer} ${pattern} ${sample.message.match(/\p{Lo}+/gu)?.join("") ?? ""}`;

function unknownErrors(evidence: Evidence, { suspects }: Assessment): ErrorLines[] {
  const fresh = errorLines(evidence)
    .filter(({ age, strength }) => age === "new" && strength >= LEAST_STRENGTH)
    .filter(({ ended }) => ended === null || ended >= evidence.window.at - RECENT_MS);
  // What a program writes around an error that is known is mostly a part of it.
  const isBesideKnown = ({ service, strength }: ErrorLines) =>
    fresh.some((other) => other.service === service && explains(other.mechanism) && other.strength >= strength / 2);
  const isSuspected = ({ service }: ErrorLines) => suspects.some((suspect) => suspect.service === service);
  const unknown = fresh
    .filter(({ mechanism, error, readsLikeOrders }) => mechanism.vague && !error.served && !readsLikeOrders)
    .filter((lines) => isSuspected(lines) && !isBesideKnown(lines) && /\p{L}/u.test(lines.error.stats.sample.message))
    .sort((a, b) => b.strength - a.strength);
  // Each writer's strongest comes before any second, since the caller that only relays an error is often the loudest.
  const leading = [...groupBy(unknown, ({ service }) => service).values()].flatMap((own) => own.slice(0, 1));
  return [...new Set([...leading, ...unknown])];
}

/** A copy, since what was read is shared with other runs. */
const withMeanings = (gathered: Gathered, meanings: Map<string, Meaning>): Gathered => ({
  ...gathered,
  readings: gathered.readings.map(({ logs, ...reading }) => ({
    ...reading,
    logs: logs && {
      ...logs,
      troubles: logs.troubles.map((trouble) => {
        const meaning = meanings.get(keyOf(reading.service.name, trouble));
        const mechanism = meaning && mechanismFor(meaning);
        return mechanism ? { ...trouble, mechanism, saidToBeOf: mechanism.side ? meaning.whose : null } : trouble;
      }),
    },
  })),
});

function readingsInWords(errors: ErrorLines[], meanings: Map<string, Meaning>): string {
  const read = errors.flatMap(({ service, error }) => {
    const meaning = meanings.get(keyOf(service, error));
    if (!meaning || !mechanismFor(meaning)) return [];
    return `${quotation(error.stats.sample, 90)} to mean that ${MEANINGS[meaning.kind].words}`;
  });
  return `This rests on the model, which took ${[...new Set(read)].join(", and ")}.`;
}

/**
 * The diagnosis with a model's reading of the unknown errors; null unless that moves the blame. A small model often
 * takes one kind of fault for another, so a reading touches no diagnosis that is sure, and makes none sure.
 */
export async function reassess(gathered: Gathered, evidence: Evidence, before: Assessment, interpret: Interpreter) {
  if (before.confidence === "high") return null;
  const errors = unknownErrors(evidence, before);
  const meanings = await interpret(
    errors.map(({ service, error }) => ({
      key: keyOf(service, error),
      writer: service,
      callees: evidence.estate.callees(service).slice(0, MAX_CALLEES),
      message: excerpt(error.stats.sample.message, MAX_MESSAGE_CHARS),
    })),
  );
  if (![...meanings.values()].some(mechanismFor)) return null;

  const after = await assess(await prepareEvidence(withMeanings(gathered, meanings)));
  const { fault, confidence, hypothesis } = after.assessment;
  if (!fault || fault.name === (before.fault?.name ?? before.affected_services[0])) return null;
  const assessment: Assessment = {
    ...after.assessment,
    fault: { ...fault, by: "model_reading" },
    confidence: confidence === "high" ? "medium" : confidence,
    hypothesis: `${hypothesis} ${readingsInWords(errors, meanings)}`,
  };
  return { ...after, assessment };
}
