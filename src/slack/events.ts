import type { WebClient } from "@slack/web-api";
import { z } from "zod";
import { DataError, Refusal, Unavailable } from "../domain/errors.js";
import { IncidentId, RunId } from "../domain/ids.js";
import type { FollowUp } from "../domain/run.js";
import { oneLine } from "../domain/text.js";
import { SECOND } from "../domain/time.js";
import type { Incidents } from "../incidents/incidents.js";
import type { Outages } from "../incidents/outages.js";
import {
  AS_WRITTEN,
  type Block,
  cite,
  fit,
  heading,
  lines,
  type Message,
  note,
  plain,
  withinLimits,
} from "../notify/slack-blocks.js";
import { leftOutOf } from "../report/summary.js";
import type { AppContext } from "../runs/revise.js";
import type { Runs } from "../runs/runs.js";
import { takeEvent, threadOfMessage } from "../store/records/threads.js";
import type { ButtonName } from "./message.js";
import { loadPicture } from "./picture.js";

/** What a click or a mention does. It goes through the same operations as the console's, and the thread follows by itself. */

export interface Desk {
  context: AppContext;
  runs: Runs;
  incidents: Incidents;
  outages: Outages;
  slack: WebClient;
}

const Id = z.string().regex(/^[A-Z0-9]{1,30}$/);
const Ts = z.string().regex(/^\d{1,12}\.\d{1,9}$/);

const Click = z.object({
  type: z.literal("block_actions"),
  user: z.object({ id: Id, username: z.string().max(100).optional() }),
  channel: z.object({ id: Id }),
  actions: z.tuple([z.object({ action_id: z.string().max(255), value: z.string().max(100), action_ts: Ts })]),
});

const Mention = z.object({
  is_ext_shared_channel: z.boolean().optional(),
  event: z.object({
    type: z.literal("app_mention"),
    user: Id,
    bot_id: z.never().optional(),
    channel: Id,
    text: z.string().max(40_000),
    ts: Ts,
    thread_ts: Ts.optional(),
  }),
});

/** The id is what the audit can rely on, since people can change their names. */
const actorOf = (id: string, name?: string) => (name ? `${name} (Slack ${id})` : `Slack ${id}`);

function checkListed({ context }: Desk, user: string, what: string): void {
  if (context.config.AGENT_SLACK_DECIDERS?.includes(user)) return;
  context.telemetry.log.warn({ user }, `A Slack user who is not listed tried to ${what}.`);
  throw new Refusal("invalid", `Nothing was done: only those in AGENT_SLACK_DECIDERS may ${what}. Your id is ${user}.`);
}

const decide = (approve: boolean) => (desk: Desk, value: string, by: string) =>
  desk.runs.decide(RunId.parse(value), { approve, by, reason: `${approve ? "Approved" : "Rejected"} in Slack.` });

const handle = (deed: "acknowledge" | "resolve" | "reopen") => (desk: Desk, value: string, by: string) => {
  const incident = IncidentId.safeParse(value).data;
  return incident ? desk.incidents[deed](incident, { by }) : desk.outages[deed](value, { by });
};

async function lookAgain({ runs }: Desk, value: string): Promise<void> {
  const { status } = await runs.submit({ incident_id: IncidentId.parse(value) });
  if (status === "awaiting_approval")
    throw new Refusal("conflict", "A proposal is waiting. Approve or reject it first, and then look again.");
}

const BUTTONS: Record<ButtonName, { act(desk: Desk, value: string, by: string): Promise<unknown>; isForAll?: true }> = {
  approve: { act: decide(true) },
  reject: { act: decide(false) },
  resolve: { act: handle("resolve") },
  reopen: { act: handle("reopen") },
  acknowledge: { act: handle("acknowledge"), isForAll: true },
  look_again: { act: lookAgain, isForAll: true },
};

