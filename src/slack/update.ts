import type { WebClient } from "@slack/web-api";
import { z } from "zod";
import { AS_WRITTEN } from "../notify/slack-blocks.js";
import type { AppContext } from "../runs/revise.js";
import { digestKey } from "../store/records/rows.js";
import { loadThread, type Thread } from "../store/records/threads.js";
import { slackErrorOf } from "./api.js";
import { firstMessage, pointer } from "./message.js";
import { NEWS_A_REPLY, newsOfState, reply, standingOf } from "./news.js";
import { loadPicture } from "./picture.js";

/** Brings Slack one message nearer to the store. Each step works from how things stand, so a late one is never stale. */

const Posted = z.object({ channel: z.string().max(100), ts: z.string().max(100) });

const OF_CHANNEL = /^(?:channel_not_found|not_in_channel|is_archived|is_inactive|no_permission|restricted_action\w*)$/;
const OF_MESSAGE = /^(?:message_not_found|cant_update_message|edit_window_closed|cannot_reply_to_message)$/;

/** Gives Slack's word if it is one of these kinds. Any other error goes on. */
function refusal(error: unknown, ...kinds: RegExp[]): string {
  const word = slackErrorOf(error);
  if (word && kinds.some((kind) => kind.test(word))) return word;
  throw error;
}

async function linkTo(slack: WebClient, posted: Thread["posted"] | undefined): Promise<string | null> {
  if (!posted) return null;
  const answer = await slack.chat
    .getPermalink({ channel: posted.channel, message_ts: posted.ts })
    .catch((error) => refusal(error, OF_CHANNEL, OF_MESSAGE));
  return z.object({ permalink: z.url() }).safeParse(answer).data?.permalink ?? null;
}

/** The thread after the one write that it needs next, or with no `due` if it needs none. Throws what the SDK throws. */
export async function updateThread(context: AppContext, slack: WebClient, thread: Thread): Promise<Thread> {
  const { config, store, telemetry } = context;
  const { posted, moved_to } = thread;
  if (moved_to && !posted) return { ...thread, due: null };
  const picture = await loadPicture(context, thread);
  const { lead, name, place, title, endedAt } = picture;
  const message = moved_to
    ? pointer(
        `${lead.id} on ${name}${place && ` (${place})`} turned out to be part of a wider outage: ${title}`,
        await linkTo(slack, (await loadThread(store, moved_to))?.record.posted),
      )
    : firstMessage(config, thread, picture);
  const shown = digestKey(JSON.stringify(message));
  const standing = standingOf(picture, posted?.standing);

  if (!posted) {
    try {
      const answer = await slack.chat.postMessage({ channel: thread.channel, ...message, ...AS_WRITTEN });
      return { ...thread, posted: { ...Posted.parse(answer), shown, standing }, news: [] };
    } catch (error) {
      // A wrong route must not hide an incident.
      const channel = config.AGENT_SLACK_CHANNEL;
      if (!channel || channel === thread.channel) throw error;
      const refused = { channel: thread.channel, error: refusal(error, OF_CHANNEL) };
      return { ...thread, channel, refused, elsewhere: thread.elsewhere.filter((each) => each.channel !== channel) };
    }
  }

  const { channel, ts } = posted;
  /** A message that is gone, or can no longer be changed, is posted anew while there is anything to follow. */
  const ifLost = (done: Thread) => (error: unknown) =>
    refusal(error, OF_CHANNEL, OF_MESSAGE) && (endedAt || moved_to) ? done : { ...thread, posted: null };
  if (shown !== posted.shown) {
    const done = { ...thread, posted: { ...posted, shown } };
    return slack.chat.update({ channel, ts, ...message, parse: "none" }).then(() => done, ifLost(done));
  }

  const rest = thread.news.slice(NEWS_A_REPLY);
  const moves = moved_to || rest.length > 0 ? [] : newsOfState(picture, posted.standing, standing, thread.news);
  const items = [...moves, ...thread.news.slice(0, NEWS_A_REPLY)];
  const done = { ...thread, news: rest, posted: rest.length > 0 ? posted : { ...posted, standing } };
  if (items.length > 0) {
    const reply_broadcast = !endedAt && items.some(({ is_urgent }) => is_urgent);
    const call = { channel, thread_ts: ts, reply_broadcast, ...reply(items, picture), ...AS_WRITTEN };
    return slack.chat.postMessage(call).then(() => done, ifLost(done));
  }

  const other = thread.elsewhere.find(({ is_told }) => !is_told);
  if (!other) return { ...done, due: null };
  const said = pointer(
    `${other.about}\nIt ${picture.outage ? `is part of the outage of ${name}, which ` : ""}is followed in another channel.`,
    await linkTo(slack, posted),
  );
  await slack.chat.postMessage({ channel: other.channel, ...said, ...AS_WRITTEN }).catch((error) => {
    telemetry.log.warn(`Slack answered ${refusal(error, OF_CHANNEL)} for ${other.channel}; check AGENT_SLACK_ROUTES.`);
  });
  return { ...done, elsewhere: thread.elsewhere.map((each) => (each === other ? { ...each, is_told: true } : each)) };
}
