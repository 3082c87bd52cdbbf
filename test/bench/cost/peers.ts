// The zero-latency model and a collector, in a process of their own so that their CPU is not counted.
import { replyJson, startServer } from "../../support/loopback.js";
import { answers, calls, completion, offeredTools } from "../../support/model.js";
import { REPORT, USUAL_CALLS } from "./shop.js";

let requestChars = 0;

function replyTo(request) {
  const next = USUAL_CALLS[request.messages.filter((message) => message.role === "tool").length];
  if (next && offeredTools(request).includes(next[0])) return calls(...next);
  const asksForCall = offeredTools(request).includes("set_model_response");
  return asksForCall ? answers(REPORT)(request) : { content: JSON.stringify(REPORT) };
}

const { url } = await startServer(({ url, body }, response) => {
  if (url.pathname === "/chars") {
    replyJson(response, requestChars);
    requestChars = 0;
  } else if (url.pathname.endsWith("/chat/completions")) {
    requestChars += body.length;
    replyJson(response, completion(replyTo(JSON.parse(body))));
  } else response.end();
});
process.send(url);
process.on("disconnect", () => process.exit());
