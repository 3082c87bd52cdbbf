import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { onTestFinished } from "vitest";
import { WebSocketServer } from "ws";
import { parse } from "yaml";
import { replyJson, standIn } from "./loopback.js";
import { eventually } from "./processes.js";

/**
 * A stand-in for Slack's Web API and Socket Mode, written from their documentation. The app is installed in it with the
 * scopes and events of our manifest. The limit on all blocks together is not documented, and is as users report it.
 */

const MANIFEST = parse(readFileSync(new URL("../../deploy/slack-app.yaml", import.meta.url), "utf8"));
const [BOT_TOKEN, APP_TOKEN] = ["xoxb-stand-in", "xapp-stand-in"];
const SCOPES = {
  "chat.postMessage": "chat:write",
  "chat.update": "chat:write",
  "chat.postEphemeral": "chat:write",
  "reactions.add": "reactions:write",
};

const isText = (object, max, type = object?.type) =>
  ["plain_text", "mrkdwn"].includes(type) &&
  object?.type === type &&
  object.text?.length > 0 &&
  object.text.length <= max;

const isDialog = ({ title, text, confirm, deny }) =>
  isText(title, 100, "plain_text") &&
  isText(text, 300) &&
  isText(confirm, 30, "plain_text") &&
  isText(deny, 30, "plain_text");

const isButton = ({ type, text, value = "", confirm }) =>
  type === "button" && isText(text, 75, "plain_text") && value.length <= 2000 && (!confirm || isDialog(confirm));

const BLOCKS = {
  header: ({ text }) => isText(text, 150, "plain_text"),
  section: ({ text }) => isText(text, 3000),
  context: ({ elements }) =>
    elements.length > 0 && elements.length <= 10 && elements.every((each) => isText(each, 3000)),
  actions: ({ elements }) =>
    elements.length > 0 &&
    elements.every(isButton) &&
    new Set(elements.map((each) => each.action_id)).size === elements.length,
};

function problemOf({ text, blocks }) {
  if (!text && !blocks) return "no_text";
  if (text?.length > 4000) return "msg_too_long";
  if (blocks?.length > 50 || !(blocks ?? []).every((block) => BLOCKS[block.type]?.(block))) return "invalid_blocks";
  return JSON.stringify(blocks ?? []).length > 13_000 ? "msg_blocks_too_long" : null;
}

const buttonsOf = ({ blocks }) => blocks.flatMap((block) => (block.type === "actions" ? block.elements : []));

/** A message as a person sees it. */
export const shown = ({ blocks }) =>
  blocks
    .map(({ type, text, elements }) =>
      text ? text.text : elements.map((each) => (type === "actions" ? `[${each.text.text}]` : each.text)).join(" "),
    )
    .join("\n");

