import { z } from "zod";
import { clip, plural } from "../domain/text.js";
import { type Citable, toCitable } from "../evidence/citations.js";
import { citationLine, fence, ordersIn } from "./fence.js";
import type { ChatRequest, Message, ToolCall } from "./model/chat.js";
import { parseJson } from "./model/reply-text.js";
import { fullestThatFits } from "./model/window.js";
import { callByName, type Tool, type ToolContext, type ToolOutput } from "./tool.js";

/** The turns of a tool loop: answering a model's calls, and keeping the whole within its window. */

export const REPEATED_CALL = "You already made this call, and its result has not changed. Use what you have.";

/** Observations come ranked, so the first that fit are kept. Only those that the model is shown become citable. */
function present(output: ToolOutput, known: Citable[], { idPrefix, maxChars }: AnswerOptions) {
  const fallback = output.observations.length === 0 ? JSON.stringify(output.result) : "";
  const remarks = clip(output.remarks ?? fallback, output.observations.length === 0 ? maxChars : maxChars / 4);
  const shown: Citable[] = [];
  let length = remarks.length;
  for (const observation of output.observations) {
    const citable = toCitable(observation, [...new Set([...known, ...shown])], idPrefix);
    length += citationLine(citable).length + 1;
    if (length > maxChars && shown.length > 0) break;
    shown.push(citable);
  }
  const left = output.observations.length - shown.length;
  const lines = [...shown.map(citationLine), remarks, left > 0 ? `(${plural(left, "more line")} left out)` : ""];
  const flagged = [...shown.map((observation) => observation.text), remarks].flatMap(ordersIn);
  return { content: fence(lines.filter(Boolean).join("\n")), shown, flagged };
}

const Scalar = z.union([z.string(), z.number(), z.boolean(), z.null()]);
const FlatArguments = z.object({ value: z.record(z.string(), z.union([Scalar, z.array(Scalar)])) });

export interface AnswerOptions {
  tools: Tool[];
  context: ToolContext;
  idPrefix: string;
  /** For each result. */
  maxChars: number;
}

/** The same for two calls that differ only in spacing or in the order of their keys. */
function signature({ name, arguments: text }: ToolCall): string {
  const args = FlatArguments.safeParse(parseJson(text)).data?.value;
  return `${name} ${args ? JSON.stringify(args, Object.keys(args).sort()) : text}`;
}

/** Runs the calls of the transcript's last turn. A call that was made before is not run again: small models loop. */
export async function answerCalls(transcript: Message[], observed: Citable[], options: AnswerOptions) {
  const turns = transcript.flatMap((message) => (message.role === "assistant" ? [message.calls] : []));
  const made = new Set(turns.slice(0, -1).flat().map(signature));
  const results: Message[] = [];
  const observations: Citable[] = [];
  const flagged: { id: string }[] = [];
  const refusals: string[] = [];
  for (const call of turns.at(-1) ?? []) {
    let content = REPEATED_CALL;
    if (!made.has(signature(call))) {
      const output = await callByName(options.tools, call, options.context);
      const presented = present(output, [...observed, ...observations], options);
      observations.push(...presented.shown);
      flagged.push(...presented.flagged);
      if (output.refused) refusals.push(clip(String(output.result.error), 300));
      content = presented.content;
    }
    made.add(signature(call));
    results.push({ role: "tool", call_id: call.id, name: call.name, content });
  }
  return { results, observations, flagged, refusals };
}

const DROPPED = "(Left out to save room. Its ids may still be cited.)";

/** The request with as many of the newest tool results as fit in `room`. It may still be too long. */
export function fitTranscript(opening: ChatRequest, transcript: Message[], room: number): ChatRequest {
  const results: Message[] = transcript.filter((message) => message.role === "tool");
  return fullestThatFits(room, results.length, (kept) => {
    const dropped = new Set(results.slice(0, -kept));
    const turns = transcript.map((message) => (dropped.has(message) ? { ...message, content: DROPPED } : message));
    return { ...opening, messages: [...opening.messages, ...turns] };
  });
}
