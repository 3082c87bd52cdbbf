import type { App } from "../../app.js";
import { Refusal } from "../../domain/errors.js";
import { causeInWords, type Handling } from "../../domain/handling.js";
import type { IncidentId } from "../../domain/ids.js";
import { placeInWords } from "../../domain/incident.js";
import type { ServiceNames } from "../../domain/names.js";
import { Outage } from "../../domain/outage.js";
import type { Run } from "../../domain/run.js";
import { plural } from "../../domain/text.js";
import { toTimestamp } from "../../domain/time.js";
import { unknownCauseText } from "../../incidents/causes.js";
import { firingAlerts, firstVerdict } from "../../incidents/history.js";
import type { Operations } from "../../incidents/incidents.js";
import { firingText } from "../../incidents/outages.js";
import { flapText } from "../../incidents/overview.js";
import { summarize } from "../../report/summary.js";
import { incidentIdArgument, timeArgument } from "../../tools/arguments.js";
import type { Invocation } from "../invocation.js";
import { colors, EXIT, paragraph, readableTime } from "../output.js";
import { atPrompt } from "../prompt.js";
import { login } from "./runs.js";

/** The commands with which people put an incident right, or with `--outage` all those of its outage. */

type Line = string | false | null | undefined;

/** An incident or an outage, as it stands. */
interface Standing {
  json: unknown;
  heading: string;
  lines: Line[];
  /** As a sentence. Null unless it is open and alerts fire. */
  firing: string | null;
  /** Whose runs say which causes are known. */
  incident: IncidentId;
}

const handlingLines = ({ conclusion, acknowledged, owner }: Handling, names?: ServiceNames): Line[] => [
  acknowledged &&
    `Owner: ${owner ?? "nobody"}. ${acknowledged.by} acknowledged it at ${readableTime(acknowledged.at)}.`,
  conclusion?.cause
    ? `The cause is ${causeInWords(conclusion.cause, names)}, says ${conclusion.by}.`
    : "No cause is recorded; triage correct --cause adds one.",
  conclusion?.note && `Note: ${conclusion.note}`,
];

const stateOf = (end: string | null) => (end ? `resolved, as of ${readableTime(end)}` : "open");

async function incidentStanding({ incidents, outages }: App, id: IncidentId): Promise<Standing> {
  const [history, outage] = await Promise.all([incidents.history(id), outages.of(id)]);
  const { incident, origin, names, detached, say } = history;
  const [place, firing, flapping] = [placeInWords(origin ?? {}), firingAlerts(history), flapText(history)];
  const isOver = incident.status === "resolved";
  const lines = [
    `${incident.severity} on ${say(incident.service)}${place && ` in ${place}`}: ${say(incident.title)}`,
    ...handlingLines(history, names),
    firstVerdict(history),
    flapping && `${flapping}.`,
    firing && (isOver ? `${firing} Repeats will not reopen it, but triage reopen ${id} does.` : firing),
    outage &&
      outage.incident_count > 1 &&
      `It is one of ${outage.incident_count} incidents in the outage of ${say(outage.cause)}. With --outage, a command is for them all.`,
    detached && "It stands alone, and joins no outage.",
  ];
  const heading = `${id} is ${isOver && !incident.resolved_at ? "resolved" : stateOf(incident.resolved_at)}.`;
  return { json: incident, heading, lines, firing: isOver ? null : firing, incident: id };
}

async function outageStanding({ outages }: App, id: string): Promise<Standing> {
  const outage = await outages.describe(id);
  const [place, firing] = [placeInWords(outage), firingText(outage)];
  const lines = [
    `${outage.severity}, ${plural(outage.incident_count, "incident")}${place && ` in ${place}`}, since ${readableTime(outage.started_at)}.`,
    ...handlingLines(outage),
    firing,
  ];
  const heading = `The outage of ${outage.cause} (${id}) ${outage.stale ? "has gone quiet" : `is ${stateOf(outage.ended_at)}`}.`;
  return { json: outage, heading, lines, firing, incident: outage.known_by };
}

type Work = <Id>(target: { operations: Operations<Id>; id: Id; before: Standing; app: App }) => Promise<unknown>;

const waitingRuns = async ({ runs }: App) => (await runs.list({ status: "awaiting_approval", limit: 200 })).items;

