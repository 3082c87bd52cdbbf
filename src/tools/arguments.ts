import { z } from "zod";
import { isIncomplete, type SourceState } from "../domain/assessment.js";
import { bareService, type Service } from "../domain/catalog.js";
import { Refusal } from "../domain/errors.js";
import { type IncidentId, normalizeIncidentId, normalizeSlug, type Slug } from "../domain/ids.js";
import { type Incident, windowOf } from "../domain/incident.js";
import { listed, quoted } from "../domain/text.js";
import { DAY, parseIsoTime, type TimeWindow, toTimestamp, windowAround } from "../domain/time.js";
import { estateOf, walk } from "../estate/estate.js";
import type { KnownService } from "../gather/catalog.js";
import { type Discovery, discover } from "../gather/discovery.js";
import { nearestFirst } from "../gather/outwards.js";
import type { EvidenceReader, Target } from "../gather/reader.js";
import type { ToolContext } from "../runtime/tool.js";
import type { Sources } from "../sources/ports.js";

/** The layers after a tool's shape check: normalizing, ranges and look-ups. Each refuses with what would work. */

const MAX_QUERY_LENGTH = 4000;
const MAX_SUGGESTIONS = 12;

export const AT = z.string().optional().describe("ISO time; default: the incident's");

export function incidentIdArgument(text: string): IncidentId {
  const id = normalizeIncidentId(text);
  if (!id) throw new Refusal("invalid", `Invalid incident id ${quoted(text)}; expected an id like INC-002.`);
  return id;
}

export function slugArgument(field: string, text: string, example: string): Slug {
  const slug = normalizeSlug(text);
  if (!slug) throw new Refusal("invalid", `Invalid ${field} ${quoted(text)}; expected a slug like ${example}.`);
  return slug;
}

/** One of `choices`, in any case. */
export function choiceArgument<Choice extends string>(field: string, choices: Choice[], text: string | undefined) {
  const choice = choices.find((each) => each.toLowerCase() === text?.trim().toLowerCase());
  if (choice || text === undefined) return choice;
  throw new Refusal("invalid", `${field} must be one of ${choices.join(", ")}; got ${quoted(text)}.`);
}

export function limitArgument(limit: number, max: number): number {
  if (limit < 1 || limit > max) throw new Refusal("invalid", `limit must be between 1 and ${max}, got ${limit}.`);
  return limit;
}

export function queryArgument(query: string): string {
  if (query.length > MAX_QUERY_LENGTH)
    throw new Refusal("invalid", `query must be at most ${MAX_QUERY_LENGTH} characters.`);
  return query.trim();
}

/** A date and time; or, with `near`, a time of day as observations give it, on the day that puts it nearest to that. */
export function timeArgument(field: string, text: string, near?: number): number {
  const isClock = near !== undefined && /^\s*\d\d:\d\d/.test(text);
  const time = parseIsoTime(isClock ? `${toTimestamp(near).slice(0, 11)}${text.trim()}` : text);
  if (time === null)
    throw new Refusal("invalid", `Invalid ${field} ${quoted(text)}; expected a time like 2026-07-05T09:02:00Z.`);
  return isClock ? time + DAY * Math.round((near - time) / DAY) : time;
}

export function rangeArgument(args: { from?: string; to?: string }, near: number): { from?: number; to?: number } {
  const from = args.from === undefined ? undefined : timeArgument("from", args.from, near);
  const to = args.to === undefined ? undefined : timeArgument("to", args.to, near);
  if (from !== undefined && to !== undefined && from > to) throw new Refusal("invalid", "from must not be after to.");
  return { from, to };
}

/** Outside a run: the newest unresolved incident of the service, or else of one that calls link to it. With no service, of any. */
async function usualIncident({ incidents, catalog }: Sources, service: Slug | null): Promise<Incident | undefined> {
  const isOpen = ({ status }: Incident) => status !== "resolved";
  const own = service && (await incidents.find({ service, limit: 50 })).find(isOpen);
  if (own) return own;
  const { callers, callees } = estateOf(service ? await catalog.services() : []);
  const linked = service && walk(service, (one) => [...callers(one), ...callees(one)]);
  return (await incidents.find({ limit: 50 })).find((one) => isOpen(one) && (linked?.has(one.service) ?? true));
}

