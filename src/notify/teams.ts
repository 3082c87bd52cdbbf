import { httpUrl } from "../config/values.js";
import { SECOND } from "../domain/time.js";
import { type Destination, Rejection } from "./destination.js";
import { chatMessages, type Outline } from "./outline.js";

/** Teams refuses a message of about 28 KB, by its own count, which includes what it adds. */
const MAX_BYTES = 18_000;

/** Teams reads Markdown in a TextBlock, and none in a TextRun. */
const paragraph = (text: string, spacing: string, style = {}) => ({
  type: "RichTextBlock",
  spacing,
  inlines: [{ type: "TextRun", text, ...style }],
});

function card({ title, sections, links }: Outline) {
  const content = {
    type: "AdaptiveCard",
    $schema: "http://adaptivecards.io/schemas/adaptive-card.json",
    version: "1.2",
    msteams: { width: "Full" },
    body: [
      paragraph(title, "None", { weight: "Bolder", size: "Large" }),
      ...sections.flatMap(({ heading, lines }) => [
        ...(heading ? [paragraph(heading, "Medium", { weight: "Bolder" })] : []),
        ...lines.map((line) => paragraph(line, "Small")),
      ]),
    ],
    actions: links.map(({ label, url }) => ({ type: "Action.OpenUrl", title: label, url })),
  };
  const contentType = "application/vnd.microsoft.card.adaptive";
  return { type: "message", attachments: [{ contentType, contentUrl: null, content }] };
}

export const teams: Destination = {
  name: "teams",
  setting: {
    name: "AGENT_TEAMS_WEBHOOK_URL",
    parse: httpUrl,
    example: "https://your.environment.api.powerplatform.com/your/workflow?sig=your-signature",
    help: "Each report is posted to this webhook of a Microsoft Teams workflow.",
  },
  spacingMs: SECOND,
  ...chatMessages(MAX_BYTES, card),
  // Any request to the workflow itself might start it, so only its host is asked, and any answer will do.
  async check({ secret, get }) {
    const { origin, host, searchParams } = new URL(secret);
    await get(origin).catch((error) => (error instanceof Rejection ? null : Promise.reject(error)));
    if (searchParams.has("sig")) return { detail: `${host} answers; only a post would show that the workflow runs` };
    return {
      detail: `${host} answers, but the address has no sig=`,
      cure: 'Copy the whole address from a workflow whose trigger "Anyone" may call.',
    };
  },
};
