import { z } from "zod";
import { isIncomplete, type Observation } from "../domain/assessment.js";
import type { Service } from "../domain/catalog.js";
import type { Slug } from "../domain/ids.js";
import { listed, plural } from "../domain/text.js";
import { estateOf } from "../estate/estate.js";
import { readCluster } from "../gather/cluster.js";
import { MAX_SERVICES } from "../gather/outwards.js";
import type { EvidenceReader } from "../gather/reader.js";
import { surveyServices } from "../gather/survey.js";
import { observationOf } from "../report/cluster.js";
import { type Sampled, serviceSample } from "../report/samples.js";
import { defineTool, type ToolContext } from "../runtime/tool.js";
import { excerpt } from "../safety/redact.js";
import { coverageRemarks, gapRemarks, momentArgument, servicesAround, targetArgument } from "./arguments.js";

const MAX_EVENTS = 20;

const withoutKind = ({ kind, sample, ...observation }: Observation & Sampled) => observation;

export function serviceObservation(service: Service, dependents: Slug[]): Observation & Sampled {
  const { name, status, kind, external, addresses, depends_on } = service;
  const names = (slugs: string[]) => listed(slugs, 12) || "nothing";
  const about = [kind, external && "run by others", addresses.length > 0 && `at ${listed(addresses)}`].filter(Boolean);
  const subject = about.length > 0 ? `${name} (${about.join(", ")})` : name;
  const text = `${subject} is ${status ?? "of unknown status"}; it calls ${names(depends_on)}, and is called by ${names(dependents)}`;
  return {
    kind: "status",
    source: "services",
    time: null,
    text: excerpt(text, 500),
    sample: () => serviceSample(service),
  };
}

async function listServices(reader: EvidenceReader, context: ToolContext) {
  const moment = await momentArgument(reader, { service: null }, context);
  // A survey reads every log for the calls that errors show. A run has read those that matter.
  const { known, states } = context.run
    ? await moment.estate().then((read) => ({ ...read, states: [...read.traceStates, ...read.finderStates] }))
    : await surveyServices(reader);
  const all = servicesAround(moment, known);
  const { callers } = estateOf(all);
  const shown = all.slice(0, MAX_SERVICES);
  const gaps = states.filter(isIncomplete);
  return {
    result: {
      count: known.length,
      services: shown.map(({ name, status, kind, external, addresses, depends_on }) => ({
        name,
        ...(status && { status }),
        ...(kind && { kind }),
        ...(external && { external }),
        ...(addresses.length > 0 && { addresses }),
        depends_on,
      })),
      sources: gaps,
    },
    observations: shown.map((service) => serviceObservation(service, callers(service.name))),
    remarks: `${plural(known.length, "service")} in all. ${gapRemarks(gaps)}`.trim(),
  };
}

export const getServiceStatus = (reader: EvidenceReader) =>
  defineTool({
    name: "get_service_status",
    description:
      "Get a service's status, dependencies and dependents. With no name, list all services and their calls.",
    args: { name: z.string().optional() },
    async run(args, context) {
      if (args.name === undefined) return listServices(reader, context);
      const { target, estate } = await targetArgument(reader, { service: args.name }, context, "name");
      const { name, description, owner, status, depends_on } = target.service;
      const all = (await estate()).known.map(({ service }) => service);
      const dependents = all.filter((other) => other.depends_on.includes(name)).map((other) => other.name);
      const { states, of } = await readCluster(reader, { services: [target.service], window: target.window }, context);
      const events = of(target.service)
        .problems.slice(0, MAX_EVENTS)
        .map(({ source, item }) => observationOf(item, source));
      return {
        result: {
          service: { name, description, owner, status, depends_on, dependencies: depends_on, dependents },
          ...(states.length > 0 && { events: events.map(withoutKind), sources: states }),
        },
        observations: [serviceObservation(target.service, dependents), ...events],
        remarks:
          states.length > 0 ? coverageRemarks(states, events.length, "The platform reports nothing wrong.") : undefined,
      };
    },
  });
