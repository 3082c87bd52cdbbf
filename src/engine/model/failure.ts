import { z } from "zod";
import { messageOf } from "../../domain/errors.js";
import { parseRetryAfter } from "../../domain/time.js";
import { excerpt } from "../../evidence/redact.js";

/** A request that got no usable reply. */
export class ModelFailure extends Error {
  override readonly name = "ModelFailure";

  constructor(
    message: string,
    /** `status` is absent when the server never answered, or answered 200 with something else than a reply. */
    readonly http: { status?: number; retryAfterMs?: number } = {},
  ) {
    super(excerpt(message, 400));
  }

  get retryable(): boolean {
    const { status } = this.http;
    return !this.overflowed && (status === undefined || status === 408 || status === 429 || status >= 500);
  }

  /** The server's window is smaller than `AGENT_CONTEXT_TOKENS` says. */
  get overflowed(): boolean {
    return this.http.status === 400 && /context (size|length|window)|too many tokens/i.test(this.message);
  }
}

const HeaderMap = z.union([
  z.instanceof(Headers).transform((headers) => Object.fromEntries(headers)),
  z.record(z.string(), z.string()),
]);

/** The OpenAI client calls it `status`, and the Gemini client `statusCode`. */
const HttpError = z.object({
  status: z.number().optional(),
  statusCode: z.number().optional(),
  headers: HeaderMap.optional().catch(undefined),
});

function rootCause(error: unknown): unknown {
  return error instanceof Error && error.cause instanceof Error ? rootCause(error.cause) : error;
}

/** Whatever a provider's client threw, as a `ModelFailure`. Servers echo a wrong key, so `key` is taken out. */
export function toModelFailure(error: unknown, key: string | undefined): ModelFailure {
  if (error instanceof ModelFailure) return error;
  const details = HttpError.safeParse(error).data;
  const status = details?.status ?? details?.statusCode;
  const said =
    messageOf(status === undefined ? rootCause(error) : error).split("\n\nTroubleshooting URL")[0] || "no answer";
  const message = key && key.length >= 8 ? said.replaceAll(key, "[REDACTED]") : said;
  return new ModelFailure(message, {
    status,
    retryAfterMs: parseRetryAfter(details?.headers?.["retry-after"] ?? null, Date.now()),
  });
}
