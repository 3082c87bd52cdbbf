import { z } from "zod";
import { clip, oneLine } from "./text.js";

/**
 * A slug spells letters of other scripts as code points, so 支付 is `u652f-u4ed8`. Programs get the slug, and people the
 * name. It cannot be worked out from the slug in general, which drops case, accents and vowel signs.
 */

/** By slug, for the services whose slug cannot be read. */
export const ServiceNames = z.record(z.string(), z.string());
export type ServiceNames = z.infer<typeof ServiceNames>;

const MAX_NAME_LENGTH = 128;
const CODE_POINT = /(?:^|-)u[0-9a-f]{2,5}(?:-|$)/;

/** Names go into Slack's headings, so they lose the characters that have a meaning there. */
export const plainName = (name: string): string => clip(oneLine(name).replace(/[&<>*~`@|]/g, "-"), MAX_NAME_LENGTH);

export const serviceNames = (services: { name: string; raw_name: string }[]): ServiceNames =>
  Object.fromEntries(
    services
      .filter(({ name, raw_name }) => CODE_POINT.test(name) && /\P{ASCII}/u.test(raw_name))
      .map(({ name, raw_name }) => [name, plainName(raw_name)]),
  );

/** A runbook's slug is made from its file's name in the same way. */
export const runbookNames = (runbooks: { slug: string; path: string }[]): ServiceNames =>
  serviceNames(runbooks.map(({ slug, path }) => ({ name: slug, raw_name: path.replace(/\.\w+$/, "") })));

/**
 * For a name that nobody has spelt out. No name in Latin letters looks like two Chinese, Japanese or Korean ones in a
 * row, and all that these lose in a slug is the voicing marks of kana.
 */
const LETTER = "u(?:[4-9][0-9a-f]{3}|30[4-9a-f][0-9a-f]|11[0-9a-f]{2})";
const EAST_ASIAN = new RegExp(String.raw`\b${LETTER}(?:-${LETTER})+\b`, "g");

const decoded = (words: string) =>
  String.fromCodePoint(...words.split("-").map((word) => Number.parseInt(word.slice(1), 16))).normalize();

/** `text` with each service as its owner spells it. What stands between backticks may be typed, so it stays as it is. */
export const spell = (text: string, names: ServiceNames = {}): string =>
  text.replace(/`[^`]*`|[a-z0-9]+(?:-[a-z0-9]+)*/g, (word) =>
    word.startsWith("`") || !CODE_POINT.test(word) ? word : (names[word] ?? word.replace(EAST_ASIAN, decoded)),
  );
