import { traceUrl } from "../config/config.js";
import { hasVerdict } from "../domain/action.js";
import type { Run } from "../domain/run.js";
import { clip, minute, oneLine } from "../domain/text.js";
import { toTimestamp } from "../domain/time.js";
import type { Brief } from "../report/brief.js";
import { type ActionSummary, noticeText, precedentText, type Summary, summarize } from "../report/summary.js";
import type { Destination, Sending } from "./destination.js";
import { LATE_AFTER_MS, pageUrl } from "./slack-blocks.js";

/** A message as headings, lines and links, for a destination to put in its own markup. Any of its text may be from outside. */
export interface Outline {
  title: string;
  sections: Section[];
  links: { label: string; url: string }[];
}

type Section = { heading: string; lines: string[] };

const section = (heading: string, ...lines: (string | null)[]): Section => ({
  heading,
  lines: lines.flatMap((line) => line || []),
});

const actionSection = ({ headline, name, decideBy, ...action }: ActionSummary, { run_id }: Run): Section =>
  decideBy
    ? section(
        headline,
        name,
        `Runs: ${action.effect}`,
        `Why: ${action.reason}`,
        `Decide by ${decideBy}, in the console or with \`triage approve ${run_id} --reason "…"\``,
      )
    : section(headline, name, action.decision, action.result, action.verification && noticeText(action.verification));

function answerSections({ answer, leftOut, cautions, seenBefore }: Summary): Section[] {
  if (!answer) return [];
  const { cause, evidence, runbook, nextSteps } = answer;
  return [
    section(`${cause.headline} (${cause.certainty})`, cause.hypothesis, cause.remarks.join(" ")),
    ...(cause.otherView ? [cause.otherView] : []),
    // Claims that nothing checked are counted, and never repeated.
    section("Evidence", ...evidence.map(({ text }) => `• ${text}`), leftOut?.heading ?? null),
    ...cautions,
    section(
      `Next steps${runbook ? ` (runbook ${runbook})` : ""}`,
      ...nextSteps.map((step, at) => `${at + 1}. ${step}`),
    ),
    ...(seenBefore ? [section(seenBefore.heading, ...seenBefore.precedents.map(precedentText))] : []),
  ];
}

const MAX_URL = 1000;

function linksTo(targets: [label: string, url: string | null | undefined][]): Outline["links"] {
  const links = targets.flatMap(([label, url]) => (url ? { label, url: new URL(url).href } : []));
  return links.filter(({ url }) => url.length <= MAX_URL);
}

/** A message that was held up says so first, so that it does not pass for news. */
const delay = ({ queuedAt }: Sending): Section[] =>
  Date.now() - queuedAt < LATE_AFTER_MS
    ? []
    : [section(`Delayed: this was written at ${minute(toTimestamp(queuedAt))}, and things may have changed since.`)];

export function reportOutline(run: Run, sending: Sending): Outline {
  const summary = summarize(run);
  const { heading, alerts, caveats, action, answer } = summary;
  // The report went out when the action was proposed, so what comes of that is only a follow-up.
  const isFollowUp = action !== null && (run.action?.status !== "proposed" || hasVerdict(run.action));
  const report = isFollowUp ? caveats.filter(({ tone }) => tone === "bad") : [...caveats, ...answerSections(summary)];
  return {
    title: `${heading.severity} ${heading.id}: ${heading.title}`,
    sections: [...delay(sending), ...alerts, ...report, ...(action ? [actionSection(action, run)] : [])],
    links: linksTo([
      ["Open the run", pageUrl(sending.config, `/runs/${run.run_id}`)],
      ["The alert's runbook", answer?.runbookUrl],
      ["Trace", traceUrl(sending.config, run.trace_id)],
    ]),
  };
}

const briefOutline = ({ headline, lines, link }: Brief, sending: Sending): Outline => ({
  title: headline,
  sections: [...delay(sending), section("", ...lines)],
  links: linksTo([[link.label, pageUrl(sending.config, link.path)]]),
});

const MAX_LINES = 12;

/** Renders it with ever shorter lines until the JSON fits, so that the last section is never lost for the first. */
export function fitted<Body>(outline: Outline, maxBytes: number, render: (outline: Outline) => Body): Body {
  for (let max = 1500; ; max = Math.floor(max * 0.7)) {
    const cut = (text: string) => clip(oneLine(text), max);
    const sections = outline.sections.map(({ heading, lines }) => {
      const more = lines.length > MAX_LINES ? [`… and ${lines.length - MAX_LINES} more`] : [];
      return { heading: clip(oneLine(heading), 200), lines: [...lines.slice(0, MAX_LINES).map(cut), ...more] };
    });
    const body = render({ ...outline, title: clip(oneLine(outline.title), 200), sections });
    if (max < 20 || Buffer.byteLength(JSON.stringify(body)) <= maxBytes) return body;
  }
}

/** The two messages of a chat room whose secret is the address to post to. */
export const chatMessages = (
  maxBytes: number,
  render: (outline: Outline) => unknown,
): Pick<Destination, "report" | "brief"> => ({
  report: (run, sending) => ({ url: sending.secret, body: fitted(reportOutline(run, sending), maxBytes, render) }),
  brief: (brief, sending) => ({ url: sending.secret, body: fitted(briefOutline(brief, sending), maxBytes, render) }),
});
