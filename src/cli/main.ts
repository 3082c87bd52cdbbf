import { Command, CommanderError, Option } from "commander";
import { VERSION } from "../config/package-root.js";
import { Entrypoint } from "../domain/run.js";
import { createInvocation, type GraphLoader, type Invocation } from "./invocation.js";
import { EXIT, reportError } from "./output.js";

/** A command is given its arguments and then its options, and gives the exit code. */
type Perform = (invocation: Invocation, ...given: Parameters<Parameters<Command["action"]>[0]>) => Promise<number>;

const EXAMPLES = `
Examples:
  triage run INC-002 --no-model
  triage scan --kubeconfig ~/.kube/config
  triage run --data ./prod --service checkout --title "Checkout is slow"
  triage run --alert alert.json --json
  triage logs /var/log/app.log
  triage tool search_service_logs '{"service":"inventory","limit":5}'
  triage ask RUN "Did anything change before the first error?"
  triage approve RUN --reason "Agreed with the owning team"

Settings come from the environment and .env; config:check lists them.
Exit codes: 0 done or awaiting approval, 1 failure, 2 refused, 3 degraded.`;

function createProgram(dispatch: (command: Command, perform: Perform, given: unknown[]) => Promise<void>): Command {
  const program = new Command("triage")
    .description("Find the cause of an incident in logs, metrics, changes and runbooks.")
    .version(VERSION)
    .option("--json", "make standard output exactly one JSON value")
    .option("--data <folder>", "the data folder (AGENT_DATA_DIR)")
    .option("--kubeconfig <file>", "read Kubernetes with this file (AGENT_KUBECONFIG)")
    .addOption(new Option("--entrypoint <name>", "the graph (AGENT_ENTRYPOINT)").choices(Entrypoint.options))
    .option("--no-model", "let the rules analyst write the report")
    .configureHelp({ showGlobalOptions: true })
    .showHelpAfterError("Try --help.")
    .addHelpText("after", EXAMPLES)
    .exitOverride();

  /** A command's module is loaded only when it runs, which keeps start-up short. */
  function add<Name extends string>(usage: string, load: () => Promise<Record<NoInfer<Name>, Perform>>, name: Name) {
    const command = program.command(usage);
    return command.action((...given) => dispatch(command, async (...all) => (await load())[name](...all), given));
  }
  const runs = () => import("./commands/runs.js");
  const tools = () => import("./commands/tools.js");
  const serve = () => import("./commands/serve.js");
  const incidents = () => import("./commands/incidents.js");

  add("run", incidents, "runCommand")
    .description("triage an incident: a known one, a new one, or an alert's")
    .argument("[incident]", "an id like INC-002")
    .option("--service <name>", "open an incident on this service")
    .option("--namespace <name>", "its namespace (default: that of its recent alerts)")
    .option("--cluster <name>", "its cluster (default: likewise)")
    .option("--title <text>", "its title")
    .option("--severity <level>", "SEV1, SEV2 or SEV3 (default: SEV2)")
    .option("--at <time>", "when it began, like 2026-07-05T09:02:00Z (default: now)")
    .option("--alert <file>", "a saved Alertmanager or Grafana payload");
  add("runs", runs, "runsCommand")
    .description("list stored runs, newest first")
    .option("--incident <id>", "only this incident's")
    .option("--status <status>", "only those in this status")
    .option("--limit <count>", "how many, up to 200", "20")
    .option("--cursor <cursor>", "continue a listing");
  add("show <run>", runs, "showCommand").description("print a stored run");
  for (const verb of ["approve", "reject"]) {
    add(`${verb} <run>`, runs, "decideCommand")
      .description(`${verb} a run's proposed action, then finish the run`)
      .requiredOption("--reason <text>", "why; it goes into the audit")
      .setOptionValue("approve", verb === "approve");
  }
  add("verify <run>", runs, "verifyCommand").description(
    "watch whether a run's action helped, until that can be told; needs no worker",
  );
  add("ask <run> <question>", runs, "askCommand").description("ask a follow-up question on a run");
  const corrections = () => import("./commands/corrections.js");
  const onIncident = (verb: "incident" | "acknowledge" | "correct" | "resolve" | "reopen") =>
    add(`${verb} <incident>`, corrections, `${verb}Command`).option("--outage", "all the incidents of its outage");
  const concluding = (verb: "correct" | "resolve") =>
    onIncident(verb)
      .option("--cause <name>", 'what was at fault, or "false alarm"')
      .option("--note <text>", "what mended it; shown when the fault comes back")
      .option("--new-cause", "keep a cause that is nearly a known name")
      .option("--overwrite", "replace what somebody else has said")
      .option("--yes", "ask nothing");
  onIncident("incident").description("print how an incident stands: its owner, cause, outage and proposal");
  onIncident("acknowledge")
    .description("say that an incident has been seen, and who has it")
    .option("--owner <name>", 'who has it, or "" for nobody (default: you, unless it has an owner)');
  concluding("correct").description("record what an incident really is, and leave it open");
  concluding("resolve")
    .description("end an incident, and record what it really was")
    .option("--at <time>", "when it ended (default: now)");
  onIncident("reopen").description("open a resolved incident again");
  add("detach <incident>", corrections, "detachCommand").description("take an incident out of its outage, for good");
  add("post-mortem <incident>", incidents, "postMortemCommand").description(
    "print a draft of an incident's post-mortem, in Markdown",
  );
  add("digest", () => import("./commands/digest.js"), "digestCommand")
    .description("sum up a shift: what fired, what it was, what is open and what keeps coming back")
    .option("--from <time>", "a date, a time, or a time ago like 8h or 7d (default: 12 hours before --to)")
    .option("--to <time>", "the same (default: now)");
  add("scan", () => import("./commands/scan.js"), "scanCommand")
    .description("say what is wrong in a Kubernetes cluster now, with no alert and no model")
    .option("--namespace <name>", "only what bears on this namespace")
    .option("--at <time>", "for saved objects, when they were saved (default: now)");
  add("services", () => import("./commands/services.js"), "servicesCommand").description(
    "print the known services and their calls, as a services.yaml",
  );
  add("tool <name> [json]", tools, "toolCommand").description("call one read tool as a model would");
  add("logs <file>", () => import("./commands/logs.js"), "logsCommand")
    .description("digest a log file")
    .option("--ndjson", "print {line, time, level, pattern} for each entry")
    .option("--at <time>", "compare the time around this with the time before");
  add("config:check", () => import("./commands/config-check.js"), "configCheckCommand").description(
    "print every setting, secrets masked",
  );
  add("doctor", () => import("./commands/doctor.js"), "doctorCommand").description(
    "try the model, store, sources and collector",
  );
  add("mcp", tools, "mcpCommand")
    .description("serve the read tools over MCP, on standard input and output")
    .option("--http", "serve them at http://127.0.0.1:MCP_PORT/mcp instead");
  add("serve", serve, "serveCommand").description("serve the HTTP API and the console, with a worker");
  add("worker", serve, "workerCommand").description("run a worker alone, on Redis");
  return program;
}

/** Runs the command line, and gives its exit code. */
export async function main(argv: string[], loadGraph: GraphLoader): Promise<number> {
  // A reader such as `head` may leave early.
  process.stdout.on("error", () => {});
  const json = argv.includes("--json");
  let code: number = EXIT.done;
  let debug = false;
  const program = createProgram(async (command, perform, given) => {
    const flags = { ...command.optsWithGlobals(), worker: command.name() === "worker" };
    const invocation = createInvocation(flags, loadGraph);
    debug = invocation.config.AGENT_LOG_LEVEL === "debug";
    code = await perform(invocation, ...given);
  });
  try {
    await program.parseAsync(argv);
    return code;
  } catch (error) {
    if (!(error instanceof CommanderError)) return reportError(error, { json, debug });
    if (error.exitCode === 0) return EXIT.done;
    if (json) process.stdout.write(`${JSON.stringify({ error: error.message })}\n`);
    return EXIT.refused;
  }
}
