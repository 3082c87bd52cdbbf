import type { AuditEntry } from "../domain/action.js";
import { passOver } from "../domain/errors.js";
import { FALSE_ALARM, type Handling } from "../domain/handling.js";
import type { IncidentId } from "../domain/ids.js";
import type { Incident, IncidentAlert, Origin, SeverityRise } from "../domain/incident.js";
import { type ServiceNames, spell } from "../domain/names.js";
import type { Run } from "../domain/run.js";
import { plural, readableTimes } from "../domain/text.js";
import { correctedRun } from "../runs/corrected.js";
import type { AppContext } from "../runs/revise.js";
import type { Page, PageQuery } from "../runs/runs.js";
import { requireIncident } from "../sources/stored.js";
import { countEndedAlerts, listAlerts } from "../store/records/alerts.js";
import { incidentAudit } from "../store/records/audit.js";
import { loadIncidents } from "../store/records/incidents.js";
import { loadReview, type Review } from "../store/records/reviews.js";
import { listRuns } from "../store/records/runs.js";
import { wasRight } from "./accuracy.js";
import { describe, type Triaged } from "./overview.js";

export interface AlertPage extends Page<IncidentAlert> {
  /** On all pages. */
  firing: number;
}

/** All that is known of one incident, for its page and its post-mortem. Lists hold their first page. */
export interface History
  extends Pick<Review, "first_suspect" | "resolved_by" | "detached" | keyof Handling>,
    Pick<Triaged, "flapping" | "quiet"> {
  incident: Incident;
  origin: Origin | null;
  severity_rise: SeverityRise | null;
  alerts: AlertPage & { ended: number };
  runs: Page<Run>;
  /** The newest run whose report speaks for the incident. */
  reported: Run | null;
  /** Newest first. */
  audit: AuditEntry[];
  names: ServiceNames;
  /** Spells the services in `text` as their owners do. */
  say(text: string): string;
}

const ALERTS_SHOWN = 10;
const ALERTS_COUNTED = 1000;
const RUNS_SHOWN = 10;
const AUDIT_SHOWN = 100;

export async function alertPage(context: AppContext, id: IncidentId, query: PageQuery): Promise<AlertPage> {
  const { store, sources, telemetry } = context;
  const [stored] = await loadIncidents(store, [id]);
  if (!stored) await requireIncident(sources, id);
  return {
    firing: stored?.record.firing_alerts ?? 0,
    ...(await listAlerts(store, { id, ...query }, passOver(telemetry.log))),
  };
}

export async function loadHistory(context: AppContext, id: IncidentId): Promise<History> {
  const { store, sources, telemetry } = context;
  const incident = await requireIncident(sources, id);
  const [{ origin, rise, names, reported, flapping, quiet }, review, alerts, ended, runs] = await Promise.all([
    describe(context, incident),
    loadReview(store, incident),
    alertPage(context, id, { limit: ALERTS_SHOWN }),
    countEndedAlerts(store, id, ALERTS_COUNTED),
    listRuns(store, { incident_id: id, limit: RUNS_SHOWN }, passOver(telemetry.log)),
  ]);
  const query = { id, runs: runs.items.map(({ run_id }) => run_id), limit: AUDIT_SHOWN };
  return {
    ...review.record,
    incident,
    origin,
    severity_rise: rise,
    flapping,
    quiet,
    alerts: { ...alerts, ended },
    runs,
    reported: reported && (await correctedRun(context, reported)),
    names,
    say: (text) => spell(text, names),
    audit: await incidentAudit(store, query, passOver(telemetry.log)),
  };
}

/** Such as "2 alerts firing, 3 ended". Null if it has none. */
export function alertCount({ alerts: { firing, ended } }: History): string | null {
  const atLeast = ended === ALERTS_COUNTED ? "at least " : "";
  if (firing === 0) return ended > 0 ? `${atLeast}${plural(ended, "alert")} ended, none firing` : null;
  return `${plural(firing, "alert")} firing${ended > 0 ? `, ${atLeast}${ended.toLocaleString("en-US")} ended` : ""}`;
}

export const firingAlerts = ({ alerts: { firing } }: History): string | null =>
  firing > 0 ? `It has ${plural(firing, "alert")} firing.` : null;

/** How the first triage did, as a sentence. Null if there has been none. */
export function firstVerdict({ first_suspect: first, conclusion, say }: History): string | null {
  if (!first) return null;
  const suspected = `The first triage suspected ${say(first.service)}, with ${first.confidence} confidence`;
  if (!conclusion?.cause || conclusion.cause === FALSE_ALARM) return `${suspected}.`;
  return `${suspected}, and was ${wasRight(first, conclusion.cause) ? "right" : "wrong"}.`;
}

/** What is said of an action stays as it is, since it quotes the command that ran and its output. */
export function auditDetail(
  { event, action, detail }: Pick<AuditEntry, "event" | "action" | "detail">,
  names?: ServiceNames,
) {
  const isOurs = !action || event === "expired" || event === "refused" || event === "verified";
  if (isOurs) return readableTimes(spell(detail, names));
  return event === "proposed" ? detail.replace(/^.*? Effect: /, (reason) => spell(reason, names)) : detail;
}
