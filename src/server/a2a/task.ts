import { isDeepStrictEqual } from "node:util";
import { Artifact, Message, Role, type StreamResponse, type Task, TaskState } from "@a2a-js/sdk";
import type { FollowUp, Run, RunStatus } from "../../domain/run.js";
import { noticeText, summarize } from "../../report/summary.js";

export const STATE_OF_STATUS: Record<RunStatus, TaskState> = {
  queued: TaskState.TASK_STATE_SUBMITTED,
  running: TaskState.TASK_STATE_WORKING,
  awaiting_approval: TaskState.TASK_STATE_INPUT_REQUIRED,
  done: TaskState.TASK_STATE_COMPLETED,
  failed: TaskState.TASK_STATE_FAILED,
  cancelled: TaskState.TASK_STATE_CANCELED,
};

export const HOW_TO_DECIDE = 'send this task one data part, {"approve": true or false, "reason": "why"}';

const dataPart = (data: unknown) => ({ data, mediaType: "application/json" });

function conclusion(run: Run): string {
  const { alerts, caveats, answer, cautions, action } = summarize(run);
  const cause = answer?.cause;
  return [
    ...[...alerts, ...caveats].map(noticeText),
    ...(cause ? [`${cause.headline} (${cause.certainty}). ${cause.hypothesis}`, ...cause.remarks] : []),
    ...(cause?.otherView ? [noticeText(cause.otherView)] : []),
    ...cautions.map(noticeText),
    ...(action ? [`${action.label}: ${action.name}.`] : []),
  ].join("\n");
}

function statusText(run: Run): string {
  switch (run.status) {
    case "queued":
      return "Waiting for a worker.";
    case "running":
      return `At step ${run.steps.at(-1)?.node ?? "start"}.`;
    case "awaiting_approval":
      return `${conclusion(run)}\nTo decide, ${HOW_TO_DECIDE}.`;
    case "done":
      return conclusion(run);
    case "failed":
      return run.error ?? "The run failed.";
    case "cancelled":
      return "The run was cancelled.";
  }
}

const statusMessage = (run: Run, contextId: string): Message =>
  Message.fromJSON({
    messageId: `${run.run_id}-${run.status}-${run.steps.length}`,
    taskId: run.run_id,
    contextId,
    role: Role.ROLE_AGENT,
    parts: [{ text: statusText(run) }, ...(run.status === "awaiting_approval" ? [dataPart(run.action)] : [])],
  });

/** A follow-up is answered by a message, since a task that has finished cannot change. */
export const answerMessage = (
  run: Run,
  contextId: string,
  { question, answer, citations, unverified }: FollowUp,
): Message =>
  Message.fromJSON({
    messageId: crypto.randomUUID(),
    contextId,
    referenceTaskIds: [run.run_id],
    role: Role.ROLE_AGENT,
    parts: [{ text: answer }, dataPart({ question, answer, citations, unverified })],
  });

export const statusTime = (run: Run): string => run.finished_at ?? run.steps.at(-1)?.started_at ?? run.created_at;

/** A degraded run has a `baseline` and no `report`, so that no caller takes one for the other. */
function artifacts({ report, baseline, citations, suspects, confidence, sources, action }: Run): Artifact[] {
  const evidence = (report ?? baseline) && { citations, suspects, confidence, sources };
  return Object.entries({ report, baseline, evidence, action }).flatMap(([name, data]) =>
    data ? [Artifact.fromJSON({ artifactId: name, name, parts: [dataPart(data)] })] : [],
  );
}

/** A task is a view of a stored run. */
export const taskOf = (run: Run, contextId: string): Task => ({
  id: run.run_id,
  contextId,
  status: {
    state: STATE_OF_STATUS[run.status],
    message: statusMessage(run, contextId),
    timestamp: statusTime(run),
  },
  artifacts: artifacts(run),
  history: [],
  metadata: { analyst: run.analyst, degraded_reason: run.degraded_reason, trace_id: run.trace_id },
});

/** What a stream says to bring its reader from one view to the next. The status is last, since it may end the stream. */
export function taskUpdates(before: Task | undefined, task: Task): StreamResponse[] {
  if (!before) return [{ payload: { $case: "task", value: task } }];
  const about = { taskId: task.id, contextId: task.contextId, metadata: task.metadata };
  const updates = task.artifacts
    .filter((artifact) => !before.artifacts.some((sent) => isDeepStrictEqual(sent, artifact)))
    .map(
      (artifact): StreamResponse => ({
        payload: { $case: "artifactUpdate", value: { ...about, artifact, append: false, lastChunk: true } },
      }),
    );
  if (isDeepStrictEqual(before.status, task.status)) return updates;
  return [...updates, { payload: { $case: "statusUpdate", value: { ...about, status: task.status } } }];
}
