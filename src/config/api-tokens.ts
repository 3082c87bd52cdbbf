import { z } from "zod";
import { Secret } from "./secret.js";
import { InvalidValue, list, text, type ValueParser } from "./values.js";

export const Role = z.enum(["sender", "reader", "operator"]);
export type Role = z.infer<typeof Role>;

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
