import { onTestFinished } from "vitest";
import { triageGraph } from "../../graphs/index.js";
import { createApp, loadConfig } from "../../src/index.js";
import { scriptedModel } from "./model.js";
import { scratchFolder } from "./scratch.js";

export const FAULT = "connection pool exhausted for table seats";

/** The time `seconds` after INC-001 opened. */
export const timeAt = (seconds) => new Date(Date.parse("2026-05-11T14:00:00Z") + seconds * 1000).toISOString();

/** A data folder in which `tickets` fails because `booking`, which it calls, does. `extraLines` go into booking's log. */
export function smallShop({ extraLines = [], files = {} } = {}) {
  const healthy = Array.from(
    { length: 120 },
    (_, minute) => `${timeAt(minute * 30 - 3600)} INFO served in ${minute % 9} ms`,
  );
  const failing = (message) => [-50, -40, -30, -20, -10].map((second) => `${timeAt(second)} ERROR ${message}`);
  const log = (lines) => `${[...healthy, ...lines].sort().join("\n")}\n`;
  return scratchFolder({
    "services.json": [{ name: "tickets", depends_on: ["booking"] }, { name: "booking" }, { name: "mailer" }],
    "incidents.json": [
      {
        id: "INC-001",
        service: "tickets",
        title: "Tickets cannot be bought",
        summary: "Customers see an error page.",
        severity: "SEV2",
        status: "open",
        runbook: "pool-exhausted",
        opened_at: timeAt(0),
        resolved_at: null,
      },
    ],
    "logs/booking.log": log([...failing(FAULT), ...extraLines]),
    "logs/tickets.log": log(failing("call to booking failed: HTTP 503")),
    "runbooks/pool-exhausted.md":
      "---\naction: restart\n---\n# Pool exhausted\n\n## Mitigation\n\n1. End the oldest transactions.\n",
    ...files,
  });
}

/** The app on the small shop until the test ends, and its log lines. `env` must name a model, or none. */
export async function shopApp(env, graph = triageGraph) {
  const logs = [];
  const config = loadConfig({
    AGENT_STATE_DIR: scratchFolder(),
    AGENT_DATA_DIR: env.AGENT_DATA_DIR ?? smallShop(),
    ...env,
  });
  const app = await createApp({ config, graph, logDestination: { write: (line) => logs.push(JSON.parse(line)) } });
  onTestFinished(app.close);
  return { app, logs };
}

/** Triages INC-001 against a scripted model. */
export async function triageShop(script = {}, env = {}) {
  const model = await scriptedModel(script);
  const { app, logs } = await shopApp({ AGENT_ENTRYPOINT: "workflow", AGENT_MAX_RETRIES: "0", ...model.env, ...env });
  const run = await app.runs.triage({ incident_id: "INC-001" });
  const metrics = await app.telemetry.scrape();
  await app.close();
  const schemaFailures = Number(/^agentops_triage_report_schema_failures_total (\d+)/m.exec(metrics)[1]);
  return { run, model, logs, metrics, schemaFailures };
}
