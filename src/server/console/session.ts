import { createHmac, randomBytes } from "node:crypto";
import type { ApiToken } from "../../config/api-tokens.js";
import { HOUR } from "../../domain/time.js";
import { sameSecret } from "../http/access.js";

/**
 * A session is its expiry and a nonce, signed with the token that opened it. Nothing is stored, so it holds in every
 * process that has that token, and in none that has not.
 */

export const SESSION_MS = 12 * HOUR;

const signature = ({ name, token }: ApiToken, claim: string) =>
  createHmac("sha256", token.reveal()).update(`console session\n${name}\n${claim}`).digest("base64url");

export function openSession(token: ApiToken, now: number): string {
  const claim = `${now + SESSION_MS}.${randomBytes(12).toString("hex")}`;
  return `${claim}.${signature(token, claim)}`;
}

export function sessionHolder(session: string, tokens: readonly ApiToken[], now: number): ApiToken | undefined {
  const [, claim, expiry, signed] = /^((\d{1,15})\.[0-9a-f]{24})\.([\w-]{43})$/.exec(session) ?? [];
  if (!claim || !signed || Number(expiry) <= now) return undefined;
  return tokens.find((token) => sameSecret(signature(token, claim), signed));
}
