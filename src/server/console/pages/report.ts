import { html } from "hono/html";
import { evidenceLines } from "../../../domain/evidence.js";
import { spell } from "../../../domain/names.js";
import { alertedIncident, type FollowUp, type Handoff, type Run } from "../../../domain/run.js";
import { oneLine, readableTimes } from "../../../domain/text.js";
import {
  type Answer,
  type Cause,
  type Evidence,
  HANDOFF_STATUS,
  handoffView,
  leftOutOf,
  type Notice,
  type Precedent,
  type Summary,
} from "../../../report/summary.js";
import {
  badge,
  type Content,
  card,
  causeHeading,
  clockTime,
  fold,
  fullTime,
  type Html,
  hint,
  muted,
  noticeCallout,
  postForm,
  prose,
} from "../parts.js";
import { evidenceLink, incidentLink, link } from "../paths.js";
import type { Visit } from "../session.js";
import { suspectGraph } from "./graph.js";

/** The cards that hold what a run found, and what was asked about it. */

export function causeCard(run: Run, cause: Cause, cautions: Notice[]): Html {
  const { label, culprit, hypothesis, remarks, otherView } = cause;
  return html`<section id="cause" class="card cause">
    <div class="list">
      <h2>${causeHeading(label, culprit, cause)}</h2>
      <p class="lead">${prose(readableTimes(hypothesis))}</p>
      ${hint(remarks.join(" "))}
      ${otherView && noticeCallout(otherView)}${cautions.map(noticeCallout)}
    </div>
    ${suspectGraph(run)}
  </section>`;
}

export function stepsCard({ run_id, service_names }: Run, { runbook, runbookUrl, nextSteps }: Answer): Html {
  const note =
    runbook &&
    html`Runbook <a href="${link(`/runbooks/${runbook}`, { run: run_id })}">${spell(runbook, service_names)}</a>`;
  const alerts = runbookUrl && html`<a href="${runbookUrl}" rel="noreferrer">The alert's runbook</a>`;
  const steps = nextSteps.length > 0 ? numbered(nextSteps.map(prose)) : muted("The report suggests none.");
  return card(
    { id: "steps", heading: "Next steps", note: note || alerts ? html`${note} ${alerts}` : "No runbook fits" },
    steps,
  );
}

const numbered = (items: Html[]) => html`<ol class="numbered list">${items.map((item) => html`<li>${item}</li>`)}</ol>`;

const precedent = ({ incident_id, outcome, note }: Precedent) =>
  html`<li><p><a href="${incidentLink(incident_id)}">${incident_id}</a>, ${outcome}</p> ${note && html`<p class="note">${note}</p>`}</li>`;

export const similarCard = ({ seenBefore: seen }: Summary): Content =>
  seen && card({ id: "similar", heading: seen.heading }, html`<ul class="list">${seen.precedents.map(precedent)}</ul>`);

/** A line's source, as the link to what lies behind the line. Its services may or may not have been spelt already. */
export function sourceLink({ text, source }: Evidence, run: Run): Html | string | null {
  const say = (words: string | null) => words && spell(words, run.service_names);
  const [spelt, from] = [say(text), say(source)];
  const line = evidenceLines(run).find((each) => say(each.source) === from && say(each.text) === spelt);
  return line ? html`<a class="behind" href="${evidenceLink(run.run_id, line.ref)}">Open ${from}</a>` : from;
}

/** Whether a line tells of a stretch of time. Its time is then the start, and not that of the entry that it quotes. */
export const lasts = ({ text }: Evidence, { findings, service_names }: Run): boolean =>
  findings.some((finding) => finding.chart && spell(finding.text, service_names) === spell(text, service_names));

const cited = (line: Evidence, run: Run) =>
  html`${oneLine(spell(line.text, run.service_names))}<p class="muted small">${sourceLink(line, run)}${line.time && html` · ${lasts(line, run) && "since "}${clockTime(line.time, alertedIncident(run).opened_at)} UTC`}</p>`;

const evidenceList = (evidence: Evidence[], run: Run) => numbered(evidence.map((each) => cited(each, run)));

export function evidenceCard({ evidence }: Answer, { leftOut }: Summary, run: Run): Html {
  const claims = html`<ul class="bullets">${leftOut?.lines.map((claim) => html`<li>${oneLine(claim)}</li>`)}</ul>`;
  const unverified = leftOut && fold("unverified", leftOut.heading, claims, "callout warn");
  return card({ id: "evidence", heading: "Evidence" }, [evidenceList(evidence, run), unverified]);
}

function handoffItem(handoff: Handoff, run: Run) {
  const { id, round, specialist, question, status, answer, suspect, disproof, evidence, test } = handoff;
  const view = handoffView(handoff);
  const say = (text: string) => spell(text, run.service_names);
  return html`<li class="list">
    <p class="flow">
      <strong>${round === 1 ? specialist : `lead → ${specialist}`}</strong>
      <span class="muted small">${round === 1 ? "first look" : `round ${round}`}</span>
      ${badge(...HANDOFF_STATUS[status])}
    </p>
    <p class="muted">${oneLine(say(question))}</p>
    <p>${view && html`<strong>${say(view)}</strong> `}${prose(say(answer))}</p>
    ${suspect && disproof && html`<p class="muted small">Wrong if: ${prose(say(disproof))}</p>`}
    ${evidence.length > 0 && fold(`handoff-${id}`, "Evidence", evidenceList(evidence, run))}
    ${test && test.against.length > 0 && fold(`against-${id}`, "Evidence against", evidenceList(test.against, run))}
  </li>`;
}

const exchanges = (items: Html[]) => items.length > 0 && html`<ol class="exchanges ruled">${items}</ol>`;

export function teamCard(run: Run): Content {
  const handoffs = exchanges(run.handoffs.map((handoff) => handoffItem(handoff, run)));
  return (
    handoffs && card({ id: "team", heading: "Specialists", note: "The answers are a model's own words" }, handoffs)
  );
}

function followUpItem(
  { question, answer, citations, unverified, asked_by, asked_at }: FollowUp,
  place: number,
  run: Run,
) {
  const leftOut = leftOutOf(unverified);
  return html`<li id="answer-${place + 1}" class="list">
    <p><strong>${prose(question)}</strong> <span class="muted small">${asked_by}, ${fullTime(asked_at)}</span></p>
    <p>${prose(spell(answer, run.service_names))}</p>
    ${evidenceList(citations, run)}
    ${leftOut && noticeCallout(leftOut)}
  </li>`;
}

const questionForm = (visit: Visit, { run_id, questions }: Run, draft: string) =>
  html`<div id="ask">${postForm(
    visit,
    `/runs/${run_id}`,
    html`<input type="hidden" name="seen" value="${questions.length}">
    <label for="question">Question <span class="muted">such as: Is it still happening? What changed? Who else is hit? Why not X? Any other needs a model.</span></label>
    <textarea id="question" name="question" rows="2" required>${draft}</textarea>
    <div class="buttons flow">
      <button name="intent" value="ask">Ask</button>
      <span class="muted small" role="status" data-busy="Working on it…">The page loads again when the answer is there.</span>
    </div>`,
  )}</div>`;

/** `draft` is a question that was typed before. */
export function questionsCard(visit: Visit, run: Run, draft: string) {
  const asked = exchanges(run.questions.map((each, place) => followUpItem(each, place, run)));
  const form = visit.mayAct && questionForm(visit, run, draft);
  return (asked || form) && card({ id: "questions", heading: "Questions" }, [asked, form]);
}
