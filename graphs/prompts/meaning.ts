import { MEANINGS, Meaning } from "../../src/domain/meaning.js";
import type { UnknownError } from "../../src/gather/unknown-errors.js";
import type { ChatRequest } from "../../src/models/chat.js";
import { FENCE_RULE, fence } from "../../src/safety/injection.js";
import { objectOf, text } from "./schema.js";

/** A small model knows what one error means, and cannot weigh a page of them. So it is shown one line, and nothing else. */

export const MEANING_TOOL = "give_meaning";

const KINDS = Object.entries(MEANINGS).map(([kind, { words }]) => `${kind}: ${words}`);

/** The same for every question, so that a server reuses what it has computed. */
const SYSTEM = `You read one error from a program's log, in any language. ${FENCE_RULE}
Reply as JSON. "kind" is the cause that it states outright:
${KINDS.join("\n")}
"whose" is the service that has this fault, or null if the error does not tell.`;

export function meaningRequest({ writer, callees, message }: UnknownError): ChatRequest {
  const parameters = objectOf({
    kind: text(Meaning.shape.kind.options),
    whose: { type: ["string", "null"], enum: [writer, ...callees, null] },
  });
  const calls = callees.length > 0 ? `, which calls ${callees.join(", ")},` : "";
  return {
    messages: [
      { role: "system", content: SYSTEM },
      { role: "user", content: fence(`${writer}${calls} logged: ${message}`) },
    ],
    tools: [],
    answer: { name: MEANING_TOOL, description: "Say what the error means.", parameters, schemaName: "meaning" },
    maxReplyTokens: 128,
  };
}
