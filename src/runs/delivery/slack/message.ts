import { type Config, traceUrl } from "../../../config/config.js";
import { isIncomplete } from "../../../domain/assessment.js";
import type { Report } from "../../../domain/report.js";
import type { Citation, DegradedReason, Run } from "../../../domain/run.js";
import { oneLine } from "../../../domain/text.js";
import { ACTION_HEADLINES, actionOutcome, waitingAction } from "./action.js";
import { type Block, fit, fitsHeader, header, heading, lines, links, note } from "./blocks.js";

const DEGRADED: Record<DegradedReason, string> = {
  schema: "the model gave no valid report",
  ungrounded: "the evidence did not support the model's report",
  model_unavailable: "the model could not be reached",
  budget: "the model ran out of calls or tokens",
};

/** What a reader must know before trusting the rest. */
function caveat(run: Run): Block[] {
  if (run.status === "failed") return [heading(":x: Triage failed"), ...lines([run.error ?? ""], 1000)];
  if (!run.degraded) return [];
  const reason = run.degraded_reason ? `: ${DEGRADED[run.degraded_reason]}` : "";
  return [
    heading(`:warning: Degraded${reason}. This is the rules analyst's baseline.`),
    ...lines([run.degraded_detail ?? ""], 500),
  ];
}

const cite = ({ text, source, time }: Citation) => `[${source}${time ? `, ${time}` : ""}] ${text}`;

function findings(run: Run, report: Report): Block[] {
  const { disagreement } = run;
  const evidence = run.citations.length > 0 ? run.citations.map(cite) : report.evidence;
  const unread = run.sources.filter(isIncomplete);
  const author = run.analyst === "rules" || run.degraded ? "Rules only, no model" : "Written by a model";
  const steps = report.proposed_actions.map((step, index) => `${index + 1}. ${step}`);
  return [
    heading(`Likely cause (${run.confidence} confidence)`),
    ...lines([report.hypothesis], 1500),
    ...lines(
      disagreement ? [`The rules analyst blames ${disagreement.service} instead: ${disagreement.hypothesis}`] : [],
      500,
    ),
    note(`${author} · Affected: ${report.affected_services.join(", ")}`),
    heading("Evidence"),
    ...lines(
      evidence.map((line) => `• ${line}`),
      400,
    ),
    ...(unread.length > 0 ? [note(`Not fully read: ${unread.map(({ name }) => name).join(", ")}`)] : []),
    heading("Next steps"),
    ...lines([`Runbook: ${report.recommended_runbook ?? "none matched"}`, ...steps], 400),
  ];
}

function body(run: Run): { state: string | null; blocks: Block[] } {
  const { action, incident } = run;
  const title = `${incident.severity} ${incident.id}: ${incident.title}`;
  const failed = run.status === "failed";

  // The report went out when the action was proposed, so this is only a follow-up.
  if (action && action.status !== "proposed") {
    const blocks = [note(title), ...actionOutcome(action), ...(failed ? caveat(run) : [])];
    return { state: ACTION_HEADLINES[action.status], blocks };
  }

  const report = run.report ?? run.baseline;
  const waiting = run.status === "awaiting_approval" ? action : null;
  const blocks = [
    header(title),
    ...(fitsHeader(title) ? [] : lines([incident.title], 1000)),
    ...caveat(run),
    ...(report ? findings(run, report) : []),
    ...(waiting ? waitingAction(waiting, run.run_id) : []),
  ];
  if (failed) return { state: "Triage failed", blocks };
  if (run.degraded) return { state: "Degraded", blocks };
  return { state: waiting && ACTION_HEADLINES.proposed, blocks };
}

/** The body of a request to an incoming webhook. `text` is what a notification shows. */
export function slackMessage(config: Config, run: Run) {
  const { state, blocks } = body(run);
  const consoleUrl = config.AGENT_PUBLIC_URL?.replace(/\/+$/, "");
  return {
    text: fit(oneLine(`${run.incident_id}${state ? ` (${state})` : ""}: ${run.incident.title}`), 300),
    blocks: [
      ...blocks,
      ...links([
        ["Open the run", consoleUrl ? `${consoleUrl}/runs/${run.run_id}` : null],
        ["Trace", traceUrl(config, run.trace_id)],
      ]),
      note(`${run.run_id} · trace ${run.trace_id}`),
    ],
    mrkdwn: false,
    parse: "none",
    unfurl_links: false,
    unfurl_media: false,
  };
}
