import { ContentTypeNotSupportedError, PushNotificationNotSupportedError, TaskNotFoundError } from "@a2a-js/sdk/errors";
import { Refusal } from "../../domain/errors.js";
import { RunId } from "../../domain/ids.js";
import type { Run } from "../../domain/run.js";
import { quoted } from "../../domain/text.js";
import type { Runs } from "../../runs/api.js";
import { DecisionRequest, RunRequest } from "../api/schemas.js";
import { parseOrRefuse } from "../parse.js";
import type { SendParams } from "./params.js";
import { HOW_TO_DECIDE } from "./task.js";

type Message = SendParams["message"];

const INCIDENT_IN_TEXT = /(?<![\w-])INC-\d+(?![\w-])/g;

const dataOf = ({ parts }: Message) => parts.flatMap(({ data }) => (data === undefined ? [] : [data]));

export async function runOfTask(runs: Runs, taskId: string): Promise<Run> {
  const notFound = new TaskNotFoundError(`No task found with id ${quoted(taskId)}.`);
  const id = RunId.safeParse(taskId).data;
  if (!id) throw notFound;
  return runs.get(id).catch((error) => {
    throw error instanceof Refusal ? notFound : error;
  });
}

/** A data part says it exactly; without one, the text must name one incident and no other. */
function requestedRun(message: Message) {
  const data = dataOf(message);
  const named = new Set(message.parts.flatMap(({ text }) => text?.match(INCIDENT_IN_TEXT) ?? []));
  const requests = data.length > 0 ? data : Array.from(named, (id) => ({ incident_id: id }));
  if (requests.length !== 1) {
    const how = 'as text like "Triage INC-002" or as the data part {"incident_id": "INC-002"}';
    throw new Refusal("invalid", `The message must name one incident, ${how}; it names ${requests.length}.`);
  }
  return parseOrRefuse(RunRequest, requests[0], "request");
}

async function decide(runs: Runs, run: Run, message: Message, by: string): Promise<Run> {
  if (message.contextId && message.contextId !== run.incident_id) {
    throw new Refusal("invalid", `message.contextId: this task's context is ${run.incident_id}.`);
  }
  const data = dataOf(message);
  if (data.length !== 1) throw new Refusal("invalid", `Text decides nothing. To decide, ${HOW_TO_DECIDE}.`);
  return runs.decide(run.run_id, { ...parseOrRefuse(DecisionRequest, data[0], "decision"), by });
}

/** A message with no task starts a run. One sent to a task can only be its decision. */
export async function actOnMessage(runs: Runs, { message, configuration }: SendParams, by: string): Promise<Run> {
  if (configuration?.taskPushNotificationConfig) throw new PushNotificationNotSupportedError();
  if (message.parts.some(({ raw, url }) => raw !== undefined || url !== undefined)) {
    throw new ContentTypeNotSupportedError("This agent takes text and data parts, and no files.");
  }
  if (!message.taskId) return runs.submit(requestedRun(message));
  return decide(runs, await runOfTask(runs, message.taskId), message, by);
}
