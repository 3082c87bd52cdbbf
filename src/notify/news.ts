import type { Config } from "../config/config.js";
import { passOver } from "../domain/errors.js";
import { isAmong, isSameFault, withFaults } from "../domain/fault.js";
import { covers, OUTAGE_GAP_MS, worstOf } from "../domain/outage.js";
import { alertedIncident, isSecondLook, outcomeOf, type Run } from "../domain/run.js";
import { DAY, toTimestamp } from "../domain/time.js";
import type { Batch, Store } from "../store/port.js";
import { type OutageChange, type OutageRecord, type OutageTold, outageBatch } from "../store/records/outages.js";
import { mergeBatches } from "../store/records/rows.js";
import { loadTold, type Told, toldBatch } from "../store/records/told.js";
import { destinationsOf, readersOf } from "./destinations.js";
import { isAnnounced, runRows } from "./outbox.js";

/** Which reports are news to each destination that people read. The others are sent them all. */

/** What a destination knows of an incident once it has been sent this report. */
export const toldBy = (run: Run, before: Told | undefined): Told => ({
  run_id: run.run_id,
  severity: run.incident.severity,
  alerted_at: alertedIncident(run).opened_at,
  fault: run.fault,
  other_faults: run.other_faults,
  is_guess: run.confidence === "low",
  dissent: (run.disagreement && run.report?.affected_services[0]) ?? null,
  ended: before?.ended ?? run.incident.status === "resolved",
});

function differs(now: Told, before: Told): boolean {
  if (!now.fault || !before.fault) return now.fault !== before.fault;
  const hasMore =
    (before.is_guess && !now.is_guess) || !now.other_faults.every((one) => isAmong(one, before.other_faults));
  return hasMore || now.dissent !== before.dissent || !isSameFault(now.fault, before.fault);
}

/** Whether a later report of an incident says something else than an earlier one. */
export const findsOtherwise = (run: Run, before: Run): boolean =>
  differs(toldBy(run, undefined), toldBy(before, undefined));

function isNews(run: Run, told: Told | undefined, ofOutage: OutageTold | undefined): boolean {
  const { trigger, action, status, later_alert: alert, incident, fault } = run;
  // Nobody waits for a second look, and one that fails or finds nothing takes nothing away from what was found before.
  if (told && isSecondLook(run) && !action) return fault !== null && differs(toldBy(run, told), told);
  if (trigger === "request" || action !== null || status !== "done") return true;
  if (!told || !alert) return run.outage_report === null && !covers(ofOutage, run);
  if (incident.severity < told.severity) return true;
  // That nothing was found for a lesser alert takes nothing away from what was found before.
  if (!fault && alert.severity > incident.severity) return false;
  // A lesser alert can keep an incident open for weeks, and must not hide trouble that has come back.
  const staysKnownMs = alert.is_worst || !fault ? OUTAGE_GAP_MS : DAY;
  return differs(toldBy(run, told), told) || Date.parse(alert.at) - Date.parse(told.alerted_at) > staysKnownMs;
}

/** What a destination knows of an outage once it has been sent the report of one of its runs. */
function outageToldBy(run: Run, { outage }: OutageRecord, before: OutageTold | undefined): OutageTold {
  const { run_id, incident_id, degraded } = run;
  const { severity } = run.later_alert ?? run.incident;
  const report = { run_id, incident_id, degraded };
  const other_faults = withFaults(before?.other_faults ?? [], run.other_faults);
  if (!before)
    return { report, other_faults, severity, at: toTimestamp(Date.now()), updates: 0, incidents: 0, ended: false };
  const isBetter = outage.report?.run_id === run_id || (before.report.degraded && !degraded);
  return { ...before, other_faults, ...(isBetter && { report, severity: worstOf(before.severity, severity) }) };
}

/** For the commit that takes a run from `before` to `run`: its messages, its outage, and what each destination then knows. */
export async function announce(
  { config, store }: { config: Config; store: Store },
  before: Run,
  run: Run,
  outage: OutageChange | undefined,
): Promise<{ batch: Batch; hasMessages: boolean }> {
  const isReport = run.status !== before.status && isAnnounced(run) && outcomeOf(before).kind === "none";
  const readers = isReport ? readersOf(config).map(({ name }) => name) : [];
  // A record that cannot be read must not cost a run its report.
  const told = readers.length > 0 ? await loadTold(store, run.incident).catch(passOver()) : null;
  const informed = readers.filter((name) => !told || isNews(run, told.record[name], outage?.after.told[name]));
  const to = destinationsOf(config).filter(({ name }) => informed.includes(name) || !readers.includes(name));
  const put = run.status === before.status ? [] : runRows(to, run);

  const forEach = <Value>(value: (name: string) => Value) =>
    Object.fromEntries(informed.map((name) => [name, value(name)]));
  const batches: Batch[] = [{ put }];
  if (told && informed.length > 0)
    batches.push(
      toldBatch(
        run.incident,
        told,
        forEach((name) => toldBy(run, told.record[name])),
      ),
    );
  if (outage && outage.after !== outage.before?.record) {
    const { before: stored, after } = outage;
    const heard = forEach((name) => outageToldBy(run, after, after.told[name]));
    batches.push(outageBatch(stored, { ...after, told: { ...after.told, ...heard } }));
  }
  return { batch: mergeBatches(batches), hasMessages: put.length > 0 };
}
