// How long the bundled command takes to start, beside a Node that does nothing.
import { execFileSync } from "node:child_process";

const COMMANDS = { bare: ["-e", "0"], check: ["dist/bin/triage.js", "config:check"] };
const times = { bare: [], check: [] };
for (let round = 0; round < 21; round += 1) {
  for (const [name, args] of Object.entries(COMMANDS)) {
    const start = performance.now();
    execFileSync(process.execPath, args, { env: {} });
    times[name].push(performance.now() - start);
  }
}
const [bare, check] = Object.values(times).map((each) => each.sort((a, b) => a - b)[10]);
const verdict = check <= 5 * bare ? "met" : "MISSED";
console.log(
  `config:check ${check.toFixed(0)} ms, node -e 0 ${bare.toFixed(0)} ms: ${(check / bare).toFixed(1)} times (target 5: ${verdict})`,
);
