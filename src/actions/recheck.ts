import type { ServiceReading } from "../detect/evidence.js";
import { bareService, type Service } from "../domain/catalog.js";
import { isAmong, ownerOf } from "../domain/fault.js";
import type { Slug } from "../domain/ids.js";
import { windowOf } from "../domain/incident.js";
import { hasRecovered, type Recovery, type Symptoms } from "../domain/recovery.js";
import { MINUTE, type TimeWindow } from "../domain/time.js";
import { type Discovery, discover } from "../gather/discovery.js";
import { gather, type RunToolContext, readEvidence } from "../gather/gather.js";
import type { EvidenceReader } from "../gather/reader.js";
import { judgeRecovery, type Stretch } from "./recovery.js";
import { MAX_QUIET, symptomsOf } from "./symptoms.js";

/** The two reads behind "has it recovered?": the incident's own window, and the last few minutes. Nothing between. */

/** Long enough for the rarest error to have stayed away. */
const RECENT = MAX_QUIET + 5 * MINUTE;

const withSpans = (readings: ServiceReading[], { spans }: Pick<Discovery, "spans">): ServiceReading[] =>
  readings.map((reading) => ({ ...reading, spans: spans.filter(({ item }) => item.service === reading.service.name) }));

/** What is wrong with these services and the incident's own, in the run's window and no later than `until`. */
export async function noteSymptoms(
  reader: EvidenceReader,
  names: Slug[],
  context: RunToolContext,
  until = Number.POSITIVE_INFINITY,
): Promise<Symptoms[]> {
  const { incident } = context.run;
  const whole = windowOf(context.run);
  const window = { ...whole, to: Math.max(whole.at, Math.min(whole.to, until)) };
  const estate = await discover(reader, { window, focus: incident.service }, context);
  const services = [...new Set([...names, incident.service])].map(
    (name) => estate.known.find(({ service }) => service.name === name)?.service ?? bareService(name),
  );
  const readings = await readEvidence(reader, { services, window, afresh: false }, context);
  return symptomsOf({ window, readings: withSpans(readings, estate) });
}

/** Whether the symptoms show at the end of `stretch`. However long that is, only its last minutes are read. */
export async function recheckSymptoms(
  reader: EvidenceReader,
  symptoms: Symptoms[],
  stretch: Stretch,
  context: RunToolContext,
) {
  const { to } = stretch;
  const from = Math.min(to, Math.max(stretch.from, to - RECENT));
  // A counter's rate needs the sample before.
  const window: TimeWindow = { from: from - MINUTE, at: to, to };
  const listed = await reader.sources.catalog.services();
  const services = symptoms.map(
    ({ service }): Service => ({
      ...(listed.find(({ name }) => name === service.name) ?? bareService(service.name)),
      ...service,
    }),
  );
  const alerting = context.run.incident.service;
  const [readings, estate] = await Promise.all([
    readEvidence(reader, { services, window }, context),
    symptoms.some(({ spans_failed }) => spans_failed)
      ? discover(reader, { window, focus: alerting }, context)
      : { spans: [] },
  ]);
  return judgeRecovery({ symptoms, alerting }, withSpans(readings, estate), { from, to });
}

/** For a repeated triage of an incident that is still open: how the affected services are doing now. */
async function presentState(
  reader: EvidenceReader,
  affected: Slug[],
  context: RunToolContext,
): Promise<Recovery | undefined> {
  const { incident, repeated_at } = context.run;
  if (!repeated_at || incident.status === "resolved") return undefined;
  const symptoms = await noteSymptoms(reader, affected, context);
  const stretch = { from: 0, to: Date.parse(repeated_at) };
  const { symptom, detail, recovered } = await recheckSymptoms(reader, symptoms, stretch, context);
  return { symptom, detail, recovered };
}

/**
 * The diagnosis of a run. A repeated triage also says how things stand now. If the alert's fault has been mended and
 * another has begun since, it gives that one: the evidence near the alert would put the old one first for ever.
 */
export async function gatherUpToNow(
  ...[reader, context, interpret]: Parameters<typeof gather>
): ReturnType<typeof gather> {
  const { incident, repeated_at } = context.run;
  const then = await gather(reader, context, interpret);
  const { fault, affected_services } = then.assessment;
  const recovery = await presentState(reader, affected_services, context);
  if (!recovery || !repeated_at) return then;
  const asBefore = { ...then, assessment: { ...then.assessment, recovery } };
  if (!fault || Date.parse(repeated_at) > windowOf(context.run).to) return asBefore;

  const present = { ...context.run, incident: { ...incident, opened_at: repeated_at } };
  const now = await gather(reader, { ...context, run: present });
  const { fault: next, other_faults, confidence } = now.assessment;
  if (!next || confidence === "low" || isAmong(fault, [next, ...other_faults])) return asBefore;
  // A service that has gone from one fault to another never counts as recovered.
  const isMended = hasRecovered(affected_services[0], recovery) || ownerOf(next) === ownerOf(fault);
  return isMended && Date.parse(next.began_at ?? "") > Date.parse(incident.opened_at) ? now : asBefore;
}
