import { inspect } from "node:util";
import { z } from "zod";
import { quoted } from "../domain/text.js";

const MASK = "********";

/** A value that stays masked in template strings, JSON and `util.inspect`. Call `reveal` only where it is sent. */
export class Secret {
  readonly #value: string;

  constructor(value: string) {
    this.#value = value;
  }

  reveal(): string {
    return this.#value;
  }

  toString(): string {
    return MASK;
  }

  toJSON(): string {
    return MASK;
  }

  [inspect.custom](): string {
    return MASK;
  }
}

/** Parsers for one variable's text. A message follows "NAME: ", and never repeats a secret. */

export class InvalidValue extends Error {}

export type ValueParser<Value> = (text: string) => Value;

interface SettingInfo {
  help: string;
  /** The text that stands in when the variable is unset. */
  fallback?: string;
  /** For `.env.example`, where there is no default to show. */
  example?: string;
}

export const settingInfo = z.registry<SettingInfo>();

const parsedBy = <Value>(parse: ValueParser<Value>) =>
  z.string().transform((text, context) => {
    try {
      return parse(text);
    } catch (error) {
      if (!(error instanceof InvalidValue)) throw error;
      context.addIssue(error.message);
      return z.NEVER;
    }
  });

export function setting<Value>(parse: ValueParser<Value>, fallback: string, help: string) {
  return parsedBy(parse).prefault(fallback).register(settingInfo, { help, fallback });
}

export function optional<Value>(parse: ValueParser<Value>, example: string, help: string) {
  return parsedBy(parse).optional().register(settingInfo, { help, example });
}

/** May be blank: a cross-field rule says when that matters. */
export const anyText: ValueParser<string> = (value) => value.trim();

export const text: ValueParser<string> = (value) => {
  if (!value.trim()) throw new InvalidValue("is set but empty; give it a value, or unset it");
  return value.trim();
};

export const headerValue: ValueParser<string> = (value) => {
  if (/[^!-~]/.test(text(value))) throw new InvalidValue("is sent in a header, so it must be ASCII with no spaces");
  return value.trim();
};

export const secret =
  (parse: ValueParser<string>): ValueParser<Secret> =>
  (value) =>
    new Secret(parse(value));

export const oneOf =
  <const Option extends string>(options: readonly Option[]): ValueParser<Option> =>
  (value) => {
    const option = options.find((candidate) => candidate === value.trim());
    if (option === undefined) throw new InvalidValue(`must be one of ${options.join(", ")}; got ${quoted(value)}`);
    return option;
  };

export const flag: ValueParser<boolean> = (value) => {
  if (/^(true|1)$/i.test(value.trim())) return true;
  if (/^(false|0)$/i.test(value.trim())) return false;
  throw new InvalidValue(`must be true or false; got ${quoted(value)}`);
};

const ranged =
  (shape: RegExp, noun: string) =>
  (min: number, max: number): ValueParser<number> =>
  (value) => {
    if (!shape.test(value.trim())) throw new InvalidValue(`must be ${noun}; got ${quoted(value)}`);
    const number = Number(value);
    if (number < min || number > max) throw new InvalidValue(`must be between ${min} and ${max}, got ${number}`);
    return number;
  };

export const integer = ranged(/^-?\d+$/, "a whole number");
export const decimal = ranged(/^-?\d+(\.\d+)?$/, "a number");

export const url =
  (...schemes: string[]): ValueParser<string> =>
  (value) => {
    const address = text(value);
    const valid = URL.canParse(address) && schemes.some((scheme) => address.toLowerCase().startsWith(`${scheme}://`));
    if (!valid) throw new InvalidValue(`must be a URL that begins with ${schemes.map((s) => `${s}://`).join(" or ")}`);
    return address;
  };

export const httpUrl = url("http", "https");

/** Comma-separated; empty is the empty list. */
export const list: ValueParser<readonly string[]> = (value) =>
  Object.freeze(
    value
      .split(",")
      .map((item) => item.trim())
      .filter(Boolean),
  );

export const timeZone: ValueParser<string> = (value) => {
  // Loading the zone tables costs start-up time, and the default needs none.
  if (value === "UTC") return value;
  // Intl would take BST for Bangladesh, and EST for a zone with no summer time.
  if (/^(?!UTC|GMT|[CEW]ET)[A-Z]{3}$/i.test(value))
    throw new InvalidValue(`must be a time zone like Europe/Berlin, not an abbreviation; got ${quoted(value)}`);
  try {
    return new Intl.DateTimeFormat("en", { timeZone: text(value) }).resolvedOptions().timeZone;
  } catch {
    throw new InvalidValue(`must be a time zone like Europe/Berlin; got ${quoted(value)}`);
  }
};

export const Role = z.enum(["sender", "reader", "operator"]);
export type Role = z.infer<typeof Role>;

/** By the group's name, which may itself hold `=`. */
export const groupRoles: ValueParser<Readonly<Record<string, Role>>> = (value) => {
  const entries = list(value).map((entry): [string, Role] => {
    const at = entry.lastIndexOf("=");
    const group = entry.slice(0, Math.max(0, at)).trim();
    const role = Role.exclude(["sender"]).safeParse(entry.slice(at + 1).trim()).data;
    if (!group || !role)
      throw new InvalidValue(`each entry must be GROUP=reader or GROUP=operator; got ${quoted(entry)}`);
    return [group, role];
  });
  const roles = Object.fromEntries(entries);
  if (entries.length === 0) throw new InvalidValue("must list at least one GROUP=reader or GROUP=operator");
  if (Object.keys(roles).length < entries.length) throw new InvalidValue("lists a group twice; give each one role");
  return Object.freeze(roles);
};

export interface ApiToken {
  readonly name: string;
  readonly role: Role;
  readonly token: Secret;
}

/** Names an entry by its position only: in a malformed one, any part may be the token. */
function parseEntry(entry: string, index: number): ApiToken {
  const [name, roleText, ...rest] = entry.split(":");
  const token = rest.join(":").trim();
  if (!name?.trim() || !token) throw new InvalidValue(`entry ${index + 1} must be name:role:token`);
  const role = Role.safeParse(roleText?.trim()).data;
  if (!role) throw new InvalidValue(`the role of entry ${index + 1} must be one of ${Role.options.join(", ")}`);
  return Object.freeze({ name: name.trim(), role, token: new Secret(token) });
}

export const apiTokens: ValueParser<readonly ApiToken[]> = (value) => {
  const entries = list(text(value)).map(parseEntry);
  if (entries.length === 0) throw new InvalidValue("must list at least one name:role:token");
  if (new Set(entries.map((entry) => entry.token.reveal())).size < entries.length) {
    throw new InvalidValue("two entries have the same token, so the audit could not tell them apart");
  }
  return Object.freeze(entries);
};
