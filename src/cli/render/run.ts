import { type Config, traceUrl } from "../../config/config.js";
import { spell } from "../../domain/names.js";
import type { FollowUp, Run } from "../../domain/run.js";
import { clip, clipMiddle, plural } from "../../domain/text.js";
import {
  type Answer,
  type Cause,
  type Evidence,
  HANDOFF_STATUS,
  handoffView,
  leftOutOf,
  type Notice,
  noticeText,
  precedentText,
  type Summary,
  summarize,
  type Tone,
} from "../../report/summary.js";
import { colors, paragraph, printJson, readableTime, section, step } from "../output.js";

const { bold, dim, red, yellow, green } = colors;

const MAX_PROSE_CHARS = 600;
const MAX_SUSPECTS = 4;

const PAINTS: Record<Tone, (text: string) => string> = {
  good: green,
  warn: yellow,
  bad: red,
  neutral: String,
  busy: String,
};

function heading({ id, severity, title, service, opened_at }: Summary["heading"]): string {
  return `${paragraph(`${id} ${severity} ${title}`, "", bold)}\n${paragraph(`${service}, opened ${readableTime(opened_at)}`, "", dim)}`;
}

const notice = ({ tone, heading, lines }: Notice): string =>
  [paragraph(heading, "", (line) => bold(PAINTS[tone](line))), ...lines.map((line) => paragraph(line))].join("\n");

const unchecked = (words: string | null) =>
  words ? paragraph(`The model last said, unchecked: ${clip(words, MAX_PROSE_CHARS)}`, "  ", dim) : "";

const cause = ({ headline, certainty, tone, hypothesis, remarks }: Cause): string =>
  [`${bold(headline)} (${PAINTS[tone](certainty)})`, paragraph(hypothesis), paragraph(remarks.join(" "))].join("\n");

const numbered = (text: string, index: number) => paragraph(text, `${String(index + 1).padStart(3)}. `);

const evidence = (lines: Evidence[]) =>
  section(
    "Evidence",
    lines.flatMap(({ text, source, time }, index) => [
      numbered(text, index),
      ...(source ? [paragraph(time ? `${source}, ${readableTime(time)}` : source, "     ", dim)] : []),
    ]),
  );

const nextSteps = ({ runbook, runbookUrl, nextSteps: steps }: Answer) =>
  [
    bold(`Next steps${runbook ? ` (runbook ${runbook})` : runbookUrl ? "" : " (no runbook fits)"}`),
    ...steps.map((text, index) => step(text, `${String(index + 1).padStart(3)}. `)),
    ...(runbookUrl ? [`  The alert's runbook: ${runbookUrl}`] : []),
  ].join("\n");

const precedents = ({ seenBefore }: Summary) =>
  seenBefore &&
  section(
    seenBefore.heading,
    seenBefore.precedents.map((past) => paragraph(clip(precedentText(past), MAX_PROSE_CHARS), "  - ")),
  );

const keepInMind = ({ cautions, leftOut }: Summary): string =>
  section(
    "Keep in mind",
    [...cautions, ...(leftOut ? [leftOut] : [])].flatMap(({ heading, lines }) => [
      paragraph(heading, "  - "),
      ...lines.map((line) => paragraph(line, "    - ")),
    ]),
  );

const specialists = ({ handoffs, service_names }: Run): string =>
  section(
    "Specialists, in a model's own words",
    handoffs.flatMap((handoff) => {
      const { round, specialist, question, status, answer } = handoff;
      const said =
        status === "answered" ? [handoffView(handoff) ?? [], answer].flat().join(" ") : HANDOFF_STATUS[status][0];
      const reply = `${specialist}: ${spell(said, service_names)}`;
      return round === 1
        ? paragraph(reply, "  - ")
        : [paragraph(`lead: ${question}`, "  - "), paragraph(reply, "    ")];
    }),
  );

export function renderFollowUp({ question, answer, citations, unverified }: FollowUp): string {
  const leftOut = leftOutOf(unverified);
  const lines = [
    paragraph(question, "", bold),
    ...answer.split(/\n{2,}/).map((part) => paragraph(part)),
    evidence(citations),
    leftOut && notice(leftOut),
  ];
  return lines.filter(Boolean).join("\n");
}

export function renderAction(run: Run): string {
  const { action } = summarize(run);
  if (!action) return "";
  const { decision, result, verification, decideBy } = action;
  const lines = [
    run.action?.simulated ? null : `Effect: ${action.effect}`,
    `Why: ${action.reason}`,
    decision,
    result && `Result: ${clipMiddle(result, MAX_PROSE_CHARS)}`,
    verification && `Afterwards: ${noticeText(verification)}`,
    decideBy && `Nothing runs unless you approve it by ${readableTime(decideBy)}:`,
  ];
  return section(`${action.label}: ${action.name}`, [
    ...lines.flatMap((line) => (line ? paragraph(line) : [])),
    ...(decideBy ? ["approve", "reject"].map((verb) => `    triage ${verb} ${run.run_id} --reason "…"`) : []),
  ]);
}

function footer(run: Run, traceLink: string | null): string {
  const { model_calls, input_tokens, output_tokens } = run.usage;
  const cost = `${plural(model_calls, "model call")}, ${plural(input_tokens + output_tokens, "token")}`;
  const suspects = run.suspects
    .slice(0, MAX_SUSPECTS)
    .map(({ service, score }) => `${spell(service, run.service_names)} ${score.toFixed(2)}`);
  return [
    ...(suspects.length > 1 ? [paragraph(suspects.join(", "), "Suspects  ")] : []),
    paragraph(
      `${run.run_id}, ${run.entrypoint}, ${run.analyst === "rules" ? "rules analyst (no model)" : cost}`,
      "Run       ",
    ),
    `Trace     ${traceLink ?? run.trace_id}`,
  ]
    .map((line) => dim(line))
    .join("\n");
}

/** A run for a terminal of 80 columns, the cause first. */
export function renderRun(run: Run, traceLink: string | null): string {
  const summary = summarize(run);
  const { answer } = summary;
  const otherView = answer?.cause.otherView;
  const blocks = [
    heading(summary.heading),
    ...summary.alerts.map(notice),
    ...summary.caveats.map(notice),
    unchecked(summary.lastWords),
    ...(answer
      ? [cause(answer.cause), otherView && notice(otherView), evidence(answer.evidence), nextSteps(answer)]
      : []),
    precedents(summary),
    specialists(run),
    keepInMind(summary),
    ...run.questions.map(renderFollowUp),
    renderAction(run),
    footer(run, traceLink),
  ];
  return `${blocks.filter(Boolean).join("\n\n")}\n`;
}

export function printRun(run: Run, { config, json }: { config: Config; json: boolean }): void {
  if (json) printJson(run);
  else process.stdout.write(renderRun(run, traceUrl(config, run.trace_id)));
}