/** What has become of a proposal that was waiting, if it was for this incident or outage. */
async function fateOf({ runs }: App, { run_id }: Run): Promise<Line> {
  const run = await runs.get(run_id);
  const name = summarize(run).action?.name;
  if (run.status === "awaiting_approval") return `The proposal of ${name} still waits, in ${run_id}.`;
  if (run.action?.status !== "expired") return null;
  // There may be no worker to finish its run.
  await runs.finish(run_id);
  return `The proposal of ${name} is withdrawn.`;
}

/** Does `work` to the incident or the outage that is named, and prints how that then stands. */
function change({ print, withApp }: Invocation, named: string, { outage }: { outage?: boolean }, work: Work) {
  const outageId = Outage.shape.id.safeParse(named.trim().toLowerCase()).data;
  const incidentId = outageId ? null : incidentIdArgument(named);
  return withApp(async (app) => {
    if (incidentId) await app.incidents.get(incidentId);
    const within = outageId ?? (incidentId && (await app.outages.of(incidentId))?.id);
    const waiting = (await waitingRuns(app)).filter(
      (run) => run.incident_id === incidentId || run.outage_id === within,
    );
    async function perform<Id>(operations: Operations<Id>, id: Id, standing: (app: App, id: Id) => Promise<Standing>) {
      await work({ operations, id, before: await standing(app, id), app });
      const fates = await Promise.all(waiting.map((run) => fateOf(app, run)));
      const { json, heading, lines } = await standing(app, id);
      const body = [...lines, ...fates].flatMap((line) => (line ? paragraph(line) : []));
      print(json, `${[colors.bold(paragraph(heading, "")), ...body].join("\n")}\n`);
      return EXIT.done;
    }
    if (incidentId && !outage) return perform(app.incidents, incidentId, incidentStanding);
    if (!within) throw new Refusal("conflict", `--outage: ${incidentId} is part of no outage.`);
    return perform(app.outages, within, outageStanding);
  });
}

type Options = Partial<Record<"cause" | "note" | "at", string>> &
  Partial<Record<"outage" | "newCause" | "overwrite" | "yes", boolean>>;

/** A person at a terminal is asked. A script has said what it wants. */
const concluding = (verb: "correct" | "resolve") => (invocation: Invocation, named: string, options: Options) => {
  const { cause, note, at, overwrite, newCause, yes } = options;
  const resolved_at = at === undefined ? undefined : toTimestamp(timeArgument("--at", at));
  const canAsk = !yes && !invocation.json && process.stdin.isTTY && process.stdout.isTTY;
  return change(
    invocation,
    named,
    options,
    async ({ operations, id, before: { firing, incident }, app: { incidents } }) => {
      const meant = canAsk && cause && !newCause ? await incidents.doubtCause(incident, cause) : null;
      const questions = [
        meant && `${unknownCauseText(cause ?? "", meant)} Keep it as you typed it?`,
        canAsk && verb === "resolve" && firing && `${firing} Repeats will not reopen it. Resolve anyway?`,
      ];
      for (const question of questions.flatMap((each) => each || [])) {
        const answer = await atPrompt((ask) => ask(`${paragraph(question, "")} [y/N] `));
        if (!/^y(es)?$/i.test(answer)) throw new Refusal("conflict", "Nothing was changed.");
      }
      const new_cause = newCause || meant !== null;
      await operations[verb](id, { cause, note, resolved_at, overwrite, new_cause, by: login() });
    },
  );
};

export const resolveCommand = concluding("resolve");
export const correctCommand = concluding("correct");

export const incidentCommand = (invocation: Invocation, named: string, options: Options) =>
  change(invocation, named, options, async () => {});

export const reopenCommand = (invocation: Invocation, named: string, options: Options) =>
  change(invocation, named, options, ({ operations, id }) => operations.reopen(id, { by: login() }));

export const acknowledgeCommand = (invocation: Invocation, named: string, options: Options & { owner?: string }) =>
  change(invocation, named, options, ({ operations, id }) =>
    operations.acknowledge(id, { by: login(), owner: options.owner === "" ? null : options.owner }),
  );

export function detachCommand(invocation: Invocation, named: string) {
  const id = incidentIdArgument(named);
  return change(invocation, id, {}, ({ app }) => app.incidents.detach(id, { by: login() }));
}
