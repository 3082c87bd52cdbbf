// An outside provider's HTTPS API. Nothing of it is recorded: only its callers' words show what it did.
import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { createServer } from "node:https";

const { PORT, CERT, KEY, DELAY_MS = "0", CALLS_PER_10S = "Infinity", UNAVAILABLE, FAILING_SHARE = "0" } = process.env;
let calls = 0;
setInterval(() => {
  calls = 0;
}, 10_000);

function answer() {
  if (UNAVAILABLE || Math.random() < Number(FAILING_SHARE)) return [503, { error: "Service Unavailable" }];
  if (++calls > Number(CALLS_PER_10S)) return [429, { error: "Too Many Requests" }];
  return [200, { id: randomUUID().slice(0, 8) }];
}

createServer({ cert: readFileSync(CERT), key: readFileSync(KEY) }, (request, response) => {
  const [status, body] = answer();
  request.resume();
  setTimeout(
    () => response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body)),
    Number(DELAY_MS) + 30 + Math.random() * 60,
  );
}).listen(Number(PORT), "127.0.0.1");
