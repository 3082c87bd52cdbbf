// The store alone: what a commit costs, and whether listing or memory grows with the number of rows.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setImmediate } from "node:timers/promises";
import { loadConfig } from "../../src/config/config.js";
import { openStore } from "../../src/store/open.js";
import { launchRedis, REDIS_SERVER } from "../support/redis.js";

const VALUE = JSON.stringify({ text: "x".repeat(2000) });
const keyOf = (index) => `row/${String(index).padStart(6, "0")}`;

/** The median time of `work`, in microseconds. */
async function timed(times, work) {
  const samples = new Float64Array(times);
  for (let index = 0; index < times; index++) {
    const start = performance.now();
    await work(index);
    samples[index] = 1000 * (performance.now() - start);
    if (index % 20 === 0) await setImmediate();
  }
  return Math.round(samples.sort()[times >> 1]);
}

function printRatio(label, ratio, target) {
  console.log(`  ${label}: ${ratio.toFixed(2)} times (target at most ${target}${ratio > target ? ", MISSED" : ""})`);
}

async function measure(name, settings) {
  const store = await openStore(loadConfig(settings), console);
  const commit = (index) =>
    store.commit({ expect: [{ key: keyOf(index), version: 0 }], put: [{ key: keyOf(index), value: VALUE }] });
  const grow = (from, to) =>
    timed(to - from, async (index) => {
      await commit(from + index);
      await store.list({ prefix: keyOf(index), limit: 1 });
    });
  const page = (rows) =>
    timed(1000, (index) => store.list({ prefix: "row/", after: keyOf(rows / 2), descending: index % 2, limit: 50 }));

  console.log(name);
  await grow(0, 1000);
  const smallPage = await page(1000);
  await grow(1000, 10_000);
  const earlyMemory = process.memoryUsage.rss();
  await grow(10_000, 100_000);
  const memory = process.memoryUsage.rss() / earlyMemory;
  const largePage = await page(100_000);
  console.log(`  a conditional commit of 2 KB: ${await timed(2000, (index) => commit(100_000 + index))} µs`);
  printRatio(`a page of 50 from 100,000 rows (${largePage} µs) against 1,000`, largePage / smallPage, 2);
  printRatio("this process's memory after 100,000 commits and listings against 10,000", memory, 1.2);
  await store.close();
}

const folder = mkdtempSync(join(tmpdir(), "triage-bench-"));
await measure("SQLite", { AGENT_STATE_DIR: folder }).finally(() => rmSync(folder, { recursive: true }));

if (REDIS_SERVER) {
  const redis = await launchRedis();
  await measure("Redis", { AGENT_REDIS_URL: redis.url }).finally(redis.stop);
}
