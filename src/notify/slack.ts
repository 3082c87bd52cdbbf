import { type Config, traceUrl } from "../config/config.js";
import { httpUrl } from "../config/values.js";
import { hasVerdict } from "../domain/action.js";
import type { Run } from "../domain/run.js";
import { minute, oneLine } from "../domain/text.js";
import { SECOND, toTimestamp } from "../domain/time.js";
import type { Brief } from "../report/brief.js";
import { type Summary, summarize } from "../report/summary.js";
import type { Destination, Post, Sending } from "./destination.js";
import {
  AS_WRITTEN,
  type Block,
  byCommand,
  causeBlocks,
  evidenceBlocks,
  fit,
  fitsHeader,
  header,
  heading,
  LATE_AFTER_MS,
  lines,
  links,
  type Message,
  note,
  notice,
  pageUrl,
  settledAction,
  stepBlocks,
  waitingAction,
  withinLimits,
} from "./slack-blocks.js";

function body(run: Run, summary: Summary): { state: string | null; blocks: Block[] } {
  const { heading: incident, caveats, answer, action } = summary;
  const title = `${incident.severity} ${incident.id}: ${incident.title}`;
  const alerts = summary.alerts.flatMap(notice);
  const failed = run.status === "failed";

  if (action?.verification && hasVerdict(run.action)) {
    const blocks = [note(title), ...alerts, ...notice(action.verification), note(`After ${action.name}`)];
    return { state: action.verification.heading.replace(/\.$/, ""), blocks };
  }

  // The report went out when the action was proposed, so this is only a follow-up.
  if (action && run.action?.status !== "proposed") {
    const failure = caveats.filter(({ tone }) => tone === "bad").flatMap(notice);
    return { state: action.headline, blocks: [note(title), ...alerts, ...settledAction(action), ...failure] };
  }

  const waiting = action?.decideBy ? action : null;
  const blocks = [
    header(title),
    ...(fitsHeader(title) ? [] : lines([incident.title], 1000)),
    ...alerts,
    ...caveats.flatMap(notice),
    ...(answer ? [...causeBlocks(answer.cause), ...stepBlocks(answer)] : []),
    ...(waiting ? waitingAction(waiting, byCommand(run.run_id)) : []),
    ...evidenceBlocks(summary),
  ];
  if (failed) return { state: "Triage failed", blocks };
  if (run.degraded) return { state: "Degraded", blocks };
  return { state: waiting?.headline ?? null, blocks };
}

function reportMessage(config: Config, run: Run): Message {
  const summary = summarize(run);
  const { state, blocks } = body(run, summary);
  const { severity, title } = summary.heading;
  const states = [run.severity_rise?.to === severity && `now ${severity}`, state].filter(Boolean).join("; ");
  return {
    text: fit(oneLine(`${run.incident_id}${states && ` (${states})`}: ${title}`), 300),
    blocks: [
      ...withinLimits(blocks),
      ...links([
        ["Open the run", pageUrl(config, `/runs/${run.run_id}`)],
        ["The alert's runbook", summary.answer?.runbookUrl ?? null],
        ["Trace", traceUrl(config, run.trace_id)],
      ]),
      note(`${run.run_id} · trace ${run.trace_id}`),
    ],
  };
}

const briefMessage = (config: Config, { headline, preview, lines: said, link, footer }: Brief): Message => ({
  text: fit(oneLine(preview), 300),
  blocks: [
    heading(headline),
    ...lines(said, 1500),
    ...links([[link.label, pageUrl(config, link.path)]]),
    ...(footer ? [note(footer)] : []),
  ],
});

/** A message that was held up says so first, so that it does not pass for news. */
function posted({ text, blocks }: Message, { secret: url, queuedAt }: Sending): Post {
  if (Date.now() - queuedAt < LATE_AFTER_MS) return { url, body: { text, blocks, ...AS_WRITTEN } };
  const written = minute(toTimestamp(queuedAt));
  const warning = heading(`:hourglass: Delayed: this was written at ${written}, and things may have changed since.`);
  return { url, body: { text: `Delayed from ${written}: ${text}`, blocks: [warning, ...blocks], ...AS_WRITTEN } };
}

export const slack: Destination = {
  name: "slack",
  setting: {
    name: "AGENT_SLACK_WEBHOOK_URL",
    parse: httpUrl,
    example: "https://hooks.slack.com/services/your/webhook",
    help: "Each report is posted to this Slack incoming webhook.",
  },
  spacingMs: SECOND,
  report: (run, sending) => posted(reportMessage(sending.config, run), sending),
  brief: (brief, sending) => posted(briefMessage(sending.config, brief), sending),
};
