import { type ChildProcess, spawn } from "node:child_process";
import { SECOND } from "../../domain/time.js";
import { type Attempt, type AttemptLimits, captureOutput } from "./attempt.js";

/** What a command needs to find its programs and its own configuration. Everything else stays with us. */
const PASSED_VARIABLES = [
  ...["PATH", "HOME", "USER", "LOGNAME", "LANG", "LC_ALL", "TZ", "TMPDIR", "XDG_CONFIG_HOME", "XDG_RUNTIME_DIR"],
  ...["KUBECONFIG", "KUBERNETES_SERVICE_HOST", "KUBERNETES_SERVICE_PORT", "DOCKER_HOST"],
  ...["AWS_PROFILE", "AWS_REGION", "SSL_CERT_FILE", "SSL_CERT_DIR"],
];

/** How long output is awaited after the exit: a daemon that the command started may hold the pipes open for ever. */
const OUTPUT_GRACE_MS = 250;

function killGroup({ pid }: ChildProcess): void {
  try {
    if (pid !== undefined) process.kill(-pid, "SIGKILL");
  } catch {
    // The group has already ended.
  }
}

/** Runs `argv` with no shell, in a process group of its own, so that a timeout ends its children too. */
export function runCommand(argv: string[], actionId: string, { timeoutMs, signal }: AttemptLimits): Promise<Attempt> {
  const [program = "", ...args] = argv;
  const passed = Object.entries(process.env).filter(([name]) => PASSED_VARIABLES.includes(name));
  const env = { ...Object.fromEntries(passed), TRIAGE_ACTION_ID: actionId };
  const output = captureOutput();

  return new Promise((resolve) => {
    const child = spawn(program, args, { env, detached: true, stdio: ["ignore", "pipe", "pipe"] });
    const end = (status: Attempt["status"], summary: string) => {
      stopWatching();
      for (const pipe of [child.stdout, child.stderr]) pipe?.destroy();
      resolve({ status, summary, output: output.text() });
    };
    const cutShort = (status: Attempt["status"], summary: string) => () => {
      killGroup(child);
      end(status, summary);
    };
    const onTimeout = cutShort("failed", `Killed after ${timeoutMs / SECOND} s; it may have done part of its work.`);
    const onAbort = cutShort("unknown", "Killed because the worker stopped.");
    const timer = setTimeout(onTimeout, timeoutMs);
    signal.addEventListener("abort", onAbort);
    function stopWatching() {
      clearTimeout(timer);
      signal.removeEventListener("abort", onAbort);
    }

    child.on("error", (error) => end("failed", `Could not be started: ${error.message}.`));
    child.on("exit", (code, killedBy) => {
      stopWatching();
      const report = () =>
        end(code === 0 ? "succeeded" : "failed", killedBy ? `Ended by ${killedBy}.` : `Exit ${code}.`);
      const grace = setTimeout(report, OUTPUT_GRACE_MS);
      child.on("close", () => {
        clearTimeout(grace);
        report();
      });
    });
    for (const pipe of [child.stdout, child.stderr]) pipe?.on("data", output.add);
  });
}