/** The time that a call asks about. */
export interface Moment {
  window: TimeWindow;
  /** The service of the incident that is in the window, if one is. */
  alerting: Slug | null;
  estate(): Promise<Discovery>;
}

export async function momentArgument(
  reader: EvidenceReader,
  { service, at }: { service: Slug | null; at?: string | undefined },
  context: ToolContext,
): Promise<Moment> {
  const incident = context.run?.incident ?? (await usualIncident(reader.sources, service));
  const usual = incident ? Date.parse(incident.opened_at) : Date.now();
  const own = context.run ? windowOf(context.run) : windowAround(usual);
  const window = at === undefined ? own : windowAround(timeArgument("at", at, usual));
  const alerting = incident && usual >= window.from && usual <= window.to ? incident.service : null;
  // A run keeps the services that it began with, whatever moment a model asks about.
  const around = { window: context.run ? own : window, focus: service ?? alerting };
  let read: Promise<Discovery> | undefined;
  return { window, alerting, estate: () => (read ??= discover(reader, around, context)) };
}

function unknownService(field: string, name: Slug, { known, traceStates, finderStates }: Discovery): Refusal {
  const names = known.slice(0, MAX_SUGGESTIONS).map(({ service }) => service.name);
  const more = known.length > names.length ? ` and ${known.length - names.length} more` : "";
  const hint = names.length > 0 ? `${field} must be one of ${names.join(", ")}${more}` : "none is known";
  const unread = [...traceStates, ...finderStates].filter(isIncomplete).map((state) => state.name);
  const caveat = unread.length > 0 ? ` There may be others: ${listed(unread)} could not be read in full.` : "";
  return new Refusal("not_found", `No service named ${quoted(name)}; ${hint}.${caveat}`);
}

/** The alerting service first, and then those nearest to it. */
export const servicesAround = ({ alerting }: Moment, known: KnownService[]): Service[] =>
  alerting ? nearestFirst({ service: alerting }, known) : known.map(({ service }) => service);

/** Outside a run nothing has been read yet, and a listed service is not worth asking every source about. */
export async function findService(reader: EvidenceReader, name: Slug, { estate }: Moment, context: ToolContext) {
  return (
    (context.run ? [] : await reader.sources.catalog.services()).find((one) => one.name === name) ??
    (await estate()).known.find((known) => known.service.name === name)?.service
  );
}

/** The service and the moment that a call asks about. */
export async function targetArgument(
  reader: EvidenceReader,
  args: { service: string; at?: string },
  context: ToolContext,
  field = "service",
): Promise<Moment & { target: Target }> {
  const name = slugArgument(field, args.service, "payments-api");
  const moment = await momentArgument(reader, { service: name, at: args.at }, context);
  const service = await findService(reader, name, moment, context);
  if (!service && (await reader.sources.incidents.find({ service: name, limit: 1 })).length === 0) {
    throw unknownService(field, name, await moment.estate());
  }
  return { ...moment, target: { service: service ?? bareService(name, args.service.trim()), window: moment.window } };
}

/** What a model must know of a read besides its findings: a source that failed or was cut never reads as "nothing there". */
export function gapRemarks(states: SourceState[], found = 0, nothingFound = ""): string {
  const gaps = states.filter(({ status }) => status !== "ok");
  const notes = gaps.map(({ name, status, detail }) => `${name}: ${status}${detail ? ` (${detail})` : ""}.`);
  const sawAll = gaps.every(({ status }) => status === "empty");
  return [...(found === 0 && sawAll ? [nothingFound] : []), ...notes].join(" ");
}

/** The same for a read of one service, which no source may cover. */
export const coverageRemarks = (states: SourceState[], found: number, nothingFound: string): string =>
  states.length === 0
    ? "No source of this kind covers the service, so nothing is known either way."
    : gapRemarks(states, found, nothingFound);
