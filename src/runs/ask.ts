import { Refusal, Unavailable } from "../domain/errors.js";
import type { RunId } from "../domain/ids.js";
import type { Incident } from "../domain/incident.js";
import { alertedIncident, type FollowUp, MAX_QUESTION_CHARS, NO_USAGE, outcomeOf, type Run } from "../domain/run.js";
import { toTimestamp } from "../domain/time.js";
import type { EvidenceReader } from "../gather/reader.js";
import { hasNoModel } from "../models/presence.js";
import { withCorrection } from "../report/conclusion.js";
import type { Sampled } from "../report/samples.js";
import type { AnswerQuestion } from "../runtime/drive.js";
import { RunScope } from "../runtime/typed-node.js";
import { actorName, excerpt } from "../safety/redact.js";
import { inSpan } from "../telemetry/spans.js";
import { type ProgressOptions, usageOf } from "./attempt.js";
import { correctedRun } from "./corrected.js";
import { sampleRows } from "./evidence.js";
import { type AppContext, requireRun, reviseRun } from "./revise.js";
import { chargeTokens, isCapSpent } from "./token-cap.js";
import { answerByRules } from "./usual-questions.js";

/** Follow-up questions. They are answered in the process that is asked, and kept with the run. */

interface AskOptions extends ProgressOptions {
  /** How many of the run's questions the asker had seen. One that they have asked since is not asked again. */
  seen?: number;
}

export type Ask = (id: RunId, question: string, by: string, options?: AskOptions) => Promise<FollowUp>;

const MAX_QUESTIONS = 50;

function checkAskable(run: Run): void {
  const { run_id, status, questions } = run;
  if (outcomeOf(run).kind === "none")
    throw new Refusal("conflict", `Run ${run_id} is ${status}, and has no report to ask about.`);
  if (questions.length >= MAX_QUESTIONS)
    throw new Refusal("conflict", `Run ${run_id} has had its ${MAX_QUESTIONS} questions; triage the incident again.`);
}

interface Answerers {
  reader: EvidenceReader;
  /** The graph's own, which needs a model. */
  answer?: AnswerQuestion | undefined;
}

/** The model's answer, or why there is none. Null if there is no model. */
async function askModel(context: AppContext, { answer }: Answerers, ...asked: Parameters<AnswerQuestion>) {
  if (await hasNoModel(context.config)) return null;
  if (!answer) throw new Refusal("conflict", "This graph answers no questions; build it on reportGraph.");
  if (await isCapSpent(context))
    return { failure: "This hour's tokens are spent (AGENT_HOURLY_TOKEN_CAP); ask again in the next." };
  return answer(...asked);
}

/** Code answers the usual questions whenever a model does not. */
async function answerOf(context: AppContext, answerers: Answerers, ...asked: Parameters<AnswerQuestion>) {
  const byModel = await askModel(context, answerers, ...asked);
  if (byModel && !("failure" in byModel)) return byModel;
  const { isAnswered, ...byRules } = await answerByRules(answerers.reader, ...asked);
  if (!byModel && isAnswered) return byRules;
  if (!byModel)
    return { ...byRules, answer: `${byRules.answer} Any other needs a model; triage doctor says how to add one.` };
  if (!isAnswered) throw new Unavailable(`The question was not answered. ${byModel.failure}`);
  return { ...byRules, answer: `${byRules.answer}\n\nThe model gave no answer, so this one is the rules analyst's.` };
}

export function createAsk(
  context: AppContext,
  graphFor: (incident: Incident) => Promise<Answerers>,
  closing: AbortSignal,
): Ask {
  const underWay = new Map<string, Promise<FollowUp>>();

  async function answerAndKeep(id: RunId, question: string, by: string, { onProgress, seen }: AskOptions) {
    const { run: stored, origin, traceparent } = (await requireRun(context, id)).record;
    const run = await correctedRun(context, stored);
    const twinIn = ({ questions }: Run) =>
      questions
        .slice(seen ?? questions.length)
        .find((one) => one.question === question && one.asked_by === actorName(by));
    const twin = twinIn(run);
    if (twin) return twin;
    checkAskable(run);
    const incident = alertedIncident(run);
    const asking = { asked_by: actorName(by), asked_at: toTimestamp(Date.now()) };
    let usage = NO_USAGE;
    const read: Sampled[] = [];
    const scope = new RunScope(
      (progress) => {
        if (progress.kind === "steps") usage = usageOf(progress.steps);
        onProgress?.(progress);
      },
      async (observations) => void read.push(...observations),
    );
    const attributes = { "incident.id": run.incident_id, "triage.run_id": id, "triage.asked_by": asking.asked_by };
    try {
      return await inSpan("triage.question", { parent: traceparent, attributes }, async () => {
        const asked = { run: { ...run, incident }, origin, question };
        const answered = await answerOf(context, await graphFor(incident), asked, { signal: closing, scope });
        const followUp = { question, ...answered, answer: withCorrection(answered.answer, run), ...asking, usage };
        const cited = read.filter((one) => answered.citations.some(({ text }) => text === one.text));
        const also = { put: sampleRows(context, id, cited) };
        await reviseRun(context, id, (record) =>
          twinIn(record.run)
            ? null
            : {
                record: { ...record, run: { ...record.run, questions: [...record.run.questions, followUp] } },
                also,
              },
        );
        return followUp;
      });
    } catch (error) {
      throw closing.aborted ? new Unavailable("The app was closed before the question was answered.") : error;
    } finally {
      if (!closing.aborted) await chargeTokens(context, usage);
    }
  }

  return async (id, given, by, options = {}) => {
    const question = given.length <= MAX_QUESTION_CHARS ? excerpt(given, MAX_QUESTION_CHARS) : "";
    if (!question) throw new Refusal("invalid", `A question must have 1 to ${MAX_QUESTION_CHARS} characters.`);
    // A second click, or a client's retry, waits for the same answer.
    const key = JSON.stringify([id, by, question]);
    if (!underWay.has(key) && underWay.size >= context.config.AGENT_CONCURRENCY)
      throw new Unavailable("Too many questions are being answered (AGENT_CONCURRENCY); ask again shortly.");
    const answering = underWay.get(key) ?? answerAndKeep(id, question, by, options).finally(() => underWay.delete(key));
    underWay.set(key, answering);
    return answering;
  };
}
