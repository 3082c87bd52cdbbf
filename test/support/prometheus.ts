import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { unusedPort } from "./loopback.js";
import { eventually, findProgram, startProcess } from "./processes.js";
import { scratchFolder } from "./scratch.js";

export const PROMETHEUS = findProgram("prometheus");
export const PROMTOOL = findProgram("promtool");

/** Waits until a server that was just started answers `url` with a 2xx. */
export const untilServing = (server, url) =>
  eventually(async () => {
    if (server.child.exitCode !== null) throw new Error(`it exited: ${server.output.stderr}`);
    return (await fetch(url)).ok;
  });

/**
 * A real Prometheus until the test ends; gives its URL. `history` is its past: for each series, as PromQL names it,
 * a list of `[epoch milliseconds, value]`.
 */
export async function startPrometheus({ config = {}, rules = [], history = {} } = {}) {
  const samples = Object.entries(history).flatMap(([series, points]) =>
    points.map(([time, value]) => `${series} ${value} ${time / 1000}\n`),
  );
  const cwd = scratchFolder({
    "prometheus.yml": { ...config, rule_files: ["rules.yml"] },
    "rules.yml": { groups: [{ name: "test", rules }] },
    "history.txt": `${samples.join("")}# EOF\n`,
  });
  const data = join(cwd, "data");
  if (samples.length > 0) {
    execFileSync(PROMTOOL, ["tsdb", "create-blocks-from", "openmetrics", "history.txt", data], { cwd });
  }
  const address = `127.0.0.1:${await unusedPort()}`;
  const flags = ["--config.file=prometheus.yml", `--storage.tsdb.path=${data}`, `--web.listen-address=${address}`];
  const server = startProcess(PROMETHEUS, [...flags, `--web.external-url=http://${address}`], { cwd });
  await untilServing(server, `http://${address}/-/ready`);
  return `http://${address}`;
}
