import type { Finding } from "../../domain/assessment.js";
import { toTimestamp } from "../../domain/time.js";
import type { Clue } from "../signals/clue.js";
import { groupBy } from "../statistics.js";
import { repeated } from "./scores.js";
import type { Verdict } from "./verdict.js";

/** Fainter clues are noise to a reader, though they may still tip a score. */
export const FAINTEST = 0.03;

/** Strongest first, but a second clue of one signal gives way to the first of another. */
export const varied = (clues: Clue[]): Clue[] =>
  [...groupBy(clues, ({ suspect, signal }) => `${suspect} ${signal}`).values()]
    .flatMap((alike) => alike.map((clue, rank) => ({ clue, worth: clue.weight * repeated(rank) })))
    .sort((a, b) => b.worth - a.worth)
    .map(({ clue }) => clue);

/** The clues as a reader needs them: the cause, how it shows on the way to the alert, its rivals, and then the rest. */
export function inReadingOrder(clues: Clue[], { cause, way, standings }: Verdict, alerting: Clue["suspect"]): Clue[] {
  const telling = varied(clues.filter(({ weight }) => weight >= FAINTEST));
  const against = (service: Clue["suspect"]) => telling.filter(({ suspect }) => suspect === service);
  const own = against(cause.service);
  // What the cause itself wrote, and what was done to it, say more than how it looks from outside.
  const ownLine = own.find(({ kind, witness }) => kind === "log" && witness === cause.service);
  const change = own.find(({ kind }) => kind === "change");
  const lead = [...new Set([own[0], ownLine, change, ...own])].filter((clue) => clue !== undefined);
  const symptoms = (way?.slice(1) ?? [alerting]).flatMap(
    (service) => telling.find(({ witness, kind }) => witness === service && kind !== "change") ?? [],
  );
  const rivals = standings.slice(1, 4).flatMap(({ service }) => against(service).slice(0, 1));
  const ordered = [...lead.slice(0, 3), ...symptoms.slice(-2), ...lead.slice(3, 5), ...symptoms, ...rivals, ...telling];
  // One line can count against several services. It is shown once, for the first.
  return [...groupBy(ordered, ({ text }) => text).values()].flatMap((same) => same.slice(0, 1));
}

export const toFinding = ({ kind, source, time, text, suspect, signal, weight, chart }: Clue): Finding => ({
  kind,
  source,
  time: time === null ? null : toTimestamp(time),
  text,
  suspect,
  signal,
  weight: Number(weight.toFixed(2)),
  chart,
});
