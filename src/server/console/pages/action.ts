import { html } from "hono/html";
import type { Action } from "../../../domain/action.js";
import { placeInWords } from "../../../domain/incident.js";
import { spell } from "../../../domain/names.js";
import type { Run } from "../../../domain/run.js";
import { clipMiddle, readableTimes } from "../../../domain/text.js";
import type { ActionSummary } from "../../../report/summary.js";
import { badge, callout, fold, fullTime, type Html, noticeCallout, postForm, prose, relativeTime } from "../parts.js";
import type { Visit } from "../session.js";

interface Deciding {
  writesDisabled: boolean;
  /** A reason that was typed before. */
  draft: string;
}

/** `data-draft` has the script keep the form, switched off, if the proposal closes while a reason is being typed. */
const decisionForm = (visit: Visit, runId: string, action: Action, draft: string) =>
  html`<div id="decide-${action.id}" data-draft>${postForm(
    visit,
    `/runs/${runId}`,
    html`<input type="hidden" name="action_id" value="${action.id}">
    <label for="reason">Reason <span class="muted">for the audit, as ${visit.caller?.name}</span></label>
    <textarea id="reason" name="reason" rows="2" required>${draft}</textarea>
    <p class="closed-note muted small">This proposal is no longer open. What you typed was not sent.</p>
    <div class="buttons flow">
      <button class="primary" name="intent" value="approve">Approve</button>
      <button name="intent" value="reject">Reject</button>
      <span class="muted small">Expires ${relativeTime(action.expires_at)}</span>
    </div>`,
  )}</div>`;

const invitation = (visit: Visit, runId: string, action: Action, { writesDisabled, draft }: Deciding) => [
  writesDisabled &&
    callout("warn", "Actions are switched off.", "While AGENT_WRITES_DISABLED is set, approvals are refused."),
  visit.mayAct
    ? decisionForm(visit, runId, action, draft)
    : html`<p class="muted">Only an operator can decide. The proposal expires ${relativeTime(action.expires_at)}.</p>`,
];

const LINES_SHOWN = { first: 3, last: 7 };
const CHARACTERS_SHOWN = 500;

/** The error is usually last, and must not need a scroll, however long the lines before it are. */
function output(result: string): Html {
  const { first, last } = LINES_SHOWN;
  const lines = result.split("\n");
  const few = lines.length > first + last + 1 ? [...lines.slice(0, first), "…", ...lines.slice(-last)] : lines;
  const brief = clipMiddle(few.join("\n"), CHARACTERS_SHOWN);
  return html`<pre>${brief}</pre>${brief !== result && fold("output", "All that was kept", html`<pre>${result}</pre>`)}`;
}

export function actionCard(visit: Visit, run: Run, said: ActionSummary | null, deciding: Deciding): Html | null {
  const { run_id, action } = run;
  if (!action || !said) return null;
  const { name, service, simulated, decision } = action;
  const { label, tone, effect, reason, result, verification } = said;
  const place = placeInWords(action.place);
  const again = html`<input type="hidden" name="entrypoint" value="${run.entrypoint}">
    <button name="incident_id" value="${run.incident_id}">Propose again</button>
    <span class="muted small">A new triage first looks whether it is still needed.</span>`;
  const isOpen = said.decideBy !== null;
  return html`<section id="action" class="card ${isOpen && "attention"}">
    <h2>${isOpen ? html`<span class="toned warn">Needs approval</span>` : badge(label, tone)}</h2>
    <p class="action-name">${name} <span class="muted">on</span> ${spell(service, run.service_names)} ${place && html`<span class="muted">in</span> ${place}`} ${simulated && html`<span class="badge outline">Simulated</span>`}</p>
    <dl class="facts">
      <dt>Effect</dt><dd>${simulated ? effect : html`<code class="block">${effect}</code>`}</dd>
      <dt>Why</dt><dd>${prose(reason)}</dd>
      ${decision && html`<dt>Decided</dt><dd>${prose(decision.reason)} <p class="muted small">${decision.by}, ${fullTime(decision.at)}</p></dd>`}
      ${result && html`<dt>Result</dt><dd>${action.status === "expired" ? readableTimes(result) : output(result)}</dd>`}
    </dl>
    ${verification && noticeCallout(verification)}
    ${action.status === "failed" && visit.mayAct && postForm(visit, "/runs", again)}
    ${isOpen && invitation(visit, run_id, action, deciding)}
  </section>`;
}
