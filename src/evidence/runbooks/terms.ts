import { stemmer } from "stemmer";

const MAX_WORD_LENGTH = 40;
const MAX_KNOWN_TERMS = 20_000;

const STOP_WORDS = new Set(
  `a after an and are as at be been before being but by can could did do does for from had has have if in into is it its may might of on
  or our should since so than that the their then there these they this to was we were when which while will with would you your`.split(
    /\s+/,
  ),
);

const stemsIn = (groups: string[]) => groups.map((group) => group.split(" ").map(stemmer));

/** Short forms, each read as the first word of its group. */
const SPELLINGS = stemsIn([
  "configuration config conf",
  "kubernetes kube k8s",
  "database db",
  "certificate cert",
  "error err errs",
  "fail failure",
  "deploy deployment",
  "synchronize synchronise sync",
  "memory mem",
]);
const USUAL_SPELLING = new Map(SPELLINGS.flatMap(([usual = "", ...others]) => others.map((other) => [other, usual])));

/** The words in which an alert and its runbook may each describe the same trouble. */
const SYNONYMS = stemsIn([
  "down unreachable unavailable disappeared unresponsive",
  "error fail",
  "mismatch inconsistent different",
  "slow latency",
  "full exhausted",
  "crash restart",
]);

/** Words that fit almost any incident, and so say little about which one this is. */
const VAGUE = new Set(
  stemsIn(["error fail bad high trouble problem issue alert request service http new change no not"]).flat(),
);

export const isVague = (term: string): boolean => VAGUE.has(term);

// Stemming is most of the cost of an index, and pages repeat their words.
const knownTerms = new Map<string, string>();

function termOf(word: string): string {
  const known = knownTerms.get(word);
  if (known) return known;
  const stem = stemmer(word);
  const term = USUAL_SPELLING.get(stem) ?? stem;
  if (knownTerms.size < MAX_KNOWN_TERMS) knownTerms.set(word, term);
  return term;
}

/** The stems of a text's words, in order. `KubePodCrashLooping` and `kube_pod_crash_looping` are four words each. */
export function termsOf(text: string): string[] {
  const words = text
    .replace(/(?<=\p{Ll})(?=\p{Lu})|(?<=\p{Lu})(?=\p{Lu}\p{Ll}{2})/gu, " ")
    .toLowerCase()
    .match(/[\p{L}\p{N}]+/gu);
  return (words ?? []).filter((word) => word.length <= MAX_WORD_LENGTH && !STOP_WORDS.has(word)).map(termOf);
}

export const synonymsOf = (term: string): string[] =>
  SYNONYMS.find((group) => group.includes(term))?.filter((other) => other !== term) ?? [];

/** Each two neighbouring terms as one, so that a phrase counts for more than its scattered words. */
export const pairsOf = (terms: string[]): string[] => terms.slice(1).map((term, index) => `${terms[index]}_${term}`);

export const isPair = (term: string): boolean => term.includes("_");
