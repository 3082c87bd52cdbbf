import type { Button } from "@slack/web-api";
import type { Config } from "../config/config.js";
import { openWatch } from "../domain/action.js";
import { causeInWords } from "../domain/handling.js";
import { plainName } from "../domain/names.js";
import { blames, type Run } from "../domain/run.js";
import { duration, listed, minute, oneLine, plural } from "../domain/text.js";
import {
  type Block,
  byCommand,
  causeBlocks,
  evidenceBlocks,
  fit,
  fitsHeader,
  header,
  heading,
  lines,
  links,
  type Message,
  note,
  notice,
  pageUrl,
  plain,
  settledAction,
  stepBlocks,
  waitingAction,
  withinLimits,
} from "../notify/slack-blocks.js";
import { summarize } from "../report/summary.js";
import type { Thread } from "../store/records/threads.js";
import type { Picture } from "./picture.js";

/** A thread's first message. It holds no "ago" and no "for": it must stay true until something happens. */

const LABELS = {
  approve: "Approve",
  reject: "Reject",
  acknowledge: "Acknowledge",
  look_again: "Look again",
  resolve: "Resolve",
  reopen: "Reopen",
};
export type ButtonName = keyof typeof LABELS;

/** `value` is the run, incident or outage that the reader is shown, so a click never acts on more than that. */
const button = (name: ButtonName, value: string, question?: string): Button => ({
  type: "button",
  action_id: name,
  value,
  text: plain(LABELS[name]),
  ...(name === "approve" && { style: "primary" }),
  ...(question && {
    confirm: {
      title: plain(`${LABELS[name]}?`),
      text: plain(fit(oneLine(question), 300)),
      confirm: plain(LABELS[name]),
      deny: plain("Cancel"),
    },
  }),
});

/** Only Socket Mode brings a click back. */
const buttons = (config: Config, elements: Button[]): Block[] =>
  config.AGENT_SLACK_APP_TOKEN && elements.length > 0 ? [{ type: "actions", elements }] : [];

function proposalBlocks(config: Config, run: Run): Block[] {
  const { action } = summarize(run);
  if (!action) return [];
  // What a watch has seen so far changes with every look, and only its verdict brings an edit.
  const verification = action.verification && { ...action.verification, ...(openWatch(run.action) && { lines: [] }) };
  if (!action.decideBy) return settledAction({ ...action, verification });
  return [
    ...waitingAction(action, config.AGENT_SLACK_APP_TOKEN ? "." : byCommand(run.run_id)),
    ...buttons(config, [
      button("approve", run.run_id, `${action.name}. This runs at once: ${action.effect}`),
      button("reject", run.run_id),
    ]),
  ];
}

function handlingButtons({ outage_id }: Thread, picture: Picture): Button[] {
  const { outage, lead, open, endedAt, resolvedBy, isFiring, isAcknowledged, isLooking } = picture;
  const all = outage?.id ?? lead.id;
  if (endedAt) return resolvedBy ? [button("reopen", all)] : [];
  const what = outage ? `the ${plural(open.length, "open incident")} of this outage` : lead.id;
  return [
    ...(isAcknowledged ? [] : [button("acknowledge", outage_id ?? lead.id)]),
    ...(isLooking ? [] : [button("look_again", lead.id)]),
    button(
      "resolve",
      all,
      `${isFiring ? "Alerts are still firing. " : ""}This ends ${what}, and withdraws any proposal.`,
    ),
  ];
}

export function titleOf({ outage, severity, name, place, title, incidents, endedAt }: Picture): string {
  const [what, about] = outage ? [`outage of ${name}`, plural(incidents.length, "incident")] : [name, title];
  return `${endedAt ? "Resolved: " : ""}${severity} ${what}${place && ` (${place})`}: ${about}`;
}

/** None while it is open. */
export function endLines({ openedAt, endedAt, isFiring, isSilent }: Picture): string[] {
  if (!endedAt) return [];
  return [
    `From ${minute(openedAt)} to ${minute(endedAt)}, ${duration(Date.parse(endedAt) - Date.parse(openedAt))}.`,
    ...(isFiring ? ["Its alerts have not ended."] : []),
    ...(isSilent ? ["Its alerts stopped coming, but nobody said that they had ended. They may be silenced."] : []),
  ];
}

export function flappingLine({ flapping }: Picture): string | null {
  if (!flapping) return null;
  const { count, first_at, last_at } = flapping;
  return `Its alert began ${count} times from ${minute(first_at)} to ${minute(last_at)}.`;
}

