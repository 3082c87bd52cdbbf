import { stemmer } from "stemmer";

const STOP_WORDS = new Set(
  `a an and are as at be been being but by can could did do does for from had has have if in into is it its may might of on
  or should so than that the their then there these they this to was were when which while will with would you your`.split(
    /\s+/,
  ),
);
const MAX_WORD_LENGTH = 40;

/** The stems of a text's words, in order. `KubePodCrashLooping` and `kube_pod_crash_looping` are four words each. */
export function termsOf(text: string): string[] {
  const words = text
    .replace(/(?<=\p{Ll})(?=\p{Lu})|(?<=\p{Lu})(?=\p{Lu}\p{Ll}{2})/gu, " ")
    .toLowerCase()
    .match(/[\p{L}\p{N}]+/gu);
  return (words ?? []).filter((word) => word.length <= MAX_WORD_LENGTH && !STOP_WORDS.has(word)).map(stemmer);
}
