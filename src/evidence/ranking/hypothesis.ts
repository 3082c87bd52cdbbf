import { UNKNOWN_SERVICE } from "../../domain/ids.js";
import type { Scene } from "../scene.js";
import { type Clue, onsetOf } from "../signals/clue.js";
import { clock, listed } from "../wording.js";
import type { Verdict } from "./verdict.js";

/** Below this, a clue is not worth a sentence. */
const TELLING = 0.1;

const sentence = (clauses: string[]): string[] => {
  const text = clauses.join("; ");
  return text ? [`${text.charAt(0).toUpperCase()}${text.slice(1)}.`] : [];
};

function unread({ gaps }: Verdict): string[] {
  const names = listed([...new Set(gaps.map(({ name }) => name))]);
  return names ? [`errors may have been missed, because ${names} could not be read in full`] : [];
}

function nothingSeen({ incident, services }: Scene, verdict: Verdict): string[] {
  const held = [...services.values()].some(({ logs, metrics }) => (logs?.digest.entries ?? 0) + metrics.length > 0);
  const why = held ? "nothing that was read stands out around" : "no log lines or metrics were read from";
  const start =
    incident.service === UNKNOWN_SERVICE
      ? "the alert names no service"
      : `start with ${incident.service}, only because the alert names it`;
  return [
    `The evidence is too thin to name a cause: ${why} the time of the alert.`,
    ...sentence(unread(verdict)),
    ...sentence([start]),
  ];
}

function whatBroke({ cause, confidence, gaps }: Verdict, main: Clue, others: Clue[]): string {
  // Two quotations in one sentence are more than a tired reader takes in.
  const quotes = ({ summary }: Clue) => summary.includes("“");
  const second = others.find(
    (clue) => clue.signal !== main.signal && clue.weight >= main.weight / 4 && !(quotes(clue) && quotes(main)),
  );
  const opening = {
    high: "The evidence points to",
    medium: "The likeliest cause is",
    low:
      gaps.length > 0
        ? "The evidence is incomplete, but the best lead is"
        : "The evidence is thin, but the best lead is",
  }[confidence];
  return `${opening} ${cause.service}: ${main.summary}${second ? `, and ${second.summary}` : ""}.`;
}

function reach({ cause, way }: Verdict, { incident: { service } }: Scene): string[] {
  if (cause.service === service || service === UNKNOWN_SERVICE) return [];
  if (!way) return [`the alert is on ${service}, which is not known to depend on ${cause.service}`];
  const between = way.slice(1, -1).reverse();
  const through = between.length > 0 ? ` through ${listed(between)}` : "";
  return [`the alert is on ${service}, which depends on ${cause.service}${through}`];
}

function doubt({ standings, cause }: Verdict): string[] {
  const rivals = standings.slice(1, 3).filter(({ score }) => score > Math.max(cause.score / 2, 3 * TELLING));
  return rivals.length > 0 ? [`check ${listed(rivals.map(({ service }) => service))} too`] : [];
}

/** What broke, when and after which change, and how it reaches the alerting service. `clues` are in reading order. */
export function hypothesisOf(scene: Scene, verdict: Verdict, clues: Clue[]): string {
  const own = clues.filter(({ suspect }) => suspect === verdict.cause.service);
  const [first, ...others] = own.filter(({ kind, weight }) => kind !== "change" && weight >= TELLING);
  const change = own.find(({ kind, weight }) => kind === "change" && weight >= TELLING);
  const main = first ?? change;
  if (!main) return nothingSeen(scene, verdict).join(" ");

  const onset = first ? onsetOf(own.filter(({ kind }) => kind !== "change")) : null;
  const when = [
    ...(onset === null ? [] : [`the trouble began at ${clock(onset)}`]),
    ...(change && change !== main ? [change.summary] : []),
  ];
  const closing = [...reach(verdict, scene), ...doubt(verdict), ...unread(verdict)];
  return [whatBroke(verdict, main, others), ...sentence(when), ...sentence(closing)].join(" ");
}
