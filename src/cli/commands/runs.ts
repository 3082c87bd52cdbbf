import { userInfo } from "node:os";
import { openWatch } from "../../domain/action.js";
import { Refusal } from "../../domain/errors.js";
import { RunId } from "../../domain/ids.js";
import { type Run, RunStatus } from "../../domain/run.js";
import { clip, quoted } from "../../domain/text.js";
import { summarize } from "../../report/summary.js";
import type { Runs } from "../../runs/runs.js";
import { choiceArgument, incidentIdArgument, limitArgument } from "../../tools/arguments.js";
import type { Invocation } from "../invocation.js";
import type { LiveProgress } from "../live-progress.js";
import { colors, EXIT, exitCodeOf, paragraph } from "../output.js";
import { atPrompt } from "../prompt.js";
import { printRun, renderAction, renderFollowUp } from "../render/run.js";

/** The commands on stored runs: listing, showing, asking about, deciding and watching them. */

function runIdArgument(text: string): RunId {
  const id = RunId.safeParse(text.trim()).data;
  if (!id) throw new Refusal("not_found", `No run found with id ${quoted(text)}; triage runs lists them.`);
  return id;
}

/** Who is at this terminal, for the audit. A container's user may have no name. */
export function login(): string {
  try {
    return userInfo().username;
  } catch {
    return `uid ${process.getuid?.()}`;
  }
}

const row = (run: string, incident: string, created: string, status: string, cause: string) =>
  [run.padEnd(20), incident.padEnd(9), created.padEnd(16), status.padEnd(9), cause].join(" ").trimEnd();

function rowOf(run: Run): string {
  const status = run.degraded ? "degraded" : run.status === "awaiting_approval" ? "waiting" : run.status;
  const cause = summarize(run).answer?.cause.culprit ?? "";
  return row(run.run_id, run.incident_id, run.created_at.slice(0, 16).replace("T", " "), status, clip(cause, 22));
}

export async function runsCommand(
  { json, print, withApp }: Invocation,
  { incident, status, limit, cursor }: { incident?: string; status?: string; limit: string; cursor?: string },
): Promise<number> {
  if (!/^\d+$/.test(limit)) throw new Refusal("invalid", `--limit must be a whole number; got ${quoted(limit)}.`);
  const query = {
    status: choiceArgument("--status", RunStatus.options, status),
    incident_id: incident === undefined ? undefined : incidentIdArgument(incident),
    limit: limitArgument(Number(limit), 200),
  };
  const { items, next } = await withApp(({ runs }) => runs.list({ ...query, cursor }));
  const table = [colors.bold(row("RUN", "INCIDENT", "STARTED (UTC)", "STATUS", "CAUSE")), ...items.map(rowOf)];
  print({ runs: items, next }, items.length > 0 ? `${table.join("\n")}\n` : "No runs.\n");
  if (next && !json) process.stderr.write(`There are more: add --cursor ${next}\n`);
  return EXIT.done;
}

export async function showCommand(invocation: Invocation, runId: string): Promise<number> {
  const id = runIdArgument(runId);
  printRun(await invocation.withApp(({ runs }) => runs.get(id)), invocation);
  return EXIT.done;
}

export async function askCommand({ withApp, print }: Invocation, runId: string, question: string): Promise<number> {
  const id = runIdArgument(runId);
  return withApp(async ({ runs }, progress) => {
    const followUp = await runs.ask(id, question, login(), progress).finally(progress.clear);
    print(followUp, `${renderFollowUp(followUp)}\n`);
    return EXIT.done;
  });
}

interface Choice {
  approve: boolean;
  reason: string;
}

export async function decideCommand(invocation: Invocation, runId: string, choice: Choice): Promise<number> {
  const id = runIdArgument(runId);
  return invocation.withApp(async ({ runs }, progress) => {
    const decided = await runs.decideAndFinish(id, { ...choice, by: login() }, progress).finally(progress.clear);
    // Whoever sets a delay means to be told what was seen after it.
    const stays = invocation.config.AGENT_VERIFY_DELAY_S > 0 && openWatch(decided.action);
    const run = stays ? await follow(runs, decided, 1) : decided;
    printRun(run, invocation);
    sayWhoLooks(run);
    return exitCodeOf(run);
  });
}

/** The run when its watch has ended, or after that many `looks`. What each look sees goes to standard error. */
async function follow(runs: Runs, from: Run, looks = Number.POSITIVE_INFINITY): Promise<Run> {
  let [run, taken, said] = [from, 0, ""];
  for await (run of runs.verify(from.run_id)) {
    const verification = summarize(run).action?.verification;
    if (!verification || !openWatch(run.action) || taken++ >= looks) break;
    const text = said ? verification.lines.join(" ") : verification.heading;
    if (text !== said) process.stderr.write(`${paragraph(text, "")}\n`);
    said = text;
  }
  return run;
}

/** This process is about to end, and cannot know whether a worker shares its store. */
function sayWhoLooks({ action, run_id }: Run): void {
  if (!openWatch(action)) return;
  const text =
    "A worker on this store (triage serve or triage worker) goes on with the watch, and reports how it ends. If none is running, nothing is looked at until one starts, or until you run:";
  process.stderr.write(`\n${paragraph(text, "")}\n    triage verify ${run_id}\n`);
}

export async function verifyCommand(invocation: Invocation, runId: string): Promise<number> {
  const id = runIdArgument(runId);
  return invocation.withApp(async ({ runs }) => {
    const run = await follow(runs, await runs.get(id));
    invocation.print(run, `${renderAction(run)}\n`);
    return exitCodeOf(run);
  });
}

/** Null for anything short of a plain yes or no with a reason, Ctrl-C and Ctrl-D included. */
const askForChoice = (): Promise<Choice | null> =>
  atPrompt(async (ask) => {
    const answer = await ask("\nRun this action? [yes / no / Enter to decide later] ");
    if (!/^(y|yes|n|no)$/i.test(answer)) return null;
    const reason = await ask("Reason, for the audit: ");
    return reason ? { approve: /^y/i.test(answer), reason } : null;
  });

/** Asks the person who has just read the report, and gives the run as it then stands. */
export async function decideAtPrompt(runs: Runs, run: Run, progress: LiveProgress): Promise<Run> {
  const choice = await askForChoice();
  if (!choice) {
    process.stderr.write("Nothing was decided; the proposal is still waiting.\n");
    return run;
  }
  const decision = { ...choice, by: login(), action_id: run.action?.id };
  const finished = await runs.decideAndFinish(run.run_id, decision, progress).finally(progress.clear);
  process.stdout.write(`\n${renderAction(finished)}\n`);
  sayWhoLooks(finished);
  return finished;
}
