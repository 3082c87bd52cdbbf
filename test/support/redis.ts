import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Redis } from "ioredis";
import { onTestFinished } from "vitest";
import { unusedPort } from "./loopback.js";
import { findProgram } from "./processes.js";

/** Undefined where Redis is not installed: `describe.skipIf(!REDIS_SERVER)`. */
export const REDIS_SERVER = findProgram("redis-server");

/** An append-only Redis on a free loopback port, until `stop`. `args` are more of redis-server's arguments. */
export async function launchRedis(args = []) {
  const port = await unusedPort();
  const folder = mkdtempSync(join(tmpdir(), "triage-redis-"));
  const settings = [
    "--bind",
    "127.0.0.1",
    "--port",
    String(port),
    "--dir",
    folder,
    "--appendonly",
    "yes",
    "--save",
    "",
  ];
  let server = null;

  function start() {
    server = spawn(REDIS_SERVER, [...settings, ...args], { stdio: ["ignore", "pipe", "inherit"] });
    let output = "";
    return new Promise((resolve, reject) => {
      server.stdout.on("data", (chunk) => {
        output += chunk;
        if (output.includes("Ready to accept connections")) resolve();
      });
      server.on("close", () => reject(new Error(`redis-server exited:\n${output}`)));
    });
  }

  async function kill() {
    if (server.kill("SIGKILL")) await once(server, "close");
  }

  await start();
  return {
    url: `redis://127.0.0.1:${port}`,
    port,
    kill,
    /** Sends one command on a connection of its own. */
    async call(...command) {
      const client = new Redis(port, "127.0.0.1");
      return client.call(...command).finally(() => client.disconnect());
    },
    /** Kills it if it is running, then starts it on the same port with the same data. */
    restart: () => kill().then(start),
    /** Keeps its connections open and answers nothing, until `thaw`. */
    freeze: () => server.kill("SIGSTOP"),
    thaw: () => server.kill("SIGCONT"),
    stop: () => kill().then(() => rmSync(folder, { recursive: true, force: true })),
  };
}

/** As `launchRedis`, until the test ends. */
export async function startRedis(args = []) {
  const redis = await launchRedis(args);
  onTestFinished(redis.stop);
  return redis;
}
