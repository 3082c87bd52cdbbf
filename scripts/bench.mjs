// Runs each benchmark in a process of its own, one after another. `npm run bench -- logs` runs those whose name has "logs".
import { spawnSync } from "node:child_process";
import { readdirSync } from "node:fs";

const [filter = "", ...options] = process.argv.slice(2);
for (const file of readdirSync("test/bench").filter((name) => name.endsWith(".bench.ts") && name.includes(filter))) {
  console.log(`\n== ${file}`);
  const { status } = spawnSync(process.execPath, ["--import", "tsx", `test/bench/${file}`, ...options], {
    stdio: "inherit",
  });
  if (status !== 0) process.exitCode = 1;
}
