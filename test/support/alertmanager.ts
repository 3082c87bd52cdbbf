import { unusedPort } from "./loopback.js";
import { findProgram, startProcess } from "./processes.js";
import { untilServing } from "./prometheus.js";
import { scratchFolder } from "./scratch.js";

export const ALERTMANAGER = findProgram("prometheus-alertmanager", "alertmanager");

/** A real Alertmanager, with clustering off, until the test ends; gives its URL. `files` are put beside its config. */
export async function startAlertmanager(config, files = {}) {
  const cwd = scratchFolder({ ...files, "alertmanager.yml": config });
  const address = `127.0.0.1:${await unusedPort()}`;
  const flags = ["--config.file=alertmanager.yml", "--storage.path=data", `--web.listen-address=${address}`];
  const server = startProcess(ALERTMANAGER, [...flags, "--cluster.listen-address="], { cwd });
  await untilServing(server, `http://${address}/-/ready`);
  return `http://${address}`;
}
