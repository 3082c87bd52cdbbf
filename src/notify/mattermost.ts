import { z } from "zod";
import { httpUrl } from "../config/values.js";
import { SECOND } from "../domain/time.js";
import type { Destination } from "./destination.js";
import { chatMessages, type Outline } from "./outline.js";

/** Mattermost splits a post of more than 16,383 characters, which could cut through our escapes. */
const MAX_BYTES = 16_000;

const ENTITIES: Record<string, string> = { "&": "&amp;", "<": "&lt;", ">": "&gt;", "`": "'" };

/** Mentions and bare links are found after escapes are undone, so only an unseen character between can stop them. */
const asProse = (text: string) =>
  text
    .replace(/[@~]|:(?=\/\/)|\bwww(?=\.)/gi, "$&\u200b")
    .replace(/[&<>`]/g, (character) => ENTITIES[character] ?? "")
    .replace(/[\\*_[\]#|~]/g, "\\$&");

/** Commands stay code, in which nothing is markup. But the server rewrites Slack's `<address|words>` even there. */
const asText = (text: string) =>
  text
    .split(/(?<!`)(`[^`<]+`)(?!`)/)
    .map((part, index) => (index % 2 === 1 ? part : asProse(part)))
    .join("");

function post({ title, sections, links }: Outline) {
  const address = (url: string) => url.replace(/[()|\\`]/g, (character) => `%${character.charCodeAt(0).toString(16)}`);
  const paragraphs = [
    `#### ${asText(title)}`,
    ...sections.map(({ heading, lines }) =>
      [...(heading ? [`**${asText(heading)}**`] : []), ...lines.map(asText)].join("\n"),
    ),
    links.map(({ label, url }) => `[${label}](${address(url)})`).join(" · "),
  ];
  return { text: paragraphs.filter(Boolean).join("\n\n") };
}

export const mattermost: Destination = {
  name: "mattermost",
  setting: {
    name: "AGENT_MATTERMOST_WEBHOOK_URL",
    parse: httpUrl,
    example: "https://chat.example.com/hooks/your-key",
    help: "Each report is posted to this Mattermost incoming webhook.",
  },
  spacingMs: SECOND / 4,
  ...chatMessages(MAX_BYTES, post),
  async check({ secret, get }) {
    const [, server] = /^(.*)\/hooks\/\w+$/.exec(secret) ?? [];
    const cure = "Copy the whole address from Integrations, Incoming Webhooks.";
    if (!server) return { detail: "the address does not end in /hooks/KEY", cure };
    const { host } = new URL(server);
    const isUp = z.object({ status: z.literal("OK") }).safeParse(await get(`${server}/api/v4/system/ping`)).success;
    if (!isUp) return { detail: `${host} does not answer as Mattermost does`, cure };
    return { detail: `Mattermost at ${host} answers; only a post would show that the webhook's key is right` };
  },
};
