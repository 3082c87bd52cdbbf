import { z } from "zod";
import { isIncomplete, type Observation } from "../domain/assessment.js";
import { bareService, type Change, type Service } from "../domain/catalog.js";
import { clock, duration, minute, plural } from "../domain/text.js";
import { type TimeWindow, timestampOrNull, toTimestamp } from "../domain/time.js";
import { MAX_SERVICES } from "../gather/outwards.js";
import type { EvidenceReader } from "../gather/reader.js";
import { creditOf, recordSample, type Sampled } from "../report/samples.js";
import { defineTool, type ToolContext } from "../runtime/tool.js";
import { excerpt } from "../safety/redact.js";
import { mergeReports } from "../sources/changes.js";
import type { Sourced } from "../sources/ports.js";
import { AT, gapRemarks, type Moment, momentArgument, servicesAround, targetArgument } from "./arguments.js";
import { onsetOf } from "./trouble.js";

const MAX_CHANGES = 30;

const NO_RECORDS = "No source reports changes, so nothing is known either way.";

export const offsetFrom = (time: number, mark: number): string =>
  `${duration(Math.abs(time - mark))} ${time <= mark ? "before" : "after"}`;

export function changeObservation({ source, item }: Sourced<Change>, alertAt: number): Observation & Sampled {
  const { service, at, kind, summary } = item;
  const when = `at ${at}, ${offsetFrom(Date.parse(at), alertAt)} the alert`;
  return {
    kind: "change",
    source,
    time: at,
    text: `${service} changed${kind ? ` (${excerpt(kind, 20)})` : ""} ${when}: ${excerpt(summary, 250)}${creditOf(item)}`,
    sample: () => recordSample(source, item),
  };
}

/** The known services, and anything else for which a change is recorded, such as a firewall or a flag service. */
export async function changeable({ sources }: EvidenceReader, moment: Moment): Promise<Service[]> {
  const known = servicesAround(moment, (await moment.estate()).known);
  const named = new Set(
    (await Promise.all(sources.changes.map((source) => source.services?.(moment.window) ?? []))).flat(),
  );
  const strangers = [...named].filter((name) => !known.some((service) => service.name === name));
  // If there are too many to ask about, those with a record come first.
  return [...known, ...strangers.map((name) => bareService(name))].sort(
    (a, b) => Number(named.has(b.name)) - Number(named.has(a.name)),
  );
}

/** Nearest to `onset` first. An onset is known only roughly, so a change just after it may still be the cause. */
export async function readChanges(
  reader: EvidenceReader,
  { services, window, onset }: { services: Service[]; window: TimeWindow; onset: number },
  context: ToolContext,
) {
  const asked = services.slice(0, MAX_SERVICES);
  const reads = await Promise.all(
    asked.map((service) => reader.items(reader.sources.changes, { service, window }, context)),
  );
  const distance = ({ item }: Sourced<Change>) => Math.abs(Date.parse(item.at) - onset);
  const states = reads.flatMap((read) => read.states);
  const detail = `${plural(services.length - asked.length, "service")} further from the alert were not asked about`;
  if (asked.length < services.length) states.push({ name: "far-services", status: "truncated", detail });
  return {
    changes: reads.flatMap(({ items }) => mergeReports(items)).sort((a, b) => distance(a) - distance(b)),
    states,
  };
}

export const listChanges = (reader: EvidenceReader) =>
  defineTool({
    name: "list_changes",
    description: "List deploys, flags and settings, nearest to the onset first. With no service, those of all.",
    args: { service: z.string().optional(), at: AT },
    async run({ service, at }, context) {
      const one = service === undefined ? null : await targetArgument(reader, { service, at }, context);
      const moment = one ?? (await momentArgument(reader, { service: null, at }, context));
      const { window } = moment;
      const name = one?.target.service.name ?? null;
      const services = one ? [one.target.service] : await changeable(reader, moment);
      const onset = await onsetOf(reader, moment, name, context);
      const { changes, states } = await readChanges(reader, { services, window, onset: onset ?? window.at }, context);
      const nearest = changes.slice(0, MAX_CHANGES);
      const told = one ? states : states.filter(isIncomplete);
      const none = `No change is recorded from ${minute(toTimestamp(window.from))} on.`;
      const coverage = states.length === 0 ? NO_RECORDS : gapRemarks(told, changes.length, none);
      return {
        result: {
          service: name,
          at: toTimestamp(window.at),
          onset: timestampOrNull(onset),
          count: changes.length,
          changes: nearest.map(({ item }) => item),
          sources: told,
          ...(changes.length === 0 && { note: coverage }),
        },
        observations: nearest.map((change) => changeObservation(change, window.at)),
        remarks: [
          onset !== null && changes.length > 0 ? `The trouble began at about ${clock(onset)}.` : "",
          changes.length > nearest.length
            ? `${plural(changes.length - nearest.length, "further change")} left out.`
            : "",
          coverage,
        ]
          .join(" ")
          .trim(),
      };
    },
  });
