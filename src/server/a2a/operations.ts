import { SendMessageResponse, StreamResponse, Task, taskStateToJSON } from "@a2a-js/sdk";
import {
  PushNotificationNotSupportedError,
  TaskNotCancelableError,
  UnsupportedOperationError,
} from "@a2a-js/sdk/errors";
import type { Role } from "../../config/api-tokens.js";
import { Refusal } from "../../domain/errors.js";
import { isFinished, type Run, RunStatus } from "../../domain/run.js";
import type { Runs } from "../../runs/api.js";
import type { Caller } from "../http/access.js";
import { parseOrRefuse } from "../parse.js";
import { actOnMessage, runOfTask } from "./message.js";
import { ListParams, SendParams, TaskParams } from "./params.js";
import { STATE_OF_STATUS, taskOf, taskUpdates } from "./task.js";

interface Call {
  runs: Runs;
  caller: Caller;
  params: unknown;
  signal: AbortSignal;
}

/** One of the protocol's operations, whichever binding carries it. Results are in wire form; one that `waits` may take a whole run. */
export type Operation = { role: Role } & (
  | { answer(call: Call): Promise<unknown>; waits?: boolean }
  | { stream(call: Call): AsyncGenerator<unknown, void> }
);

const needsNoMoreWaiting = ({ status }: Run) => isFinished(status) || status === "awaiting_approval";

/** `first`, then each later state of the run, up to one that is the `isLast`. */
async function* follow({ runs, signal }: Call, first: Run, isLast: (run: Run) => boolean): AsyncGenerator<Run, void> {
  yield first;
  if (isLast(first)) return;
  for await (const run of runs.watch(first.run_id, signal)) {
    yield run;
    if (isLast(run)) return;
  }
}

async function* asUpdates(states: AsyncIterable<Run>): AsyncGenerator<unknown, void> {
  let before: Task | undefined;
  for await (const run of states) {
    const task = taskOf(run);
    for (const update of taskUpdates(before, task)) yield StreamResponse.toJSON(update);
    before = task;
  }
}

const namedRun = ({ runs, params }: Call) => runOfTask(runs, parseOrRefuse(TaskParams, params, "params").id);

function runStatusOf(state: string | undefined): RunStatus | undefined {
  if (state === undefined || state === "TASK_STATE_UNSPECIFIED") return undefined;
  const states = RunStatus.options.map((status) => taskStateToJSON(STATE_OF_STATUS[status]));
  const status = RunStatus.options[states.indexOf(state)];
  if (!status) throw new Refusal("invalid", `Invalid params: status: must be one of ${states.join(", ")}`);
  return status;
}

const refusing = (error: () => Error): Operation => ({ role: "reader", answer: () => Promise.reject(error()) });
const noPush = refusing(() => new PushNotificationNotSupportedError());

export const OPERATIONS = {
  SendMessage: {
    role: "operator",
    waits: true,
    async answer(call) {
      const params = parseOrRefuse(SendParams, call.params, "params");
      let run = await actOnMessage(call.runs, params, call.caller.name);
      if (!params.configuration?.returnImmediately) {
        for await (const state of follow(call, run, needsNoMoreWaiting)) run = state;
      }
      return SendMessageResponse.toJSON({ payload: { $case: "task", value: taskOf(run) } });
    },
  },
  SendStreamingMessage: {
    role: "operator",
    async *stream(call) {
      const run = await actOnMessage(call.runs, parseOrRefuse(SendParams, call.params, "params"), call.caller.name);
      yield* asUpdates(follow(call, run, needsNoMoreWaiting));
    },
  },
  SubscribeToTask: {
    role: "reader",
    async *stream(call) {
      const run = await namedRun(call);
      if (isFinished(run.status)) throw new UnsupportedOperationError("The task has finished; read it with GetTask.");
      yield* asUpdates(follow(call, run, ({ status }) => isFinished(status)));
    },
  },
  GetTask: { role: "reader", answer: async (call) => Task.toJSON(taskOf(await namedRun(call))) },
  ListTasks: {
    role: "reader",
    async answer({ runs, params }) {
      const { contextId, status, pageSize, pageToken, includeArtifacts } = parseOrRefuse(ListParams, params, "params");
      const filter = { incident_id: contextId, status: runStatusOf(status) };
      const { items, next } = await runs.list({ ...filter, limit: pageSize, cursor: pageToken || undefined });
      const tasks = items.map(taskOf).map((task) => Task.toJSON(includeArtifacts ? task : { ...task, artifacts: [] }));
      // The store keeps no counts, so the total is this page's.
      return { tasks, nextPageToken: next ?? "", pageSize, totalSize: tasks.length };
    },
  },
  CancelTask: {
    role: "operator",
    async answer(call) {
      const { run_id } = await namedRun(call);
      const cancelled = await call.runs.cancel(run_id, call.caller.name).catch((error) => {
        throw error instanceof Refusal ? new TaskNotCancelableError(error.message) : error;
      });
      return Task.toJSON(taskOf(cancelled));
    },
  },
  GetExtendedAgentCard: refusing(() => new UnsupportedOperationError("This agent has only its public card.")),
  CreateTaskPushNotificationConfig: noPush,
  GetTaskPushNotificationConfig: noPush,
  ListTaskPushNotificationConfigs: noPush,
  DeleteTaskPushNotificationConfig: noPush,
} satisfies Record<string, Operation>;