/** `channels` are those that the app has been invited to. With `isLimited`, Slack's rate limits hold, with no bursts. */
export async function startSlack({ channels = ["C0MAIN"], isLimited = false } = {}) {
  const [messages, whispers, calls, faults, acknowledged] = [[], [], [], [], new Set()];
  const [lastCall, tickets] = [new Map(), new Set()];
  let [clock, turn] = [1_780_000_000, 0];
  const stamp = (seconds = 10) => {
    clock += seconds;
    return clock.toFixed(6);
  };
  const find = (channel, ts) => messages.find((each) => each.channel === channel && each.ts === ts);

  const sockets = new WebSocketServer({ host: "127.0.0.1", port: 0 });
  await once(sockets, "listening");
  onTestFinished(() => {
    for (const client of sockets.clients) client.terminate();
    sockets.close();
  });
  sockets.on("connection", (socket, { url }) => {
    if (!tickets.delete(url)) return socket.close();
    socket.on("message", (data) => acknowledged.add(JSON.parse(data).envelope_id));
    socket.send(JSON.stringify({ type: "hello", num_connections: sockets.clients.size }));
  });

  const METHODS = {
    "auth.test": () => ({ team: "Example", user: "triage", user_id: "U0BOT", bot_id: "B0BOT" }),
    "apps.connections.open"() {
      const path = `/link/?ticket=${randomUUID()}`;
      tickets.add(path);
      return { url: `ws://127.0.0.1:${sockets.address().port}${path}` };
    },
    "chat.postMessage"(fields) {
      const message = { ...fields, ts: stamp(), edits: [] };
      messages.push(message);
      return { channel: message.channel, ts: message.ts };
    },
    "chat.update"({ channel, ts, text, blocks }) {
      const message = find(channel, ts);
      if (!message) return { error: "message_not_found" };
      message.edits.push({ blocks: message.blocks });
      Object.assign(message, { text, blocks: blocks ?? message.blocks });
      return { channel, ts, text };
    },
    "chat.postEphemeral"(fields) {
      whispers.push(fields);
      return { message_ts: stamp() };
    },
    "chat.getPermalink": ({ channel, message_ts: ts }) =>
      find(channel, ts)
        ? { channel, permalink: `https://example.slack.com/archives/${channel}/p${ts.replace(".", "")}` }
        : { error: "message_not_found" },
    "reactions.add": () => ({}),
  };

  /** A message a second in each channel, and Tier 3's 50 edits a minute. */
  function isTooSoon(method, { channel }) {
    const [key, everyMs] = { "chat.postMessage": [channel, 1000], "chat.update": [method, 1200] }[method] ?? [];
    if (!isLimited || !key) return false;
    if (Date.now() - (lastCall.get(key) ?? 0) < everyMs) return true;
    lastCall.set(key, Date.now());
    return false;
  }

  function errorOf(method, fields, authorization) {
    if (!METHODS[method]) return "unknown_method";
    if (!authorization) return "not_authed";
    if (![BOT_TOKEN, APP_TOKEN].includes(authorization.replace("Bearer ", ""))) return "invalid_auth";
    if (authorization.endsWith(APP_TOKEN) !== method.startsWith("apps.")) return "not_allowed_token_type";
    if (SCOPES[method] && !MANIFEST.oauth_config.scopes.bot.includes(SCOPES[method])) return "missing_scope";
    if (SCOPES[method] && !channels.includes(fields.channel))
      return /^C[A-Z0-9]+$/.test(fields.channel) ? "not_in_channel" : "channel_not_found";
    return SCOPES[method] === "chat:write" ? problemOf(fields) : null;
  }

  const url = await standIn(({ url, headers, body }, response) => {
    const method = url.pathname.replace("/api/", "");
    const form = Object.fromEntries(new URLSearchParams(body));
    const fields = { ...form, ...(form.blocks && { blocks: JSON.parse(form.blocks) }) };
    const at = faults.findIndex((each) => each.method === method);
    const { fault } = at >= 0 ? faults.splice(at, 1)[0] : { fault: isTooSoon(method, fields) && 429 };
    calls.push({ method, fault, at: Date.now() });
    if (fault === 429) return replyJson(response, { ok: false, error: "ratelimited" }, 429, { "retry-after": "1" });
    if (fault === "hang up") return response.destroy();
    if (typeof fault === "number") return response.writeHead(fault).end("<html>Server Error</html>");
    const error = fault || errorOf(method, fields, headers.authorization);
    const result = error ? { error } : METHODS[method](fields);
    replyJson(response, { ok: !result.error, ...result });
  });

  /** Slack gives each envelope to any one of the connections; here they take turns. Resolves once it is acknowledged. */
  async function deliver(envelope) {
    const open = await eventually(() => sockets.clients.size > 0 && [...sockets.clients]);
    const envelope_id = randomUUID();
    open[turn++ % open.length].send(JSON.stringify({ envelope_id, accepts_response_payload: false, ...envelope }));
    await eventually(() => acknowledged.has(envelope_id));
  }

  return {
    env: {
      AGENT_SLACK_API_URL: `${url}/api/`,
      AGENT_SLACK_BOT_TOKEN: BOT_TOKEN,
      AGENT_SLACK_APP_TOKEN: APP_TOKEN,
      AGENT_SLACK_CHANNEL: "C0MAIN",
    },
    messages,
    whispers,
    calls,
    sockets: sockets.clients,
    deliver,
    tops: () => messages.filter(({ thread_ts }) => !thread_ts),
    replies: ({ ts }) => messages.filter(({ thread_ts }) => thread_ts === ts),
    /** The next calls of `method` fail, each with one of Slack's words, an HTTP status or "hang up". */
    fail: (method, ...kinds) => faults.push(...kinds.map((fault) => ({ method, fault }))),

    /** The envelope of a click, `seconds` after the last thing that happened. */
    click(message, label, user, seconds) {
      const { action_id, value, text } = buttonsOf(message).find(({ text }) => text.text === label);
      const { channel, ts } = message;
      const payload = {
        type: "block_actions",
        user: { id: user, username: user.slice(2).toLowerCase(), team_id: "T0" },
        container: { type: "message", message_ts: ts, channel_id: channel },
        channel: { id: channel },
        actions: [{ type: "button", block_id: "x1Y", action_id, value, text, action_ts: stamp(seconds) }],
      };
      return MANIFEST.settings.interactivity.is_enabled && { type: "interactive", payload };
    },

    /** The envelope of a mention, in the thread of `message` if it has a `ts`. */
    mention({ channel, ts: thread_ts }, words, user, more = {}) {
      const ts = stamp();
      const event = { type: "app_mention", user, text: `<@U0BOT> ${words}`, channel, ts, thread_ts, event_ts: ts };
      const payload = { type: "event_callback", team_id: "T0", event_id: `Ev${ts}`, event, ...more };
      const isSubscribed = MANIFEST.settings.event_subscriptions.bot_events.includes(event.type);
      return isSubscribed && { type: "events_api", retry_attempt: 0, payload };
    },
  };
}
