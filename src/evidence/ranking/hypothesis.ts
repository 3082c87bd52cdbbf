import { UNKNOWN_SERVICE } from "../../domain/ids.js";
import type { Scene } from "../scene.js";
import type { Clue } from "../signals/clue.js";
import { clock, listed } from "../wording.js";
import type { Verdict } from "./verdict.js";

const capitalized = (text: string) => text.charAt(0).toUpperCase() + text.slice(1);

function unread({ gaps }: Verdict): string[] {
  if (gaps.length === 0) return [];
  const names = listed([...new Set(gaps.map(({ name }) => name))]);
  return [`${names} could not be read in full, so errors may have been missed`];
}

function nothingSeen({ incident, services }: Scene, verdict: Verdict): string {
  const held = [...services.values()].some(({ logs, metrics }) => (logs?.digest.entries ?? 0) + metrics.length > 0);
  const why = held
    ? "nothing that was read changed around the time of the alert"
    : "no logs or metrics were found for the time of the alert";
  const named =
    incident.service === UNKNOWN_SERVICE
      ? "The alert names no service"
      : `Start with ${incident.service}, only because the alert names it`;
  const reason = verdict.gaps.length > 0 && !held ? unread(verdict) : [why, ...unread(verdict)];
  return `The evidence is too thin to name a cause: ${reason.join(", and ")}. ${named}.`;
}

function opening({ cause, confidence }: Verdict): string {
  if (confidence === "high") return `The evidence points to ${cause.service}`;
  if (confidence === "medium") return `The likeliest cause is ${cause.service}`;
  return `The evidence is thin, but the best lead is ${cause.service}`;
}

function reach({ cause, way }: Verdict, { incident }: Scene): string[] {
  if (cause.service === incident.service || incident.service === UNKNOWN_SERVICE) return [];
  if (!way) return [`the catalog does not show how that reaches ${incident.service}`];
  const between = way.slice(1, -1).reverse();
  return [`that reaches ${incident.service}, which calls it${between.length > 0 ? ` through ${listed(between)}` : ""}`];
}

function doubt({ standings, cause }: Verdict): string[] {
  const rivals = standings.slice(1, 3).filter(({ score }) => score > cause.score / 2 && score > 0.3);
  return rivals.length > 0 ? [`check ${listed(rivals.map(({ service }) => service))} too`] : [];
}

/** What broke and when, after which change, and how it reaches the alerting service. `clues` are in reading order. */
export function hypothesisOf(scene: Scene, verdict: Verdict, clues: Clue[]): string {
  const own = clues.filter(({ suspect }) => suspect === verdict.cause.service);
  const change = own.find(({ kind }) => kind === "change");
  const [first, ...others] = own.filter(({ kind }) => kind !== "change");
  const main = first ?? change;
  if (!main) return nothingSeen(scene, verdict);

  const second = others.find(({ signal, weight }) => signal !== main.signal && weight >= main.weight / 4);
  const when = main.time === null || main === change ? "" : `at ${clock(main.time)} `;
  const what = `${when}${main.summary}${second ? `, and ${second.summary}` : ""}`;
  const closing = [...reach(verdict, scene), ...doubt(verdict)].join("; ");
  return [
    `${opening(verdict)}: ${what}`,
    ...(change && change !== main ? [capitalized(change.summary)] : []),
    ...(closing ? [capitalized(closing)] : []),
    ...unread(verdict).map((gap) => `Note that ${gap}`),
  ]
    .map((sentence) => `${sentence}.`)
    .join(" ");
}
