import { RivalTest } from "../../src/domain/run.js";
import { clip, clock } from "../../src/domain/text.js";
import type { ChatRequest, ToolSpec } from "../../src/models/chat.js";
import { fullestThatFits } from "../../src/models/window.js";
import { type Citable, citationLine } from "../../src/report/citations.js";
import { namedIn } from "../../src/report/claims.js";
import { type AgentState, assessmentOf } from "../../src/runtime/state.js";
import { FENCE_RULE, fence } from "../../src/safety/injection.js";
import { citableIds, isRoomy } from "./brief.js";
import { list, objectOf, sentence, text } from "./schema.js";

/**
 * A small model knows what one error means, and cannot weigh a page of them. So a specialist is shown a few lines and
 * one question, and not the ranking, which it would only repeat.
 */

export const FINDING_TOOL = "give_finding";

interface Task {
  question: string;
  /** The rival fault to be tested, if the lead named one. */
  suspect?: string;
  /** The observations to choose from, the most telling first. */
  ranked: Citable[];
  room: number;
}

const fieldsOf = ({ suspect }: Task) =>
  suspect
    ? `evidence (ids that show a fault of ${suspect}'s own), against (ids that show it well, or only suffering), mechanism (what you found, in one sentence), outcome (whether the case against ${suspect} stands, is ruled_out or is still open)`
    : "evidence (ids), mechanism (what went wrong, in one sentence), suspect (the service at fault, or null if none), disproof (what would show you wrong, in a few words)";

const questionOf = ({ question, suspect }: Task) =>
  suspect ? `Test whether ${suspect} is the cause. Look for evidence on both sides. ${question}` : question;

/** The evidence comes first, so that a model has picked its line and explained it before it names a service. */
function findingSpec({ suspect, room }: Task, choices?: { ids: string[]; services: string[] }): ToolSpec {
  const roomy = isRoomy(room);
  const ids = (least: number) => list(text(choices?.ids), least, roomy ? 4 : 2);
  const mechanism = sentence(roomy ? 500 : 200);
  const properties: Record<string, object> = suspect
    ? { evidence: ids(0), against: ids(0), mechanism, outcome: text(RivalTest.shape.outcome.options) }
    : {
        evidence: ids(choices?.ids.length ? 1 : 0),
        mechanism,
        suspect: { type: ["string", "null"], ...(choices && { enum: [...choices.services, null] }) },
        disproof: sentence(roomy ? 300 : 100),
      };
  return { name: FINDING_TOOL, description: "Answer the question.", parameters: objectOf(properties) };
}

function page({ incident }: AgentState, lines: string[]): string {
  const alert = `Alert on ${incident.service} at ${clock(Date.parse(incident.opened_at))}: ${clip(incident.title, 200)}`;
  return fence([alert, ...lines].join("\n"));
}

/** A small model that rambles is stopped early. A large one may need the room to think. */
const replyCap = (roomy: boolean) => (roomy ? {} : { maxReplyTokens: 512 });
const mostLines = (roomy: boolean) => (roomy ? 12 : 4);

/** Asks for the finding and nothing else. `services` are all that are known. */
export function findingRequest(
  { name }: { name: string },
  state: AgentState,
  task: Task,
  services: Iterable<string>,
): ChatRequest {
  const { question, ranked, room } = task;
  const roomy = isRoomy(room);
  const { findings } = assessmentOf(state);
  return fullestThatFits(room, mostLines(roomy), (amount) => {
    const shown = ranked.slice(0, amount);
    const data = page(state, shown.map(citationLine));
    const accused = findings.filter((finding) => shown.some((each) => each.text === finding.text));
    const suspects = new Set([...namedIn(`${data} ${question}`, services), ...accused.map(({ suspect }) => suspect)]);
    return {
      messages: [
        { role: "system", content: `You are the ${name} specialist for an incident. ${FENCE_RULE}` },
        { role: "user", content: `${data}\n${questionOf(task)}\nReply as JSON: ${fieldsOf(task)}.` },
      ],
      tools: [],
      answer: { ...findingSpec(task, { ids: citableIds(shown), services: [...suspects] }), schemaName: "finding" },
      ...replyCap(roomy),
    };
  });
}

/** The opening of a specialist that may use its tools. */
export function specialistRequest(
  { name, tools }: { name: string; tools: ToolSpec[] },
  state: AgentState,
  task: Task,
): ChatRequest {
  const { ranked, room } = task;
  const roomy = isRoomy(room);
  const suspects = assessmentOf(state).suspects.map(({ service }) => service);
  const system = `You are the ${name} specialist for an incident. Use your tools if you need more, then call ${FINDING_TOOL} with ${fieldsOf(task)}.\n${FENCE_RULE}`;
  // Without this a small model writes call after call until it is cut off.
  const closing = roomy ? "" : `\nCall one of your tools, or ${FINDING_TOOL}.`;
  return fullestThatFits(room, mostLines(roomy), (amount) => {
    const lines = [
      `Suspects: ${suspects.slice(0, amount).sort().join(", ")}`,
      ...ranked.slice(0, amount).map(citationLine),
    ];
    return {
      messages: [
        { role: "system", content: system },
        { role: "user", content: `${page(state, lines)}\n${questionOf(task)}${closing}` },
      ],
      tools: [...tools, findingSpec(task)],
      ...replyCap(roomy),
    };
  });
}
