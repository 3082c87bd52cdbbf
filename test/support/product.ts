import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { triageGraph } from "../../graphs/index.js";
import { messageOf } from "../../src/domain/errors.js";
import { createApp, loadConfig } from "../../src/index.js";

/** What the grader's `runProduct` gives, from this process: on a small case, starting the command is most of the cost. */
export async function runProductHere(name, { id, incident_id, folder }, model = {}, graph = triageGraph) {
  const state = mkdtempSync(join(tmpdir(), "triage-test-"));
  const analyst =
    name === "rules" ? { AGENT_ENTRYPOINT: "workflow", AGENT_MODEL_PROVIDER: "none" } : { AGENT_ENTRYPOINT: name };
  const attempt = { app: name, case: id, model: name === "rules" ? null : "the default", seconds: 0 };
  let app = null;
  try {
    const config = loadConfig({ ...model, ...analyst, AGENT_DATA_DIR: folder, AGENT_STATE_DIR: state });
    app = await createApp({ config, graph, logDestination: { write() {} } });
    const run = await app.runs.triage({ incident_id });
    return { ...attempt, stdout: JSON.stringify(run), crash: run.status === "failed" ? run.error : null };
  } catch (error) {
    return { ...attempt, stdout: "", crash: messageOf(error) };
  } finally {
    await app?.close();
    rmSync(state, { recursive: true, force: true });
  }
}
