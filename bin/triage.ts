#!/usr/bin/env node
import { main } from "../src/cli/main.js";

const code = await main(process.argv, async () => (await import("../graphs/triage.js")).triageGraph);

// An exporter may still be retrying a collector that is down, so exit once the output has left rather than wait for it.
await Promise.all(
  [process.stdout, process.stderr].map((stream) => new Promise((flushed) => stream.write("", flushed))),
);
process.exit(code);
