// Serves the console on the bundled data, with every incident triaged and one approval waiting. It needs no model, reads
// none of your settings but AGENT_PORT, and leaves nothing behind.
import { spawn } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";

const TRIAGE = fileURLToPath(new URL("../dist/bin/triage.js", import.meta.url));
const NEEDS_APPROVAL = "INC-002";

const scratch = mkdtempSync(join(tmpdir(), "triage-demo-"));
const inherited = Object.entries(process.env).filter(([name]) => !/^(AGENT|OTEL|OPENAI|GOOGLE|MCP)_/.test(name));
const server = spawn(process.execPath, [TRIAGE, "serve", "--no-model", "--entrypoint", "coordinator"], {
  // The store goes into the working folder, and no .env is found there.
  cwd: scratch,
  env: { ...Object.fromEntries(inherited), AGENT_PORT: process.env.AGENT_PORT ?? "0" },
  stdio: ["ignore", "inherit", "pipe"],
});

let isStopping = false;
function stop() {
  if (!isStopping) server.kill("SIGTERM");
  isStopping = true;
}
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, stop);
server.on("close", (code) => {
  rmSync(scratch, { recursive: true, force: true });
  process.exit(isStopping ? process.exitCode : (code ?? 1));
});

/** The server's address, from its log. Whatever else it writes is passed on, unless it is routine. */
const address = () =>
  new Promise((resolve) => {
    createInterface({ input: server.stderr }).on("line", (line) => {
      if (!line.startsWith('{"level":"info"')) return console.error(line);
      const { url } = JSON.parse(line);
      if (url) resolve(url);
    });
  });

async function call(url, body) {
  const post = { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(url, body && post);
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

async function triageAll(url) {
  const { incidents } = await call(`${url}/v1/incidents`);
  for (const { id } of incidents.toReversed()) {
    // Only the coordinator proposes actions.
    await call(`${url}/v1/runs`, { incident_id: id, entrypoint: id === NEEDS_APPROVAL ? "coordinator" : "workflow" });
  }
  const isBusy = ({ status }) => status === "queued" || status === "running";
  while ((await call(`${url}/v1/runs`)).runs.some(isBusy)) await sleep(200);
  return incidents.length;
}

function openOnDesktop(url) {
  const { CI, SSH_CONNECTION, DISPLAY, WAYLAND_DISPLAY } = process.env;
  const opener =
    { darwin: "open", win32: "explorer" }[process.platform] ?? ((DISPLAY || WAYLAND_DISPLAY) && "xdg-open");
  if (!opener || !process.stdout.isTTY || CI || SSH_CONNECTION) return;
  spawn(opener, [url], { stdio: "ignore", detached: true })
    .on("error", () => console.error("No browser could be opened; follow the link."))
    .unref();
}

try {
  const url = await address();
  console.log("Triaging the demo's incidents…");
  const count = await triageAll(url);
  console.log(
    `${count} incidents are triaged, and ${NEEDS_APPROVAL} awaits your approval.\n\n  ${url}\n\nCtrl-C stops the demo.`,
  );
  openOnDesktop(url);
} catch (error) {
  if (!isStopping) {
    console.error(`The demo could not start: ${error.message}`);
    process.exitCode = 1;
    stop();
  }
}
