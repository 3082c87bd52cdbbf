import { html } from "hono/html";
import type { ActionStatus } from "../../../domain/action.js";
import type { Severity } from "../../../domain/incident.js";
import type { Run, RunStatus } from "../../../domain/run.js";
import { oneLine } from "../../../domain/text.js";
import { SECOND } from "../../../domain/time.js";
import { FORM_KEY_FIELD } from "../form.js";
import { link } from "../paths.js";
import type { Visit } from "../visit.js";

export type Html = ReturnType<typeof html>;

/** A colour's meaning. Words always say the same. */
export type Tone = "neutral" | "busy" | "good" | "warn" | "bad";

export const REFRESH_MS = 3 * SECOND;

export const badge = (label: string, tone: Tone = "neutral"): Html => html`<span class="badge ${tone}">${label}</span>`;

export const severityBadge = (severity: Severity): Html =>
  html`<span class="severity ${severity.toLowerCase()}">${severity}</span>`;

export const RUN_STATUS: Record<RunStatus, [label: string, tone: Tone]> = {
  awaiting_approval: ["Awaiting approval", "warn"],
  queued: ["Queued", "busy"],
  running: ["Running", "busy"],
  done: ["Triaged", "neutral"],
  failed: ["Failed", "bad"],
  cancelled: ["Cancelled", "neutral"],
};

export const ACTION_STATUS: Record<ActionStatus, [label: string, tone: Tone]> = {
  proposed: ["Action proposed", "warn"],
  approved: ["Action approved", "busy"],
  executing: ["Action executing", "busy"],
  succeeded: ["Action succeeded", "good"],
  failed: ["Action failed", "bad"],
  unknown: ["Action's outcome unknown", "bad"],
  rejected: ["Action rejected", "neutral"],
  expired: ["Action expired", "neutral"],
};

/** Where a run stands, and whether what it says is a model's work. Once it is done, its action's fate says more. */
export const runBadges = ({ status, action, degraded, analyst }: Run): Html =>
  html`${badge(...(status === "done" && action ? ACTION_STATUS[action.status] : RUN_STATUS[status]))}
  ${degraded && badge("Degraded", "bad")}
  ${analyst === "rules" && html`<span class="badge outline">Rules only</span>`}`;

/** Outside text on one line, with what stands between backticks as code. */
export const prose = (text: string): Html =>
  html`${oneLine(text)
    .split(/`([^`]+)`/)
    .map((part, index) => (index % 2 === 1 ? html`<code>${part}</code>` : part))}`;

export const callout = (tone: Tone, heading: string, body: Html | string): Html =>
  html`<div class="callout ${tone}"><strong>${heading}</strong> ${body}</div>`;

export const refusal = (heading: string, body: Html | string): Html =>
  html`<div role="alert">${callout("bad", heading, body)}</div>`;

export const empty = (text: Html | string): Html => html`<p class="empty">${text}</p>`;

export const postForm = (visit: Visit, path: string, fields: Html): Html =>
  html`<form method="post" action="${link(path)}"><input type="hidden" name="${FORM_KEY_FIELD}" value="${visit.formKey()}">${fields}</form>`;

export const triageButton = (visit: Visit, incidentId: string, label: string): Html | false =>
  visit.mayAct &&
  postForm(
    visit,
    "/runs",
    html`<button name="incident_id" value="${incidentId}" aria-label="${label} ${incidentId}">${label}</button>`,
  );