/** What the person typed: no mention of anybody, and links and escapes as they were. */
const typed = (text: string) =>
  text
    .replace(/<@[^<>]*>/g, "")
    .replace(/<(?:[^<>|]*\|)?([^<>|]*)>/g, "$1")
    .replace(/&(lt|gt|amp);/g, (_, name) => (name === "amp" ? "&" : name === "lt" ? "<" : ">"))
    .trim();

/** An answer keeps its lines, so that two commands stay two. */
function answerMessage({ answer, citations, unverified, usage }: FollowUp): Message {
  const text = answer.split("\n").map(oneLine).join("\n");
  const leftOut = leftOutOf(unverified);
  const blocks: Block[] = [
    { type: "section", text: plain(fit(text, 3000) || "There is no answer.") },
    ...(citations.length > 0
      ? [heading("Evidence"), ...lines(citations.map(cite), 400)]
      : lines(usage.model_calls > 0 ? ["The model cited no evidence."] : [], 100)),
    ...(leftOut ? [note(leftOut.heading)] : []),
  ];
  return { text: fit(oneLine(answer), 300), blocks: withinLimits(blocks) };
}

async function answer(desk: Desk, { event, is_ext_shared_channel }: z.infer<typeof Mention>): Promise<void> {
  const { context, runs, slack } = desk;
  const { channel, thread_ts, user, ts } = event;
  const thread = thread_ts && (await threadOfMessage(context.store, channel, thread_ts));
  const run = thread && (await loadPicture(context, thread.record)).run;
  if (!thread_ts || !run) throw new Refusal("not_found", "Ask me in the thread of an incident that has a report.");
  // An answer can quote any log, and people of another organisation are in this channel.
  if (is_ext_shared_channel) checkListed(desk, user, "ask in a channel that is shared with others");
  // A model can take minutes. The answer matters more than the sign that it is coming.
  void slack.reactions.add({ channel, timestamp: ts, name: "eyes" }).catch(() => {});
  const followUp = await runs.ask(run.run_id, typed(event.text), actorOf(user));
  await slack.chat.postMessage({ channel, thread_ts, ...answerMessage(followUp), ...AS_WRITTEN });
}

/** Null for an event that is none of ours. `what` is the same for a redelivery and for a second click. */
function requestOf(desk: Desk, body: unknown) {
  const mention = Mention.safeParse(body).data;
  if (mention) {
    const { channel, user, ts, thread_ts } = mention.event;
    return { what: [channel, ts], ts, from: { channel, user, thread_ts }, act: () => answer(desk, mention) };
  }
  const click = Click.safeParse(body).data;
  const [name, button] = Object.entries(BUTTONS).find(([each]) => each === click?.actions[0].action_id) ?? [];
  if (!click || !name || !button) return null;
  const [{ id, username }, { value, action_ts }] = [click.user, click.actions[0]];
  const act = async () => {
    if (!button.isForAll) checkListed(desk, id, name);
    await button.act(desk, value, actorOf(id, username));
  };
  return { what: [id, name, value], ts: action_ts, from: { channel: click.channel.id, user: id }, act };
}

/** Slack delivers an event again, or shows that a click failed, unless it is acknowledged. So that waits for the store. */
export async function handleEvent(desk: Desk, body: unknown, acknowledge: () => Promise<void>): Promise<void> {
  const { store, telemetry } = desk.context;
  const request = requestOf(desk, body);
  const isOurs = request && (await takeEvent(store, request.what, Number(request.ts) * SECOND));
  // If the connection has gone, the event is still ours: its redelivery will be passed over.
  await acknowledge().catch(() => {});
  if (!isOurs) return;
  await request.act().catch(async (error) => {
    const isForUser = error instanceof Refusal || error instanceof Unavailable || error instanceof DataError;
    if (!isForUser) telemetry.log.error({ err: error }, "A request from Slack failed.");
    const said = isForUser ? error.message : "That failed. The service's log says why.";
    await desk.slack.chat.postEphemeral({
      ...request.from,
      text: fit(oneLine(said), 300),
      blocks: lines([said], 2000),
    });
  });
}
