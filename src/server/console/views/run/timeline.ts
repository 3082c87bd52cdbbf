import { html } from "hono/html";
import type { Finding } from "../../../../domain/assessment.js";
import type { Run } from "../../../../domain/run.js";
import { oneLine, plural } from "../../../../domain/text.js";
import { type TimeWindow, toTimestamp } from "../../../../domain/time.js";
import type { Html } from "../parts.js";
import { clockTime } from "../time.js";
import { axisOf, findingChart } from "./chart.js";

/** Findings come best first, so these are the ones that tell the story. */
const SHOWN = 10;

const KINDS: Record<Finding["kind"], string> = {
  change: "Change",
  log: "Log",
  metric: "Metric",
  state: "Platform",
  status: "Status",
  incident: "Incident",
};

/** What has no time goes last. */
const timeOf = ({ time }: Finding) => (time ? Date.parse(time) : Number.MAX_SAFE_INTEGER);

const inTimeOrder = (findings: Finding[]) => findings.toSorted((a, b) => timeOf(a) - timeOf(b));

function row(finding: Finding, { incident, report, baseline }: Run, axis: TimeWindow) {
  const { kind, time, text, source, suspect } = finding;
  const isAgainstCause = suspect === (report ?? baseline)?.affected_services[0];
  return html`<li class="event ${isAgainstCause && "blamed"}">
    <span class="when">${time ? clockTime(time, incident.opened_at) : "no time"}</span>
    <span class="kind ${kind}">${KINDS[kind]}</span>
    <div class="what">${oneLine(text)}<p class="source">${source}${!source.endsWith(`/${suspect}`) && ` · counts against ${suspect}`}</p></div>
    ${findingChart(finding, axis)}
  </li>`;
}

export function timelineCard(run: Run): Html | null {
  const { findings, incident } = run;
  if (findings.length === 0) {
    if (!run.report && !run.baseline) return null;
    return html`<section id="timeline" class="card"><h2>Timeline</h2>
      <p class="muted">No change, new log pattern or metric shift was found around the alert.</p></section>`;
  }
  const axis = axisOf(findings, incident.opened_at);
  const rows = (list: Finding[]) => list.map((finding) => row(finding, run, axis));
  const [shown, weaker] = [inTimeOrder(findings.slice(0, SHOWN)), inTimeOrder(findings.slice(SHOWN))];
  const [from, to] = [axis.from, axis.to].map((time) => clockTime(toTimestamp(time), incident.opened_at));
  return html`<section id="timeline" class="card">
    <header>
      <h2>Timeline</h2>
      <p class="muted small">Charts span ${from} to ${to} UTC. The dashed line is the alert.</p>
    </header>
    <ol class="events">
      ${rows(shown.filter((finding) => timeOf(finding) <= axis.at))}
      <li class="event alert">
        <span class="when">${clockTime(incident.opened_at, incident.opened_at)}</span>
        <span class="kind">Alert</span>
        <div class="what">${incident.id} opened on ${incident.service}</div>
      </li>
      ${rows(shown.filter((finding) => timeOf(finding) > axis.at))}
    </ol>
    ${
      weaker.length > 0 &&
      html`<details id="weaker"><summary>${plural(weaker.length, "more finding")}</summary><ol class="events">${rows(weaker)}</ol></details>`
    }
  </section>`;
}
