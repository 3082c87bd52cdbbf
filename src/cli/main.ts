import { type Command, CommanderError } from "commander";
import { EXIT, reportError } from "./exit.js";
import { createInvocation, type GraphLoader } from "./invocation.js";
import { createProgram } from "./program.js";

/** Runs the command line, and gives its exit code. */
export async function main(argv: string[], loadGraph: GraphLoader): Promise<number> {
  // A reader such as `head` may leave early.
  process.stdout.on("error", () => {});
  const json = argv.includes("--json");
  let code: number = EXIT.done;
  let debug = false;
  const program = createProgram(async (command: Command, perform) => {
    const invocation = createInvocation(
      { ...command.optsWithGlobals(), worker: command.name() === "worker" },
      loadGraph,
    );
    debug = invocation.config.AGENT_LOG_LEVEL === "debug";
    code = await perform(invocation);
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
