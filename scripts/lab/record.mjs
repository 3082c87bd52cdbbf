// Records incidents on stacks of real programs. test/recordings/README.md says what it needs and what it writes.
//
//   npm run lab -- [--rehearse] [--out DIR] [STACK [CASE...]]
//
// A stack is a folder under stacks/ whose stack.mjs exports:
//   services       what an operator would write in services.json
//   programs       by name: {command, env?, build?, ready?, version?, stopSignal?, service?}; its output goes to
//                  logs/NAME/NAME.log. With `service` it is a replica, and its output goes to logs/SERVICE/NAME.log
//   withoutLogs    the services whose logs are left out
//   usesResolver   true if names are looked up at 127.0.0.1:53, where the stack runs a resolver that serves /srv/names
//   setUp(machine) prepares the files and starts the programs
//   load           requests as {perSecond, path(), method?, agent?, body()?}, sent to `entry`
//   standingFailures  the share of those requests that end in a 5xx or are slow when nothing is wrong; 0 if left out
//   meters         by service or replica: the meters (measure.mjs) that make the service's CSV, read every
//                  `sampleSeconds`. A replica's columns get the label {instance="NAME"}
//   cases          {fault, kind?, root_cause, also_acceptable?, instance?, phrases, alert, proof?,
//                  before?, lead?, cause, mend}; `lead` is the seconds between `before` and `cause`
// A case is kept only if its alert fired, the logs match its `proof`, and the stack recovered afterwards.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync } from "node:fs";
import { join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import { logsBetween, markLogs, writeCase } from "./cut.mjs";
import { Machine, until } from "./machine.mjs";
import { Monitor, Traffic } from "./measure.mjs";

const RECORDING = { warmUp: 330, calm: 50, afterDeploy: 25, pending: 10, afterAlert: 15, quiet: 12 };
const REHEARSAL = { warmUp: 10, calm: 0, afterDeploy: 5, pending: 3, afterAlert: 3, quiet: 6 };

const here = import.meta.dirname;
const { values: options, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    rehearse: { type: "boolean" },
    out: { type: "string", default: join(here, "../../test/recordings") },
    inside: { type: "boolean" },
  },
});
const pace = options.rehearse ? REHEARSAL : RECORDING;
const [chosenStack, ...chosenCases] = positionals;
const say = (text) => console.log(`${new Date().toISOString().slice(11, 19)} ${chosenStack} ${text}`);

/** Namespaces give a stack its own loopback, host name and /srv, and end all its processes when the recorder ends. */
async function recordInNamespaces(name) {
  const namespaces = ["--net", "--uts", "--mount", "--ipc", "--pid", "--mount-proc", "--kill-child"];
  const flags = ["--inside", "--out", resolve(options.out), ...(options.rehearse ? ["--rehearse"] : [])];
  const recorder = [process.execPath, import.meta.filename, ...flags, name, ...chosenCases];
  const child = spawn("unshare", [...namespaces, ...recorder], { stdio: "inherit" });
  for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => child.kill("SIGKILL"));
  const [code] = await once(child, "exit");
  return code === 0;
}

/** Breaks the stack, waits for the alert and mends it. Returns the moments at which to cut, or the reason not to. */
async function play(scene, { stack, machine, monitor, traffic }) {
  if (scene.before) {
    await scene.before(machine);
    await sleep((options.rehearse ? pace.afterDeploy : (scene.lead ?? pace.afterDeploy)) * 1000);
  }
  const firing = () => scene.alert.fires(monitor.rows[scene.alert.reads ?? scene.alert.service]);
  if (!(await until(() => !firing(), { seconds: 60 }))) return { problem: "the alert fired before the fault" };
  const began = markLogs();
  await scene.cause(machine, traffic);
  const fired = await until(firing, { seconds: 90, holdFor: pace.pending });
  const alertAt = Date.now();
  await sleep(pace.afterAlert * 1000);
  const ended = markLogs();
  const failures = traffic.failures.filter((at) => at >= began.at).length;
  const harmless = traffic.isUsualSince(began.at);

  await scene.mend(machine, traffic);
  const healthy = () => traffic.isWell() && (stack.isWell?.(monitor.rows) ?? true);
  if (!(await until(healthy, { seconds: 120, holdFor: pace.quiet }))) throw new Error("the stack did not recover");

  const written = [...logsBetween(began, ended).values()].join("\n");
  if (!fired) return { problem: "the alert did not fire" };
  if (scene.proof && !scene.proof.test(written)) return { problem: `no log matches ${scene.proof}` };
  if (scene.root_cause === null && !harmless) return { problem: "more requests than usual failed in a false alarm" };
  return { alertAt, ended, failures };
}

async function record(name) {
  const folder = join(here, "stacks", name);
  const stack = await import(join(folder, "stack.mjs"));
  const machine = new Machine(folder, stack.programs);
  await machine.boot(name, stack);
  await stack.setUp(machine);
  const traffic = new Traffic(stack.entry, stack.load, stack.standingFailures);
  const monitor = new Monitor(machine, stack.meters, stack.sampleSeconds);
  say("is up");
  await sleep(pace.warmUp * 1000);

  let allKept = true;
  for (const [index, scene] of stack.cases.entries()) {
    const id = `c${String(index + 1).padStart(2, "0")}`;
    if (chosenCases.length > 0 && !chosenCases.includes(id)) continue;
    await sleep(pace.calm * 1000);
    const take = await play(scene, { stack, machine, monitor, traffic });
    say(`${id} ${scene.fault}: ${take.problem ?? `done, ${take.failures} requests failed or were slow`}`);
    if (take.problem) allKept = false;
    else if (!options.rehearse) {
      writeCase(join(options.out, name), { id, index, scene, take, stack, monitor, changes: machine.changes });
    }
  }
  return allKept;
}

if (options.inside) process.exit((await record(chosenStack)) ? 0 : 1);

const stacks = readdirSync(join(here, "stacks"));
if (chosenStack && !stacks.includes(chosenStack)) {
  console.error(`There is no stack "${chosenStack}". Choose from: ${stacks.join(", ")}.`);
  process.exit(2);
}
const results = await Promise.all((chosenStack ? [chosenStack] : stacks).map(recordInNamespaces));
process.exit(results.every(Boolean) ? 0 : 1);
