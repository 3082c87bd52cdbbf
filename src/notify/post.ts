import { ZodError } from "zod";
import type { Config } from "../config/config.js";
import { parseJson } from "../domain/text.js";
import { SECOND } from "../domain/time.js";
import { type HttpReply, type HttpRequest, NoAnswer, parseRetryAfter, readBody, sendRequest } from "../io/http.js";
import { withDeadline } from "../io/timing.js";
import { incidentBrief, outageBrief } from "../report/brief.js";
import type { Store } from "../store/port.js";
import { Rejection, type Sending } from "./destination.js";
import type { Configured } from "./destinations.js";
import type { OutboxMessage } from "./message.js";

export const REQUEST_TIMEOUT_MS = 10 * SECOND;

/** How one request ended. One that is turned away would have been whatever it held. A `cause` never holds any of the secret. */
export type PostResult =
  | { outcome: "delivered" }
  | { outcome: "put off" }
  | { outcome: "throttled" | "turned away" | "failed"; cause: string; retryAfterMs: number };

/** The start of the reply; the rest, which may have no end, is dropped. */
async function openingOf({ body }: HttpReply): Promise<string> {
  try {
    for await (const chunk of body) return Buffer.from(chunk).toString("utf8", 0, 100);
  } catch {
    // The status has arrived, and it alone decides the outcome.
  }
  return "";
}

const MAX_REPLY_MEGABYTES = 16;

/** Gives a reply of 2xx, and throws a `Rejection` for any other. */
async function request(secret: string, call: Omit<HttpRequest, "method">): Promise<HttpReply> {
  const method = call.body === undefined ? "GET" : "POST";
  const headers = { "content-type": "application/json", "user-agent": "triage-graph", ...call.headers };
  const response = await sendRequest({ ...call, method, headers }).catch((error) => {
    throw call.signal.reason ?? error;
  });
  const { status } = response;
  if (status >= 200 && status < 300) return response;
  // Slack explains itself in one word, such as no_service. Any other reply might quote the secret.
  const reply = await openingOf(response);
  const word = /^[a-z_]{1,50}$/.test(reply) && !secret.includes(reply) ? ` ${reply}` : "";
  const cause = `HTTP ${status}${word}${status < 400 ? ", and redirects are not followed" : ""}`;
  throw new Rejection(cause, status, parseRetryAfter(response.headers["retry-after"], Date.now()));
}

const TIMED_OUT = new Error(`no answer in ${REQUEST_TIMEOUT_MS / SECOND} s`);

/** Runs `work` with the means to ask the destination, all under one deadline. */
function reaching<Value>(
  destination: Configured,
  stopped: AbortSignal | undefined,
  work: (means: Pick<Sending, "secret" | "options" | "get">, signal: AbortSignal) => Promise<Value>,
): Promise<Value> {
  const secret = destination.secret.reveal();
  return withDeadline({ seconds: REQUEST_TIMEOUT_MS / SECOND, late: () => TIMED_OUT, signal: stopped }, (signal) => {
    async function get(url: string, headers: Record<string, string> = {}) {
      const json = parseJson(
        String(await readBody(await request(secret, { url, headers, signal }), MAX_REPLY_MEGABYTES)),
      );
      return "value" in json ? json.value : undefined;
    }
    return work({ secret, options: destination.values, get }, signal);
  });
}

function causeOf(error: unknown): string {
  if (error instanceof Rejection) return error.message;
  if (error instanceof ZodError) return "its answer is not of the documented shape";
  return error === TIMED_OUT
    ? TIMED_OUT.message
    : (error instanceof NoAnswer && error.code) || "the request could not be made";
}

function postsOf(
  { report, brief }: Configured,
  message: OutboxMessage,
  sending: Sending,
): ReturnType<Configured["report"]> {
  if ("run" in message) return report(message.run, sending);
  if (!brief) throw new Error("This destination is sent only runs.");
  return brief("update" in message ? outageBrief(message.update) : incidentBrief(message.notice), sending);
}

/** Sends `message` once. It never throws. */
export async function post(
  destination: Configured,
  parts: { config: Config; store: Store },
  message: OutboxMessage,
  stopped: AbortSignal,
): Promise<PostResult> {
  try {
    return await reaching(destination, stopped, async (means, signal): Promise<PostResult> => {
      const made = await postsOf(destination, message, { ...means, ...parts, queuedAt: message.queued_at });
      const { posts, looksAgain } = "posts" in made ? made : { posts: [made], looksAgain: false };
      for (const { body, ...call } of posts)
        await openingOf(await request(means.secret, { ...call, body: JSON.stringify(body), signal }));
      return { outcome: looksAgain ? "put off" : "delivered" };
    });
  } catch (error) {
    if (!(error instanceof Rejection))
      return {
        outcome: "failed",
        cause: stopped.aborted ? "this process was stopping" : causeOf(error),
        retryAfterMs: 0,
      };
    const { status, message: cause, retryAfterMs } = error;
    if (status < 400 || [401, 403, 404, 405, 410].includes(status))
      return { outcome: "turned away", cause, retryAfterMs };
    return { outcome: status === 429 ? "throttled" : "failed", cause, retryAfterMs };
  }
}

/** The destination's own check, if it has one. It never throws. */
export async function tryOut(destination: Configured): Promise<{ detail: string; cure?: string } | undefined> {
  const { check, setting } = destination;
  const cure = `Correct ${setting.name}, or check that its server can be reached from here.`;
  return check && reaching(destination, undefined, check).catch((error) => ({ detail: causeOf(error), cure }));
}
