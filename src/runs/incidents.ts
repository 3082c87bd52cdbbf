import { Refusal } from "../domain/errors.js";
import { type IncidentId, toSlug } from "../domain/ids.js";
import { Incident, MAX_TITLE_LENGTH } from "../domain/incident.js";
import { describeError } from "../domain/issues.js";
import { Change } from "../domain/service.js";
import { quoted } from "../domain/text.js";
import { toTimestamp } from "../domain/time.js";
import { excerpt } from "../evidence/redact.js";
import { findIncidents } from "../sources/stored/incidents.js";
import { mergeBatches } from "../store/records/batch.js";
import { changeBatch } from "../store/records/changes.js";
import {
  INCIDENT_POSITION,
  incidentBatch,
  loadIncidentIds,
  loadIncidents,
  positionOf,
  resolutionBatch,
} from "../store/records/incidents.js";
import { fromCursor, toCursor } from "../store/records/keys.js";
import type { Incidents, NewIncident } from "./api.js";
import type { RunContext } from "./context.js";
import { originOf, storableSummary } from "./intake/describe.js";

export async function requireIncident({ sources }: RunContext, id: IncidentId): Promise<Incident> {
  const incident = await sources.incidents.get(id);
  if (!incident) throw new Refusal("not_found", `No incident found with id ${quoted(id)}.`);
  return incident;
}

export async function listIncidentPage(
  { sources, store, telemetry }: RunContext,
  { cursor, limit, status, service }: Parameters<Incidents["list"]>[0],
): ReturnType<Incidents["list"]> {
  const query = { status, service, after: fromCursor(cursor, INCIDENT_POSITION), limit: limit + 1 };
  const found = await findIncidents(sources.catalog, store, query, (error) => telemetry.log.warn(error.message));
  const items = found.slice(0, limit);
  const last = items.at(-1);
  return { items, next: last && found.length > limit ? toCursor(positionOf(last)) : null };
}

export async function openIncident({ sources, store }: RunContext, given: NewIncident): Promise<Incident> {
  const origin = originOf(given.service);
  const service = toSlug(origin.workload);
  const title = excerpt(given.title, MAX_TITLE_LENGTH);
  if (!service) throw new Refusal("invalid", `service: must hold a letter or a digit; got ${quoted(given.service)}`);
  if (!title) throw new Refusal("invalid", "title: must not be blank");
  const fields = Incident.omit({ id: true }).safeParse({
    opened_at: given.opened_at ?? toTimestamp(Date.now()),
    resolved_at: null,
    runbook: given.runbook ?? null,
    service,
    severity: given.severity ?? "SEV2",
    status: "open",
    summary: storableSummary(given.summary ?? title),
    title,
  });
  if (!fields.success) throw new Refusal("invalid", describeError(fields.error));

  const written = await sources.catalog.incidents();
  for (;;) {
    const ids = await loadIncidentIds(store, written);
    const incident = { id: ids.take(), ...fields.data };
    const batch = mergeBatches([incidentBatch(null, { incident, origin, firing_alerts: 0 }), ids.batch()]);
    if (await store.commit(batch)) return incident;
  }
}

/** Resolves an incident of the store or of the data folder, whatever its alerts say. */
export async function resolveIncident({ store }: RunContext, { id, opened_at }: Incident): Promise<void> {
  const resolved_at = toTimestamp(Date.now());
  for (;;) {
    const [stored] = await loadIncidents(store, [id]);
    if (stored?.record.incident.status === "resolved") return;
    const batch = stored
      ? incidentBatch(stored, {
          ...stored.record,
          incident: { ...stored.record.incident, status: "resolved", resolved_at },
        })
      : resolutionBatch({ id, opened_at, resolved_at });
    if (await store.commit(batch)) return;
  }
}

export async function recordChange({ store }: RunContext, given: Change): Promise<void> {
  const change = Change.safeParse({
    ...given,
    summary: excerpt(given.summary, 2000),
    kind: given.kind && excerpt(given.kind, 100),
  });
  if (!change.success) throw new Refusal("invalid", describeError(change.error));
  await store.commit(changeBatch(change.data));
}