function stateBlocks(picture: Picture): Block[] {
  const { outage, openedAt, endedAt, quiet, flapping, isFiring, owners, resolvedBy, open, incidents, services } =
    picture;
  const owned = owners.length > 0 ? `Owner: ${listed(owners.map(plainName))}` : "No owner";
  const now = quiet ? ":large_yellow_circle: Quiet for now" : `:red_circle: ${isFiring ? "Firing" : "Open"}`;
  const state = flapping ? `${now}, and has been flapping` : now;
  const ended = incidents.length - open.length;
  return [
    heading(
      endedAt
        ? `:white_check_mark: Resolved${resolvedBy ? ` by ${plainName(resolvedBy)}` : ""}`
        : `${state} since ${minute(flapping?.first_at ?? openedAt)} · ${owners.length > 0 || picture.isAcknowledged ? owned : "Not acknowledged"}`,
    ),
    ...lines(
      [
        ...endLines(picture),
        flappingLine(picture),
        quiet &&
          `None has fired since ${minute(quiet.since)}. If that lasts, this is resolved at ${minute(quiet.until)}.`,
        outage && `${endedAt ? "Alerts were on" : "Alerts are on"} ${listed(services, 12)}.`,
        !endedAt &&
          ended > 0 &&
          `${ended} of its ${incidents.length} incidents ${ended === 1 ? "is" : "are"} resolved.`,
      ].flatMap((line) => line || []),
      600,
    ),
  ];
}

function pendingBlocks({ untriaged, isLooking, proposers }: Picture): Block[] {
  if (isLooking) return [heading(":mag: Looking again. What follows is from before.")];
  if (untriaged.length === 0) return [];
  const isHeld = proposers.some(({ status }) => status === "awaiting_approval");
  const said = `What follows is older than a new alert, which is triaged ${isHeld ? "once the proposal is decided" : "next"}.`;
  return notice({ tone: "warn", heading: said, lines: untriaged.slice(0, 3) });
}

export function firstMessage(config: Config, thread: Thread, picture: Picture): Message {
  const { run, conclusion, endedAt, lead, outage, proposers } = picture;
  const isActionHere = proposers.some(({ run_id }) => run_id === run?.shared_action?.run_id);
  const summary = run && summarize(isActionHere ? { ...run, shared_action: null } : run);
  const answer = summary?.answer;
  const isOverruled = run && conclusion?.cause && !blames(run, conclusion.cause);
  const title = titleOf(picture);
  const { refused } = thread;
  const blocks = [
    header(title),
    ...(fitsHeader(title) ? [] : lines([picture.title], 600)),
    ...stateBlocks(picture),
    ...(picture.untriaged.length > 0 ? [] : (summary?.alerts ?? []).flatMap(notice)),
    ...(endedAt ? [] : pendingBlocks(picture)),
    ...(summary?.caveats ?? []).flatMap(notice),
    ...(answer ? causeBlocks(answer.cause) : []),
    ...lines(
      !answer && conclusion?.cause ? [`The cause was ${causeInWords(conclusion.cause)}, says ${conclusion.by}.`] : [],
      300,
    ),
    ...lines(conclusion?.note ? [`Note by ${conclusion.note_by ?? conclusion.by}: ${conclusion.note}`] : [], 1000),
    ...(picture.concludedOf ? [note(`That was said of ${picture.concludedOf}, and not of the whole outage.`)] : []),
    ...(answer && !endedAt && !isOverruled ? stepBlocks(answer) : []),
    ...proposers.flatMap((each) => proposalBlocks(config, each)),
    ...buttons(config, handlingButtons(thread, picture)),
    ...(summary ? evidenceBlocks(summary) : []),
    ...(refused ? [note(`This was meant for ${refused.channel}, but Slack answered ${refused.error}.`)] : []),
    ...links([
      ["Open the incident", pageUrl(config, `/incidents/${lead.id}`)],
      ["Open the report", run && pageUrl(config, `/runs/${run.run_id}`)],
      ["The alert's runbook", answer?.runbookUrl ?? null],
    ]),
    note([outage?.id, lead.id, run && `${run.run_id} of ${minute(run.created_at)}`].filter(Boolean).join(" · ")),
  ];
  const cause = answer ? `. ${answer.cause.headline} (${answer.cause.certainty})` : "";
  return { text: `${fit(oneLine(title), 200)}${fit(cause, 200)}`, blocks: withinLimits(blocks) };
}

/** Words that stay true, and the way to the thread that keeps up. */
export const pointer = (said: string, link: string | null): Message => ({
  text: fit(oneLine(said), 300),
  blocks: [...lines([said], 1000), ...links([["Follow it in its thread", link]])],
});
