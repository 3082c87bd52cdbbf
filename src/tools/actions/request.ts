import { request as httpRequest } from "node:http";
import { request as httpsRequest } from "node:https";
import { SECOND } from "../../domain/time.js";
import { type Attempt, type AttemptLimits, captureOutput } from "./attempt.js";
import { userInfoOf } from "./effect.js";

/** A gateway that answers so has passed the request on, or may have, and does not know what came of it. */
const GATEWAY_GAVE_UP = [502, 504];

function judge(status: number): Pick<Attempt, "status" | "summary"> {
  if (status >= 200 && status < 300) return { status: "succeeded", summary: `HTTP ${status}.` };
  if (status >= 300 && status < 400)
    return { status: "failed", summary: `HTTP ${status}; redirects are not followed.` };
  return { status: GATEWAY_GAVE_UP.includes(status) ? "unknown" : "failed", summary: `HTTP ${status}.` };
}

/**
 * Sends the request once, on a new connection. It uses `node:http` because `fetch` does not say whether a connection
 * was made, which is what tells "failed" from "unknown".
 */
export function sendRequest(
  { method, url: address }: { method: string; url: string },
  actionId: string,
  { timeoutMs, signal }: AttemptLimits,
): Promise<Attempt> {
  const url = new URL(address);
  const auth = userInfoOf(url);
  const secure = url.protocol === "https:";
  Object.assign(url, { username: "", password: "" });
  const headers = { "idempotency-key": actionId, "user-agent": "triage-graph" };
  const output = captureOutput();

  return new Promise((resolve) => {
    let verdict: Pick<Attempt, "status" | "summary"> = { status: "unknown", summary: "No answer." };
    let stage: "connecting" | "sent" | "answered" = "connecting";
    const request = (secure ? httpsRequest : httpRequest)(url, { method, headers, auth, signal, agent: false });
    const timer = setTimeout(() => request.destroy(new Error(`timed out after ${timeoutMs / SECOND} s`)), timeoutMs);
    request.on("socket", (socket) =>
      socket.once(secure ? "secureConnect" : "connect", () => {
        stage = "sent";
      }),
    );
    request.on("response", (response) => {
      stage = "answered";
      verdict = judge(response.statusCode ?? 0);
      // The status has decided the matter, so a body that breaks off changes nothing.
      response.on("data", output.add).on("error", () => {});
    });
    request.on("error", (error: NodeJS.ErrnoException) => {
      const cause = error.message || error.code;
      if (stage === "connecting") verdict = { status: "failed", summary: `Not sent: ${cause}.` };
      if (stage === "sent") verdict = { status: "unknown", summary: `Sent, but not answered: ${cause}.` };
    });
    request.on("close", () => {
      clearTimeout(timer);
      resolve({ ...verdict, output: output.text() });
    });
    request.end();
  });
}
