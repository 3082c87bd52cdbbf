import {
  type Logger,
  LogLevel,
  WebAPIHTTPError,
  WebAPIPlatformError,
  WebAPIRateLimitedError,
  WebAPIRequestError,
  WebClient,
  type WebClientOptions,
} from "@slack/web-api";
import type { Config } from "../config/config.js";
import { codeOf } from "../domain/errors.js";
import { SECOND } from "../domain/time.js";
import { limitedFetch, parseRetryAfter } from "../io/http.js";
import { type PostResult, REQUEST_TIMEOUT_MS } from "../notify/post.js";

/** The SDK would write to standard output, and its failures are logged where they are caught. */
export const SILENT: Logger = {
  debug() {},
  info() {},
  warn() {},
  error() {},
  setLevel() {},
  setName() {},
  getLevel: () => LogLevel.ERROR,
};

/** For one try at each call, through the proxy that every other request takes. `signal` takes the place of the timeout. */
export const clientOptions = (config: Config, signal?: AbortSignal) => ({
  slackApiUrl: config.AGENT_SLACK_API_URL,
  fetch: (url: string | URL, init?: RequestInit) => limitedFetch(1)(url, { ...init, signal: signal ?? init?.signal }),
  timeout: REQUEST_TIMEOUT_MS,
  retryConfig: { retries: 0 },
  rejectRateLimitedCalls: true,
});

export const slackClient = (config: Config, options: WebClientOptions): WebClient =>
  new WebClient(config.AGENT_SLACK_BOT_TOKEN?.reveal(), { ...options, logger: SILENT });

/** Slack's own word for why it refused a call. Anything else that came in its place might quote the token. */
export function slackErrorOf(error: unknown): string | null {
  if (!(error instanceof WebAPIPlatformError)) return null;
  return /^[a-z_]{1,50}$/.test(error.data.error) ? error.data.error : "unreadable_reply";
}

const OF_TOKEN = /auth|token|^account_inactive$|^missing_scope$|^ekm_access_denied$|^org_login_required$/;
const OF_SLACK = /^(?:internal_error|fatal_error|service_unavailable|request_timeout|unreadable_reply)$/;

/** Why a call failed, and whether any other would have too. Null for an error that is not Slack's or the network's. */
export function failureOf(error: unknown): (Extract<PostResult, { cause: string }> & { isGeneral: boolean }) | null {
  const general = { retryAfterMs: 0, isGeneral: true };
  const word = slackErrorOf(error);
  if (error instanceof WebAPIRateLimitedError) {
    const retryAfterMs = parseRetryAfter(String(error.retryAfter), Date.now());
    return { ...general, outcome: "throttled", cause: "HTTP 429", retryAfterMs };
  }
  if (word && /^rate_?limited$/.test(word))
    return { ...general, outcome: "throttled", cause: word, retryAfterMs: 5 * SECOND };
  if (word && OF_TOKEN.test(word)) return { ...general, outcome: "turned away", cause: word };
  if (word) return { ...general, outcome: "failed", cause: word, isGeneral: OF_SLACK.test(word) };
  if (error instanceof WebAPIHTTPError) return { ...general, outcome: "failed", cause: `HTTP ${error.statusCode}` };
  if (!(error instanceof WebAPIRequestError)) return null;
  return { ...general, outcome: "failed", cause: codeOf(error.original) ?? "no answer" };
}

/** For a log or a terminal. */
export const causeOf = (error: unknown): string => failureOf(error)?.cause ?? "no sound answer";
